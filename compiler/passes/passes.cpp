#include "compiler/passes/passes.h"

namespace quench {

void run_passes(Graph &graph, bool fuse, const PassObserver &observe) {
    struct Pass {
        std::string_view name;
        void (*run)(Graph &);
        bool fuses;
    };
    constexpr Pass passes[] = {
        {"inline_moves", inline_moves, false},
        {"fuse_elementwise", fuse_elementwise, true},
        {"fuse_epilogues", fuse_epilogues, true},
        {"fuse_rows", fuse_rows, true},
        {"skip_byte_round_trips", skip_byte_round_trips, false},
        {"run_depth_first", run_depth_first, true},
    };
    for (const Pass &pass : passes) {
        if (pass.fuses && !fuse) continue;
        pass.run(graph);
        if (observe) observe(pass.name, graph);
    }
}

} // namespace quench
