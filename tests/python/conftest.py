from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import pytest

import models
from product import MODELS
from quench.oracle import exact_session


@dataclass(frozen=True)
class Sample:
    """A model with an input, and the folder of its exact outputs."""

    model: Path
    batch: str  # as --dim fixes it
    input: Path
    expected: Path

    def check_with(self, *program: object) -> tuple[object, ...]:
        """The command with which a standalone binary shows that it gives the same bits."""
        return *program, "verify", self.input, "--expect", self.expected, "--atol", 0, "--rtol", 0


@pytest.fixture(scope="session")
def classifier(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return models.classifier(tmp_path_factory.mktemp("classifier") / "classifier.onnx", "qoperator")


@pytest.fixture(scope="session")
def network(classifier: Path, tmp_path_factory: pytest.TempPathFactory) -> Sample:
    """MobileNetV2 if real models are at hand, otherwise the small classifier."""
    path, batch, side = (
        (MODELS / "mobilenetv2-12-int8.onnx", "batch_size=1", 224) if MODELS else (classifier, "batch=1", models.SIDE)
    )
    folder = tmp_path_factory.mktemp("network")
    x = models.noise(1, 3, side, side)
    session = exact_session(onnx.load(path))
    np.save(folder / "input.npy", x)
    np.save(folder / "output_0.npy", session.run(None, {session.get_inputs()[0].name: x})[0])
    return Sample(path, batch, folder / "input.npy", folder)
