"""What exporters and ONNX Runtime's tools write beyond quantized convolutions, against ONNX Runtime."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest

import models
import quench
from models import noise
from product import QUENCH, call, refusal
from quench.oracle import exact_session

Arrays = Mapping[str, np.ndarray]


def agree(model: Path, feeds: Sequence[Arrays], tolerance: float = 1e-5, **dims: str) -> None:
    """The default tolerance allows for the order of float32 sums of a few dozen terms near 1."""
    ours, theirs = quench.compile(model, dims=dims, options=["--target", "host"]), exact_session(onnx.load(model))
    for feed in feeds:
        for port, a, b in zip(ours.get_outputs(), ours.run(None, feed), theirs.run(None, feed), strict=True):
            np.testing.assert_allclose(a, b, tolerance, tolerance, err_msg=port.name, strict=True)


def integers(limit: int, *shape: int, dtype: type = np.uint8, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).integers(0, limit, shape).astype(dtype)


def scales(*shape: int) -> np.ndarray:
    return np.asarray(np.abs(noise(*shape, seed=7)) / 200 + 0.002, np.float32)


def test_float_arithmetic_on_free_extents(tmp_path: Path) -> None:
    sizes = {
        "doubled": "a = Mul(extent, two) b = Floor(a)",
        "halved": "a = Mul(extent, half) b = Floor(a)",
        "thirds": "a = Div(extent, three) b = Ceil(a)",
        "tenths": "b = Mul(extent, most)",
        "padded": "a = Div(extent, three) c = Ceil(a) d = Mul(c, three) b = Sub(d, extent)",
        "negative": "a = Sub(half, extent) c = Div(a, three) d = Cast<to=7>(c) b = Neg(d)",
    }
    nodes = "shape = Shape(x) extent = Cast<to=1>(shape)"
    for name, text in sizes.items():
        text = re.sub(r"\b([a-d])\b", rf"{name}_\1", text)
        nodes += f" {text} {name}_size = Cast<to=7>({name}_b) {name} = ConstantOfShape({name}_size)"
    model = models.from_text(
        tmp_path / "model.onnx",
        f"""g (float[H,W] x) => ({", ".join(sizes)}, resized)
        <float two = {{2}}, float half = {{0.5}}, float three = {{3}}, float most = {{0.7}}>
        {{ {nodes} resized = Resize<mode="linear">(x, "", "", doubled_size) }}""",
    )
    agree(model, [{"x": noise(side, 41 - side)} for side in range(1, 41)])


def test_an_extent_that_rounding_could_change_is_refused(tmp_path: Path) -> None:
    model = models.from_text(
        tmp_path / "model.onnx",
        """g (float[H] x) => (y) <float n = {41}> {
            shape = Shape(x) extent = Cast<to=1>(shape) part = Div(extent, n) back = Mul(part, n)
            size = Cast<to=7>(back) y = ConstantOfShape(size)
        }""",
    )
    assert "--dim" in refusal("check", model)


def test_attention(tmp_path: Path) -> None:
    model = models.from_text(
        tmp_path / "model.onnx",
        """g (float[B,S,12] x, int32[B] ends, int32[B,S] flags, float[2,B,3,P,4] past, uint8[B,S,12] q,
              float[1,3,S,S] shift, float[B,T,12] memory) => (a, b, c, present, d, e, keys) {
            a = com.microsoft.Attention<num_heads=3>(x, w, bias, ends)
            b = com.microsoft.Attention<num_heads=3, scale=0.3, qkv_hidden_sizes=[9,9,18]>(x, w, bias, flags, "", shift)
            c, present = com.microsoft.Attention<num_heads=3, unidirectional=1>(x, w, bias, "", past)
            d = com.microsoft.QAttention<num_heads=3>(q, qw, bias, sq, sw, flags, zq, zw)
            e, keys, values = com.microsoft.MultiHeadAttention<num_heads=3>(x, memory, memory, bias)
        }""",
        w=noise(12, 36) / 4,
        bias=noise(36, seed=1) / 4,
        qw=integers(256, 12, 36),
        sq=scales(),
        sw=scales(36),
        zq=np.array(120, np.uint8),
        zw=integers(20, 36) + 118,
    )

    def feed(batch: int, length: int) -> Arrays:
        ends = integers(length, batch, dtype=np.int32) + 1
        return {
            "x": noise(batch, length, 12, seed=2),
            "ends": ends,
            "flags": (np.arange(length) < ends[:, None]).astype(np.int32),
            "past": noise(2, batch, 3, 2, 4),
            "q": integers(256, batch, length, 12),
            "shift": noise(1, 3, length, length),
            "memory": noise(batch, 5, 12, seed=3),
        }

    agree(model, [feed(1, 1), feed(3, 7)])


def test_embeddings_and_normalizations(tmp_path: Path) -> None:
    shapes = {"words": (30, 10), "places": (9, 10), "segments": (2, 10), "gamma": (10,), "beta": (10,)}
    quantized = ", ".join(f"q{name}" for name in shapes)
    model = models.from_text(
        tmp_path / "model.onnx",
        f"""g (int32[B,S] ids, int32[B,S] kinds, int32[B,S] mask) => (a, ends, b, c, float[B,S,10] d, e, total) {{
            a, ends = com.microsoft.EmbedLayerNormalization(ids, kinds, {", ".join(shapes)}, mask)
            b, unused = com.microsoft.EmbedLayerNormalization(ids, "", words, places, "", gamma, beta)
            c, qends = com.microsoft.QEmbedLayerNormalization(
                ids, kinds, {quantized}, mask, s, t, s, t, s, z, z, y, y, z)
            d = SimplifiedLayerNormalization(a, gamma)
            e, "", "", total = com.microsoft.SkipSimplifiedLayerNormalization(a, b, gamma)
        }}""",
        **{name: noise(*shape, seed=len(name)) for name, shape in shapes.items()},
        **{f"q{name}": integers(256, *shape, seed=len(name)) for name, shape in shapes.items()},
        s=scales(),
        t=np.array(0.02, np.float32),
        z=np.array(128, np.uint8),
        y=np.array(99, np.uint8),
    )
    limits = {"ids": 30, "kinds": 2, "mask": 2}
    shapes_of_ids = (1, 1), (3, 9)
    agree(model, [{name: integers(n, *s, dtype=np.int32) for name, n in limits.items()} for s in shapes_of_ids])


def test_weights_in_blocks(tmp_path: Path) -> None:
    model = models.from_text(
        tmp_path / "model.onnx",
        """g (float[B,40] x, int64[B,2] ids) => (a, b, c, d, e, f, g) {
            a = com.microsoft.MatMulNBits<K=40, N=5, bits=4, block_size=16>(x, w4, s)
            b = com.microsoft.MatMulNBits<K=40, N=5, bits=4, block_size=16>(x, w4, s, z4, "", bias)
            c = com.microsoft.MatMulNBits<K=40, N=5, bits=8, block_size=16>(x, w8, s, z8)
            d = com.microsoft.MatMulNBits<K=40, N=5, bits=2, block_size=16>(x, w2, s)
            e = com.microsoft.GatherBlockQuantized<block_size=16>(packed, ids, s, z4)
            f = com.microsoft.GatherBlockQuantized<block_size=16>(packed, ids, s)
            g = com.microsoft.GatherBlockQuantized<block_size=16>(nibbles, ids, s)
        }""",
        **{f"w{bits}": integers(256, 5, 3, 2 * bits) for bits in (2, 4, 8)},
        s=scales(5, 3),
        z4=integers(256, 5, 2),
        z8=integers(256, 5, 3),
        bias=noise(5),
        packed=integers(256, 5, 24),
        nibbles=(integers(16, 5, 40, dtype=np.int8) - 8).astype(ml_dtypes.int4),
    )
    agree(model, [{"x": noise(batch, 40), "ids": integers(5, batch, 2, dtype=np.int64)} for batch in (1, 6)])


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_weights_in_blocks_stay_packed_for_one_row(bits: int, tmp_path: Path) -> None:
    depth, columns, blocks = 1008, 501, 32
    zeros = ', z, "", bias' if bits > 2 else ""
    model = models.from_text(
        tmp_path / "model.onnx",
        f"""g (float[1,1,{depth}] x) => (y) {{
            y = com.microsoft.MatMulNBits<K={depth}, N={columns}, bits={bits}, block_size=32>(x, w, s{zeros})
        }}""",
        w=integers(256, columns, blocks, 4 * bits),
        s=scales(columns, blocks) / 2**bits,
        z=integers(256, columns, blocks * bits // 8),
        bias=noise(columns),
    )
    agree(model, [{"x": noise(1, 1, depth)}])
    call(QUENCH, "compile", model, "-o", tmp_path, "--target", "host")
    assert (tmp_path / "libmodel.a").stat().st_size < depth * columns * (bits + 4) / 8


@pytest.mark.parametrize(
    ("attributes", "scale_shape"),
    [("axis=0", ()), ("axis=0", (4000,)), ("axis=1", (256,)), ("axis=1, block_size=64", (4000, 4))],
)
def test_a_gathered_table_stays_in_bytes(attributes: str, scale_shape: tuple[int, ...], tmp_path: Path) -> None:
    table = integers(256, 4000, 256)
    model = models.from_text(
        tmp_path / "model.onnx",
        f"g (int64[N] ids) => (y) {{ t = DequantizeLinear<{attributes}>(table, s, z) y = Gather(t, ids) }}",
        table=table,
        s=scales(*scale_shape),
        z=integers(256, *scale_shape),
    )
    agree(model, [{"ids": np.array([0, 3999, -2, 77])}], tolerance=0)
    call(QUENCH, "compile", model, "--target", "host", "-o", tmp_path)
    (archive,) = tmp_path.glob("*.a")
    assert table.size < archive.stat().st_size < 1.5 * table.size


def test_recurrent_layers(tmp_path: Path) -> None:
    both = 'hidden_size=6, direction="bidirectional"'
    model = models.from_text(
        tmp_path / "model.onnx",
        f"""g (float[T,B,5] x, int32[B] lengths, float[2,B,6] h) => (a, ah, ac, b, bh, c, d) {{
            a, ah, ac = LSTM<{both}>(x, w4, r4, b4, lengths, h, h, peepholes)
            b, bh = GRU<{both}, linear_before_reset=1>(x, w3, r3, b3, "", h)
            c = GRU<{both}, activations=["HardSigmoid", "Tanh", "Sigmoid", "Relu"],
                    activation_alpha=[0.25], activation_beta=[0.5]>(x, w3, r3, b3, lengths)
            d = RNN<{both}, clip=0.8>(x, w1, r1, b1)
        }}""",
        **{f"w{n}": noise(2, 6 * n, 5, seed=1) / 2 for n in (1, 3, 4)},
        **{f"r{n}": noise(2, 6 * n, 6, seed=2) / 2 for n in (1, 3, 4)},
        **{f"b{n}": noise(2, 12 * n, seed=3) / 2 for n in (1, 3, 4)},
        peepholes=noise(2, 18),
    )
    feeds = [
        {"x": noise(length, len(ends), 5), "lengths": np.array(ends, np.int32), "h": noise(2, len(ends), 6, seed=4)}
        for length, ends in [(1, [1]), (3, [3, 1]), (4, [2, 4, 3])]
    ]
    agree(model, feeds, T="1..4")
    assert "--dim can give a free one a maximum" in refusal("check", model)


def test_dynamically_quantized_lstm(tmp_path: Path) -> None:
    """With a larger batch, ONNX Runtime's result depends on how its threads share the rows."""
    model = models.from_text(
        tmp_path / "model.onnx",
        """g (float[5,1,5] x) => (y) {
            y = com.microsoft.DynamicQuantizeLSTM<hidden_size=6, direction="bidirectional">(
                x, qw, qr, bias, "", "", "", "", sw, zw, sr, zr)
        }""",
        bias=noise(2, 48) / 2,
        qw=integers(120, 2, 5, 24, dtype=np.int8) - 60,
        qr=integers(120, 2, 6, 24, dtype=np.int8) - 60,
        sw=scales(2, 24),
        zw=np.zeros((2, 24), np.int8),
        sr=scales(2),
        zr=np.zeros(2, np.int8),
    )
    agree(model, [{"x": noise(5, 1, 5)}])


def test_pools(tmp_path: Path) -> None:
    model = models.from_text(
        tmp_path / "model.onnx",
        """g (float[1,3,H,W] x, uint8[1,H,W,16] q) => (a, b, c) {
            pooled, where = MaxPool<kernel_shape=[2,2], strides=[2,2]>(x)
            shape = Shape(x)
            a = MaxUnpool<kernel_shape=[2,2], strides=[2,2]>(pooled, where, shape)
            b = com.microsoft.NhwcMaxPool<kernel_shape=[3,2], strides=[2,1], pads=[1,0,1,1]>(q)
            c = AveragePool<kernel_shape=[2,2], strides=[2,2], ceil_mode=1, count_include_pad=1>(x)
        }""",
    )
    agree(model, [{"x": noise(1, 3, h, w), "q": integers(256, 1, h, w, 16)} for h, w in [(2, 2), (7, 9)]])


def test_float16_is_rounded_only_where_it_leaves_a_chain(tmp_path: Path) -> None:
    model = models.from_text(
        tmp_path / "model.onnx",
        """g (float16[3] x, float16[3] big) => (chained, sum, cut) {
            sum = Add(x, big) moved = Identity(sum) chained = Sub(moved, big)
            wide = Cast<to=1>(sum) narrow = Cast<to=10>(wide) cut = Sub(narrow, big)
        }""",
    )
    x, big = np.array([0.25, 1.5, -3], np.float16), np.full(3, 4096, np.float16)
    models.write_data_set(tmp_path, [x, big], [x, x + big, x + big - big])
    assert call(QUENCH, "verify", model.parent) == f"PASS {tmp_path.name}\n", "and Halide's warnings are not shown"
