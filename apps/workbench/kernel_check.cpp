#include "apps/workbench/kernel_check.h"

#include "apps/host/harness.h"
#include "compiler/objects.h"
#include "compiler/system/processes.h"
#include "compiler/system/temporary_folder.h"
#include "generators/kernel_spec.h"
#include "graph/rewrite.h"

extern "C" {
#include "runtime/workers.h"
}

#include <dlfcn.h>

#include <random>

namespace quench {
namespace {

/// Aligned as in a workspace, zeroed, and with room to read past the end.
class Memory {
public:
    explicit Memory(int64_t bytes) : lines_((bytes + overread_bytes) / buffer_alignment + 1) {}
    explicit Memory(const Array &array) : Memory(std::ssize(array.bytes)) {
        std::ranges::copy(array.as<uint8_t>(), data());
    }

    uint8_t *data() { return reinterpret_cast<uint8_t *>(lines_.data()); }
    std::string bytes() const { return {reinterpret_cast<const char *>(lines_.data()), lines_.size() * sizeof(Line)}; }

private:
    struct alignas(buffer_alignment) Line {
        std::array<uint8_t, buffer_alignment> bytes;
    };
    std::vector<Line> lines_;
};

/// Floats are positive, as they may be scales. Wide integers are small, as they may be indices.
Array noise(Type type, int64_t count, int seed) {
    std::mt19937 random(seed);
    const uint32_t values = type == Type::boolean ? 2 : type == Type::s8 ? 128 : type == Type::u8 ? 256 : 16;
    std::vector<float> elements(count);
    for (float &element : elements)
        element = is_float(type) ? float(random() % 4096 + 1) / 4096 : float(random() % values);
    return Array::of(type, {count}, elements);
}

/// Returns the output, with the bytes around it.
std::string run_call(const CompiledVariant &variant, const Call &call, const std::filesystem::path &library) {
    const int index = std::get<Call::RunKernel>(call.action).kernel;
    const KernelSpec &spec = *variant.program.kernels[index].spec;
    std::deque<Memory> memory;
    std::vector<void *> buffers;
    for (int slot = 0; slot < std::ssize(spec.operands); slot++) {
        const Location &at = call.buffers[slot];
        const Operand &operand = spec.operands[slot];
        buffers.push_back(at.space == Location::Space::constant
                              ? memory.emplace_back(*variant.program.constants[at.index]).data() +
                                    at.byte_offset.typical()
                              : memory.emplace_back(noise(operand.type, operand.size.typical(), slot)).data());
    }
    int64_t span = 1;
    for (const Axis &axis : spec.axes) span += (axis.extent.typical() - 1) * axis.stride.typical();
    Memory output(span * size_of(spec.formula.type()));
    buffers.push_back(output.data());
    std::vector<int32_t> scalars;
    scalars.reserve(call.scalars.size());
    for (const Dim &scalar : call.scalars) scalars.push_back(int32_t(scalar.typical()));

    Memory shared(variant.scratch[index].shared.typical()), own(variant.scratch[index].per_worker.typical());
    const quench_workers alone{};
    quench_kernel_context context{shared.data(), own.data(), &alone};
    void *handle = dlopen(library.c_str(), RTLD_NOW);
    void *kernel = handle ? dlsym(handle, variant.kernel_symbols[index].c_str()) : nullptr;
    if (!kernel) internal_error(dlerror());
    if (reinterpret_cast<quench_kernel *>(kernel)(&context, buffers.data(), scalars.data()) != 0)
        refuse("it rejects its extents");
    return output.bytes();
}

/// The calls of some kernels, and no others.
Program part_of(const Program &program, const std::set<std::string> &signatures) {
    Program part{.constants = program.constants};
    std::map<const Kernel *, int> indices;
    for (const Call &call : program.calls) {
        const Kernel *kernel = program.kernel_of(call);
        if (!kernel || !signatures.contains(kernel->signature) || call.elements.typical() == 0) continue;
        if (indices.try_emplace(kernel, int(part.kernels.size())).second) part.kernels.push_back(*kernel);
        part.calls.emplace_back(call).action = Call::RunKernel{indices[kernel]};
    }
    return part;
}

/// Numbers that change with the layout of the tensors that a kernel shares with others.
std::vector<int64_t> layouts_of(const Program &program, const std::string &signature) {
    const Program part = part_of(program, {signature});
    std::vector<int64_t> numbers;
    for (const Call &call : part.calls) {
        const KernelSpec &spec = *part.kernel_of(call)->spec;
        numbers.push_back(call.elements.typical());
        if (!spec.product) continue;
        numbers.push_back(spec.operands[ProductSpec::input].size.typical());
        if (call.buffers[ProductSpec::weights].space == Location::Space::constant) continue;
        numbers.push_back(size_of(spec.operands[ProductSpec::weights].type));
        numbers.push_back(spec.product->weights_pitch.typical());
    }
    return numbers;
}

/// Only float sums may differ between schedules, by a little of the largest result, or by a step once it is rounded.
std::string difference(const KernelSpec &spec, const std::string &actual, const std::string &expected) {
    if (actual == expected) return "";
    const auto is_float_sum = [](const Formula &part) {
        return is_float(part.type()) && (part->op == Op::sum || part->op == Op::product || part->op == Op::accumulator);
    };
    const auto array_of = [type = spec.formula.type()](const std::string &bytes) {
        Array array = Array::zeros(type, {std::ssize(bytes) / size_of(type)});
        std::ranges::copy(bytes, array.as<char>().begin());
        return array;
    };
    const Array a = array_of(actual), b = array_of(expected);
    tolerance allowed{};
    if (contains(spec.formula, is_float_sum)) {
        double largest = 0;
        for (const double value : b.to<double>())
            largest = std::max(largest, std::isfinite(value) ? std::abs(value) : 0);
        allowed = {.max_steps = 1, .atol = 1e-5 * largest, .max_rms = INFINITY};
    }
    const tensor x = view_of(a), y = view_of(b);
    const problem found = compare_tensors("of the kernel", &x, &y, allowed);
    return found ? fmt::format("it differs from the plain schedule: {}", found) : "";
}

} // namespace

KernelCheck::Outcomes KernelCheck::run(const Program &program, const std::set<std::string> &signatures) const {
    CompiledVariant variant{options_.targets.front(), part_of(program, signatures)};
    if (variant.program.kernels.empty()) return {};
    const TemporaryFolder folder;
    const Toolchain toolchain(options_.cc, variant.target.architecture, folder.path());
    Objects objects(options_, toolchain, folder.path());
    Outcomes outcomes;
    objects.try_add(variant,
                    [&](const Kernel &kernel, const std::string &why) { outcomes[kernel.signature].failure = why; });
    toolchain.link_shared(objects.files(), "kernels.so");

    std::vector<ForkedJob> jobs;
    std::vector<std::pair<Outcome *, size_t>> places;
    for (const Call &call : variant.program.calls) {
        Outcome &outcome = outcomes[variant.program.kernel_of(call)->signature];
        if (!outcome.failure.empty()) continue;
        places.emplace_back(&outcome, outcome.outputs.size());
        outcome.outputs.emplace_back();
        jobs.push_back({"running it", [&] { return run_call(variant, call, folder.path() / "kernels.so"); }, 0,
                        [&](const std::string &why) { outcome.failure = why; }});
    }
    run_forked(jobs, {options_.jobs, options_.kernel_time_limit},
               [&](size_t job, const std::string &bytes) { places[job].first->outputs[places[job].second] = bytes; });
    return outcomes;
}

bool KernelCheck::keeps_layouts(const Program &program, const std::string &signature) const {
    return layouts_of(program, signature) == layouts_of(plain_, signature);
}

std::map<std::string, std::string> KernelCheck::failures(const Program &program,
                                                         const std::set<std::string> &signatures, double time_limit) {
    std::set<std::string> unknown = signatures;
    std::erase_if(unknown, [&](const std::string &signature) { return expected_.contains(signature); });
    expected_.merge(run(plain_, unknown));
    options_.schedule.time_limit = time_limit;
    const Outcomes actual = run(program, signatures);

    std::map<std::string, std::string> reasons;
    for (const auto &[signature, outcome] : actual) {
        const Outcome &expected = expected_[signature];
        std::string reason = outcome.failure + expected.failure;
        if (reason.empty() && outcome.outputs.size() != expected.outputs.size()) reason = "it has other steps";
        const Program part = part_of(program, {signature});
        for (size_t i = 0; reason.empty() && i < outcome.outputs.size(); i++)
            reason = difference(*part.kernel_of(part.calls[i])->spec, outcome.outputs[i], expected.outputs[i]);
        if (!reason.empty()) reasons[signature] = reason;
    }
    return reasons;
}

} // namespace quench
