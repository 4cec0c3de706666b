// The arithmetic that all quantized operators share; docs/numerics.md gives the formulas their names.
//
// Every 8-bit result is computed in its unsigned form, which for int8 is the value plus 128, and int8 operands are
// read in that form too. The flips between one operator and the next then cancel.
#pragma once
#include "importer/lowering.h"

namespace quench {

/// Each parameter has rank 0, or else broadcasts against the tensor that it describes.
struct Quantization {
    Tensor scale; ///< float32
    Tensor zero;
    int narrow_bits = 0; ///< limits the range to that of a 4-bit or 2-bit type

    Type type() const { return zero.type(); }
    bool is_per_tensor() const { return scale.rank() == 0 && zero.rank() == 0; }
};

struct Quantized : Quantization {
    Tensor values;
};

/// Types other than int8 pass unchanged.
Formula unsigned_form(const Formula &q);
Tensor unsigned_form(Graph &graph, Tensor q);
/// Undoes unsigned_form for a result of type `type`.
Tensor from_unsigned_form(Graph &graph, Type type, Tensor q);

/// q - zero, as int32.
Formula centered(const Formula &q, const Formula &zero);
/// DQ: f(q - zero) * scale.
Formula dequantize(const Formula &q, const Formula &scale, const Formula &zero);
/// RZ: clamp(rne(v) + zero), in unsigned form. NaN gives the lowest value.
Formula round_then_shift(const Formula &v, const Formula &zero, int narrow_bits = 0);
/// CV: clamp(rne(v + f(zero))) where the caller has added f(zero) to `v` already; in unsigned form.
Formula round_shifted(const Formula &v, Type type);
/// Q: RZ(x / scale, zero), in unsigned form.
Formula quantize(const Formula &x, const Formula &scale, const Formula &zero, int narrow_bits = 0);

Tensor dequantize(Graph &graph, const Quantized &x);
/// `x` is float32.
Tensor quantize(Graph &graph, Tensor x, const Quantization &y);
/// The same values if the parameters are equal, else Q(DQ(x)). Both are per tensor and 8 bits wide.
Tensor requantize(Graph &graph, const Quantized &x, const Quantization &y);
/// To uint8, with the parameters that span the range of `x` and 0.
Quantized quantize_dynamically(Graph &graph, Tensor x);

} // namespace quench
