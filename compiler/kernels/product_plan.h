// Chooses how a target computes a product, once, for the packing, the algorithm and the schedule to follow.
#pragma once
#include "compiler/kernels/storage.h"
#include "schedules/rules.h"

namespace quench {

struct ProductPlan {
    /// With a pixel axis for each of the node's, from the last to the first. `first_channel` is over `channel`.
    ProductSpec spec;
    /// The output's channels, padded to whole vectors unless ProductSpec::weights_pitch says otherwise.
    Dim channels, channel;
    Tensor weights, bias; ///< packed, unless the spec has a pitch
};

/// Whether kernels can read the input where it lies. Otherwise it needs a copy in the workspace, channels last.
bool reads_input_in_place(const Product &product, const Storage &input, const Target &target);

/// `weights` is where they lie, unless they are constant.
ProductPlan plan_product(Graph &graph, const Product &product, const Shape &output, const Storage &input,
                         const std::optional<Storage> &weights, const Target &target, bool optimize_size,
                         KnobSetter &knob);

} // namespace quench
