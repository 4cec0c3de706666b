"""Writes a case for each operator alone, small and large, for compare.py: python operator_cases.py FOLDER [SEED]

The seed draws the shapes, so that each one gives layers that no schedule was tuned on.
"""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

import peers

F32, U8, S8 = np.float32, np.uint8, np.int8


class Fed(NamedTuple):
    """An operand that is an input of the graph. Any other is a constant."""

    value: np.ndarray


Operand = Fed | np.ndarray | np.generic
Layer = tuple[str, str, Sequence[Operand], dict[str, Any]]  # a name, the operator, its operands and its attributes


def quantized_layers(rng: np.random.Generator, channels: int, size: int) -> Iterator[Layer]:
    def fed(*shape: int) -> list[Operand]:
        return [Fed(rng.integers(256, size=shape, dtype=U8)), F32(rng.uniform(0.01, 0.03)), U8(rng.integers(100, 140))]

    def weights(*shape: int) -> list[Operand]:
        return [rng.normal(0, 25, shape).clip(-64, 64).astype(S8), F32(0.004), S8(0)]

    image, rows = (1, channels, size, size), size * 4
    out: list[Operand] = [F32(0.05), U8(121)]
    for name, taps, stride, group in (
        ("1x1", 1, 1, 1),
        ("3x3", 3, 1, 1),
        ("5x5s2", 5, 2, 1),
        ("grouped", 3, 1, 4),
        ("depthwise", 3, 1, channels),
    ):
        window = {"group": group, "strides": [stride] * 2, "pads": [taps // 2] * 4}
        yield (
            f"conv_{name}",
            "QLinearConv",
            [*fed(*image), *weights(channels, channels // group, taps, taps), *out],
            window,
        )
    yield "conv_1d", "QLinearConv", [*fed(1, channels, size * size), *weights(channels, channels, 3), *out], {}
    depth = channels * 3
    yield "matmul", "QLinearMatMul", [*fed(rows, depth), *weights(depth, depth), *out], {}
    yield "matvec", "QLinearMatMul", [*fed(1, depth * 4), *weights(depth * 4, depth * 4), *out], {}
    yield "matmul_inputs", "QLinearMatMul", [*fed(4, rows, channels), *fed(4, channels, rows), *out], {}
    yield "qgemm", "QGemm", [*fed(rows, depth), *weights(depth, depth), np.zeros(depth, np.int32), *out], {"transB": 1}
    yield (
        "dynamic_matmul",
        "DynamicQuantizeMatMul",
        [Fed(rng.normal(size=(rows, depth)).astype(F32)), *weights(depth, depth)],
        {},
    )
    yield "quantize", "QuantizeLinear", [Fed(rng.normal(size=image).astype(F32)), *out], {}
    yield "dynamic_quantize", "DynamicQuantizeLinear", [Fed(rng.normal(size=image).astype(F32))], {}
    yield "dequantize", "DequantizeLinear", fed(*image), {}
    yield "add", "QLinearAdd", [*fed(*image), *fed(*image), *out], {}
    yield "mul_channels", "QLinearMul", [*fed(*image), *fed(1, channels, 1, 1), *out], {}
    yield "concat", "QLinearConcat", [*out, *fed(*image), *fed(*image)], {"axis": 1}
    yield "leaky_relu", "QLinearLeakyRelu", [*fed(*image), *out], {"alpha": 0.1}
    yield "sigmoid", "QLinearSigmoid", [*fed(*image), F32(1 / 256), U8(0)], {}
    yield "softmax", "QLinearSoftmax", [*fed(rows, depth), F32(1 / 256), U8(0)], {"opset": 13}
    yield "where", "QLinearWhere", [Fed(rng.normal(size=image) > 0), *fed(*image), *fed(*image), *out], {}
    yield "global_pool", "QLinearGlobalAveragePool", [*fed(*image), *out], {}
    for taps, stride in (2, 2), (3, 1), (3, 2):
        pool = {"kernel_shape": [taps] * 2, "strides": [stride] * 2, "pads": [(taps - 1) // 2] * 4}
        yield f"average_pool_{taps}s{stride}", "QLinearAveragePool", [*fed(*image), *out], pool
        yield f"max_pool_{taps}s{stride}", "MaxPool", fed(*image)[:1], pool
    yield "transpose_bytes", "Transpose", fed(*image)[:1], {"perm": [0, 2, 3, 1]}


def float_layers(rng: np.random.Generator, channels: int, size: int) -> Iterator[Layer]:
    def values(*shape: int) -> np.ndarray:
        return rng.normal(size=shape).astype(F32)

    image, matrix, depth = Fed(values(1, channels, size, size)), Fed(values(size * 4, channels * 3)), channels * 3
    yield "float_conv", "Conv", [image, values(channels, channels, 3, 3)], {"pads": [1] * 4}
    yield "float_depthwise", "Conv", [image, values(channels, 1, 3, 3)], {"pads": [1] * 4, "group": channels}
    yield "float_conv_transpose", "ConvTranspose", [image, values(channels, channels, 2, 2)], {"strides": [2, 2]}
    yield "float_matmul", "MatMul", [matrix, values(depth, depth)], {}
    yield "float_max_pool", "MaxPool", [image], {"kernel_shape": [3, 3], "strides": [2, 2]}
    yield "float_softmax", "Softmax", [matrix], {}
    yield "layer_norm", "LayerNormalization", [matrix, values(depth), values(depth)], {}
    yield "lrn", "LRN", [image], {"size": 5}
    yield "reduce_mean", "ReduceMean", [image], {"axes": [2, 3]}
    yield "arg_max", "ArgMax", [matrix], {"axis": 1}
    yield "tanh", "Tanh", [image], {}
    yield "erf", "Erf", [image], {}
    yield "transpose", "Transpose", [image], {"perm": [0, 2, 3, 1]}
    yield "pad", "Pad", [image, np.array([0, 0, 1, 1, 0, 0, 1, 1])], {}
    yield "gather", "Gather", [values(1000, depth), Fed(rng.integers(1000, size=size * 4))], {}
    for mode in "nearest", "linear":
        yield f"resize_{mode}", "Resize", [image, values(0), np.array([1, 1, 2, 2], F32)], {"mode": mode}


def write_case(folder: Path, operator: str, operands: Sequence[Operand], attributes: dict[str, Any]) -> None:
    def declare(name: str, value: np.ndarray) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)

    named = {f"x{i}": operand for i, operand in enumerate(operands)}
    feed = {name: operand.value for name, operand in named.items() if isinstance(operand, Fed)}
    constants = [numpy_helper.from_array(np.asarray(x), name) for name, x in named.items() if name not in feed]
    outputs = ["y", "scale", "zero"] if operator == "DynamicQuantizeLinear" else ["y"]
    node = helper.make_node(
        operator, list(named), outputs, domain="" if onnx.defs.has(operator) else "com.microsoft", **attributes
    )
    inputs = [declare(name, value) for name, value in feed.items()]
    graph = helper.make_graph([node], folder.name, inputs, [onnx.ValueInfoProto(name=y) for y in outputs], constants)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    data = folder / "test_data_set_0"
    data.mkdir(parents=True, exist_ok=True)
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), folder / "model.onnx")
    results = dict(zip(outputs, peers.onnxruntime_runner(folder / "model.onnx", feed, 1, exact=False)(), strict=True))
    for kind, tensors in ("input", feed), ("output", results):
        for i, (name, value) in enumerate(tensors.items()):
            onnx.save_tensor(numpy_helper.from_array(value, name), data / f"{kind}_{i}.pb")


def main() -> None:
    rng = np.random.default_rng(int(sys.argv[2]) if len(sys.argv) > 2 else 0)
    for scale, quads, sizes in ("small", (5, 12), (9, 20)), ("large", (20, 50), (45, 90)):
        channels, size = 4 * int(rng.integers(*quads)), int(rng.integers(*sizes))
        for layers in quantized_layers, float_layers:
            for name, operator, operands, attributes in layers(rng, channels, size):
                write_case(Path(sys.argv[1], f"{name}-{scale}-{channels}x{size}"), operator, operands, attributes)


if __name__ == "__main__":
    main()
