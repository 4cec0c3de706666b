#include "apps/host/tensor_file.h"
#include "apps/quench/option_values.h"
#include "apps/workbench/schedule_file.h"
#include "tests/fuzz/targets/targets.h"

#include <algorithm>

namespace quench::fuzzing {
namespace {

/// Only Quench writes this text, so a flaw in it counts as an internal error.
void parse_dim(const std::string &text) try {
    Dim::parse(text, {{"N", Dim::symbol("N", {})}, {"H", Dim::symbol("H", {0, 9})}});
} catch (const InternalError &error) {
    throw Refusal(error.what());
}

bool accepts(const std::function<void()> &parse) try {
    parse();
    return true;
} catch (const Refusal &) {
    return false;
}

} // namespace

int try_parsers(std::string_view bytes) {
    const std::filesystem::path file = scratch_file(bytes);
    const std::string text(bytes);
    ImportOptions options;
    KernelChoice choice = choice_named("auto");
    const std::function<void()> parsers[] = {
        [&] { read_tensor_file(file); },      [&] { read_tensor_proto(file); },  [&] { read_schedule_file(file); },
        [&] { add_dim(options, text); },      [&] { add_shape(options, text); }, [&] { add_knob(choice, text); },
        [&] { add_parameter(choice, text); }, [&] { parse_target(text); },       [&] { parse_dim(text); },
    };
    return int(std::ranges::count_if(parsers, accepts));
}

} // namespace quench::fuzzing
