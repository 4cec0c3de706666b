#include "compiler/program.h"
#include "schedules/build_kernel.h"

namespace quench {

Scratch compile_kernel(const Kernel &kernel, const Target &target, const std::string &symbol,
                       const std::filesystem::path &object, const ListingFiles &listings) {
    const KernelScratch scratch = build_kernel(*kernel.spec, kernel.choice, target, symbol, object, listings);
    return {scratch.shared, scratch.per_worker};
}

} // namespace quench
