"""The quench command, from Python."""

import os
import re
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

from quench.session import Session, load


class CompileError(Exception):
    """The quench command failed. The message is its own."""


def executable() -> Path:
    """$QUENCH_EXECUTABLE, or else the command in this package."""
    return Path(os.environ.get("QUENCH_EXECUTABLE") or Path(__file__).parent / "bin" / "quench")


def _messages(stderr: str) -> list[str]:
    """The command's warnings and its error, without the lines that report progress."""
    text = re.sub(r"(?m)^compiling kernels .*\n", "", stderr)
    return [message.strip() for message in re.split(r"(?m)^quench: ", text)]


def compile(
    model: str | os.PathLike[str],
    *,
    dims: Mapping[str, int | str] | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    options: Sequence[str] = (),
    threads: int = 1,
) -> Session:
    """Compiles an ONNX file and loads the result.

    `dims` and `shapes` are as --dim and --shape: {"batch": 1, "seq": "1..512:128"}, {"input": (1, 3, 256, 320)}.
    `options` are any others of `quench compile`, such as ["--target", "host"]. Its warnings become Python's.
    """
    arguments = [f"--dim={name}={value}" for name, value in (dims or {}).items()]
    arguments += [f"--shape={name}={','.join(map(str, shape))}" for name, shape in (shapes or {}).items()]
    with tempfile.TemporaryDirectory(prefix="quench-") as folder:
        command = [str(executable()), "compile", str(Path(model).absolute()), "-o", folder, "--shared"]
        result = subprocess.run([*command, *arguments, *options], capture_output=True, errors="replace")
        error = ""
        for message in _messages(result.stderr):
            if message.startswith("warning: "):
                warnings.warn(message.removeprefix("warning: "), stacklevel=2)
            else:
                error = message
        if result.returncode != 0:
            raise CompileError(error or f"status {result.returncode}")
        (library,) = Path(folder).glob("lib*.so")
        return load(library, threads=threads)


def main() -> None:
    """Becomes the command."""
    os.execv(executable(), ["quench", *sys.argv[1:]])
