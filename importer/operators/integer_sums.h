// The sums of (input - its zero point) * (weight - its zero point), from Products of uint8 and int8.
#pragma once
#include "importer/operators/contraction.h"
#include "importer/operators/quantization.h"

namespace quench {

/// A contraction of 8-bit operands. The parameters and the bias broadcast against `contraction.shape`.
struct QuantizedProduct {
    Contraction contraction;
    Quantized input, weights; ///< with their values as the model stores them
    Tensor bias = {};         ///< int32 or int64; optional
    float alpha = 1;
};

/// Finishes the sums and the bias. They come as int32 where that is sure to hold them, else as int64 or already rounded
/// to float32.
Tensor exact_sums(Graph &graph, const QuantizedProduct &product, const Finish &finish);

/// The sums modulo 2^32, as int32.
Tensor wrapped_sums(Graph &graph, const QuantizedProduct &product);

} // namespace quench
