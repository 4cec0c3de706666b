"""Quench from a git URL: through FetchContent, and through pip.

Each builds the whole compiler. To let ccache answer from the main build, both use its compiler, its flags and a build
folder in the same place relative to the sources.
"""

import re
import shutil
import sys
from pathlib import Path

import pytest

from consumer_project import Consumer
from product import BUILD, ROOT, call


def main_build_settings() -> list[str]:
    names = r"CMAKE_(?:BUILD_TYPE|CXX_COMPILER|CXX_COMPILER_LAUNCHER|CXX_FLAGS\w*)"
    entries = re.findall(rf"^({names}):(?!INTERNAL)\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)
    return [f"-D{name}={value}" for name, value in entries]


@pytest.fixture(scope="module")
def url(tmp_path_factory: pytest.TempPathFactory) -> str:
    """Of a repository with the checkout's files as they are now."""
    repository = tmp_path_factory.mktemp("repository")
    for name in call("git", "-C", ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0"):
        if (ROOT / name).is_file():
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, repository / name)
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    call(*git, "init", "--initial-branch=main")
    call(*git, "add", "--all")
    call(*git, "commit", "--no-gpg-sign", "--no-verify", "--message=Everything")
    return repository.as_uri()


def test_fetch_content(url: str, tmp_path: Path) -> None:
    project = Consumer(tmp_path, {"CCACHE_BASEDIR": str(tmp_path)})
    project.check(
        "-GNinja",
        f"-DQUENCH_URL={url}",
        f"-DQUENCH_HOST_BUILD_DIR={project.binary / '_deps' / 'quench-src' / 'build'}",
        f"-DQUENCH_HOST_CMAKE_ARGS={';'.join(main_build_settings())}",
    )


def test_wheel_in_a_clean_environment(url: str, tmp_path: Path) -> None:
    scripts = tmp_path / "venv" / "bin"
    call(sys.executable, "-m", "venv", scripts.parent)
    settings = ["--config-settings=build-dir=build", f"--config-settings=cmake.args={';'.join(main_build_settings())}"]
    build_environment = {"TMPDIR": str(tmp_path), "CCACHE_BASEDIR": str(tmp_path), "CMAKE_GENERATOR": "Ninja"}
    call(scripts / "pip", "install", "--no-cache-dir", *settings, f"git+{url}", env=build_environment)

    clean = {"QUENCH_EXECUTABLE": "", "PYTHONPATH": ""}
    package = Path(call(scripts / "quench", "--cmake-dir", env=clean).strip())
    assert package.is_relative_to(scripts.parent)
    outside = [line for line in call("ldd", package.parents[2] / "bin" / "quench").splitlines() if "venv" not in line]
    assert not re.search("Halide|onnx|protobuf|fmt|xxhash|exif|stb", "".join(outside))

    project = Consumer(tmp_path)
    project.check("-GNinja", f"-DQuench_DIR={package}")
    script = (
        "import numpy, quench, sys; print(quench.compile(sys.argv[1]).run(None, {'x': numpy.ones((1, 2), 'f')})[0])"
    )
    assert call(scripts / "python", "-c", script, project.models / "shift.onnx", env=clean).strip() == "[[11. 21.]]"
