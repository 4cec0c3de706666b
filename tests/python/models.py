"""Models made on the spot."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from network import Form, Network, quantize

SIDE = 20


def from_text(path: Path, text: str, **initializers: np.ndarray) -> Path:
    """Saves a graph in ONNX's text syntax."""
    model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]> ' + text)
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in initializers.items())
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path)
    return path


def negation(path: Path, shape: str, element: str = "float") -> Path:
    return from_text(path, f"g ({element}[{shape}] x) => ({element}[{shape}] y) {{ y = Neg(x) }}")


def noise(*shape: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def classifier(path: Path, form: Form, excited: bool = False) -> Path:
    """A stem, an inverted residual block, a concatenation and a dense layer, with a free batch.

    If `excited`, the block has a squeeze-and-excitation branch.
    """
    net = Network("image", ["batch", 3, SIDE, SIDE])

    def weights(*shape: int) -> np.ndarray:
        return np.asarray(noise(*shape, seed=len(net.graph.node)) / math.sqrt(math.prod(shape[1:])))

    def conv(x: str, *shape: int, stride: int = 1, group: int = 1) -> str:
        return net.conv(x, weights(*shape), weights(shape[0]) / 4, stride, group)

    x = net.op("Relu", conv("image", 16, 3, 3, 3, stride=2))
    y = net.op("Relu", conv(x, 40, 16, 1, 1))
    y = net.op("Relu", conv(y, 40, 1, 3, 3, group=40))
    if excited:
        squeezed = net.op("Relu", conv(net.op("GlobalAveragePool", y), 8, 40, 1, 1))
        y = net.op("Mul", y, net.op("Sigmoid", conv(squeezed, 40, 8, 1, 1)))
    x = net.op("Add", x, conv(y, 16, 40, 1, 1))
    x = net.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    x = net.op("Concat", conv(x, 13, 16, 3, 3), conv(x, 8, 16, 1, 1), axis=1)
    x = net.op("Flatten", net.op("GlobalAveragePool", x))
    net.op("Gemm", x, weights(10, 21), weights(10), transB=1, output="scores")
    quantize(net, form, [{"image": noise(4, 3, SIDE, SIDE)}], path)
    return path


def perceptron(path: Path) -> Path:
    """Dynamically quantized, with a free batch and sequence."""
    net = Network("tokens", ["batch", "sequence", 24])
    x = net.op("Relu", net.op("Add", net.op("MatMul", "tokens", noise(24, 50, seed=1)), noise(50, seed=2)))
    net.op("MatMul", x, noise(50, 7, seed=3), output="features")
    quantize(net, "dynamic", [], path)
    return path


def write_data_set(folder: Path, inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray]) -> None:
    """Adds one to a case in the layout of ONNX's backend tests."""
    data_set = folder / f"test_data_set_{len(list(folder.glob('test_data_set_*')))}"
    data_set.mkdir()
    for kind, arrays in ("input", inputs), ("output", outputs):
        for index, array in enumerate(arrays):
            onnx.save_tensor(numpy_helper.from_array(array), data_set / f"{kind}_{index}.pb")
