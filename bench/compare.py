"""Times Quench, ONNX Runtime and OpenVINO in turns, in one process and each through its Python interface.

Each case is a folder in ONNX's backend-test layout, timed on its first data set with every dimension fixed. A time is
the best of several rounds' medians. An error is the first output's largest, as a share of its range.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from onnx import numpy_helper

import peers
import quench
from quench.command import executable

PEERS = "ort", "ort_exact", "openvino"


class Figure(NamedTuple):
    ms: float
    error: float


Figures = dict[str, Figure]


def median_ms(run: peers.Runner, seconds: float) -> float:
    times: list[float] = []
    end = time.perf_counter() + seconds
    while time.perf_counter() < end or len(times) < 2:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e3


def quench_runner(path: Path, feed: peers.Feed, threads: int, target: str) -> peers.Runner:
    shapes = {name: value.shape for name, value in feed.items() if value.ndim}
    session = quench.compile(path, shapes=shapes, options=["--target", target], threads=threads)
    return partial(session.run, None, feed)


def feed_of(case: Path) -> peers.Feed:
    tensors = map(onnx.load_tensor, sorted(case.glob("test_data_set_0/input_*.pb")))
    return {tensor.name: numpy_helper.to_array(tensor).copy() for tensor in tensors}


def time_here(case: Path, threads: int, names: Sequence[str], options: argparse.Namespace) -> Figures:
    path, data = case / "model.onnx", case / "test_data_set_0"
    feed = feed_of(case)
    expected = numpy_helper.to_array(onnx.load_tensor(data / "output_0.pb")).astype(np.float64)
    makers: dict[str, Callable[[], peers.Runner]] = {
        "quench": partial(quench_runner, path, feed, threads, options.target),
        "ort": partial(peers.onnxruntime_runner, path, feed, threads, exact=False),
        "ort_exact": partial(peers.onnxruntime_runner, path, feed, threads, exact=True),
        "openvino": partial(peers.openvino_runner, path, feed, threads),
    }
    runners, errors = {}, {}
    for name in names:
        try:
            run = makers[name]()
            errors[name] = float(np.abs(run()[0] - expected).max() / (np.ptp(expected) or 1))
            runners[name] = run
        except Exception as refusal:  # each peer has its own error types
            if name == "quench":
                raise
            print(f"{case.name}: no figure for {name}: {' '.join(str(refusal).split())[-120:]}", file=sys.stderr)
    rounds = [{name: median_ms(run, options.seconds) for name, run in runners.items()} for _ in range(options.rounds)]
    return {name: Figure(min(times[name] for times in rounds), errors[name]) for name in runners}


def time_case(case: Path, threads: int, options: argparse.Namespace) -> Figures:
    """In a child process, and again without OpenVINO if that crashes."""
    wanted = ["quench", *options.peers]
    for names in wanted, [name for name in wanted if name != "openvino"]:
        with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as child, suppress(BrokenProcessPool):
            return child.submit(time_here, case, threads, names, options).result()
        print(f"{case.name}: crashed with {', '.join(names)}", file=sys.stderr)
    sys.exit(1)


def speedups(figures: Figures) -> tuple[float, float]:
    """Over ONNX Runtime's exact mode, or its default where that refuses, and over the fastest peer."""
    exact = figures.get("ort_exact") or figures["ort"]
    fastest = min(figure.ms for name, figure in figures.items() if name != "quench")
    return exact.ms / figures["quench"].ms, fastest / figures["quench"].ms


def print_table(threads: int, options: argparse.Namespace) -> None:
    names = ["quench", *options.peers]
    print(f"\n{threads} thread{'s' * (threads > 1)}: milliseconds (error)\n")
    print("| case |", " | ".join(names), "| over exact | over fastest |")
    print("|---" * (len(names) + 3) + "|")
    ratios = []
    for case in options.cases:
        figures = time_case(case, threads, options)
        ratios.append(speedups(figures))
        cells = (f"{figures[n].ms:.4g} ({figures[n].error:.1%})" if n in figures else "refused" for n in names)
        print(f"| {case.name} |", " | ".join(cells), f"| {ratios[-1][0]:.2f} | {ratios[-1][1]:.2f} |", flush=True)
    for title, summarize in ("geometric mean", statistics.geometric_mean), ("least", min):
        print(
            f"| {title} |" + " |" * len(names), *(f"{summarize(column):.2f} |" for column in zip(*ratios, strict=True))
        )


def print_setting(options: argparse.Namespace) -> None:
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{cpu[1] if cpu else 'Unknown CPU'}; {peers.VERSIONS}")
    command = [str(executable()), "peak", "--target", options.target]
    peak = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    print(f"One core's peak on {peak['target']}: {peak['integer_gmacs']:.0f} GMAC/s")


def add_timing_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("cases", nargs="+", type=Path)
    parser.add_argument("--target", default="host")
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--seconds", type=float, default=0.15, help="of each turn")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_timing_options(parser)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    options = parser.parse_args()
    if "ort" not in options.peers:
        parser.error("--peers needs ort, which stands in where the exact mode refuses a model")
    print_setting(options)
    for threads in options.threads:
        print_table(threads, options)


if __name__ == "__main__":
    main()
