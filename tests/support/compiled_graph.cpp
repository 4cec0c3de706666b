#include "tests/support/compiled_graph.h"

#include "compiler/system/files.h"
#include "compiler/system/toolchain.h"
#include "graph/error.h"
#include "runtime/kernel.h"

#include <dlfcn.h>

namespace quench::testing {
namespace {

constexpr const char *serial_loop = R"(
int quench_kernel_parallel_for(void *context, int (*task)(void *, int, void *), int first, int count, void *closure) {
    int status = 0;
    for (int i = 0; i < count; i++) status |= task(context, first + i, closure);
    return status;
})";

std::string symbol_of(size_t kernel) { return fmt::format("kernel{}", kernel); }

int64_t value_of(const Dim &dim, const std::map<std::string, int64_t> &symbols) {
    return dim.evaluate([&](const Atom &symbol) { return symbols.at(symbol.text); });
}

/// Aligned and roomy, as kernels expect of the workspace.
class Memory {
public:
    uint8_t *allocate(int64_t bytes) {
        return blocks_.emplace_back((bytes + overread_bytes) / buffer_alignment + 1)[0].bytes;
    }

private:
    struct alignas(buffer_alignment) Line {
        uint8_t bytes[buffer_alignment];
    };
    std::vector<std::vector<Line>> blocks_;
};

} // namespace

CompiledGraph::CompiledGraph(Graph &graph, const Target &target, const ScheduleOptions &options)
    : graph_(graph), program_(select_kernels(graph, target, options)) {
    const Toolchain toolchain("", target.architecture, folder_.path());
    write_whole_file(folder_.path() / "loop.c", serial_loop);
    toolchain.compile("loop.c", "loop.o", false);
    std::vector<std::string> objects = {"loop.o"};
    for (size_t i = 0; i < program_.kernels.size(); i++) {
        objects.push_back(symbol_of(i) + ".o");
        scratch_.push_back(compile_kernel(program_.kernels[i], target, symbol_of(i), folder_.path() / objects.back()));
    }
    toolchain.link_shared(objects, "kernels.so");
    void *handle = dlopen((folder_.path() / "kernels.so").c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!handle) internal_error(dlerror());
    library_ = {handle, dlclose};
}

std::vector<Array> CompiledGraph::run(std::vector<Array> inputs, const std::map<std::string, int64_t> &dims) const {
    Memory memory;
    std::vector<Array> outputs;
    std::map<Location::Space, std::vector<void *>> places;
    for (Array &input : inputs) places[Location::Space::input].push_back(input.bytes.data());
    for (const Port &port : graph_.outputs) {
        std::vector<int64_t> shape;
        for (const Dim &extent : port.tensor.shape()) shape.push_back(value_of(extent, dims));
        outputs.push_back(Array::zeros(port.tensor.type(), shape));
        places[Location::Space::output].push_back(outputs.back().bytes.data());
    }
    for (const Dim &bytes : program_.buffers)
        places[Location::Space::workspace].push_back(memory.allocate(value_of(bytes, dims)));
    for (const auto &constant : program_.constants) {
        void *copy = places[Location::Space::constant].emplace_back(memory.allocate(std::ssize(constant->bytes)));
        std::ranges::copy(constant->bytes, static_cast<std::byte *>(copy));
    }

    for (const Call &call : program_.calls) {
        if (value_of(call.elements, dims) == 0) continue;
        const int index = std::get<Call::RunKernel>(call.action).kernel;
        std::vector<void *> buffers;
        buffers.reserve(call.buffers.size());
        for (const auto &[space, which, offset] : call.buffers)
            buffers.push_back(static_cast<std::byte *>(places[space].at(which)) + value_of(offset, dims));
        std::vector<int32_t> scalars;
        scalars.reserve(call.scalars.size());
        for (const Dim &scalar : call.scalars) scalars.push_back(int32_t(value_of(scalar, dims)));
        std::map<std::string, int64_t> symbols;
        for (const Dim &symbol : program_.kernels[index].symbols)
            symbols.emplace(symbol.text(), scalars[symbols.size()]);
        quench_kernel_context context{memory.allocate(value_of(scratch_[index].shared, symbols)),
                                      memory.allocate(value_of(scratch_[index].per_worker, symbols)), nullptr};
        auto *kernel = reinterpret_cast<quench_kernel *>(dlsym(library_.get(), symbol_of(index).c_str()));
        invariant(kernel(&context, buffers.data(), scalars.data()) == 0, "a kernel refuses its dimensions");
    }
    return outputs;
}

} // namespace quench::testing
