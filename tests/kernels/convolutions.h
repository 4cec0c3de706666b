// Convolutions of bytes, built straight from a Product.
#pragma once
#include "compiler/program.h"

#include <algorithm>

namespace quench::testing {

/// Over a square input of one image, padded to keep its size. `finish` turns each sum into a result.
inline void add_convolution(Graph &graph, const Array &weights, int64_t groups, int64_t side,
                            const std::function<Formula(const Formula &)> &finish) {
    const Window window{.taps = weights.shape[2], .pad = weights.shape[2] / 2};
    const Product product{.input = graph.input("x", Type::u8, {1, groups * weights.shape[1], side, side}),
                          .weights = graph.constant(weights),
                          .windows = {window, window},
                          .groups = groups};
    const Tensor y = graph.product({1, weights.shape[0], side, side}, product,
                                   [&](const Formula &sum, const auto &) { return finish(sum); });
    graph.outputs.push_back({"y", y});
}

inline const Kernel &product_kernel(const Program &program) {
    return *std::ranges::find_if(program.kernels,
                                 [](const Kernel &kernel) { return !kernel.signature.starts_with("map"); });
}

} // namespace quench::testing
