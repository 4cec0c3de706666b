"""Autoschedulers, schedule files, listings, and the commands tune and explain."""

import json
import platform
import re
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest

import models
from network import Form, Network, quantize
from product import QUENCH, call, refusal
from quench.oracle import exact_session

AUTOSCHEDULERS = "Adams2019", "Mullapudi2016", "Li2018"
BASELINE = "arm64" if platform.machine() == "aarch64" else "x86-64"
CONV = "conv 3x3 16->32 1x8x8 uint8"
VERSION_1 = Path(__file__).with_name("schedule_v1.json")


def convolution(path: Path, height: object = 8, width: object = 8) -> Path:
    text = f"""g (float[1,{height},{width},16] x) => (uint8[1,{height},{width},32] y)
        <float s = {{0.03}}, uint8 z = {{128}}, float ws = {{0.002}}, uint8 wz = {{128}}> {{
        q = QuantizeLinear(x, s, z)
        y = com.microsoft.QLinearConv <pads = [1,1,1,1], channels_last = 1> (q, s, z, w, ws, wz, s, z) }}"""
    return models.from_text(path, text, w=np.random.default_rng(0).integers(0, 256, (32, 16, 3, 3), np.uint8))


def add_data_sets(model: Path, *shapes: tuple[int, ...]) -> Path:
    session = exact_session(onnx.load(model))
    for shape in shapes:
        x = models.noise(*shape)
        models.write_data_set(model.parent, [x], session.run(None, {session.get_inputs()[0].name: x}))
    (model.parent / "case.json").write_text('{"atol": 0, "rtol": 0}')
    return model.parent


@pytest.fixture
def layer(tmp_path: Path) -> Path:
    return convolution(tmp_path / "layer" / "model.onnx")


def report(command: str, *arguments: object) -> tuple[dict[str, Any], str]:
    """The JSON of a short run, and the warnings."""
    words = [str(word) for word in (QUENCH, command, *arguments, "--json", "--seconds=0")]
    result = subprocess.run(words, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout), result.stderr


def steps_of(*arguments: object) -> tuple[dict[str, Any], str]:
    found, warnings = report("bench", *arguments)
    return {step["kernel"]: step for step in found["steps"]}, warnings


def schedule_file(path: Path, entries: object, version: int = 2) -> Path:
    path.write_text(json.dumps({"quench_schedule": version, "targets": {BASELINE: entries}}))
    return path


@pytest.mark.parametrize("scheduler", AUTOSCHEDULERS)
def test_autoscheduled_network_is_exact(scheduler: str, tmp_path: Path) -> None:
    case = add_data_sets(models.classifier(tmp_path / "model.onnx", "qoperator"), (1, 3, models.SIDE, models.SIDE))
    assert "PASS" in call(QUENCH, "verify", case, "--dim=batch=1", "--schedule", scheduler, "--threads=2")


@pytest.mark.parametrize("scheduler", AUTOSCHEDULERS)
def test_free_extents_below_the_estimates(scheduler: str, tmp_path: Path) -> None:
    sizes = (1, 1), (3, 3), (7, 7), (1, 7), (35, 3)
    case = add_data_sets(convolution(tmp_path / "model.onnx", "H", "W"), *((1, *size, 16) for size in sizes))
    dims = "--dim=H=1..64:32", "--dim=W=1..64:32"
    assert "PASS" in call(QUENCH, "verify", case, *dims, "--schedule", scheduler, "--threads=2")


def test_splits_within_splits_on_a_free_batch(tmp_path: Path) -> None:
    """Adams2019 splits these 14 rows by 4 and then by 2, after which Halide's bounds reach two rows too far."""
    text = """g (uint8[N,14,14,384] x) => (uint8[N,14,14,384] y)
        <float s = {0.03}, uint8 z = {128}, float ws = {0.002}, uint8 wz = {128}> {
        y = com.microsoft.QLinearConv <pads = [1,1,1,1], group = 384, channels_last = 1> (x, s, z, w, ws, wz, s, z) }"""
    random = np.random.default_rng(0)
    model = models.from_text(tmp_path / "model.onnx", text, w=random.integers(0, 256, (384, 1, 3, 3), np.uint8))
    x = random.integers(0, 256, (1, 14, 14, 384), np.uint8)
    models.write_data_set(tmp_path, [x], exact_session(onnx.load(model)).run(None, {"x": x}))
    assert "PASS" in call(QUENCH, "verify", tmp_path, "--schedule=auto")


def test_chosen_kernels_and_parameters_are_recorded(layer: Path) -> None:
    steps, warnings = steps_of(layer, "--schedule=auto", "--param=parallelism=3", "--only=map", "--only=no such")
    assert steps[CONV]["scheduler"] == "hand"
    assert steps["map 1024 uint8 of 1"]["scheduler"] == "Adams2019"
    assert steps["map 1024 uint8 of 1"]["parameters"].items() >= {"beam_size": "1", "parallelism": "3"}.items()
    assert "'no such' is part of no kernel's name" in warnings
    assert "no kernel has the knob 'wdith'" in steps_of(layer, "--knob=wdith=2")[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [("--param=bean_size=2", "bean_size"), ("--param=beam_size=999 --time-limit=0.05", "time limit")],
)
def test_a_failing_autoscheduler_is_an_error_unless_allowed(options: str, message: str, layer: Path) -> None:
    arguments = layer, "--schedule=auto", "--only=conv", *options.split()
    assert message in refusal("bench", *arguments)
    steps, warnings = steps_of(*arguments, "--fallback")
    assert steps[CONV]["scheduler"] == "hand"
    assert message in warnings


def test_a_version_1_file_opens(layer: Path) -> None:
    steps, warnings = steps_of(layer, "--schedule", VERSION_1, "--target", BASELINE)
    assert steps[CONV]["knobs"]["width"] == 3
    assert steps["map 1024 uint8 of 1"]["parameters"]["beam_size"] == "2"
    assert "warning" not in warnings


@pytest.mark.parametrize(
    ("name", "window", "weights"),
    [
        ("conv 3x3 in 2 groups 32->32 1x22x22 uint8", "group = 2", (16, 3, 3)),
        ("conv 3x3 dilated 2x2 32->32 1x20x20 uint8", "dilations = [2,2]", (32, 3, 3)),
        ("conv 5x5 32->32 1x20x20 uint8", "group = 1", (32, 5, 5)),
        ("conv 3x3/2x2 32->32 1x11x11 uint8", "strides = [2,2]", (32, 3, 3)),
        ("conv 3x3x3 32->32 1x22x22x22 uint8", "group = 1", (32, 3, 3, 3)),
        ("conv 4x1 32->32 1x21x24 uint8", "group = 1", (32, 4, 1)),
        ("conv 3 32->32 1x22 uint8", "group = 1", (32, 3)),
    ],
)
def test_version_1_entries_keep_the_direct_sum(name: str, window: str, weights: tuple[int], tmp_path: Path) -> None:
    text = f"""g (uint8{[1, 32, *[24] * (len(weights) - 1)]} x) => (y) <float s = {{0.03}}, uint8 z = {{128}}> {{
        y = QLinearConv<{window}>(x, s, z, w, s, z, s, z) }}"""
    model = models.from_text(tmp_path / "net.onnx", text, w=np.full((32, *weights), 131, np.uint8))
    file = schedule_file(tmp_path / "s.json", {name: {"knobs": {"unroll": 2}}}, version=1)
    steps, warnings = steps_of(model, "--schedule", file, "--target", BASELINE)
    assert (steps[name]["knobs"]["unroll"], steps[name]["knobs"]["winograd"]) == (2, 0)
    assert "warning" not in warnings

    call(QUENCH, "tune", convolution(tmp_path / "other" / "model.onnx"), "-o", file, "--budget=0.01")
    assert json.loads(file.read_text())["quench_schedule"] == 2
    assert steps_of(model, "--schedule", file, "--target", BASELINE)[0][name]["knobs"] == steps[name]["knobs"]


@pytest.mark.parametrize(("knobs", "reason"), [({"height": 999}, "'height' is 999"), ({"gone": 1}, "no knob 'gone'")])
def test_stale_entries_are_named_and_not_applied(knobs: dict[str, int], reason: str, layer: Path) -> None:
    file = schedule_file(layer.with_name("s.json"), {CONV: {"knobs": {"width": 1, **knobs}}, "conv 9x9": {}})
    steps, warnings = steps_of(layer, "--schedule", file, "--target", BASELINE)
    assert re.search(f"'{CONV}'.* is not used: .*{reason}", warnings)
    assert re.search("'conv 9x9'.* no such kernel", warnings)
    assert steps == steps_of(layer, "--target", BASELINE)[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("notes", "parse error"),
        ("[" * 100000, "nested too deeply"),
        ('{"quench_schedule": 3, "targets": {}}', "not of version 1 or 2"),
        ({CONV: {"knob": {}}}, "unknown key 'knob'"),
        ({CONV: {"knobs": {"width": 2**40}}}, "'width' is not a 32-bit integer"),
        ({CONV: {"schedule": "fast"}}, "unknown schedule 'fast'"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_refused_and_left_alone(content: object, message: str, layer: Path) -> None:
    file = layer.with_name("s.json")
    file.write_text(content) if isinstance(content, str) else schedule_file(file, content)
    before = file.read_text()
    assert message in refusal("bench", layer, "--schedule", file)
    assert message in refusal("tune", layer, "-o", file)
    assert file.read_text() == before


def test_listings_and_the_depfile(layer: Path, tmp_path: Path) -> None:
    out = tmp_path / "out"
    options = "--target", BASELINE, "--schedule", VERSION_1, "--depfile", tmp_path / "d"
    call(QUENCH, "compile", layer, "-o", out, *options, "--emit=schedule,stmt,html,assembly,graph")
    assert VERSION_1.name in (tmp_path / "d").read_text()

    def listing(name: str) -> str:
        return (out / f"model.{BASELINE}.{name}").read_text()

    (row,) = [line.split("\t") for line in listing("index.tsv").splitlines() if CONV in line]
    assert "width=3" in row[3]
    assert re.search(r"split\(.*, 3, ", listing(f"{row[0]}.schedule.txt"))
    assert "produce sums" in listing(f"{row[0]}.stmt")
    assert "<html" in listing(f"{row[0]}.html")
    assert re.search("pmaddwd|smlal", listing(f"{row[0]}.s"))
    assert "= product" in listing("graph0.imported.txt")
    assert len(list(out.glob("*.graph*"))) > 2


def test_tuning_keeps_other_entries_and_drops_a_slow_one(layer: Path) -> None:
    file = schedule_file(layer.with_name("s.json"), {CONV: {"schedule": "plain"}, "conv 9x9": {"schedule": "plain"}})
    output = call(QUENCH, "tune", layer, "-o", file, "--budget=3", "--target", BASELINE, "--only=conv")
    assert re.search(r"measured \d+ candidates and rejected 0", output)
    entries = json.loads(file.read_text())["targets"][BASELINE]
    assert entries["conv 9x9"] == {"schedule": "plain"}
    assert entries.get(CONV) != {"schedule": "plain"}
    case = add_data_sets(layer, (1, 8, 8, 16))
    assert "PASS" in call(QUENCH, "verify", case, "--schedule", file, "--target", BASELINE)


def test_explain_side_by_side(layer: Path) -> None:
    found, _ = report("explain", layer, "--knob=winograd=0", "--against=plain")
    hand, plain = found["runs"]
    (step,) = [step for step in hand["steps"] if step["kernel"] == CONV]
    assert (step["algorithm"], step["multiply_adds"]) == ("direct", 8 * 8 * 32 * 16 * 9)
    assert step["share_of_peak"] == pytest.approx(step["gmacs"] / found["peak"]["integer_gmacs"])
    assert plain["steps"][step["counterpart"]]["scheduler"] == "plain"
    assert found["float_nodes"] == []
    assert json.loads(call(QUENCH, "peak")).keys() == found["peak"].keys()


def test_float_nodes_and_names_as_text(tmp_path: Path) -> None:
    text = "g (float[2,4] x, float[4,3] w) => (float[2,3] y) { p = MatMul(x, w) y = Tanh(p) }"
    model = onnx.load(path := models.from_text(tmp_path / "float.onnx", text))
    model.graph.node[0].name = name = "</script><img src=x>\x1b[2J"
    onnx.save(model, path)
    table = call(QUENCH, "explain", path, "--seconds=0", "--html", tmp_path / "page.html")
    assert re.search("MatMul +its first input is not quantized", table)
    assert "\x1b" not in table
    page = (tmp_path / "page.html").read_text()
    (data,) = re.findall('<script id="report".*?>(.*?)</script>', page)
    assert json.loads(data)["float_nodes"][0]["name"] == name
    assert "<img" not in page
    for command in ["check"], ["explain"], ["compile", "-o", tmp_path / "out"]:
        message = refusal(*command, path, "--require-integer")
        assert "(MatMul)" in message
        assert "Tanh" not in message


@pytest.mark.parametrize("form", ["qdq", "dynamic"])
def test_quantized_products_satisfy_require_integer(form: Form, tmp_path: Path) -> None:
    net = Network("x", [2, 8])
    net.op("MatMul", "x", models.noise(8, 5), output="y")
    quantize(net, form, [{"x": models.noise(2, 8)}], tmp_path / "model.onnx")
    assert "can be compiled" in call(QUENCH, "check", tmp_path / "model.onnx", "--require-integer")
