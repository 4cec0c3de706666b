"""Compares each layer of a model with ONNX Runtime, and names the first that differs.

    quench-compare model.onnx input_0.npy input_1.npy
    quench-compare model.onnx input.npy --atol 1e-4 -- --schedule plain

What follows -- goes to `quench compile`. Exit status: 0 no difference; 1 a difference; 2 refused.
"""

import argparse
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

import quench
from quench.oracle import exact_session, is_qdq
from quench.session import Array


@dataclass(frozen=True)
class Tolerance:
    max_steps: int = 0
    atol: float = 1e-5
    rtol: float = 1e-3


def layers_of(model: onnx.ModelProto, inputs: Sequence[str]) -> dict[str, onnx.NodeProto]:
    """The tensors to compare, with their nodes, each after those it reads.

    Constants are left out. So are the floats inside a QDQ model, since asking for them would undo its fusion.
    """
    outputs = {output.name for output in model.graph.output}
    qdq = is_qdq(model)
    varying = set(inputs)
    layers = {}
    pending = list(model.graph.node)
    unmade = {name for node in pending for name in node.output if name}
    while pending:
        later = []
        for node in pending:
            if unmade.intersection(node.input):
                later.append(node)
                continue
            unmade.difference_update(node.output)
            if varying.intersection(node.input) or outputs.intersection(node.output):
                varying.update(name for name in node.output if name)
                whole = not qdq or node.op_type == "QuantizeLinear"
                layers.update({name: node for name in node.output if name and (whole or name in outputs)})
        if len(later) == len(pending):
            raise ValueError("the graph has a cycle")
        pending = later
    return layers


def difference(actual: Array, expected: Array, allowed: Tolerance) -> str | None:
    if actual.dtype != expected.dtype or actual.shape != expected.shape:
        return f"it is {actual.dtype} {list(actual.shape)}, expected {expected.dtype} {list(expected.shape)}"
    atol, rtol = (allowed.atol, allowed.rtol) if actual.dtype.kind == "f" else (allowed.max_steps, 0)
    a, b = actual.astype(np.longdouble), expected.astype(np.longdouble)
    wrong = ~np.isclose(a, b, rtol, atol, equal_nan=True)
    if not wrong.any():
        return None
    worst = np.unravel_index(np.where(wrong, np.abs(a - b), 0).argmax(), wrong.shape)
    return (
        f"{wrong.sum()} of {wrong.size} elements differ; "
        f"the worst, at {[int(i) for i in worst]}, is {actual[worst]}, expected {expected[worst]}"
    )


def compare(path: Path, inputs: Sequence[Array], allowed: Tolerance, options: Sequence[str]) -> tuple[int, str | None]:
    """Returns how many layers agree before the first that does not, and what is wrong with that one."""
    model = onnx.load(path)
    constants = {tensor.name for tensor in model.graph.initializer}
    names = [value.name for value in model.graph.input if value.name not in constants]
    if len(names) != len(inputs):
        raise ValueError(f"the model takes {len(names)} inputs, not {len(inputs)}: {names}")
    feeds: Mapping[str, Array] = dict(zip(names, inputs, strict=True))
    layers = layers_of(model, names)
    outputs = {output.name for output in model.graph.output}
    kept = [name for name in layers if name not in outputs]

    target = [] if any(option.startswith("--target") for option in options) else ["--target=host"]
    options = [*target, *options, *(f"--keep={name}" for name in kept)]
    session = quench.compile(path, shapes={name: x.shape for name, x in feeds.items()}, options=options)
    actual = session.run(list(layers), feeds)
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in kept)
    expected = exact_session(model).run(list(layers), feeds)

    for agreeing, ((name, node), a, b) in enumerate(zip(layers.items(), actual, expected, strict=True)):
        if found := difference(a, b, allowed):
            return agreeing, f"tensor {name!r}, from node {node.name or name!r} ({node.op_type}): {found}"
    return len(layers), None


def main() -> None:
    parser = argparse.ArgumentParser(
        "quench-compare", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("model", type=Path, help="an ONNX file")
    parser.add_argument("inputs", type=Path, nargs="*", help=".npy files, in the model's order")
    parser.add_argument("--max-steps", type=int, default=Tolerance.max_steps, help="for integers (%(default)s)")
    parser.add_argument("--atol", type=float, default=Tolerance.atol, help="for floats (%(default)s)")
    parser.add_argument("--rtol", type=float, default=Tolerance.rtol, help="for floats (%(default)s)")
    words = [*sys.argv[1:], "--"]
    split = words.index("--")
    arguments = parser.parse_args(words[:split])

    allowed = Tolerance(arguments.max_steps, arguments.atol, arguments.rtol)
    try:
        inputs = [np.load(file) for file in arguments.inputs]
        agreeing, found = compare(arguments.model, inputs, allowed, words[split + 1 : -1])
    except Exception as error:  # ONNX Runtime's and protobuf's errors have no narrower base
        parser.exit(2, f"{parser.prog}: {error}\n")
    print(f"{agreeing} layers agree, and then {found}" if found else f"all {agreeing} layers agree")
    sys.exit(1 if found else 0)


if __name__ == "__main__":
    main()
