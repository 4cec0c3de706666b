"""A user's CMake project, outside the checkout and with spaces in its path."""

import re
import shutil
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx

import models
from product import call


class Consumer:
    """It prints ([1, 2] + offset) * factor. The offset is external data of one model, the factor bound in the other."""

    def __init__(self, parent: Path, env: Mapping[str, str] | None = None) -> None:
        self.source, self.binary, self.env = parent / "my project", parent / "my build", env
        self.models = self.source / "my models"
        shutil.copytree(Path(__file__).parent / "consumer", self.source)
        text = "g (float[N,2] x) => (float[N,2] y) { y = Add(x, offset) }"
        shift = models.from_text(self.models / "shift.onnx", text, offset=np.array([10, 20], np.float32))
        onnx.save(onnx.load(shift), shift, save_as_external_data=True, location="the offset", size_threshold=0)
        text = "g (float[2] x, float factor) => (float[2] y) { y = Mul(x, factor) }"
        models.from_text(self.models / "scale.onnx", text)
        np.save(self.models / "factor.npy", np.float32(2))

    def configure(self, *options: str) -> None:
        call("cmake", "-S", self.source, "-B", self.binary, *options, env=self.env)

    def build(self) -> set[str]:
        """Returns the models that were compiled."""
        return set(re.findall(r"Compiling the model (\S+)", call("cmake", "--build", self.binary, env=self.env)))

    def output(self) -> str:
        return call(self.binary / "app").strip()

    def check(self, *options: str) -> None:
        self.configure(*options)
        assert self.build() == {"shift", "scale-model"}
        assert self.output() == "22 44"
        assert self.build() == set()
