"""Where the built product is, and how tests call programs."""

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("QUENCH_BUILD_DIR", ROOT / "build"))
QUENCH = BUILD / "bin" / "quench"
# Real models, for the tests that can use them. None is part of the repository.
MODELS = Path(os.environ["QUENCH_TEST_MODELS"]) if "QUENCH_TEST_MODELS" in os.environ else None

os.environ["QUENCH_EXECUTABLE"] = str(QUENCH)
os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
PYTHON_ENVIRONMENT = {"PYTHONPATH": str(ROOT / "python")}


def call(*command: object, status: int = 0, env: Mapping[str, str] | None = None) -> str:
    """Returns all that the program printed, once it has ended with `status`."""
    result = subprocess.run(
        [str(word) for word in command],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        env={**os.environ, **(env or {})},
    )
    assert result.returncode == status, result.stdout
    return result.stdout


def refusal(*arguments: object) -> str:
    """The message with which the quench command refuses."""
    return call(QUENCH, *arguments, status=2)
