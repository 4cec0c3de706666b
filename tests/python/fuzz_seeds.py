"""Writes the inputs that the fuzzers start from: python -m fuzz_seeds FOLDER [MODEL.onnx ...]"""

import shutil
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases

from random_graphs.trial import random_trial

MOST_BYTES = 6000
MOST_OF_ONE_OPERATOR = 12
TEXTS = ("seq=1..512:128", "input=1,3,224,224", "winograd=0", "x86-64-linux-avx2-fma", "2*div(H + 1, max(N, 2)) + -1")


def operator_cases() -> Iterator[onnx.ModelProto]:
    """ONNX's own tests, with all inputs but the first as constants."""
    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases()
    by_operator: dict[str, list[onnx.ModelProto]] = {}
    for case in cases:
        if case.model is None or not case.data_sets or "expanded" in case.name:
            continue
        graph = case.model.graph
        for declared, value in list(zip(graph.input, case.data_sets[0][0], strict=False))[1:]:
            if isinstance(value, np.ndarray | np.generic) and value.nbytes < MOST_BYTES / 4:
                graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), declared.name))
                graph.input.remove(declared)
        by_operator.setdefault(graph.node[-1].op_type, []).append(case.model)
    for models in by_operator.values():
        yield from models[:: len(models) // MOST_OF_ONE_OPERATOR + 1]


def write_models(folder: Path, more: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    random_models = (random_trial(seed).graph.model() for seed in range(200))
    for i, model in enumerate([*operator_cases(), *random_models, *map(onnx.load, more)]):
        if model.ByteSize() <= MOST_BYTES:
            onnx.save(model, folder / f"{i}.onnx")


def write_parser_inputs(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for i, dtype in enumerate(("<f4", ">i8", "u1", "?", "<f2")):
        array = np.ones((2, 3, 1)[:i], dtype, order="F" if i % 2 else "C")
        np.save(folder / f"{i}.npy", array)
        onnx.save_tensor(onnx.numpy_helper.from_array(array.astype(array.dtype.name)), folder / f"{i}.pb")
    for i, text in enumerate(TEXTS):
        (folder / f"{i}.txt").write_text(text)
    shutil.copy(Path(__file__).with_name("schedule_v1.json"), folder)


if __name__ == "__main__":
    write_models(Path(sys.argv[1], "model"), sys.argv[2:])
    write_parser_inputs(Path(sys.argv[1], "parsers"))
