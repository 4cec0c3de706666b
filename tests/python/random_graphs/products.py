"""Convolutions and matrix products: QOperator, QDQ, dynamically quantized and float."""

import math
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto

from quench.session import Array
from random_graphs.forms import (
    FLOAT,
    LENGTHS,
    Drawn,
    dequantize,
    is_filled,
    parameters,
    pick_bytes,
    quantize,
    with_parameters,
)
from random_graphs.graph import BYTES, Draft, Quantization, Tensor, length_of, require

UINT8 = BYTES[0]


class Weights(NamedTuple):
    values: Array
    scale: Array  # one, or one for each output channel
    zero: Array
    axis: int  # of the output channels

    def operands(self, d: Draft) -> list[Tensor]:
        return [d.parameter(each) for each in (self.values, self.scale, self.zero)]

    def dequantized(self, d: Draft) -> str:
        return d.op("DequantizeLinear", d.parameter(self.values), self.scale, self.zero, axis=self.axis)

    def as_type(self, dtype: np.dtype[Any]) -> "Weights":
        """The same weights. ONNX Runtime's sums are exact where both operands have one type."""
        flip = np.uint8(0 if dtype == self.values.dtype else 128)
        values, zero = (np.asarray(each.view(np.uint8) ^ flip).view(dtype) for each in (self.values, self.zero))
        return self._replace(values=values, zero=zero)


def draw_weights(d: Draft, shape: list[int], axis: int, per_channel: bool) -> Weights:
    dtype = BYTES[d.chance(0.75)]
    values = d.noise(dtype, shape)
    if d.chance(0.3):  # small enough for the arithmetic that large weights rule out
        values = np.asarray(values.view(np.int8) // d.rng.choice([2, 3, 16]) + np.int16(128 * (dtype == UINT8)), dtype)
    each = [shape[axis]] if per_channel else []
    scale = np.asarray(d.quantization(dtype, 0.01).scale * np.exp2(d.noise(FLOAT, each) / 2), FLOAT)
    zero = np.full(each, 128 * (dtype == UINT8), dtype) if d.chance(0.7) else d.noise(dtype, each)
    return Weights(values, scale, zero, axis)


def output_of(d: Draft, x: Tensor, w: Weights, terms: int) -> tuple[Quantization, Array]:
    """Parameters that spread the sums over a byte, and a bias of their size."""
    a = np.concatenate([value.ravel() for value in x.values]).astype(float) - x.q.zero
    b = w.values.astype(float) - w.zero.mean()
    spread = math.sqrt(terms * (a * a).mean() * (b * b).mean() + (terms * a.mean() * b.mean()) ** 2) + 1
    bias = d.noise(FLOAT, [w.values.shape[w.axis]]) * min(spread * (1e5 if d.chance(0.05) else 0.5), 2e8)
    return d.quantization(x.dtype, float(x.q.scale * w.scale.mean()) * spread / 50), bias.astype(np.int32)


def qdq_product(d: Draft, op: str, x: Tensor, w: Weights, bias: list[Array], exact: Drawn, **attributes: int) -> Drawn:
    assert exact.quantization
    biases = [d.op("DequantizeLinear", each, np.asarray(x.q.scale * w.scale), axis=0) for each in bias]
    real, y = d.op(op, dequantize(d, x), w.dequantized(d), *biases, **attributes), exact.quantization
    if d.chance(0.3):
        return Drawn(quantize(d, d.op("Relu", real), y), d.op("Clip", exact.exact, y.zero), y)
    return Drawn(quantize(d, real, y), exact.exact, y)


def draw_convolution(d: Draft, x: Tensor) -> tuple[list[int], dict[str, Any]]:
    """The weights' shape and the attributes."""
    channels, sides = length_of(x.shape[1]), [min(extent) for extent in x.shape[2:]]
    style = d.rng.choice(["pointwise", "3x3", "3x3", "depthwise", "depthwise", "grouped", "any", "any"])
    divisors = [n for n in range(1, channels + 1) if channels % n == 0]
    groups = channels if style == "depthwise" else d.rng.choice(divisors) if style == "grouped" else 1
    outputs = 1 if style == "depthwise" and d.chance(0.85) else d.rng.choice(LENGTHS)
    require(groups * outputs <= 200)
    taps = [{"pointwise": 1, "3x3": 3}.get(style) or d.rng.choice([1, 2, 3, 3, 3, 4, 5, 7]) for _ in sides]
    strides = [d.rng.choice([1, 1, 1, 2, 2, 3, 4]) if style != "3x3" else 1 for _ in sides]
    dilations = [d.rng.choice([2, 3]) if style != "3x3" and d.chance(0.15) else 1 for _ in sides]
    attributes: dict[str, Any] = {"group": groups, "strides": strides}
    if d.chance(0.12):
        attributes["auto_pad"] = d.rng.choice(["SAME_UPPER", "SAME_LOWER"])
    else:
        spans = [(count - 1) * dilation + 1 for count, dilation in zip(taps, dilations, strict=True)]
        pads = d.rng.choice(
            [[0] * 2 * len(spans), [n // 2 for n in spans * 2], [d.rng.randint(0, n) for n in spans * 2]]
        )
        require(all(side + pads[i] + pads[i + len(sides)] >= spans[i] for i, side in enumerate(sides)))
        attributes |= {"pads": pads, "dilations": dilations}
    return [groups * outputs, channels // groups, *taps], attributes


def convolution(d: Draft) -> Drawn:
    x = pick_bytes(d, 3, 5)
    shape, attributes = draw_convolution(d, x)
    w = draw_weights(d, shape, 0, d.chance(0.6))
    if w.zero.ndim:  # ONNX Runtime wants one zero point throughout
        w.zero.fill(w.zero[0])
    y, bias = output_of(d, x, w, math.prod(shape[1:]))
    biases = [bias] if d.chance(0.8) else []

    def qlinear(weights: Weights) -> str:
        operands = [*with_parameters(d, x), *weights.operands(d), *parameters(d, y), *map(d.parameter, biases)]
        return d.op("QLinearConv", *operands, **attributes)

    drawn = Drawn(qlinear(w), qlinear(w.as_type(x.dtype)), y)
    return qdq_product(d, "Conv", x, w, biases, drawn, **attributes) if d.chance(0.4) else drawn


def matrix_product(d: Draft) -> Drawn:
    x = pick_bytes(d, 1)
    depth = length_of(x.shape[-1])
    batch = [length_of(extent) if d.chance(0.6) else 1 for extent in x.shape[:-2]] if d.chance(0.2) else []
    w = draw_weights(d, [*batch, depth, d.rng.choice(LENGTHS)], len(batch) + 1, not batch and d.chance(0.5))
    y, _ = output_of(d, x, w, depth)
    tested, exact = (
        d.op("QLinearMatMul", *with_parameters(d, x), *weights.operands(d), *parameters(d, y))
        for weights in (w, w.as_type(x.dtype))
    )
    return qdq_product(d, "MatMul", x, w, [], Drawn(tested, exact, y)) if d.chance(0.4) else Drawn(tested, exact, y)


def gemm(d: Draft) -> Drawn:
    x = pick_bytes(d, 2, 2)
    flips = {"transA": int(d.chance(0.2)), "transB": int(d.chance(0.5))}
    depth, columns = length_of(x.shape[1 - flips["transA"]]), d.rng.choice(LENGTHS)
    w = draw_weights(d, [columns, depth] if flips["transB"] else [depth, columns], 1 - flips["transB"], d.chance(0.5))
    y, bias = output_of(d, x, w, depth)
    tested, exact = (
        d.op("QGemm", *with_parameters(d, x), *weights.operands(d), d.parameter(bias), *parameters(d, y), **flips)
        for weights in (w, w.as_type(x.dtype))
    )
    drawn = Drawn(tested, exact, y)
    return qdq_product(d, "Gemm", x, w, [bias], drawn, **flips) if d.chance(0.4) else drawn


def attention(d: Draft) -> Drawn:
    """A product of two activations, where any axis may be free."""
    a = pick_bytes(d, 2)
    b = d.pick(y for y in d.tensors if y.dtype == a.dtype and y.rank == a.rank and y.shape[:-2] == a.shape[:-2])
    require(is_filled(b) and a.shape[-1] in b.shape[-2:])
    right: Tensor | str = b
    if b.shape[-2] != a.shape[-1]:
        right = d.op("Transpose", b, perm=[*range(b.rank - 2), b.rank - 1, b.rank - 2])
    y = d.quantization(a.dtype, float(a.q.scale * b.q.scale) * 100 * max(a.shape[-1]) ** 0.75)
    exact = d.op("QLinearMatMul", *with_parameters(d, a), right, *parameters(d, b.q), *parameters(d, y))
    literal = d.op("MatMul", dequantize(d, a), d.op("DequantizeLinear", right, b.q.scale, b.q.zero))
    return Drawn(d.rng.choice([exact, quantize(d, literal, y)]), exact, y)


def dynamic_product(d: Draft) -> Drawn:
    x = d.pick(x for x in d.tensors if x.dtype == FLOAT and x.rank >= 1 and is_filled(x))
    q = d.op("DynamicQuantizeLinear", x)
    scale, zero = q + "_scale", q + "_zero"
    d.nodes[-1].output.extend([scale, zero])
    if 3 <= x.rank <= 5 and d.chance(0.5):
        op, (shape, attributes) = "ConvInteger", draw_convolution(d, x)
        w = draw_weights(d, shape, 0, False)
        bias = d.noise(FLOAT, [shape[0]] + [1] * (x.rank - 2))
    else:
        op, shape, attributes = "MatMulInteger", [length_of(x.shape[-1]), d.rng.choice(LENGTHS)], {}
        w = draw_weights(d, shape, 1, d.chance(0.5))
        bias = d.noise(FLOAT, shape[1:])

    def spelled_out(weights: Weights) -> str:
        sums = d.op(op, q, d.parameter(weights.values), zero, d.parameter(weights.zero), **attributes)
        return d.op("Add", d.op("Mul", d.op("Cast", sums, to=TensorProto.FLOAT), d.op("Mul", scale, w.scale)), bias)

    forms = [spelled_out(w)]
    if op == "MatMulInteger":
        forms.append(d.op("DynamicQuantizeMatMul", x, w.values, w.scale, w.zero, bias))
        forms.append(d.op("MatMulIntegerToFloat", q, w.values, scale, w.scale, zero, w.zero, bias))
    return Drawn(d.rng.choice(forms), spelled_out(w.as_type(UINT8)))


def float_product(d: Draft) -> Drawn:
    """Of small whole numbers, whose sums are exact in any order."""
    x = pick_bytes(d, 1, 5)
    real = d.op("Cast", x, to=TensorProto.FLOAT)
    if x.rank >= 3 and d.chance(0.7):
        op, (shape, attributes) = "Conv", draw_convolution(d, x)
    else:
        op, shape, attributes = "MatMul", [length_of(x.shape[-1]), d.rng.choice(LENGTHS)], {}
    weights = d.noise(FLOAT, shape).round().clip(-3, 3)
    require(weights.size <= 20_000)
    y = d.op(op, real, d.parameter(weights), **attributes)
    return Drawn(y, y)
