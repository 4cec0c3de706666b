"""ONNX Runtime, set up to give exact integer results on any CPU. Needs the `compare` extra."""

import os
from collections.abc import Iterator

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, numpy_helper

# The positions of an integer product's weights, of their zero point, and of the activations' zero point.
_PRODUCTS = {
    "QLinearConv": (3, 5, 2),
    "QLinearMatMul": (3, 5, 2),
    "QGemm": (3, 5, 2),
    "MatMulInteger": (1, 3, 2),
    "MatMulIntegerToFloat": (1, 5, 4),
    "DynamicQuantizeMatMul": (1, 3, None),
}


def is_qdq(model: onnx.ModelProto) -> bool:
    """Whether the quantized layers are float operators between DequantizeLinear and QuantizeLinear."""
    operators = {node.op_type for node in model.graph.node}
    has_integer_operators = any(op.startswith("QLinear") or op in _PRODUCTS for op in operators)
    return "QuantizeLinear" in operators and not has_integer_operators


def _mixed_products(graph: onnx.GraphProto) -> Iterator[tuple[onnx.NodeProto, int, int]]:
    """Each node that holds int8 weights which meet uint8 activations, with where they and their zero point are."""
    signed = {tensor.name for tensor in graph.initializer if tensor.data_type == TensorProto.INT8}
    dequantizers = {node.output[0]: node for node in graph.node if node.op_type == "DequantizeLinear"}

    def is_signed(node: onnx.NodeProto, position: int | None) -> bool:
        return position is not None and position < len(node.input) and node.input[position] in signed

    for node in graph.node:
        if node.op_type in _PRODUCTS:
            weights, zero, activations_zero = _PRODUCTS[node.op_type]
            if is_signed(node, weights) and not is_signed(node, activations_zero):
                yield node, weights, zero
        elif node.op_type in ("Conv", "Gemm", "MatMul") and all(name in dequantizers for name in node.input[:2]):
            x, w = (dequantizers[name] for name in node.input[:2])
            if is_signed(w, 0) and not is_signed(x, 2):
                yield w, 0, 2


def _make_weights_unsigned(graph: onnx.GraphProto) -> None:
    """Without VNNI, ONNX Runtime's uint8 x int8 sums saturate at 16 bits. Its uint8 x uint8 sums do not."""
    constants = {tensor.name: tensor for tensor in graph.initializer}

    def add_unsigned(values: np.ndarray) -> str:
        name = f"quench.unsigned.{len(graph.initializer)}"
        graph.initializer.append(numpy_helper.from_array(np.asarray(values.astype(np.int16) + 128, np.uint8), name))
        return name

    for node, weights, zero in _mixed_products(graph):
        node.input.extend([""] * (zero + 1 - len(node.input)))
        if node.input[zero] in constants:
            zeros = numpy_helper.to_array(constants[node.input[zero]])
        elif not node.input[zero]:
            scale = constants.get(node.input[1]) if node.op_type == "DequantizeLinear" else None
            zeros = np.zeros(tuple(scale.dims) if scale else (), np.int8)
        else:
            continue
        node.input[weights] = add_unsigned(numpy_helper.to_array(constants[node.input[weights]]))
        node.input[zero] = add_unsigned(zeros)


def exact_session(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    """Runs the graph as written, or with a QDQ model's patterns fused, which is what Quench computes."""
    exact = onnx.ModelProto()
    exact.CopyFrom(model)
    _make_weights_unsigned(exact.graph)
    return _session(exact, fuse=is_qdq(model))


def literal_session(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    """Runs each node as written."""
    return _session(model, fuse=False)


def _session(model: onnx.ModelProto, fuse: bool) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    levels = onnxruntime.GraphOptimizationLevel
    options.graph_optimization_level = levels.ORT_ENABLE_EXTENDED if fuse else levels.ORT_DISABLE_ALL
    options.log_severity_level = 3
    options.add_session_config_entry("session.qdqisint8allowed", "1")
    options.add_session_config_entry("session.disable_double_qdq_remover", "1")
    options.add_session_config_entry("session.qdq_matmulnbits_accuracy_level", "1")
    return onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
