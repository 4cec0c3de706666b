"""The layers between products, and whole graphs of them all."""

import math
import random
from collections.abc import Callable

import numpy as np
from onnx import TensorProto

from random_graphs import products
from random_graphs.forms import (
    FLOAT,
    LENGTHS,
    Drawn,
    dequantize,
    either_form,
    ints,
    is_filled,
    on_elements,
    parameters,
    partner_of,
    pick_bytes,
    pick_floats,
    quantize,
    with_parameters,
)
from random_graphs.graph import (
    BYTES,
    RUNS,
    Draft,
    Extent,
    Graph,
    Layer,
    Quantization,
    Tensor,
    Unsuitable,
    fixed,
    require,
)


def binary(d: Draft) -> Drawn:
    x = pick_bytes(d)
    a, b = d.rng.sample([x, partner_of(d, x)], 2)
    op, sa, sb = d.rng.choice(["Add", "Add", "Mul"]), float(a.q.scale), float(b.q.scale)
    y = d.quantization(x.dtype, sa + sb if op == "Add" else sa * sb * 100)
    # Beyond int32, ONNX Runtime's conversion goes wrong.
    require(((sa + sb) * 512 if op == "Add" else sa * sb * 65536) / float(y.scale) < 2**30)
    return either_form(d, op, [a, b], y)


def activation(d: Draft) -> Drawn:
    x = pick_bytes(d)
    if d.chance(0.5):
        return either_form(d, "Sigmoid", [x], d.quantization(x.dtype, 1 / 200))
    return either_form(d, "LeakyRelu", [x], d.quantization(x.dtype, float(x.q.scale)), alpha=d.rng.uniform(-1, 1))


def softmax(d: Draft) -> Drawn:
    x = pick_bytes(d, 1)
    require(1e-3 < x.q.scale < 10)
    y = Quantization(np.array(1 / 256, FLOAT), np.array(np.iinfo(x.dtype).min, x.dtype))
    return either_form(d, "Softmax", [x], y, axis=d.rng.randrange(-1, x.rank))


def pool(d: Draft) -> Drawn:
    x = pick_bytes(d, 3, 5)
    y = x.q if d.chance(0.3) else d.quantization(x.dtype, float(x.q.scale))
    require(1e-3 < x.q.scale / y.scale < 100)  # ONNX Runtime's limits
    if d.chance(0.25):
        return either_form(d, "GlobalAveragePool", [x], y)
    taps = [d.rng.randint(1, 4) for _ in x.shape[2:]]
    pads = [d.rng.randrange(count) for count in taps * 2] if d.chance(0.6) else [0] * 2 * len(taps)
    require(all(min(side) + pads[i] + pads[i + len(taps)] >= taps[i] for i, side in enumerate(x.shape[2:])))
    window = {"kernel_shape": taps, "pads": pads, "strides": [d.rng.randint(1, 3) for _ in taps]}
    if d.chance(0.5):
        return on_elements(d, "MaxPool", x, **window, ceil_mode=int(d.chance(0.3)))
    mode = d.rng.choice(["ceil_mode", "count_include_pad"])
    return either_form(d, "AveragePool", [x], y, **window, **{mode: int(d.chance(0.6))})


def concatenation(d: Draft) -> Drawn:
    x = d.pick(x for x in d.tensors if x.rank > 0)
    axis = 1 if x.rank > 1 and d.chance(0.5) else d.rng.randrange(x.rank)
    before, after = x.shape[:axis], x.shape[axis + 1 :]
    known = [
        y
        for y in d.tensors
        if (y.dtype, y.rank, y.shape[:axis], y.shape[axis + 1 :]) == (x.dtype, x.rank, before, after)
    ]
    parts = [x, *d.rng.choices(known, k=d.rng.randint(1, 2))]
    if d.chance(0.3):
        parts.append(d.fresh(x.dtype, before + fixed(d.rng.randint(0, 9)) + after))
    d.rng.shuffle(parts)
    if not x.quantization or not all(map(is_filled, parts)) or d.chance(0.3):
        joined = d.op("Concat", *parts, axis=axis)
        return Drawn(joined, joined, x.quantization)
    y = x.q if d.chance(0.5) else d.quantization(x.dtype, float(x.q.scale))
    exact = d.op("QLinearConcat", *parameters(d, y), *with_parameters(d, *parts), axis=axis)
    literal = quantize(d, d.op("Concat", *(dequantize(d, part) for part in parts), axis=axis), y)
    return Drawn(d.rng.choice([exact, literal]), exact, y)


def transposition(d: Draft) -> Drawn:
    x = d.pick(x for x in d.tensors if x.rank > 1)
    return on_elements(d, "Transpose", x, perm=d.rng.sample(range(x.rank), x.rank))


def reshaping(d: Draft) -> Drawn:
    """Regroups a run of axes. The others' extents come from the input's shape, as exporters write them."""
    x = d.pick(x for x in d.tensors if x.rank > 0 and is_filled(x))
    first = d.rng.randrange(x.rank)
    end = d.rng.randint(first + 1, x.rank)
    factors, left = [-1], math.prod(extent[0] for extent in x.shape[first:end] if len(set(extent)) == 1)
    for _ in range(d.rng.randint(0, 2)):
        factors.append(d.rng.choice([n for n in range(1, min(left, 80) + 1) if left % n == 0]))
        left //= factors[-1]
    d.rng.shuffle(factors)
    shape = d.op("Concat", ints(*[0] * first, *factors), d.op("Shape", x, start=end), axis=0)
    return on_elements(d, "Reshape", x, shape)


def slicing(d: Draft) -> Drawn:
    x = d.pick(x for x in d.tensors if x.rank > 0)
    axis = d.rng.randrange(x.rank)
    length, step = max(x.shape[axis]), d.rng.choice([1, 1, 1, 2, 3, -1, -2])
    start, end = d.rng.randint(0, length // 2), d.rng.choice([2**63 - 1, -1, d.rng.randint(length // 2, length + 1)])
    if step < 0:
        start, end = -1 - start, d.rng.choice([-(2**63), 0])
    return on_elements(d, "Slice", x, ints(start), ints(end), ints(axis), ints(step))


def rearrangement(d: Draft) -> Drawn:
    x = d.pick(x for x in d.tensors if x.rank > 0 and is_filled(x))
    axis, op = d.rng.randrange(x.rank), d.rng.choice(["Gather", "Pad", "Tile", "Unsqueeze", "ReduceMax", "Resize"])
    shortest = min(x.shape[axis])
    if op == "Gather":
        indices = np.array([d.rng.randrange(-shortest, shortest) for _ in range(d.rng.choice(LENGTHS))])
        return on_elements(d, op, x, indices[0, ...] if d.chance(0.2) else indices, axis=axis)
    if op == "Pad":
        mode = d.rng.choice(["constant", "edge", "reflect"])
        pads = ints(*(d.rng.randint(0, min(3, shortest - 1) if mode == "reflect" else 3) for _ in range(2)))
        padded = d.op(op, x, pads, "", ints(axis), mode=mode)
        return Drawn(padded, padded, x.quantization)
    repeats = ints(*(d.rng.randint(2, 3) if i == axis else 1 for i in range(x.rank)))
    if op == "Tile":
        return on_elements(d, op, x, repeats)
    if op == "Resize":
        how = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return on_elements(d, op, x, "", repeats.astype(FLOAT), **how)
    return on_elements(d, op, x, ints(axis))


def to_floats(d: Draft) -> Drawn:
    """With a negation, so that what follows is no QDQ pattern."""
    y = d.op("Neg", dequantize(d, d.pick(x for x in d.tensors if x.quantization)))
    return Drawn(y, y)


def to_bytes(d: Draft) -> Drawn:
    x = pick_floats(d)
    largest = max(float(np.abs(value).max(initial=0)) for value in x.values)
    q = d.quantization(d.rng.choice(BYTES), largest / 128)
    y = d.op("QuantizeLinear", x, *parameters(d, q))
    return Drawn(y, y, q)


def float_arithmetic(d: Draft) -> Drawn:
    x = pick_floats(d)
    if d.chance(0.3):
        y = d.op(d.rng.choice(["Relu", "Abs", "Floor", "Round"]), x)
    else:
        y = d.op(d.rng.choice(["Add", "Sub", "Mul", "Max", "Min"]), x, partner_of(d, x))
    return Drawn(y, y)


def normalization(d: Draft) -> Drawn:
    """The outline of a softmax or a layer normalization, in reductions that are exact in any order."""
    x = pick_floats(d, 1)
    require(is_filled(x))
    axes = ints(-1) if d.chance(0.5) else ints(*d.rng.sample(range(x.rank), d.rng.randint(1, x.rank)))
    y = d.op("Sub", x, d.op(d.rng.choice(["ReduceMax", "ReduceMin"]), x, axes))
    if d.chance(0.6):
        above = d.op("Cast", d.op("Greater", x, np.array(0, FLOAT)), to=TensorProto.FLOAT)
        y = d.op("Mul", y, d.op("ReduceSum", above, axes))
    return Drawn(y, y)


# With how often each is tried.
KINDS: dict[Callable[[Draft], Drawn], int] = {
    products.convolution: 30,
    products.matrix_product: 5,
    products.gemm: 6,
    products.attention: 4,
    products.dynamic_product: 14,
    products.float_product: 4,
    binary: 10,
    activation: 3,
    softmax: 2,
    pool: 7,
    concatenation: 7,
    transposition: 5,
    reshaping: 5,
    slicing: 5,
    rearrangement: 5,
    to_floats: 3,
    to_bytes: 10,
    float_arithmetic: 5,
    normalization: 5,
}


def first_input(d: Draft) -> Tensor:
    def extent(longest: int, is_free: bool) -> Extent:
        if not is_free:
            return fixed(d.rng.randint(1, longest))[0]
        return tuple(d.rng.sample([d.rng.choice([1, 1, 3, 7]), longest, *d.rng.choices(range(1, longest), k=2)], RUNS))

    rank, has_free_sides = d.rng.choice([1, 2, 2, 3, 3, 4, 4, 4, 4, 4, 4, 4, 5]), d.chance(0.35)
    sides = [extent([70, 21, 7][rank - 3], has_free_sides and d.chance(0.8)) for _ in range(rank - 2)]
    channels = extent(40, True) if d.chance(0.08) else fixed(d.rng.choice([3, *LENGTHS]))[0]
    batch = [extent(40 if rank == 2 else 4, d.chance(0.4)) if d.chance(0.6) else fixed(1)[0]][: rank - 1]
    return d.fresh(d.rng.choice([*BYTES, *BYTES, FLOAT]), [*batch, channels, *sides])


def random_graph(seed: int) -> Graph:
    rng = random.Random(seed)
    tensors: list[Tensor] = []
    layers: list[Layer] = []
    wanted = rng.randint(2, 9)
    for attempt in range(200):
        d = Draft(rng, f"t{attempt}", tensors)
        (kind,) = rng.choices(list(KINDS), list(KINDS.values()))
        try:
            if not tensors:
                tensors.append(first_input(d))
                continue
            layer = d.finish(kind.__name__, *kind(d))
        except Unsuitable:
            continue
        # A layer whose values are all alike would hide the faults of those before it.
        if len(np.unique(np.concatenate([value.ravel() for value in layer.output.values]))) > 3 or rng.random() < 0.2:
            layers.append(layer)
            tensors.append(layer.output)
        if len(layers) == wanted:
            break
    return Graph(tuple(layers), frozenset(layer.output.name for layer in layers if rng.random() < 0.15))
