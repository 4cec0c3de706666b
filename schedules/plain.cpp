#include "schedules/plain.h"

namespace quench {

void plain_schedule(Stages &stages) {
    std::vector<Halide::Func> stored;
    if (const auto *map = std::get_if<MapStages>(&stages)) {
        for (const InnerStage &stage : map->inner) {
            stored.push_back(stage.func);
            if (stage.lanes != 0) stored.push_back(stage.partials);
        }
    } else if (const auto *direct = std::get_if<DirectStages>(&stages)) {
        if (direct->row.defined()) stored.push_back(direct->factors);
    } else if (const auto *winograd = std::get_if<WinogradStages>(&stages)) {
        stored = {winograd->across, winograd->factors, winograd->products, winograd->down};
    }
    for (Halide::Func &stage : stored) stage.compute_root();
}

} // namespace quench
