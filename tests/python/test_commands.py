"""The quench command: its options, its output and its exit statuses."""

import json
import subprocess
import tomllib
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import models
from product import QUENCH, ROOT, call, refusal


@pytest.fixture
def negate(tmp_path: Path) -> Path:
    return models.negation(tmp_path / "negate.onnx", "N,4")


def test_help_and_version() -> None:
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert call(QUENCH, "--version").startswith(f"quench {version} ")
    for command in "check", "compile", "run", "verify", "bench":
        assert f"  quench {command} " in call(QUENCH, command, "--help")
    assert "Usage" in refusal()
    assert "frobnicate" in refusal("frobnicate")


def test_check_describes_the_interface(negate: Path) -> None:
    assert "output y: float32 [2, 4]" in call(QUENCH, "check", negate, "--dim", "N=2")
    assert "output y: float32 [3, 5]" in call(QUENCH, "check", negate, "--shape", "x=3,5")
    assert "N: 1..512, typically 128" in call(QUENCH, "check", negate, "--dim", "N=1..512:128")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--dim N", "expected NAME=SIZE"),
        ("--dim N=-1", "expected NAME=SIZE"),
        ("--dim N=4..2", "MIN <= TYPICAL <= MAX"),
        ("--dim N=1..4:5", "MIN <= TYPICAL <= MAX"),
        ("--dim N=99999999999", "the limit is 2147483647"),
        ("--dim N=1 --dim N=2", "names 'N' twice"),
        ("--dim M=1", "'N'"),
        ("--shape x=1x4", "as in input=1,3,224,224"),
        ("--bind x=missing.npy", "missing.npy: No such file"),
        ("--knob pixels", "NAME=INTEGER"),
        ("--target sparc", "x86-64-avx2"),
        ("--optimize time", "speed"),
    ],
)
def test_a_bad_option_is_refused_and_nothing_is_written(options: str, message: str, negate: Path) -> None:
    assert message in refusal("compile", negate, "-o", negate.parent / "out", *options.split())
    assert list(negate.parent.iterdir()) == [negate]


def test_run_ranks_the_classes_of_each_item(negate: Path, tmp_path: Path) -> None:
    np.save(tmp_path / "x.npy", np.array([[3, 1, np.nan, 2], [0, 1, 2, -3]], np.float32))
    labels = tmp_path / "labels.txt"
    labels.write_text("\ufeffant\r\nbee\r\ncat\r\ndog\r\n\r\n")
    lines = call(QUENCH, "run", negate, tmp_path / "x.npy", "--top", 2, "--labels", labels).splitlines()
    assert [line.split()[-1] for line in lines[-6:]] == ["0", "bee", "dog", "1", "dog", "ant"]
    labels.write_text("ant\nbee\n")
    assert "2 labels, but the first output has 4" in refusal("run", negate, tmp_path / "x.npy", "--labels", labels)
    labels.write_text("ant\nbee\ncat\ndog", "utf-16")
    assert "save it as UTF-8" in refusal("run", negate, tmp_path / "x.npy", "--labels", labels)


def test_run_binds_an_input_that_decides_a_rank(tmp_path: Path) -> None:
    text = "g (float[2,3] x, int64[1] axes) => (float[?] y) { y = ReduceSum<keepdims=0>(x, axes) }"
    model = models.from_text(tmp_path / "model.onnx", text)
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    for axis in 0, 1:
        models.write_data_set(tmp_path, [x, np.array([axis])], [x.sum(axis)])
    assert "PASS" in call(QUENCH, "verify", tmp_path)
    assert "--bind" in refusal("check", model)

    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "axes.npy", [1])
    assert "y: float32 [2]  3 12" in call(
        QUENCH, "run", model, tmp_path / "x.npy", "--bind", f"axes={tmp_path}/axes.npy"
    )


def test_verify_judges_each_case_and_carries_on(tmp_path: Path) -> None:
    x = np.array([[1, 2, 3, np.nan]], np.float32)
    outputs = {"right": -x, "wrong": -x + np.array([0, 0.5, 0, 0], np.float32), "broken": -x}
    for name, y in outputs.items():
        models.negation(tmp_path / name / "model.onnx", "N,4")
        models.write_data_set(tmp_path / name, [x], [-x])
        models.write_data_set(tmp_path / name, [x.repeat(2, 0)], [y.repeat(2, 0)])
    models.write_data_set(tmp_path / "right", [x[:0]], [x[:0]])
    (tmp_path / "broken" / "model.onnx").write_text("not a model")

    report = call(QUENCH, "verify", *(tmp_path / name for name in ("broken", "wrong", "right")), status=1)
    verdicts = [line for line in report.splitlines() if line.startswith(("PASS", "FAIL", "REFUSED"))]
    assert verdicts == ["REFUSED broken", "FAIL wrong", "PASS right"]
    assert "test_data_set_1: output 'y': 2 of 8 elements" in report
    assert "is -2, expected -1.5" in report

    assert "REFUSED broken" in refusal("verify", tmp_path / "right", tmp_path / "broken")
    (tmp_path / "wrong" / "case.json").write_text('{"atol": 0.5}')
    assert "PASS wrong" in call(QUENCH, "verify", f"{tmp_path}/wrong/")
    (tmp_path / "wrong" / "case.json").write_text('{"atol": "large"}')
    assert "case.json" in refusal("verify", tmp_path / "wrong")


def test_bench_reports_its_samples_and_setting(negate: Path, tmp_path: Path) -> None:
    def bench(*options: str) -> dict[str, Any]:
        command = [str(QUENCH), "bench", str(negate), "--json", "--seconds", "0", *options]
        return dict(json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout))

    np.save(tmp_path / "x.npy", models.noise(7, 4))
    result = bench("--input", str(tmp_path / "x.npy"), "--threads", "2", "--steps")
    assert (result["dims"], result["threads"]) == ({"N": 7}, 2)
    assert result["median_ms"] == np.median(np.array(result["samples_ms"]))
    assert all(result[key] for key in ("cpu", "target", "versions", "steps"))
    assert bench("--dim", "N=1..9:7")["dims"] == {"N": 7}
    step = bench("--dim", "N=1..9:2", "--input", str(tmp_path / "x.npy"))["steps"][0]
    assert step["bytes_moved"] == 2 * 7 * 4 * 4
