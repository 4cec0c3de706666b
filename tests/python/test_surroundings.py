"""The command among odd paths, odd parents, other builds and full disks."""

import resource
import signal
import subprocess
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest

import models
from product import QUENCH, call, refusal

HOST = "--target=host"


def dense_layer(path: Path, scale: float = 0.002, zero: int = 0, largest: int = 127) -> Path:
    text = f"""g (uint8[N,64] x) => (uint8[N,48] y)
        <float s = {{0.03}}, uint8 z = {{128}}, float ws = {{{scale}}}, int8 wz = {{{zero}}}> {{
        y = QLinearMatMul(x, s, z, w, ws, wz, s, z) }}"""
    return models.from_text(path, text, w=np.random.default_rng(0).integers(-largest, largest, (64, 48), np.int8))


def with_external_data(path: Path, location: str) -> Path:
    text = "g (float[4] x) => (float[4] y) { y = Add(x, w) }"
    model = onnx.load(models.from_text(path, text, w=np.ones(4, np.float32)))
    onnx.save(model, path, save_as_external_data=True, location=location, size_threshold=0)
    return path


def contents_of(folder: Path) -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def compile_after(prepare: Callable[[], object], *arguments: object) -> subprocess.CompletedProcess[str]:
    """`prepare` runs in the command's process, before the command."""
    command = [str(word) for word in (QUENCH, "compile", HOST, *arguments)]
    return subprocess.run(command, preexec_fn=prepare, capture_output=True, text=True)


def test_any_path_serves_and_gives_the_same_bytes(tmp_path: Path) -> None:
    odd = "a b'c\"d;e $(touch x) `y` é图*[1]\n%s{}"
    built = []
    for name in "plain", odd:
        folder = tmp_path / name
        model = with_external_data(folder / f"{name}.onnx", odd)
        places = {"TMPDIR": str(folder), "QUENCH_CACHE": str(folder / "cache")}
        call(QUENCH, "compile", model, "-o", folder / name.upper(), "--name=net", "--exe", "--shared", HOST, env=places)
        built.append(contents_of(folder / name.upper()))
        np.save(folder / f"{name}.npy", np.arange(4, dtype=np.float32))
        assert "1 2 3 4" in call(QUENCH, "run", model, folder / f"{name}.npy", "-o", folder, env=places)
        assert "PASS" in call(folder / name.upper() / "net", "verify", folder / f"{name}.npy", "--expect", folder)
    assert built[0] == built[1]


def test_make_reads_the_names_in_a_depfile_as_names(tmp_path: Path) -> None:
    folder, location = tmp_path / "12:30 #1", "$(shell touch ran) 'w'.bin"
    options = "-o", folder, HOST, "--depfile", tmp_path / "net.d"
    call(QUENCH, "compile", with_external_data(folder / "net.onnx", location), *options)
    call("make", "-C", tmp_path, "-f", "net.d")
    (folder / location).unlink()
    assert location in call("make", "-C", tmp_path, "-f", "net.d", status=2)
    assert not (tmp_path / "ran").exists()
    assert "semicolon" in refusal("compile", with_external_data(folder / "net.onnx", "w;touch ran"), *options)


def test_a_compiler_and_its_arguments_may_have_spaces(tmp_path: Path) -> None:
    compiler, header = tmp_path / "my tools" / "cc", tmp_path / "my tools" / "first.h"
    compiler.parent.mkdir()
    compiler.write_text('#!/bin/sh\nexec cc "$@"\n')
    compiler.chmod(0o755)
    header.write_text("#error it was included")
    model = models.negation(tmp_path / "m.onnx", "4")
    assert "it was included" in refusal("compile", model, "-o", tmp_path, f'--cc={compiler} -include "{header}"')


def test_a_program_never_replaces_its_model(tmp_path: Path) -> None:
    model = models.negation(tmp_path / "net", "4")
    before = contents_of(tmp_path)
    assert "it is the model" in refusal("compile", model, "-o", tmp_path, "--exe", HOST)
    assert contents_of(tmp_path) == before


def test_a_parent_may_ignore_its_children(tmp_path: Path) -> None:
    model = models.negation(tmp_path / "m.onnx", "4")
    result = compile_after(lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN), model, "-o", tmp_path)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("name", ["x", "x" * 10000], ids=["buffered", "longer than the buffer"])
def test_output_that_is_lost_is_an_error(name: str, tmp_path: Path) -> None:
    model = models.from_text(tmp_path / "m.onnx", f"g (float[4] {name}) => (float[4] y) {{ y = Neg({name}) }}")
    with Path("/dev/full").open("w") as full:
        result = subprocess.run([QUENCH, "check", model], stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 2
    assert "cannot write" in result.stderr


def test_the_cache_never_changes_a_library(tmp_path: Path) -> None:
    """Whichever of these is built first, none may get another's kernels."""
    model = dense_layer(tmp_path / "m.onnx")
    builds: list[Sequence[object]] = [
        (model, "--target=x86-64-avx2"),
        (model, "--target=x86-64"),
        (model, "--target=x86-64-avx2", "--schedule=plain"),
        (model, "--target=x86-64-avx2", "--knob=vectors=1"),
        (model, "--target=x86-64-avx2", "--dim=N=1..2147483647:50"),
        (dense_layer(tmp_path / "scale.onnx", scale=1e-9), "--target=x86-64-avx2"),
        (dense_layer(tmp_path / "zero.onnx", zero=3), "--target=x86-64-avx2"),
        (dense_layer(tmp_path / "small.onnx", largest=60), "--target=x86-64-avx2"),
    ]

    def build_all(run: str, cache: str, step: int = 1) -> dict[int, bytes]:
        archives = {}
        for i in range(len(builds))[::step]:
            options = "-o", tmp_path / run, "--name=net", "--cc=x86_64-linux-gnu-gcc"
            call(QUENCH, "compile", *builds[i], *options, env={"QUENCH_CACHE": str(tmp_path / cache)})
            archives[i] = (tmp_path / run / "libnet.a").read_bytes()
        return archives

    expected = build_all("forwards", "first")
    assert len(set(expected.values())) == len(builds)
    assert build_all("backwards", "second", step=-1) == expected

    # As a kill in mid-write leaves them. Two builds then mend them at once.
    for entry in sorted((tmp_path / "first").glob("*/*"))[::2]:
        entry.write_bytes(entry.read_bytes()[:-100])
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(build_all, ["a", "b"], ["first"] * 2)) == [expected] * 2


def test_a_full_disk_is_named_and_spoils_no_later_build(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    def fill_disk() -> None:
        """Leaves room for the runtime's sources, and not for this kernel."""
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (16000, 16000))

    text = """g (float[N,16,H,W] x, float[64,16,3,3] w) => (float[N,64,?,?] y) {
        a = Conv(x, w)  b = Erf(a)  c = Tanh(b)  y = Exp(c) }"""
    model = models.from_text(tmp_path / "m.onnx", text)
    monkeypatch.setenv("QUENCH_CACHE", str(tmp_path / "cache"))
    result = compile_after(fill_disk, model, "-o", tmp_path / "out")
    assert result.returncode == 2, result.stderr
    assert "compiling the kernel" in result.stderr
    assert "File too large" in result.stderr
    assert not (tmp_path / "out").exists()
    call(QUENCH, "bench", model, "--seconds=0")
