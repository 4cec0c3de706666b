// Compiles a Graph that a test has built by hand, and runs its kernels one after another.
#pragma once
#include "compiler/program.h"
#include "compiler/system/temporary_folder.h"

namespace quench::testing {

/// For graphs of maps, products and concatenations.
class CompiledGraph {
public:
    /// `graph` must outlive this.
    CompiledGraph(Graph &graph, const Target &target, const ScheduleOptions &options = {});

    /// `dims` has a value for each free dimension, by name.
    std::vector<Array> run(std::vector<Array> inputs, const std::map<std::string, int64_t> &dims = {}) const;
    const Program &program() const { return program_; }

private:
    const Graph &graph_;
    Program program_;
    std::vector<Scratch> scratch_;
    TemporaryFolder folder_;
    std::shared_ptr<void> library_;
};

} // namespace quench::testing
