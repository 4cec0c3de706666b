#include "compiler/passes/passes.h"

namespace quench {

void run_passes(Graph &graph, const Target &target, const ScheduleOptions &options, const PassObserver &observe) {
    struct Pass {
        std::string_view name;
        std::function<void(Graph &)> run;
        bool is_wanted;
    };
    const auto with_cache = [&](auto pass) {
        return [&options, pass](Graph &each) { pass(each, options.cache_bytes); };
    };
    const Pass passes[] = {
        {"trim_windows", trim_windows, true},
        {"inline_moves", inline_moves, true},
        {"fuse_elementwise", fuse_elementwise, options.fuse},
        {"fuse_epilogues", fuse_epilogues, options.fuse},
        {"fuse_rows", fuse_rows, options.fuse},
        {"look_up_bytes", look_up_bytes, true},
        {"avoid_divisions", avoid_divisions, true},
        {"skip_byte_round_trips", skip_byte_round_trips, true},
        {"keep_planes", keep_planes, options.fuse},
        {"split_heads", with_cache(split_heads), options.fuse && options.may_loop},
        {"split_batch", with_cache(split_batch), options.fuse && options.may_loop},
        {"run_depth_first", [&](Graph &each) { run_depth_first(each, target, options.cache_bytes); }, options.fuse},
    };
    for (const Pass &pass : passes) {
        if (!pass.is_wanted) continue;
        pass.run(graph);
        if (observe) observe(pass.name, graph);
    }
}

} // namespace quench
