"""Each operator's Halide generator by itself, against ONNX Runtime, and the example in apps/scheduling."""

import ctypes
import re
import shutil
import sys
from pathlib import Path

import halide
import numpy as np
import onnx
import pytest

import models
from product import BUILD, ROOT, call, refusal
from quench.oracle import exact_session

GENERATORS = BUILD / "bin" / "quench-generators"
HALIDE = Path(halide.install_dir())
STANDARD = {"QuantizeLinear", "DequantizeLinear", "QLinearConv", "QLinearMatMul", "MaxPool"}


def q(name: str, scale: float = 0.05, zero: int = 120, element: str = "uint8") -> str:
    return f"float {name}_scale: {{{scale}}}, {element} {name}_zero: {{{zero}}}"


def weights(name: str, *shape: int, element: str = "uint8") -> str:
    values = np.random.default_rng(1).integers(0, 256, np.prod(shape))
    return f"{element}{list(shape)} {name}: {{{','.join(map(str, values))}}}"


CONV = f"uint8[1,5,H,W] x, {q('x')}, {weights('w', 7, 5, 3, 3)}, {q('w', 0.002, 128)}, {q('y')}"
PAIR = f"uint8[3,70] a, {q('a')}, uint8[70] b, {q('b', 0.02, 99)}, {q('y', 0.1)}"
UNARY = f"uint8[2,19,6,5] x, {q('x')}, {q('y', 0.03)}"
CASES = [
    ("QuantizeLinear", f"float[H,37] x, {q('y', 0.02, -3, 'int8')}", "", "hand"),
    ("DequantizeLinear", "int8[5,3,7] x, float[3] scale", "axis: 1", "hand"),
    ("QLinearConv", CONV, "pads: [1,1,1,1]", "hand"),
    ("QLinearConv", CONV, "pads: [1,1,1,1], strides: [2,1]", "Mullapudi2016"),
    ("QLinearMatMul", f"uint8[2,H,21] a, {q('a')}, uint8[21,18] b, {q('b', 0.002)}, {q('y')}", "", "hand"),
    (
        "QGemm",
        f"uint8[3,21] a, {q('a')}, {weights('b', 9, 21)}, {q('b', 0.002)}, int32[9] c, {q('y')}",
        "transB: 1",
        "hand",
    ),
    ("QLinearAdd", PAIR, "", "hand"),
    ("QLinearMul", PAIR, "", "plain"),
    ("QLinearConcat", f"{q('y')}, uint8[2,5,9] a, {q('a')}, uint8[2,3,9] b, {q('b', 0.03)}", "axis: 1", "hand"),
    ("QLinearAveragePool", UNARY, "kernel_shape: [3,3]", "hand"),
    ("QLinearGlobalAveragePool", UNARY, "channels_last: 0", "hand"),
    ("QLinearLeakyRelu", UNARY, "alpha: 0.2", "hand"),
    ("QLinearSigmoid", UNARY, "", "hand"),
    ("QLinearSoftmax", f"uint8[3,40] x, {q('x')}, {q('y', 1 / 256, 0)}", "axis: -1, opset: 13", "hand"),
    ("QLinearWhere", f"bool[3,70] c, {PAIR}", "", "hand"),
    ("MaxPool", "int8[1,9,H,W] x", "kernel_shape: [3,3], pads: [1,1,1,1]", "hand"),
]


class HalideBuffer(ctypes.Structure):
    """A halide_buffer_t over an array's elements, in one dimension."""

    _fields_ = (
        ("device", ctypes.c_uint64 * 2),
        ("host", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("type", ctypes.c_uint8 * 4),
        ("dimensions", ctypes.c_int32),
        ("dim", ctypes.POINTER(ctypes.c_int32)),
        ("padding", ctypes.c_void_p),
    )

    def __init__(self, array: np.ndarray) -> None:
        element = ({"i": 0, "u": 1, "b": 1, "f": 2}[array.dtype.kind], 8 * array.itemsize, 1, 0)
        super().__init__(host=array.ctypes.data, type=element, dimensions=1, dim=(ctypes.c_int32 * 4)(0, array.size, 1))


@pytest.fixture(scope="module")
def runtime(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("runtime")
    call(GENERATORS, "-r", "runtime", "-o", folder, "-e", "object", "target=host")
    return folder / "runtime.o"


def noise_for(tensor: onnx.TypeProto.Tensor, dims: dict[str, int], seed: int) -> np.ndarray:
    shape = [dims.get(dim.dim_param, dim.dim_value) for dim in tensor.shape.dim]
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    values = np.random.default_rng(seed).integers(0, 2 if dtype.kind == "b" else 256, shape)
    return ((values + 1) / 100 if dtype.kind == "f" else values).astype(dtype)


@pytest.mark.parametrize(("op", "inputs", "attributes", "schedule"), CASES, ids=[f"{c[0]}-{c[3]}" for c in CASES])
def test_operator(op: str, inputs: str, attributes: str, schedule: str, runtime: Path, tmp_path: Path) -> None:
    free = [name for name in "HW" if re.search(rf"\b{name}\b", inputs)]
    settings = [f"inputs={inputs}", f"schedule={schedule}"]
    settings += [f"attributes={attributes}"] if attributes else []
    settings += ["typical=" + ",".join(f"{name}:12" for name in free)] if free else []
    call(GENERATORS, "-g", op, "-f", "op", "-o", tmp_path, "-e", "object", "target=host-no_runtime", *settings)
    call("cc", "-shared", "-o", tmp_path / "op.so", tmp_path / "op.o", runtime)

    names = re.findall(r"(?:float|bool|int\d+)(?:\[.*?\])? (\w+)", inputs)
    node = f"{'' if op in STANDARD else 'com.microsoft.'}{op} {f'<{attributes}>' if attributes else ''}"
    text = f"g ({inputs}) => (y) {{ y = {node} ({', '.join(names)}) }}".replace(":", "=")
    model = onnx.load(models.from_text(tmp_path / "op.onnx", text))
    constants = {tensor.name for tensor in model.graph.initializer}
    variables = [port for port in model.graph.input if port.name not in constants]
    session = exact_session(model)

    for sizes in (1, 1), (3, 7), (13, 20):
        dims = dict(zip(free, sizes, strict=False))
        feeds = {port.name: noise_for(port.type.tensor_type, dims, seed) for seed, port in enumerate(variables)}
        (expected,) = session.run(None, feeds)
        actual = np.zeros_like(expected)
        *sources, result = (ctypes.byref(HalideBuffer(array)) for array in (*feeds.values(), actual))
        assert ctypes.CDLL(str(tmp_path / "op.so")).op(*sources, *dims.values(), result) == 0
        np.testing.assert_array_equal(actual, expected)


def test_bad_parameters_are_explained(tmp_path: Path) -> None:
    def message(*settings: str) -> str:
        return call(GENERATORS, "-g", "MaxPool", "-o", tmp_path, "target=host", *settings, status=255)

    assert "text syntax" in message("inputs=uint8[1,2")
    assert "kernel_shape" in message("inputs=uint8[1,2,3,4] x")


def test_example_project_on_the_installed_package(tmp_path: Path) -> None:
    source, prefix, binary, layer = (tmp_path / name for name in ("my source", "prefix", "build", "layer"))
    shutil.copytree(ROOT / "apps" / "scheduling", source)
    call("cmake", "--install", BUILD, "--prefix", prefix)
    call(sys.executable, source / "write_layer.py", layer)
    call("cmake", "-S", source, "-B", binary, "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix};{HALIDE}", f"-DLAYER={layer}")
    call("cmake", "--build", binary)
    assert "all the same" in call(binary / "compare")

    def listing(schedule: object) -> str:
        options = ["--target=host", "--knob=winograd=0", "--emit=schedule", "--schedule", schedule]
        call(prefix / "bin" / "quench", "compile", layer / "layer.onnx", "-o", tmp_path / "out", *options)
        return "".join(file.read_text() for file in (tmp_path / "out").glob("*.schedule.txt"))

    assert "unroll(in_tile)" in listing(binary / "libmy_schedule.so")
    archive = (tmp_path / "out" / "liblayer.a").read_bytes()
    listing(shutil.copy(binary / "libmy_schedule.so", source))
    assert (tmp_path / "out" / "liblayer.a").read_bytes() == archive, "the schedule's folder is no part of the library"
    assert "vectorize" in listing("Mullapudi2016")

    (tmp_path / "empty.c").write_text("int nothing;")
    call("cc", "-shared", "-o", tmp_path / "empty.so", tmp_path / "empty.c")
    assert "is not a schedule" in refusal("bench", layer / "layer.onnx", "--schedule", tmp_path / "empty.so")
