#include "compiler/program.h"
#include "compiler/system/files.h"
#include "compiler/system/temporary_folder.h"
#include "importer/importer.h"
#include "tests/fuzz/targets/targets.h"

#include <onnx/onnx_pb.h>

namespace quench::fuzzing {
namespace {

/// Deals out the digits of a number.
class Choices {
public:
    explicit Choices(uint64_t number) : rest_(number) {}

    /// From 0 to count - 1.
    uint64_t next(uint64_t count) { return std::exchange(rest_, rest_ / count) % count; }
    bool one_in(uint64_t count) { return next(count) == count - 1; }

private:
    uint64_t rest_;
};

ImportOptions import_options(const onnx::GraphProto &graph, Choices &choices) {
    ImportOptions options{.integer_inputs = choices.one_in(8), .integer_outputs = choices.one_in(8)};
    if (choices.one_in(8)) options.pixels = {PixelOrder(choices.next(3))};
    if (choices.one_in(8) && graph.node_size() > 0 && graph.node(0).output_size() > 0)
        options.kept = {graph.node(0).output(0)};
    constexpr Range ranges[] = {{0, 1, 0}, {0, 9, 4}, {2, 300, 64}, {0, max_elements, max_elements}};
    for (const onnx::ValueInfoProto &input : graph.input()) {
        for (const auto &dim : input.type().tensor_type().shape().dim()) {
            if (!dim.dim_param().empty() && choices.one_in(2))
                options.dims[dim.dim_param()] = ranges[choices.next(std::size(ranges))];
        }
    }
    return options;
}

const Target &target_from(Choices &choices) { return named_targets().at(choices.next(named_targets().size())); }

} // namespace

std::filesystem::path scratch_file(std::string_view bytes) {
    static const TemporaryFolder folder;
    std::filesystem::path file = folder.path() / "input";
    // Some file systems write a file to the disk at once if it is overwritten.
    std::filesystem::remove(file);
    write_whole_file(file, bytes);
    return file;
}

bool try_model(std::string_view bytes) try {
    onnx::ModelProto model;
    if (!model.ParseFromArray(bytes.data(), int(bytes.size()))) model.Clear();
    Choices choices(model.model_version());
    const Target &target = target_from(choices);
    const ScheduleOptions schedule{.fuse = !choices.one_in(4), .optimize_size = choices.one_in(4)};
    Graph graph = import_model(scratch_file(bytes), import_options(model.graph(), choices));
    select_kernels(graph, target, schedule);
    return true;
} catch (const Refusal &) {
    return false;
}

} // namespace quench::fuzzing
