"""Measures the time and memory that `quench compile` takes to refuse bad models, and to compile large ones.

Bad models meet a cap on the address space. Each model that is named is compiled with an empty cache, alone and, if it
is small enough, as many copies side by side. Memory is the largest resident size of any one process.
"""

import argparse
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import compose, helper, numpy_helper, parser

from quench.command import executable

MEMORY_CAP = 2_000_000_000
COPIES = 10
LARGEST_COPIED_BYTES = 50_000_000


def model_of(graph: str) -> onnx.ModelProto:
    return parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21]> g {graph}')


def with_weights(location: str | None = None) -> bytes:
    model = model_of("(float[1,4096] x) => (y) { y = MatMul(x, w) }")
    weights = numpy_helper.from_array(np.ones((4096, 4096), np.float32), "w")
    if location:
        onnx.external_data_helper.set_external_data(weights, location)
        weights.ClearField("raw_data")
    model.graph.initializer.append(weights)
    return bytes(model.SerializeToString())


def bad_files() -> Iterator[tuple[str, bytes]]:
    yield "empty", b""
    yield "truncated, of 67 MB", with_weights()[:-1000]
    yield "not ONNX", np.random.default_rng(0).bytes(50_000_000)
    yield "Git LFS pointer", b"version https://git-lfs.github.com/spec/v1\nsize 12\n"
    yield "missing external data", with_weights("weights.bin")
    yield "external data outside the folder", with_weights("../weights.bin")
    graphs = {
        "cycle": "(float[4] x) => (y) { a = Add(x, y) y = Relu(a) }",
        "wrong input count": "(float[4] x) => (y) { y = Add(x) }",
        "wrong input type": "(float[4] x, int8[4] z) => (y) { y = Add(x, z) }",
        "wrong input size": "(float[4] x, float[5] z) => (y) { y = Add(x, z) }",
        "rank of 11": "(float[1,1,1,1,1,1,1,1,1,1,1] x) => (y) { y = Relu(x) }",
        "10^12 elements": "(float x) => (y) <int64[2] s = {1000000, 1000000}> { y = Expand(x, s) }",
    }
    for scale in "0", "-1", "nan":
        graphs[f"scale of {scale}"] = f"(float[4] x) => (y) <float s = {{{scale}}}> {{ y = QuantizeLinear(x, s) }}"
    for name, graph in graphs.items():
        yield name, model_of(graph).SerializeToString()


def side_by_side(model: onnx.ModelProto) -> onnx.ModelProto:
    whole = helper.make_model(onnx.GraphProto(name="copies"), opset_imports=model.opset_import)
    for i in range(COPIES):
        whole.graph.MergeFrom(compose.add_prefix_graph(model.graph, f"copy{i}_"))
    return whole


def measure(name: str, model: Path, *wrapper: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        usage = Path(folder, "usage")
        command = [str(executable()), "compile", str(model), "--target", "host", "-o", folder]
        result = subprocess.run(
            ["time", "--quiet", "--format", "%e %M", "--output", str(usage), *wrapper, *command],
            capture_output=True,
            text=True,
            env=os.environ | {"QUENCH_CACHE": f"{folder}/cache"},
        )
        seconds, kibibytes = map(float, usage.read_text().split())
    outcome = f"status {result.returncode}: {result.stderr.strip()}" if result.returncode else "compiled"
    print(f"| {name} | {seconds:.2f} | {kibibytes * 1024e-6:.0f} | {outcome} |", flush=True)


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    arguments.add_argument("models", nargs="*", type=Path)
    models = arguments.parse_args().models
    print("| model | seconds | MB | outcome |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "model.onnx")
        for name, contents in bad_files():
            file.write_bytes(contents)
            measure(name, file, "prlimit", f"--as={MEMORY_CAP}")
        for path in models:
            model, size = onnx.load(path), path.stat().st_size
            measure(f"{path}: {len(model.graph.node)} nodes, {size / 1e6:.0f} MB", path)
            if size <= LARGEST_COPIED_BYTES:
                onnx.save(side_by_side(model), file)
                measure(f"{COPIES} copies of it", file)


if __name__ == "__main__":
    main()
