"""Tries a range of seeds, and shrinks each failure. See docs/testing.md."""

import argparse
import sys
from pathlib import Path

from random_graphs.trial import random_trial


def main() -> int:
    parser = argparse.ArgumentParser("random_graphs", description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int, nargs="?", default=1)
    parser.add_argument("--no-shrink", action="store_true", help="only name the failures")
    parser.add_argument("--save", type=Path, metavar="DIR", help="keep each failure as a case for `quench verify`")
    arguments = parser.parse_args()

    failures = 0
    for seed in range(arguments.first, arguments.first + arguments.count):
        trial = random_trial(seed)
        failure = trial.failure()
        kinds = " ".join(layer.kind for layer in trial.graph.layers)
        print(f"seed {seed} on {trial.target} ({kinds}): {f'FAIL {failure}' if failure else 'ok'}", flush=True)
        if not failure:
            continue
        failures += 1
        if not arguments.no_shrink:
            trial = trial.shrunk()
            print(trial, trial.failure(), sep="\n", flush=True)
        if arguments.save:
            trial.save(arguments.save / f"seed_{seed}")
    print(f"{failures} of {arguments.count} graphs failed")
    return int(failures > 0)


sys.exit(main())
