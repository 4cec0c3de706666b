"""The operators that are timed alone, for a count of channels and a size."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from onnx import helper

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
    shaped: list[tuple[str, int, int, tuple[int, ...], dict[str, object]]] = [
        ("stem", 3, channels, (3, 3), {"strides": [2, 2]}),
        ("head", channels, 2, (3, 3), {}),
        ("dilated", channels, channels, (3, 3), {"dilations": [2, 2]}),
        ("1x7", channels, channels, (1, 7), {}),
        ("depthwise_s2", 1, channels, (3, 3), {"strides": [2, 2], "group": channels}),
        ("depthwise_7x7", 1, channels, (7, 7), {"group": channels}),
        ("depthwise_dilated", 1, channels, (3, 3), {"dilations": [2, 2], "group": channels}),
        ("depthwise_1d", 1, channels, (9,), {"group": channels}),
        ("3d", channels // 4, channels, (3, 3, 3), {}),
    ]
    for name, inputs, outputs, kernel, window in shaped:
        pixels = {1: (size * size,), 2: (size, size), 3: (6, size // 2, size // 2)}[len(kernel)]
        x = fed(1, channels if "group" in window else inputs, *pixels)
        padded = {**window, "pads": [count // 2 for count in kernel] * 2}
        yield f"conv_{name}", "QLinearConv", [*x, *weights(outputs, inputs, *kernel), *out], padded
    unsigned: list[Operand] = [rng.integers(64, 128, (channels, channels, 3, 3), U8), F32(0.004), U8(96)]
    yield "conv_unsigned", "QLinearConv", [*fed(*image), *unsigned, *out], {}
    yield "conv_integer", "ConvInteger", [fed(*image)[0], unsigned[0], U8(3), unsigned[2]], {}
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
    yield "matmul_integer", "MatMulInteger", [fed(rows, depth)[0], weights(depth, depth)[0], U8(3)], {}
    for name, count in ("matmul_4_bits", rows), ("matvec_4_bits", 1):
        blocks = channels // 4
        packed, scales = rng.integers(256, size=(depth, blocks, 16), dtype=U8), rng.random(depth * blocks, F32)
        layout = {"K": 32 * blocks, "N": depth, "bits": 4, "block_size": 32}
        yield name, "MatMulNBits", [Fed(rng.random((count, 32 * blocks), F32)), packed, scales], layout
    per_channel: list[Operand] = [rng.uniform(0.01, 0.1, channels).astype(F32), np.zeros(channels, S8)]
    yield "quantize_channels", "QuantizeLinear", [Fed(rng.normal(size=image).astype(F32)), *per_channel], {}
    for mode in "nearest", "linear":
        doubling = [np.zeros(0, F32), np.array([1, 1, 2, 2], F32)]
        yield f"resize_bytes_{mode}", "Resize", [fed(*image)[0], *doubling], {"mode": mode}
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
    yield "reduce_mean", "ReduceMean", [image, np.array([2, 3])], {}
    yield "arg_max", "ArgMax", [matrix], {"axis": 1}
    yield "tanh", "Tanh", [image], {}
    yield "erf", "Erf", [image], {}
    yield "transpose", "Transpose", [image], {"perm": [0, 2, 3, 1]}
    yield "pad", "Pad", [image, np.array([0, 0, 1, 1, 0, 0, 1, 1])], {}
    yield "gather", "Gather", [values(1000, depth), Fed(rng.integers(1000, size=size * 4))], {}
    for mode in "nearest", "linear":
        yield f"resize_{mode}", "Resize", [image, values(0), np.array([1, 1, 2, 2], F32)], {"mode": mode}
    planes, scale, shift = values(1, channels, size, size), values(channels), values(channels)
    yield "float_stem", "Conv", [Fed(planes[:, :3].copy()), values(channels, 3, 3, 3)], {"strides": [2, 2]}
    yield "float_1x1", "Conv", [image, values(channels, channels, 1, 1)], {}
    yield "float_matvec", "Gemm", [Fed(values(1, depth * 2)), values(depth * 2, depth * 2)], {"transB": 1}
    yield "float_matmul_inputs", "MatMul", [Fed(values(4, size, channels)), Fed(values(4, channels, size))], {}
    yield "float_average_pool", "AveragePool", [image], {"kernel_shape": [3, 3], "pads": [1] * 4}
    yield "global_max_pool", "GlobalMaxPool", [image], {}
    yield "batch_norm", "BatchNormalization", [image, scale, shift, shift, scale * scale + 1], {}
    yield "instance_norm", "InstanceNormalization", [image, scale, shift], {}
    yield "skip_layer_norm", "SkipLayerNormalization", [*[Fed(matrix.value[None])] * 2, values(depth)], {}
    yield "log_softmax", "LogSoftmax", [matrix], {}
    yield "softmax_channels", "Softmax", [image], {"axis": 1}
    yield "arg_max_channels", "ArgMax", [image], {"axis": 1}
    yield "reduce_channels", "ReduceSum", [image, np.array([1])], {}
    yield "reduce_max_rows", "ReduceMax", [image, np.array([3])], {}
    yield "resize_cubic", "Resize", [image, values(0), np.array([1, 1, 2, 2], F32)], {"mode": "cubic"}
    yield "grid_sample", "GridSample", [image, Fed(np.tanh(values(1, size, size, 2)))], {}
    for operator, gates in ("LSTM", 4), ("GRU", 3):
        matrices = [values(1, gates * channels, channels) / 16 for _ in range(2)]
        yield operator.lower(), operator, [Fed(values(size, 1, channels)), *matrices], {"hidden_size": channels}


def elementwise_layers(rng: np.random.Generator, channels: int, size: int) -> Iterator[Layer]:
    x, y = (Fed(rng.uniform(low, 3, (1, channels, size, size)).astype(F32)) for low in (-3, 0.1))
    for operator in "Relu", "Sigmoid", "HardSwish", "Gelu", "Elu", "Softplus", "Mish", "Exp", "Sin", "Round":
        yield f"float_{operator.lower()}", operator, [x], {}
    for operator in "Log", "Sqrt":
        yield f"float_{operator.lower()}", operator, [y], {}
    for operator in "Add", "Div", "Pow", "Less":
        yield f"float_{operator.lower()}", operator, [y, x], {}
    yield "float_prelu", "PRelu", [x, rng.random((channels, 1, 1), F32)], {}
    yield "float_where", "Where", [Fed(x.value > 0), x, y], {}
    for name, element in ("half", np.float16), ("int64", np.int64):
        yield f"cast_{name}", "Cast", [x], {"to": helper.np_dtype_to_tensor_dtype(np.dtype(element))}


def moving_layers(rng: np.random.Generator, channels: int, size: int) -> Iterator[Layer]:
    size += size % 2
    image = Fed(rng.random((1, channels, size, size), F32))
    picks = rng.integers(size, size=image.value.shape)
    yield "float_concat", "Concat", [image, image], {"axis": 3}
    yield "split", "Split", [image], {"axis": 1, "num_outputs": 2}
    yield "slice", "Slice", [image, *map(np.array, ([0, 1], [size] * 2, [2, 3], [2, 2]))], {}
    yield "tile", "Tile", [image, np.array([1, 1, 1, 2])], {}
    yield "expand", "Expand", [Fed(image.value[..., :1].copy()), np.array(image.value.shape)], {}
    yield "transpose_back", "Transpose", [image], {"perm": [0, 3, 1, 2]}
    yield "transpose_heads", "Transpose", [image], {"perm": [0, 2, 1, 3]}
    yield "pad_reflect", "Pad", [image, np.array([0, 0, 2, 2, 0, 0, 2, 2])], {"mode": "reflect"}
    yield "depth_to_space", "DepthToSpace", [image], {"blocksize": 2}
    yield "space_to_depth", "SpaceToDepth", [image], {"blocksize": 2}
    yield "gather_columns", "Gather", [image, Fed(picks[0, 0, 0])], {"axis": 3}
    yield "gather_elements", "GatherElements", [image, Fed(picks)], {"axis": 3}
    yield "scatter", "ScatterND", [Fed(image.value[0]), Fed(np.array([[1], [5]])), Fed(image.value[0, :2])], {}
    yield "cum_sum", "CumSum", [image, np.array(3)], {}
    yield "top_k", "TopK", [Fed(image.value.reshape(channels, -1)), np.array([5])], {}


def lopsided_layers(rng: np.random.Generator, channels: int, size: int) -> Iterator[Layer]:
    """Shapes that leave the usual vectors or tiles nearly empty."""

    def values(*shape: int) -> np.ndarray:
        return rng.normal(size=shape).astype(F32)

    def quantized(*shape: int) -> list[Operand]:
        return [Fed(rng.integers(256, size=shape, dtype=U8)), F32(0.02), U8(120)]

    image, tall, long = Fed(values(1, channels, size, size)), Fed(values(size * size, channels)), size * 8
    out: list[Operand] = [F32(0.05), U8(121)]
    yield "reduce_columns", "ReduceMean", [tall, np.array([0])], {}
    yield "cum_sum_columns", "CumSum", [tall, np.array(0)], {}
    yield (
        "global_pool_last",
        "QLinearGlobalAveragePool",
        [*quantized(1, size, size, channels), *out],
        {"channels_last": 1},
    )
    for operator in "MaxPool", "AveragePool":
        yield f"wide_{operator.lower()}", operator, [image], {"kernel_shape": [9, 9], "pads": [4] * 4}
    yield "float_grouped", "Conv", [image, values(channels, channels // 4, 1, 1)], {"group": 4}
    yield "float_conv_transpose_3x3", "ConvTranspose", [image, values(channels, 32, 3, 3)], {"strides": [2, 2]}
    yield "float_matmul_column", "MatMul", [tall, Fed(values(channels, 1))], {}
    yield "float_matmul_shallow", "MatMul", [Fed(values(size * size, 3)), values(3, channels)], {}
    yield "float_matvec_inputs", "MatMul", [Fed(values(12, 1, channels)), Fed(values(12, channels, long))], {}
    yield "matvec_inputs", "QLinearMatMul", [*quantized(12, 1, channels), *quantized(12, channels, long), *out], {}
    yield "sort", "TopK", [Fed(values(4, size * size)), np.array([size * size])], {}
    yield "float_atan", "Atan", [image], {}
    yield "int_div", "Div", [Fed(rng.integers(1, 999, tall.value.shape, np.int32)) for _ in range(2)], {}


FAMILIES = quantized_layers, float_layers, elementwise_layers, moving_layers, lopsided_layers
