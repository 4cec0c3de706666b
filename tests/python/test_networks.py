"""Whole networks from ONNX Runtime's quantizer give ONNX Runtime's bits, at any size, from one library."""

import json
from collections.abc import Sequence
from pathlib import Path

import onnx
import pytest

import models
from network import Form
from product import QUENCH, call
from quench.oracle import exact_session


def verify(model: Path, shapes: Sequence[Sequence[int]], *options: object) -> None:
    session = exact_session(onnx.load(model))
    for seed, shape in enumerate(shapes):
        x = models.noise(*shape, seed=seed)
        (y,) = session.run(None, {session.get_inputs()[0].name: x})
        assert len(set(y.flat)) > 3, "a network that has died would pass any comparison"
        models.write_data_set(model.parent, [x], [y])
    (model.parent / "case.json").write_text(json.dumps({"max_steps": 0, "atol": 0, "rtol": 0}))
    assert "PASS" in call(QUENCH, "verify", model.parent, *options)


BATCHES = [(batch, 3, models.SIDE, models.SIDE) for batch in (1, 2, 5)]


@pytest.mark.parametrize("form", ["qoperator", "qdq", "qdq-uint8"])
def test_static_quantization(form: Form, tmp_path: Path) -> None:
    verify(models.classifier(tmp_path / "model.onnx", form), BATCHES)


@pytest.mark.parametrize("options", ["--threads 3", "--schedule plain", "--no-fuse --optimize size"])
def test_no_option_changes_a_bit(options: str, tmp_path: Path) -> None:
    verify(models.classifier(tmp_path / "model.onnx", "qoperator"), BATCHES, *options.split())


@pytest.mark.parametrize("twins", [("qdq-uint8", "qoperator"), ("qdq", "qoperator-int8")])
def test_a_qdq_model_runs_the_kernels_of_its_qoperator_twin(twins: tuple[Form, Form], tmp_path: Path) -> None:
    def kernels(form: Form) -> list[str]:
        model = models.classifier(tmp_path / f"{form}.onnx", form, excited=True)
        report = call(QUENCH, "bench", model, "--dim", "batch=1", "--steps", "--json", "--seconds", 0.01)
        return [step["kernel"] for step in json.loads(report.splitlines()[-1])["steps"]]

    qdq, qoperator = map(kernels, twins)
    assert qdq == qoperator
    products = [kernel for kernel in qdq if any(kind in kernel for kind in ("conv", "depthwise", "matmul"))]
    assert len(products) == 9
    assert not [kernel for kernel in products if kernel.startswith("float")]


def test_dynamic_quantization(tmp_path: Path) -> None:
    verify(models.perceptron(tmp_path / "model.onnx"), [(1, 16, 24), (3, 5, 24), (1, 1, 24)])
