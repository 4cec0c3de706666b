// Other forms of convolutions whose channels, or groups of them, do not fill whole vectors.
#pragma once
#include "compiler/kernels/other_form.h"
#include "schedules/rules.h"

#include <optional>

namespace quench {

/// The most groups of `outputs` channels that one of the blocks of `block` channels meets. It reads the inputs of all.
int64_t spanned_groups(int64_t groups, int64_t outputs, int64_t block);

/// The same layer with each group's output channels padded to whole vectors, if that is faster in spite of the copy.
std::optional<OtherForm> with_padded_groups(Graph &graph, const Node &layer, const Target &target, KnobSetter &knob);

/// A layer that takes each run of `pixels` in a row as one pixel with as many times the channels.
struct FoldedPixels {
    Tensor layer;
    int64_t pixels;
};

/// That form of a convolution, if it has so few channels that the form is faster.
std::optional<FoldedPixels> with_folded_pixels(Graph &graph, const Node &layer, const Target &target);

} // namespace quench
