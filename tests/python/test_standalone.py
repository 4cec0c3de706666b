"""The binary of `quench compile --exe`."""

import platform
import re
from pathlib import Path

import numpy as np
import pytest

import models
from conftest import Sample
from product import QUENCH, call


def test_commands(tmp_path: Path) -> None:
    # The name is also that of a folder in which the library is built.
    model = models.negation(tmp_path / "runtime.onnx", "N,4")
    assert f"wrote {tmp_path}/runtime (" in call(QUENCH, "compile", model, "-o", tmp_path, "--exe", "--target", "host")
    program, out, x = tmp_path / "runtime", tmp_path / "out", models.noise(3, 4)
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "other.npy", x + 1)
    x.tofile(tmp_path / "x.raw")

    assert "input  x: float32 [N, 4]" in call(program, "info")
    call(program, "run", tmp_path / "x.npy", "-o", out, "--threads", 2)
    np.testing.assert_array_equal(np.load(out / "output_0.npy"), -x, strict=True)
    call(program, "run", tmp_path / "x.raw", "--dim", "N=3", "-o", out, "--raw")
    assert (out / "output_0.bin").read_bytes() == (-x).tobytes()
    assert "PASS" in call(program, "verify", tmp_path / "x.npy", "--expect", out)
    assert "12 of 12 elements" in call(program, "verify", tmp_path / "other.npy", "--expect", out, status=1)
    assert "median" in call(program, "bench", "--seconds", 0)
    assert "100.0%" in call(program, "profile", tmp_path / "x.npy", "--seconds", 0)

    assert "too long for one array of float32 [1, 4]" in call(program, "run", tmp_path / "x.raw", status=2)
    assert "no free dimension 'M'" in call(program, "bench", "--dim", "M=1", status=2)
    assert "expected an integer from 1" in call(program, "bench", "--threads", 0, status=2)
    assert "Usage" in call(program, status=2)


def test_it_is_small_and_needs_only_libc_and_libm(network: Sample, tmp_path: Path) -> None:
    options = ["--dim", network.batch, "--optimize", "size", "--target", "host", "--name", "net", "--exe"]
    call(QUENCH, "compile", network.model, "-o", tmp_path, *options)
    call("strip", tmp_path / "net")
    assert (tmp_path / "net").stat().st_size < network.model.stat().st_size + 1_500_000
    needed = re.findall(r"NEEDED.*\[(lib\w+)", call("readelf", "--dynamic", tmp_path / "net"))
    assert {"libc"} <= set(needed) <= {"libc", "libm"}
    call(*network.check_with(tmp_path / "net"))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86 C compiler and C library")
def test_one_x86_archive_gives_the_same_bits_on_any_cpu(network: Sample, tmp_path: Path) -> None:
    call(QUENCH, "compile", network.model, "-o", tmp_path, "--dim", network.batch, "--name", "net", "--exe")
    call(*network.check_with(tmp_path / "net"))
    for cpu, target in ("Nehalem", "x86-64"), ("Haswell", "x86-64-avx2"):
        assert f"PASS net on {target}\n" in call(*network.check_with("qemu-x86_64", "-cpu", cpu, tmp_path / "net"))
