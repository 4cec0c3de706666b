"""Writes a case for each operator alone, small and large, for compare.py: python operator_cases.py FOLDER [SEED]

The seed draws the shapes, so that each one gives layers that no schedule was tuned on.
"""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

import peers
from operator_layers import FAMILIES, Fed, Operand


def write_case(folder: Path, operator: str, operands: Sequence[Operand], attributes: dict[str, Any]) -> None:
    def declare(name: str, value: np.ndarray) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)

    named = {f"x{i}": operand for i, operand in enumerate(operands)}
    feed = {name: operand.value for name, operand in named.items() if isinstance(operand, Fed)}
    constants = [numpy_helper.from_array(np.asarray(x), name) for name, x in named.items() if name not in feed]
    outputs = [f"y{i}" for i in range({"DynamicQuantizeLinear": 3, "Split": 2, "TopK": 2}.get(operator, 1))]
    node = helper.make_node(
        operator, list(named), outputs, domain="" if onnx.defs.has(operator) else "com.microsoft", **attributes
    )
    inputs = [declare(name, value) for name, value in feed.items()]
    graph = helper.make_graph([node], folder.name, inputs, [onnx.ValueInfoProto(name=y) for y in outputs], constants)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    data = folder / "test_data_set_0"
    data.mkdir(parents=True, exist_ok=True)
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), folder / "model.onnx")
    results = dict(zip(outputs, peers.onnxruntime_runner(folder / "model.onnx", feed, 1, exact=False)(), strict=True))
    for kind, tensors in ("input", feed), ("output", results):
        for i, (name, value) in enumerate(tensors.items()):
            onnx.save_tensor(numpy_helper.from_array(value, name), data / f"{kind}_{i}.pb")


def main() -> None:
    rng = np.random.default_rng(int(sys.argv[2]) if len(sys.argv) > 2 else 0)
    for scale, quads, sizes in ("small", (5, 12), (9, 20)), ("large", (20, 50), (45, 90)):
        channels, size = 4 * int(rng.integers(*quads)), int(rng.integers(*sizes))
        for layers in FAMILIES:
            for name, operator, operands, attributes in layers(rng, channels, size):
                write_case(Path(sys.argv[1], f"{name}-{scale}-{channels}x{size}"), operator, operands, attributes)


if __name__ == "__main__":
    main()
