#include "compiler/program.h"
#include "schedules/build_kernel.h"
#include "schedules/rules.h"

namespace quench {

void use_hand_schedule(Kernel &kernel, const Target &target) {
    KnobSetter knob(kernel.choice.knobs);
    knob.decided = kernel.choice.knobs;
    decide_schedule(*kernel.spec, target, knob);
    kernel.choice = {.knobs = knob.decided};
    kernel.identity = text_of(*kernel.spec) + text_of(kernel.choice);
}

Scratch compile_kernel(const Kernel &kernel, const Target &target, const std::string &symbol,
                       const std::filesystem::path &object, const ListingFiles &listings) {
    return build_kernel(*kernel.spec, kernel.choice, target, symbol, object, listings);
}

} // namespace quench
