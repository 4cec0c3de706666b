// The quantized operators as functions of their operands, which QOperator nodes and fused QDQ patterns both call.
// Operands and outputs are 8 bits wide. A node, where one is taken, supplies only attributes.
#pragma once
#include "importer/operators/integer_sums.h"

namespace quench {

/// These check the parameters' shapes: the weights' may be per output channel or column, a matrix input's per row.
QuantizedProduct quantized_convolution(OnnxNode &node, const Quantized &x, const Quantized &w);
QuantizedProduct quantized_matmul(Graph &graph, const Quantized &a, const Quantized &b);
QuantizedProduct quantized_gemm(OnnxNode &node, const Quantized &a, const Quantized &b);
/// Gives a bias of shape [channels] a shape that broadcasts against a convolution's output.
Tensor convolution_bias(Graph &graph, const QuantizedProduct &convolution, Tensor bias);

/// (alpha * input scale) * weight scale: the scale of the sums.
Tensor sum_scale(Graph &graph, const QuantizedProduct &product);
Tensor quantized_result(Graph &graph, const QuantizedProduct &product, const Quantization &y);
/// f(sum) * its scale, times each of `late_scales`, plus a float32 `bias` if there is one.
Tensor float_result(Graph &graph, const QuantizedProduct &product, Tensor bias = {},
                    const std::vector<Tensor> &late_scales = {});

/// From here on, all parameters are per tensor.
Tensor quantized_add(Graph &graph, const Quantized &a, const Quantized &b, const Quantization &y);
Tensor quantized_mul(Graph &graph, const Quantized &a, const Quantized &b, const Quantization &y);
Tensor quantized_sigmoid(Graph &graph, const Quantized &x, const Quantization &y);
/// Before opset 13, a row is all the axes from `axis` on.
Tensor quantized_softmax(Graph &graph, const Quantized &x, int64_t axis, int64_t opset, const Quantization &y);

Tensor quantized_global_average_pool(Graph &graph, const Quantized &x, const Quantization &y);
/// What count_include_pad counts where a window overhangs the padding too.
enum class Overhang : uint8_t { counted, left_out };
Tensor quantized_average_pool(OnnxNode &node, const Quantized &x, const Quantization &y, Overhang overhang);

} // namespace quench
