"""What the kinds of layer share: operands, and the forms in which a quantized operator can be written."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from quench.session import Array
from random_graphs.graph import BYTES, Draft, Quantization, Tensor, fixed

FLOAT = np.dtype(np.float32)
LENGTHS = (1, 2, 3, 4, 5, 7, 8, 9, 12, 15, 16, 17, 24, 31, 32, 33, 48, 64, 65, 80, 128, 130, 260)


class Drawn(NamedTuple):
    """A layer's result: the names of its two versions."""

    tested: str
    exact: str
    quantization: Quantization | None = None


def ints(*values: int) -> Array:
    return np.array(values, np.int64)


def is_filled(x: Tensor) -> bool:
    return all(value.size for value in x.values)


def pick_bytes(d: Draft, least_rank: int = 0, most_rank: int = 6) -> Tensor:
    return d.pick(x for x in d.tensors if x.quantization and least_rank <= x.rank <= most_rank and is_filled(x))


def pick_floats(d: Draft, least_rank: int = 0) -> Tensor:
    return d.pick(x for x in d.tensors if x.dtype == FLOAT and x.rank >= least_rank)


def partner_of(d: Draft, x: Tensor) -> Tensor:
    """A tensor of the same type that broadcasts with `x`."""
    one = fixed(1)[0]

    def fits(y: Tensor) -> bool:
        return all(a == b or one in (a, b) for a, b in zip(x.shape[::-1], y.shape[::-1], strict=False))

    known = [y for y in d.tensors if y.dtype == x.dtype and fits(y) and (y is not x or d.chance(0.1))]
    if known and d.chance(0.7):
        return d.pick(known)
    shape = x.shape
    if d.chance(0.6):
        shape = [one if d.chance(0.5) else extent for extent in shape[d.rng.randint(0, x.rank) :]]
    return d.fresh(x.dtype, shape, float(x.q.scale) if x.dtype in BYTES else 1)


def parameters(d: Draft, q: Quantization) -> tuple[Tensor, Tensor]:
    return d.parameter(q.scale), d.parameter(q.zero)


def with_parameters(d: Draft, *operands: Tensor) -> list[Tensor]:
    return [each for x in operands for each in (x, *parameters(d, x.q))]


def dequantize(d: Draft, x: Tensor) -> str:
    return d.op("DequantizeLinear", x, x.q.scale, x.q.zero)


def quantize(d: Draft, real: Tensor | str, q: Quantization) -> str:
    return d.op("QuantizeLinear", real, q.scale, q.zero)


def either_form(d: Draft, op: str, operands: Sequence[Tensor], y: Quantization, **attributes: object) -> Drawn:
    """QLinear`op`, or `op` between DequantizeLinear and QuantizeLinear."""
    extra = {"opset": 13} if op == "Softmax" else {}
    exact = d.op("QLinear" + op, *with_parameters(d, *operands), *parameters(d, y), **attributes, **extra)
    literal = quantize(d, d.op(op, *(dequantize(d, x) for x in operands), **attributes), y)
    return Drawn(d.rng.choice([exact, literal]), exact, y)


def on_elements(d: Draft, op: str, x: Tensor, *operands: Array | str, **attributes: object) -> Drawn:
    """An operator that only chooses among elements, on `x` itself or between its two conversions."""
    exact = d.op(op, x, *operands, **attributes)
    if x.quantization and d.chance(0.3):
        return Drawn(quantize(d, d.op(op, dequantize(d, x), *operands, **attributes), x.q), exact, x.q)
    return Drawn(exact, exact, x.quantization)
