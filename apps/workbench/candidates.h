// What to try next for one kernel. It knows no knob by name: the kernel says which it has, and their ranges.
#pragma once
#include "compiler/program.h"

#include <random>
#include <set>

namespace quench {

class Candidates {
public:
    /// Under the plain schedule a kernel has only the knobs of its algorithm, which are tried first.
    Candidates(const Kernel &plain, uint32_t seed);

    /// A choice that was not offered before, near `best`, which gave the kernel `built`. Nothing if none is left.
    std::optional<KernelChoice> next(const KernelChoice &best, const Kernel &built);
    int offered() const { return int(offered_.size()); }

private:
    KernelChoice neighbour(const KernelChoice &best, const Kernel &built);

    std::vector<KernelChoice> algorithms_;
    std::vector<std::string> autoschedulers_;
    std::set<std::string> offered_;
    std::mt19937 random_;
};

} // namespace quench
