"""Times what free dimensions and batches cost, on one thread, for each case whose inputs have a free first axis.

The libraries take turns, each with the same number of images or sentences, as the best of short runs would find quieter
moments than that of long ones. The first column is milliseconds for each, and the others are median ratios to it.
"""

import argparse
import statistics
import sys
from functools import partial
from pathlib import Path

import numpy as np
import onnx

import compare
import peers
import quench


def has_free_batch(model: Path, feed: peers.Feed) -> bool:
    inputs = [port for port in onnx.load(model).graph.input if port.name in feed]
    return not any(port.type.tensor_type.shape.dim[0].HasField("dim_value") for port in inputs)


def time_case(model: Path, one: peers.Feed, options: argparse.Namespace) -> list[float]:
    many = {name: np.concatenate([value] * options.batch) for name, value in one.items()}
    free = quench.compile(model, options=["--target", options.target], threads=1)

    def one_by_one(run: peers.Runner) -> peers.Runner:
        return lambda: [run()[0] for _ in range(options.batch)]

    runners: list[peers.Runner] = [
        one_by_one(compare.quench_runner(model, one, 1, options.target)),
        one_by_one(partial(free.run, None, one)),
        compare.quench_runner(model, many, 1, options.target),
        partial(free.run, None, many),
    ]
    rounds = np.array([[compare.median_ms(run, options.seconds) for run in runners] for _ in range(options.rounds)])
    ratios = rounds[:, 1:] / rounds[:, :1]
    return [statistics.median(rounds[:, 0]) / options.batch, *map(statistics.median, ratios.T)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    compare.add_timing_options(parser)
    parser.add_argument("--batch", type=int, default=8)
    parser.set_defaults(rounds=15, seconds=0.05)
    options = parser.parse_args()
    print(f"| case | fixed, 1 | free, 1 | fixed, {options.batch} | free, {options.batch} |")
    print("|---" * 5 + "|")
    for case in options.cases:
        model, feed = case / "model.onnx", compare.feed_of(case)
        if not has_free_batch(model, feed):
            continue
        try:
            fixed, *others = time_case(model, feed, options)
        except quench.CompileError as refusal:  # some graphs hold only for a batch of one
            print(f"{case.name}: {' '.join(str(refusal).split())[:120]}", file=sys.stderr)
            continue
        print(f"| {case.name} | {fixed:.4g} |", *(f"{ratio:.2f} |" for ratio in others), flush=True)


if __name__ == "__main__":
    main()
