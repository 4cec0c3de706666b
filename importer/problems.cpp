#include "importer/problems.h"

#include "importer/importer.h"

#include <fmt/ranges.h>

namespace quench {

void Problems::add(const std::string &subject, const Refusal &refusal) {
    if (const auto *unbound = dynamic_cast<const NeedsBinding *>(&refusal)) {
        inputs_to_bind_.insert(unbound->inputs.begin(), unbound->inputs.end());
    } else {
        only_bindings_ = false;
    }
    std::string line = fmt::format("{}: {}", subject, refusal.what());
    if (distinct_lines_.insert(line).second) lines_.push_back(std::move(line));
}

void Problems::refuse_if_any() const {
    if (lines_.empty()) return;
    const std::string message =
        lines_.size() == 1 ? lines_[0]
                           : fmt::format("the model has {} problems:\n  {}", lines_.size(), fmt::join(lines_, "\n  "));
    if (only_bindings_) throw NeedsBinding(message, {inputs_to_bind_.begin(), inputs_to_bind_.end()});
    throw Refusal(message);
}

} // namespace quench
