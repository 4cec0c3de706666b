"""Graphs whose every tensor comes with its exact values.

A layer is written twice: as it is tested, in any of the forms that models use, and in operators that ONNX Runtime
computes exactly. The second runs as soon as the layer is drawn, once for each setting of the free dimensions.
"""

import math
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from quench.oracle import literal_session
from quench.session import Array

RUNS = 4
BYTES = (np.dtype(np.uint8), np.dtype(np.int8))
MOST_ELEMENTS = 400_000

# An axis's length in each run. It is a free dimension if these differ.
Extent = tuple[int, ...]


class Unsuitable(Exception):
    """The layer that was drawn does not fit the tensors at hand."""


def require(condition: object) -> None:
    if not condition:
        raise Unsuitable


def fixed(*lengths: int) -> list[Extent]:
    return [(length,) * RUNS for length in lengths]


def length_of(extent: Extent) -> int:
    """Of an axis that must be fixed."""
    require(len(set(extent)) == 1)
    return extent[0]


@dataclass(frozen=True)
class Quantization:
    scale: Array
    zero: Array  # has the tensor's type


@dataclass(eq=False)
class Tensor:
    name: str
    values: list[Array]  # in each run
    quantization: Quantization | None = None
    is_constant: bool = False

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.values[0].dtype

    @property
    def shape(self) -> list[Extent]:
        return list(zip(*(value.shape for value in self.values), strict=True))

    @property
    def rank(self) -> int:
        return self.values[0].ndim

    @property
    def q(self) -> Quantization:
        assert self.quantization
        return self.quantization


@dataclass(eq=False)
class Layer:
    kind: str
    nodes: list[onnx.NodeProto]
    sources: list[Tensor]
    output: Tensor


@dataclass
class Draft:
    """A layer as it is drawn. `tensors` are those that it may read."""

    rng: random.Random
    name: str
    tensors: Sequence[Tensor]
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    sources: dict[str, Tensor] = field(default_factory=dict)

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def noise(self, dtype: np.dtype[Any], shape: Sequence[int]) -> Array:
        """Floats around 0, or bytes: mostly uniform, at times only the two extremes."""
        generator = np.random.default_rng(self.rng.getrandbits(64))
        if dtype not in BYTES:
            return np.asarray(generator.standard_normal(shape), dtype)
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        if self.chance(0.15):
            return np.asarray(generator.choice([low, high], shape), dtype)
        return np.asarray(generator.integers(low, high + 1, shape), dtype)

    def quantization(self, dtype: np.dtype[Any], scale: float) -> Quantization:
        """Near `scale`, or far from it. Powers of two and short decimals provoke ties."""
        scale *= 10 ** self.rng.uniform(-4, 4) if self.chance(0.06) else self.rng.uniform(0.6, 1.5)
        scale = min(max(scale, 1e-12), 1e12)
        scale = self.rng.choice([scale, 2.0 ** round(math.log2(scale)), float(f"{scale:.0e}")])
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        zero = self.rng.choice([low, high, low + 128, self.rng.randint(low, high), self.rng.randint(90, 160) + low])
        return Quantization(np.array(scale, np.float32), np.array(zero, dtype))

    def source(self, values: list[Array], quantization: Quantization | None, is_constant: bool) -> Tensor:
        require(max(value.size for value in values) <= MOST_ELEMENTS)
        tensor = Tensor(f"{self.name}_in{len(self.sources)}", values, quantization, is_constant)
        return self.sources.setdefault(tensor.name, tensor)

    def fresh(self, dtype: np.dtype[Any], shape: Sequence[Extent], scale: float = 0.05) -> Tensor:
        """A new input, or a constant."""
        shapes = [[extent[run] for extent in shape] for run in range(RUNS)]
        require(max(map(math.prod, shapes)) <= MOST_ELEMENTS)
        quantization = self.quantization(dtype, scale) if dtype in BYTES else None
        if self.tensors and shapes.count(shapes[0]) == RUNS and self.chance(0.5):
            return self.source([self.noise(dtype, shapes[0])] * RUNS, quantization, True)
        return self.source([self.noise(dtype, each) for each in shapes], quantization, False)

    def constant(self, value: Array) -> Tensor:
        return self.source([np.asarray(value)] * RUNS, None, True)

    def parameter(self, value: Array) -> Tensor:
        """A constant that now and then arrives at run time instead."""
        return self.source([np.asarray(value)] * RUNS, None, not self.chance(0.04))

    def pick(self, candidates: Iterable[Tensor]) -> Tensor:
        """Mostly the newest, which makes chains; otherwise any, which makes fan-outs."""
        suitable = list(candidates)
        require(suitable)
        return suitable[-1] if self.chance(0.7) else self.rng.choice(suitable)

    def op(self, op_type: str, *inputs: Tensor | Array | str, **attributes: object) -> str:
        """Adds a node, and returns its output's name."""
        operands = [self.constant(each) if isinstance(each, np.ndarray) else each for each in inputs]
        self.sources.update((each.name, each) for each in operands if isinstance(each, Tensor))
        names = [each.name if isinstance(each, Tensor) else each for each in operands]
        output = f"{self.name}_{len(self.nodes)}"
        domain = "" if onnx.defs.has(op_type) else "com.microsoft"
        node = helper.make_node(op_type, names, [output], output, domain=domain)
        node.attribute.extend(helper.make_attribute(name, value) for name, value in attributes.items())
        self.nodes.append(node)
        return output

    def finish(self, kind: str, tested: str, exact: str, quantization: Quantization | None) -> Layer:
        nodes, sources = self._needed_for(exact)
        session = literal_session(_model(nodes, sources, [helper.make_empty_tensor_value_info(exact)]))
        inputs = [tensor for tensor in sources if not tensor.is_constant]
        values = [session.run(None, {x.name: x.values[run] for x in inputs})[0] for run in range(RUNS)]
        require(all(value.size <= MOST_ELEMENTS and value.ndim <= 6 and np.isfinite(value).all() for value in values))
        return Layer(kind, *self._needed_for(tested), Tensor(tested, values, quantization))

    def _needed_for(self, output: str) -> tuple[list[onnx.NodeProto], list[Tensor]]:
        names, nodes = {output}, []
        for node in reversed(self.nodes):
            if names.intersection(node.output):
                names.update(node.input)
                nodes.append(node)
        return nodes[::-1], [tensor for tensor in self.sources.values() if tensor.name in names]


@dataclass(frozen=True)
class Graph:
    """Any choice of layers is a graph: what a missing one would compute becomes an input."""

    layers: tuple[Layer, ...]
    kept: frozenset[str] = frozenset()  # outputs that other layers read too

    def sources(self) -> list[Tensor]:
        computed = [layer.output for layer in self.layers]
        return list(dict.fromkeys(x for layer in self.layers for x in layer.sources if x not in computed))

    def inputs(self) -> list[Tensor]:
        return [tensor for tensor in self.sources() if not tensor.is_constant]

    def outputs(self) -> list[Tensor]:
        read = {x.name for layer in self.layers for x in layer.sources} - self.kept
        return [layer.output for layer in self.layers if layer.output.name not in read]

    def free_dims(self) -> dict[str, Extent]:
        return _free_dims(self.inputs())

    def model(self) -> onnx.ModelProto:
        outputs = [_value_info(y, [None] * y.rank) for y in self.outputs()]
        return _model([node for layer in self.layers for node in layer.nodes], self.sources(), outputs)


def _free_dims(inputs: Iterable[Tensor]) -> dict[str, Extent]:
    """Named as kernels name their own symbols, which must not confuse them."""
    extents = dict.fromkeys(extent for x in inputs for extent in x.shape if len(set(extent)) > 1)
    return {f"d{len(extents) - 1 - i}": extent for i, extent in enumerate(extents)}


def _value_info(tensor: Tensor, shape: Sequence[int | str | None]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(tensor.name, helper.np_dtype_to_tensor_dtype(tensor.dtype), shape)


def _model(nodes: list[onnx.NodeProto], sources: list[Tensor], outputs: list[onnx.ValueInfoProto]) -> onnx.ModelProto:
    inputs = [x for x in sources if not x.is_constant]
    names = {extent: name for name, extent in _free_dims(inputs).items()}
    graph = helper.make_graph(
        nodes,
        "random",
        [_value_info(x, [names.get(extent, extent[0]) for extent in x.shape]) for x in inputs],
        outputs,
        [numpy_helper.from_array(x.values[0], x.name) for x in sources if x.is_constant],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets)
