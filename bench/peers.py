"""ONNX Runtime and OpenVINO, each in its best form.

ONNX Runtime's defaults saturate on CPUs without VNNI. Its exact mode refuses models with int8 activations, for which
the default is exact. OpenVINO refuses or misreads most QOperator files, so it gets a QDQ twin with fixed shapes.
"""

import ctypes
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

# Both send usage data by default.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["CI"] = "true"
# hide_avx512.c must be loaded before they look at the CPU.
ctypes.CDLL(os.environ.get("BENCH_PRELOAD"))

import numpy as np
import onnx
import onnxruntime as ort
import openvino as ov
from onnx import helper, numpy_helper, version_converter

Feed = dict[str, np.ndarray]
Runner = Callable[[], list[np.ndarray]]
MOVES = {"MaxPool", "Reshape", "Transpose", "Flatten", "Squeeze", "Unsqueeze", "Resize", "Split", "Slice"}
VERSIONS = f"ONNX Runtime {ort.__version__}, OpenVINO {ov.get_version().split('-')[0]}"


def _qdq_twin(model: onnx.ModelProto) -> onnx.ModelProto:
    """Rewrite QLinear operators as float ones, with a quantize and dequantize pair after each."""
    if not any(node.op_type.startswith("QLinear") for node in model.graph.node):
        return model
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    nodes: list[onnx.NodeProto] = []
    params: dict[str, list[str]] = {}

    def add(op: str, inputs: list[str], output: str = "", **attributes: Any) -> str:  # noqa: ANN401
        output = output or f"twin_{len(nodes)}"
        nodes.append(helper.make_node(op, inputs, [output], **attributes))
        return output

    def real(tensor: str, scale: str, zero: str, axis: int = 0) -> str:
        return add("DequantizeLinear", [tensor, scale, zero], axis=axis) if tensor in constants else tensor

    def fake_quantize(value: str, output: str, scale_and_zero: list[str]) -> None:
        add("DequantizeLinear", [add("QuantizeLinear", [value, *scale_and_zero]), *scale_and_zero], output)
        params[output] = scale_and_zero

    for node in model.graph.node:
        op, i, y = node.op_type, list(node.input), node.output[0]
        attributes = {a.name: helper.get_attribute_value(a) for a in node.attribute}
        attributes = {k: v for k, v in attributes.items() if k not in ("channels_last", "opset")}
        if op == "QuantizeLinear":
            fake_quantize(i[0], y, i[1:])
        elif op == "DequantizeLinear" and i[0] in params:
            add("Identity", i[:1], y)
        elif op == "QLinearConv":
            inputs = [i[0], real(*i[3:6])]
            if len(i) > 8:
                bias = (constants[i[8]] * constants[i[1]] * constants[i[4]]).astype(np.float32)
                inputs.append(add("Constant", [], value=numpy_helper.from_array(bias)))
            fake_quantize(add("Conv", inputs, **attributes), y, i[6:8])
        elif op == "QLinearConcat":
            fake_quantize(add("Concat", i[2::3], **attributes), y, i[:2])
        elif op.startswith("QLinear"):
            inputs = [real(i[k], i[k + 1], i[k + 2], axis=1) for k in range(0, len(i) - 2, 3)]
            fake_quantize(add(op.removeprefix("QLinear"), inputs, **attributes), y, i[-2:])
        elif op in MOVES and i[0] in params and len(node.output) == 1:
            fake_quantize(add(op, i, **attributes), y, params[i[0]])
        else:
            nodes.append(node)
    graph = helper.make_graph(nodes, "twin", model.graph.input, model.graph.output, model.graph.initializer)
    twin = helper.make_model(graph, ir_version=model.ir_version, opset_imports=model.opset_import)
    opset = next(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
    return twin if opset >= 13 else version_converter.convert_version(twin, 13)  # 13 brings per-axis scales


def onnxruntime_runner(path: Path, feed: Feed, threads: int, exact: bool) -> Runner:
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    options.add_session_config_entry("session.force_spinning_stop", "1")  # leave the cores to the next peer
    options.add_session_config_entry("session.x64quantprecision", str(int(exact)))
    runtime = ort.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    return partial(runtime.run, None, feed)


def openvino_runner(path: Path, feed: Feed, threads: int) -> Runner:
    core = ov.Core()
    model = core.read_model(_qdq_twin(onnx.load(path)).SerializeToString())
    model.reshape({name: list(value.shape) for name, value in feed.items()})
    config = {"INFERENCE_NUM_THREADS": threads, "PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32"}
    request = core.compile_model(model, "CPU", config).create_infer_request()
    return lambda: list(request.infer(feed, share_inputs=True, share_outputs=True).to_tuple())
