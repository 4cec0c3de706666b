// Which convolutions Winograd computes. It takes plain windows of up to 4x4 taps, to which others are first brought.
#pragma once
#include "compiler/kernels/other_form.h"
#include "schedules/rules.h"

#include <optional>

namespace quench {

/// Decides the knob `winograd`, for a layer as it stands.
bool takes_winograd(const Product &product, const Shape &output, const Target &target, bool optimize_size,
                    KnobSetter &knob);

/// A dilated or large window as a plain one over a copy of the layer's input, if Winograd is then faster.
/// `channels_last` gives that input in that layout.
///
/// Along a dilated axis, the pixels that share their remainder by the dilation are put side by side, with padding
/// between them. A large window is cut into pieces of 3 or 4 taps, a stride apart, and each gets channels of its own.
/// So does each slice of a window over a volume.
std::optional<OtherForm> with_plain_window(Graph &graph, const Node &layer,
                                           const std::function<Tensor()> &channels_last, const Target &target,
                                           KnobSetter &knob);

} // namespace quench
