"""One graph with one set of options: drawing it, checking it, and shrinking it if it fails."""

import multiprocessing
import random
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnx

import models
from product import QUENCH
from quench.session import Array, RunError
from random_graphs.graph import RUNS, Graph
from random_graphs.guarded import run_guarded
from random_graphs.layers import random_graph

EMULATOR = ("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu")
TARGETS = {"host": 4, "x86-64-avx2": 3, "x86-64": 1, "arm64-dot": 1.4, "arm64": 0.6}
# The largest value to try. Every value is allowed, but large tiles take long to compile.
KNOBS = {
    "align_input": 1,
    "band": 9,
    "bytes": 1,
    "chains": 1,
    "extra_percent": 100,
    "height": 4,
    "pack": 1,
    "pad_groups": 1,
    "prefetch": 1,
    "prefetch_bytes": 999,
    "prefetch_epilogue": 1,
    "row_vectors": 4,
    "rows": 5,
    "run": 100,
    "scalar": 1,
    "short_block": 1,
    "short_tile": 1,
    "split_channels": 2,
    "store_vectors": 4,
    "strip": 5,
    "tasks": 9,
    "unroll": 5,
    "unrolled_loops": 2,
    "vector": 70,
    "vector_axis": 1,
    "vectors": 5,
    "whole_row": 1,
    "words": 1,
    "wide_weights": 1,
    "width": 9,
}


@dataclass(frozen=True)
class Trial:
    graph: Graph
    target: str
    options: tuple[str, ...]

    def __str__(self) -> str:
        dims = self.graph.free_dims()
        return f"{onnx.printer.to_text(self._outline())}\n--target={self.target} {' '.join(self._arguments())}\n{dims}"

    def failure(self) -> str | None:
        """What went wrong. The library runs in a child process, as it may crash."""
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            onnx.save(self.graph.model(), folder / "net.onnx")
            kind = "--exe" if self.target.startswith("arm") else "--shared"
            try:
                _call(
                    QUENCH,
                    "compile",
                    folder / "net.onnx",
                    "-o",
                    folder,
                    kind,
                    "--target",
                    self.target,
                    *self._arguments(),
                )
                with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
                    return child.submit(self._compare_runs, folder).result()
            except (RunError, BrokenProcessPool) as error:
                return f"{type(error).__name__}: {error}"

    def shrunk(self) -> "Trial":
        """A trial that still fails, but not without any one of its layers or options."""
        return next((each.shrunk() for each in self._simpler() if each.failure()), self)

    def save(self, folder: Path) -> None:
        """As a case for `quench verify`."""
        folder.mkdir(parents=True)
        onnx.save(self.graph.model(), folder / "model.onnx")
        (folder / "case.json").write_text('{"max_steps": 0, "atol": 0, "rtol": 0}')
        for run in range(RUNS):
            models.write_data_set(folder, self._inputs(run), [y.values[run] for y in self.graph.outputs()])

    def _simpler(self) -> Iterator["Trial"]:
        layers = self.graph.layers
        choices = [(layer,) for layer in layers] + [
            tuple(x for x in layers if x is not layer) for layer in layers[::-1]
        ]
        for chosen in dict.fromkeys(choices if len(layers) > 1 else []):
            yield replace(self, graph=replace(self.graph, layers=chosen))
        for option in self.options:
            yield replace(self, options=tuple(other for other in self.options if other != option))

    def _arguments(self) -> list[str]:
        """The options. `range=N` and `large=N` are about the Nth free dimension, whichever that is by now."""
        arguments = [option for option in self.options if option.startswith("--")]
        for i, (name, extent) in enumerate(self.graph.free_dims().items()):
            if f"large={i}" in self.options:  # small tensors then meet the passes and schedules of large ones
                arguments.append(f"--dim={name}={min(extent)}..100000:{max(*extent, 300)}")
            elif f"range={i}" in self.options or min(extent) == 0:
                arguments.append(f"--dim={name}={min(extent)}..{max(extent)}:{extent[0]}")
        return arguments

    def _outline(self) -> onnx.ModelProto:
        model = self.graph.model()
        for tensor in model.graph.initializer:
            if np.prod(tensor.dims) > 8:
                tensor.ClearField("raw_data")
        return model

    def _inputs(self, run: int) -> list[Array]:
        return [x.values[run] for x in self.graph.inputs()]

    def _results(self, folder: Path, run: int) -> Iterator[Sequence[Array]]:
        if not self.target.startswith("arm"):
            dims = {name: extent[run] for name, extent in self.graph.free_dims().items()}
            for threads, at_end, gap in (1, True, 0), (2 + run, run % 2 == 0, 0), (1, False, 1):
                yield run_guarded(folder / "libnet.so", self._inputs(run), dims, threads, at_end, gap)
            return
        files = [folder / f"input_{i}.npy" for i in range(len(self.graph.inputs()))]
        for file, x in zip(files, self._inputs(run), strict=True):
            np.save(file, x)
        _call(*EMULATOR, folder / "net", "run", *files, "-o", folder, "--threads", 1 + run)
        yield [np.load(folder / f"output_{i}.npy") for i in range(len(self.graph.outputs()))]

    def _compare_runs(self, folder: Path) -> str | None:
        for run in range(RUNS):
            for results in self._results(folder, run):
                for y, actual in zip(self.graph.outputs(), results, strict=True):
                    expected = y.values[run]
                    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
                        return f"run {run}: {y.name} is {actual.dtype}{actual.shape}, not {y.dtype}{expected.shape}"
                    if len(wrong := np.argwhere(actual != expected)):
                        at = tuple(wrong[0].tolist())
                        where = f"run {run}: {len(wrong)} elements of {y.name}{expected.shape} differ"
                        return f"{where}, first {at}: {actual[at]}, not {expected[at]}"
        return None


def _call(*command: object) -> None:
    result = subprocess.run([str(word) for word in command], capture_output=True, errors="replace")
    if result.returncode != 0:
        raise RunError(f"status {result.returncode}: {result.stderr.split('quench: ', 1)[-1].strip()}")


def random_trial(seed: int) -> Trial:
    rng = random.Random(f"options {seed}")
    chances = {"--schedule=plain": 0.08, "--no-fuse": 0.1, "--optimize=size": 0.12, "--knob=winograd=1": 0.6}
    chances["--knob=matrix=1"] = 0.7
    chances |= {f"range={i}": 0.7 for i in range(4)} | {f"large={rng.randrange(2)}": 0.6}
    chances[f"--l2-cache={rng.choice([1, 4, 16])}"] = 0.4  # small tensors are then split into images and rows
    chances["--knob=plain_window=1"] = 0.6
    if rng.random() < 0.5:
        chances |= {f"--knob={name}={rng.randint(0, largest)}": 0.4 for name, largest in KNOBS.items()}
    (target,) = rng.choices(list(TARGETS), list(TARGETS.values()))
    return Trial(random_graph(seed), target, tuple(option for option, p in chances.items() if rng.random() < p))
