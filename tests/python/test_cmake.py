"""The installed CMake package, and quench_add_model."""

from pathlib import Path

import numpy as np
import pytest

import models
from conftest import Sample
from consumer_project import Consumer
from product import BUILD, QUENCH, call


@pytest.fixture(scope="module")
def prefix(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """An installation that has been moved."""
    folder = tmp_path_factory.mktemp("package")
    call("cmake", "--install", BUILD, "--prefix", folder / "installed")
    return (folder / "installed").rename(folder / "moved here")


def test_the_installation_brings_its_libraries(prefix: Path) -> None:
    loaded = call("ldd", prefix / "bin" / "quench").splitlines()
    for library in "Halide", "protobuf":
        assert [str(prefix) in line for line in loaded if library in line] == [True]
    assert call(prefix / "bin" / "quench", "--cmake-dir").strip() == str(prefix / "share" / "cmake" / "Quench")


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_a_model_is_rebuilt_when_and_only_when_it_must_be(generator: str, prefix: Path, tmp_path: Path) -> None:
    project = Consumer(tmp_path)
    project.check("-G", generator, f"-DCMAKE_PREFIX_PATH={prefix}")

    (project.source / "app.c").touch()
    project.configure()
    assert project.build() == set()

    np.array([30, 40], np.float32).tofile(project.models / "the offset")
    assert (project.build(), project.output()) == ({"shift"}, "62 84")
    np.save(project.models / "factor.npy", np.float32(-1))
    assert (project.build(), project.output()) == ({"scale-model"}, "-31 -42")
    (project.models / "shift.onnx").touch()
    assert project.build() == {"shift"}

    lists = project.source / "CMakeLists.txt"
    lists.write_text(lists.read_text().replace("N=1..8", "N=1..4"))
    assert project.build() == {"shift"}
    (prefix / "bin" / "quench").touch()
    assert project.build() == {"shift", "scale-model"}
    assert project.build() == set()


def configure(folder: Path, arguments: str, toolchain: str = "", status: int = 0) -> str:
    """Configures a project that is one call of quench_add_model. Returns the output as one line."""
    (folder / "toolchain.cmake").write_text(toolchain)
    (folder / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.21)
        project(One C)
        find_package(Quench REQUIRED)
        quench_add_model(net {arguments})
    """)
    options = [
        "--toolchain",
        folder / "toolchain.cmake",
        f"-DCMAKE_PREFIX_PATH={BUILD}",
        f"-DQUENCH_EXECUTABLE={QUENCH}",
    ]
    return " ".join(call("cmake", "-S", folder, "-B", folder / "build", "-G", "Ninja", *options, status=status).split())


def test_mistakes_are_named(tmp_path: Path) -> None:
    assert "unknown arguments: DIM N=1" in configure(tmp_path, "MODEL m.onnx DIM N=1", status=1)
    assert "no value follows DIMS" in configure(tmp_path, "MODEL m.onnx DIMS", status=1)
    assert "MODEL <file> is required" in configure(tmp_path, "", status=1)


def test_names_from_a_model_stay_text(tmp_path: Path) -> None:
    name = "Relu;add:0 $HOME `x` 'é' #[1]"
    text = f'g (float[4] x) => (float[4] y) {{ "{name}" = Neg(x)  y = Abs("{name}") }}'
    models.from_text(tmp_path / "m.onnx", text)
    configure(tmp_path, f'MODEL m.onnx TARGETS host EXE KEEP "{name}"')
    call("cmake", "--build", tmp_path / "build")
    assert f"output {name}: float32" in call(tmp_path / "build" / "net.quench" / "net", "info")


def test_an_unsupported_architecture_is_refused_by_name(tmp_path: Path) -> None:
    toolchain = "set(CMAKE_SYSTEM_NAME Linux)\nset(CMAKE_SYSTEM_PROCESSOR riscv64)"
    assert "cannot compile for Linux on riscv64" in configure(tmp_path, "MODEL m.onnx", toolchain, status=1)


def test_cross_compiling_gives_the_same_bits_with_and_without_dot_products(network: Sample, tmp_path: Path) -> None:
    toolchain = """
        set(CMAKE_SYSTEM_NAME Linux)
        set(CMAKE_SYSTEM_PROCESSOR aarch64)
        set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
    """
    configure(tmp_path, f'MODEL "{network.model}" DIMS {network.batch} EXE', toolchain)
    call("cmake", "--build", tmp_path / "build")
    for cpu, target in ("cortex-a53", "arm64"), ("cortex-a76", "arm64-dot"):
        qemu = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-cpu", cpu]
        assert f"PASS net on {target}\n" in call(*network.check_with(*qemu, tmp_path / "build" / "net.quench" / "net"))
