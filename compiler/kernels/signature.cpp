#include "compiler/kernels/signature.h"

#include "graph/error.h"
#include "graph/rewrite.h"

namespace quench {
namespace {

/// A free extent is written as its typical value and a question mark.
std::string extent_text(const Dim &extent) {
    return fmt::format("{}{}", extent.typical(), extent.constant() ? "" : "?");
}

std::string extents_text(const Shape &shape) {
    std::string text;
    for (const Dim &extent : shape) text += (text.empty() ? "" : "x") + extent_text(extent);
    return text.empty() ? "1" : text;
}

} // namespace

std::string product_signature(const Node &node) {
    const Map &map = std::get<Map>(node.definition);
    const Product &product = map.product.value();
    const Dim &inputs = product.input.shape()[product.channel_axis], &outputs = node.shape[product.channel_axis];
    Shape pixels = node.shape, taps, strides, dilations;
    pixels.erase(pixels.begin() + product.channel_axis);
    for (const Window &window : product.windows) {
        taps.emplace_back(window.taps);
        strides.emplace_back(window.stride);
        dilations.emplace_back(window.dilation);
    }
    const bool is_depthwise = product.groups > 1 && inputs == product.groups && outputs == inputs;
    std::string text = is_float(product.input.type()) ? "float " : "";
    text += taps.empty() ? "matmul" : (is_depthwise ? "depthwise " : "conv ") + extents_text(taps);
    if (element_count(strides) != 1) text += "/" + extents_text(strides);
    if (element_count(dilations) != 1) text += " dilated " + extents_text(dilations);
    if (product.groups > 1 && !is_depthwise) text += fmt::format(" in {} groups", product.groups);
    text += fmt::format(" {}->{} {} {}", extent_text(inputs), extent_text(outputs), extents_text(pixels),
                        name_of(node.type));
    const bool adds_a_tensor =
        contains(map.formula, [&](const Formula &part) { return part->tensor && part->tensor->shape == node.shape; });
    return adds_a_tensor ? text + " with a second input" : text;
}

std::string map_signature(const KernelSpec &spec, int64_t operands) {
    Shape extents;
    for (size_t axis = spec.axes.size(); axis-- > 0;) extents.push_back(spec.axes[axis].extent);
    std::string text = fmt::format("map {} {} of {}", extents_text(extents), name_of(spec.formula.type()), operands);
    visit(spec.formula, [&](const Formula &part) {
        if (!is_reduction(part->op)) return;
        Shape over;
        for (const Dim &index : part->dims) over.push_back(index.atom()->a);
        text += fmt::format(" {} {}", name_of(part->op), extents_text(over));
    });
    return text;
}

} // namespace quench
