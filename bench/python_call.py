"""Measures what calling from Python adds to a run, and fails if that reaches 10 microseconds.

The figure is the best of many short spells of this thread's own time, which a busy machine does not lengthen.
"""

import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import onnx

import quench

LIMIT_US = 10
CALLS = 100
MODEL = '<ir_version: 8, opset_import: ["": 13]> negate (float[N, 4] x) => (float[N, 4] y) { y = Neg(x) }'


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "negate.onnx")
        onnx.save(onnx.parser.parse_model(MODEL), path)
        session = quench.compile(path, options=["--target", "host"])
    feeds = {"x": np.ones((1, 4), np.float32)}
    spells = timeit.repeat(lambda: session.run(None, feeds), timer=time.thread_time, repeat=300, number=CALLS)
    microseconds = min(spells) / CALLS * 1e6
    print(f"A call from Python takes {microseconds:.1f} µs on a model that does almost nothing")
    if microseconds >= LIMIT_US:
        sys.exit(f"That is over the limit of {LIMIT_US} µs")


if __name__ == "__main__":
    main()
