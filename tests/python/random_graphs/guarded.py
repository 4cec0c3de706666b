"""Calls a library with buffers that touch unmapped pages, read-only inputs and a dirty workspace."""

import ctypes
import mmap
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from quench import abi
from quench.session import Array, RunError

_protect = ctypes.CDLL(None).mprotect
_protect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
_NO_ACCESS = 0


def _guarded(size: int, at_end: bool, gap: int, contents: Array | None = None) -> Array:
    """Bytes that start or end `gap` from a page which cannot be touched: `contents`, read-only, or else NaNs."""
    page = mmap.PAGESIZE
    inner = ((size + gap) // page + 1) * page
    whole = np.frombuffer(mmap.mmap(-1, inner + 2 * page), np.uint8)
    whole.fill(255)
    buffer = whole[page + (inner - size - gap if at_end else gap) :][:size]
    if contents is not None:
        buffer[:] = np.frombuffer(contents.tobytes(), np.uint8)
    _protect(whole.ctypes.data, whole.size, _NO_ACCESS)
    _protect(whole.ctypes.data + page, inner, mmap.PROT_READ | (mmap.PROT_WRITE if contents is None else 0))
    return buffer


def run_guarded(
    library: Path, inputs: Sequence[Array], dims: Mapping[str, int], threads: int, at_end: bool, gap: int = 0
) -> list[Array]:
    """A `gap` of 1 leaves no buffer aligned."""
    model = abi.Model.in_dll(ctypes.CDLL(str(library)), library.stem.removeprefix("lib") + "_model")

    def check(status: int) -> None:
        if status != abi.OK:
            raise RunError(model.status_message(status).decode())

    def addresses(buffers: Sequence[Array]) -> ctypes.Array[ctypes.c_void_p]:
        return (ctypes.c_void_p * len(buffers))(*(buffer.ctypes.data for buffer in buffers))

    values = (ctypes.c_int64 * model.dim_count)(*(dims[dim.name.decode()] for dim in model.dims[: model.dim_count]))
    shapes = (abi.Shape * model.output_count)()
    check(model.output_bounds(values, shapes))
    blanks = [
        np.empty(shape[: model.outputs[i].rank], abi.DTYPES[model.outputs[i].type]) for i, shape in enumerate(shapes)
    ]
    read = [_guarded(x.nbytes, at_end, gap, x) for x in inputs]
    written = [_guarded(y.nbytes, at_end, gap) for y in blanks]
    workspace = _guarded(model.workspace_size(values, threads), at_end, gap)
    pool = model.pool_create(threads)
    try:
        check(
            model.run(
                values, addresses(read), addresses(written), None, workspace.ctypes.data, workspace.size, pool, None
            )
        )
    finally:
        model.pool_destroy(pool)
    return [buffer.view(y.dtype).reshape(y.shape) for buffer, y in zip(written, blanks, strict=True)]
