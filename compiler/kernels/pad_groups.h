// Grouped convolutions whose groups do not fill whole vectors. A vector that spans two groups reads the inputs of both.
#pragma once
#include "schedules/rules.h"

#include <optional>

namespace quench {

/// The most groups of `outputs` channels that one of the blocks of `block` channels meets.
int64_t spanned_groups(int64_t groups, int64_t outputs, int64_t block);

/// The same layer with each group's output channels padded to whole vectors, if that is faster in spite of the copy.
std::optional<Tensor> with_padded_groups(Graph &graph, const Node &layer, const Target &target, KnobSetter &knob);

/// The channels of `layer`, from its padded form.
Tensor without_group_padding(Graph &graph, const Node &layer, Tensor padded);

} // namespace quench
