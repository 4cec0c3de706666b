#include "apps/quench/commands.h"

namespace quench {

Exit tune_command(const Request &request) {
    TuneOptions options = request.tune;
    options.threads = request.threads;
    const TuneResult result = tune(request.compile, options);
    for (const TuneResult::Gain &gain : result.gains) {
        fmt::print("{:9.1f} -> {:7.1f} us  {}: {}\n", gain.hand_ms * 1e3, gain.tuned_ms * 1e3, gain.signature,
                   text_of(gain.choice));
    }
    fmt::print("measured {} candidates and rejected {}; the kernels take {:.4g} ms by hand and {:.4g} ms with {}\n",
               result.measured, result.rejected, result.hand_ms, result.tuned_ms, options.file.string());
    return Exit::done;
}

} // namespace quench
