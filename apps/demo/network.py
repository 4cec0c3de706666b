"""Builds float ONNX networks, and quantizes them with ONNX Runtime's quantizer."""

import logging
import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Literal

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

Form = Literal["qoperator", "qoperator-int8", "qdq", "qdq-uint8", "dynamic"]


class Network:
    """A graph with one float input, to which each call of `op` adds a node."""

    def __init__(self, name: str, shape: Sequence[int | str]) -> None:
        self.graph = helper.make_graph(
            [], "network", [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)], []
        )

    def op(self, op_type: str, *inputs: str | np.ndarray, output: str = "", **attributes: int | Sequence[int]) -> str:
        """Arrays become initializers. A result with an `output` name is one of the graph's outputs."""
        name = f"{op_type}_{len(self.graph.node)}"
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        node = helper.make_node(op_type, names, [output or name], name)
        node.attribute.extend(helper.make_attribute(key, value) for key, value in attributes.items())
        self.graph.node.append(node)
        if output:
            self.graph.output.append(helper.make_tensor_value_info(output, TensorProto.FLOAT, None))
        return output or name

    def conv(self, x: str, weights: np.ndarray, bias: np.ndarray, stride: int = 1, group: int = 1) -> str:
        """Padded to keep the size, at stride 1."""
        pads = [weights.shape[2] // 2] * 4
        return self.op("Conv", x, weights, bias, strides=[stride] * 2, pads=pads, group=group)

    def model(self) -> onnx.ModelProto:
        model = helper.make_model(self.graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
        return onnx.shape_inference.infer_shapes(model)

    def _constant(self, values: np.ndarray) -> str:
        name = f"constant_{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(values, name))
        return name


def quantize(network: Network, form: Form, samples: Sequence[Mapping[str, np.ndarray]], path: Path) -> None:
    """Per-channel int8 weights over their full range. Activations are uint8, but for "qdq" and "qoperator-int8"."""
    logging.getLogger().setLevel(logging.ERROR)  # the quantizer's advice to pre-process
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "float.onnx")
        onnx.save(network.model(), source)
        if form == "dynamic":
            quantization.quantize_dynamic(source, path, per_channel=True, weight_type=QuantType.QInt8)
            return
        remaining = iter(samples)
        quantization.quantize_static(
            source,
            path,
            SimpleNamespace(get_next=lambda: next(remaining, None)),
            quant_format=QuantFormat.QOperator if form.startswith("qoperator") else QuantFormat.QDQ,
            activation_type=QuantType.QInt8 if form in ("qdq", "qoperator-int8") else QuantType.QUInt8,
            weight_type=QuantType.QInt8,
            per_channel=True,
        )
