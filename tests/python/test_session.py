"""The Python layer."""

import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import models
import quench
from product import QUENCH, call

HOST = ["--target", "host"]


@pytest.fixture(scope="module")
def negate(tmp_path_factory: pytest.TempPathFactory) -> quench.Session:
    model = models.negation(tmp_path_factory.mktemp("negate") / "negate.onnx", "N,4")
    return quench.compile(model, dims={"N": "0..100000"}, options=HOST)


def test_it_describes_itself_as_onnx_runtime_does(negate: quench.Session) -> None:
    assert [(x.name, x.type, x.shape) for x in negate.get_inputs()] == [("x", "tensor(float)", ["N", 4])]
    assert [y.name for y in negate.get_outputs()] == ["y"]


def test_filling_in_a_shape_does_not_change_the_session(negate: quench.Session) -> None:
    negate.get_inputs()[0].shape[1] = 3
    with pytest.raises(quench.RunError, match=r"takes float32 \['N', 4\]"):
        negate.run(None, {"x": models.noise(2, 3)})


def test_any_array_of_the_right_type_and_shape_serves(negate: quench.Session) -> None:
    x = models.noise(6, 4)
    read_only = np.frombuffer(x.tobytes(), np.float32).reshape(6, 4)
    for feed in x, x[:1], x[:0], x[::2], np.asfortranarray(x), read_only:
        np.testing.assert_array_equal(negate.run(["y"], {"x": feed})[0], -feed, strict=True)


@pytest.mark.parametrize(
    ("feeds", "message"),
    [
        ({}, r"takes the inputs \['x'\]"),
        ({"z": models.noise(1, 4)}, r"not \['z'\]"),
        ({"x": models.noise(1, 5)}, r"is float32 \[1, 5\], but the model takes float32 \['N', 4\]"),
        ({"x": models.noise(4)}, r"is float32 \[4\]"),
        ({"x": np.zeros((1, 4))}, "is float64"),
        ({"x": np.zeros((1, 4), ">f4")}, "is >f4"),
        ({"x": models.noise(100001, 4)}, "outside its range 0..100000"),
    ],
)
def test_wrong_inputs(feeds: dict[str, np.ndarray], message: str, negate: quench.Session) -> None:
    negate.run(None, {"x": models.noise(1, 4)})
    with pytest.raises(quench.RunError, match=message):
        negate.run(None, feeds)


def test_shapes_that_depend_on_data_and_statuses(tmp_path: Path) -> None:
    text = "g (float[5] x, int64 i) => (int64[1,?] found, float y) { found = NonZero(x)  y = Gather(x, i) }"
    session = quench.compile(models.from_text(tmp_path / "m.onnx", text), options=HOST)
    x = np.array([0, 7, 0, 8, 0], np.float32)
    y, found = session.run(["y", "found"], {"x": x, "i": np.array(3)})
    assert (y.tolist(), found.tolist()) == (8, [[1, 3]])
    with pytest.raises(quench.RunError, match="out of range"):
        session.run(None, {"x": x, "i": np.array(5)})
    with pytest.raises(quench.RunError, match="no output 'z'"):
        session.run(["z"], {"x": x, "i": np.array(0)})


def test_a_refusal_is_an_exception(tmp_path: Path) -> None:
    with pytest.raises(quench.CompileError, match=r"missing\.onnx"):
        quench.compile(tmp_path / "missing.onnx")


def test_a_warning_is_passed_on_and_is_no_part_of_an_error(tmp_path: Path) -> None:
    model = models.negation(tmp_path / "m.onnx", "4")
    options = [*HOST, "--knob=wdith=2", "--schedule=auto", "--param=bean_size=1"]
    with (
        pytest.warns(UserWarning, match="^no kernel has the knob 'wdith'$"),
        pytest.raises(quench.CompileError, match=r"(?s)^compiling the kernel.*bean_size"),
    ):
        quench.compile(model, options=options)


def test_a_session_outlives_its_file_and_pickles(tmp_path: Path) -> None:
    sessions = []
    for op in "Neg", "Abs":
        model = models.from_text(tmp_path / "m.onnx", f"g (float[1] x) => (float[1] y) {{ y = {op}(x) }}")
        call(QUENCH, "compile", model, "-o", tmp_path, "--shared", *HOST)
        sessions.append(quench.load(tmp_path / "libm.so", threads=2))
    (tmp_path / "libm.so").unlink()
    sessions += pickle.loads(pickle.dumps(sessions))
    assert [s.run(None, {"x": np.array([3], np.float32)})[0].item() for s in sessions] == [-3, 3, -3, 3]


def test_threads_share_a_session(classifier: Path) -> None:
    session = quench.compile(classifier, options=HOST)
    feeds = [{"image": models.noise(1 + seed % 7, 3, models.SIDE, models.SIDE, seed=seed)} for seed in range(200)]
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(lambda feed: session.run(None, feed)[0].tobytes(), feeds))
    assert together == [session.run(None, feed)[0].tobytes() for feed in feeds]


def test_nothing_is_copied(negate: quench.Session) -> None:
    feeds = {"x": models.noise(100000, 4)}
    negate.run(None, feeds)
    tracemalloc.start()
    (y,) = negate.run(None, feeds)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert y.nbytes <= peak < 1.1 * y.nbytes


@pytest.mark.parametrize("length", [1 << 15, 1 << 21])
def test_large_outputs_are_aligned_and_outlive_later_runs(length: int, tmp_path: Path) -> None:
    session = quench.compile(models.negation(tmp_path / "model.onnx", "N"), options=["--target=host"])
    views = []
    for value in range(6):
        (y,) = session.run(None, {"x": np.full(length + value // 4, value, np.float32)})
        assert y.ctypes.data % 64 == 0
        if value % 2 == 1:
            views.append(np.asarray(memoryview(y[1:].view(np.int32))).view(np.float32))
        del y
    assert [(view.min(), view.max()) for view in views] == [(-1, -1), (-3, -3), (-5, -5)]
