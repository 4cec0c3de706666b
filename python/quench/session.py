"""A compiled library behind the interface of an ONNX Runtime session."""

import _ctypes
import ctypes
import math
import os
import tempfile
import weakref
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quench import abi

Array = NDArray[Any]
Extents = tuple[int, ...]

_CACHE_LINE = 64
_ALIGNED_FROM = 1 << 16  # bytes; aligning takes half a microsecond
_RECYCLED_FROM = 1 << 23  # such memory comes fresh from the system, whose page faults can outlast a run
_MAX_PLANS = 256
_NO_BYTES = ctypes.c_char * 0


class RunError(ValueError):
    """The inputs do not fit the model, or it returned a status."""


@dataclass(frozen=True)
class TensorInfo:
    """An input or an output. An extent is a number, a free dimension's name, or None if it is computed."""

    name: str
    dtype: np.dtype[Any]
    shape: list[int | str | None]
    scale: float  # 0 unless the tensor is quantized with one constant scale
    zero_point: int

    @property
    def type(self) -> str:
        """As ONNX Runtime spells it."""
        return f"tensor({ {'float32': 'float', 'float64': 'double'}.get(self.dtype.name, self.dtype.name) })"


@dataclass(frozen=True, slots=True)
class _Plan:
    """What follows from the shapes of a set of inputs."""

    dims: ctypes.Array[ctypes.c_int64]
    outputs: list[tuple[Extents, np.dtype[Any], int]]  # each with its bytes
    bounds: bytes  # the outputs' shapes as the library writes them
    workspace_size: int


class _Frame:
    """What one run at a time writes to."""

    def __init__(self, inputs: int, outputs: int) -> None:
        self.inputs = (ctypes.c_void_p * inputs)()
        self.outputs = (ctypes.c_void_p * outputs)()
        self.shapes = (abi.Shape * outputs)()
        self.spares = [deque[Array](maxlen=1) for _ in range(outputs)]
        self.reserve(0)

    def reserve(self, size: int) -> None:
        self.workspace = np.empty(size, np.uint8)
        self.address, self.size = _address_of(self.workspace), size


def _address_of(array: Array) -> int:
    # Several times quicker than array.ctypes, but only for arrays that can be written to.
    if array.flags.writeable:
        return ctypes.addressof(_NO_BYTES.from_buffer(array))  # type: ignore[arg-type, unused-ignore]
    return array.ctypes.data


def _large_output(shape: Extents, dtype: np.dtype[Any], size: int, spare: deque[Array]) -> Array:
    """Starts at a cache line, so that no vector is stored across two."""
    if size < _RECYCLED_FROM:
        memory = np.empty(size + _CACHE_LINE, np.uint8)
        return np.ndarray(shape, dtype, memory, -_address_of(memory) % _CACHE_LINE)
    if not spare or (memory := spare.pop()).size != size + _CACHE_LINE:
        memory = np.empty(size + _CACHE_LINE, np.uint8)
    # Every view of the output keeps the lease alive, so the memory comes back only once nothing can see it.
    lease = (ctypes.c_char * memory.size).from_buffer(memory.data)
    weakref.finalize(lease, spare.append, memory).atexit = False
    return np.ndarray(shape, dtype, memoryview(lease), -_address_of(memory) % _CACHE_LINE)


def _text(name: bytes) -> str:
    return name.decode(errors="surrogateescape")


def _unload(handle: int, model: abi.Model, pool: int | None) -> None:
    if pool:
        model.pool_destroy(pool)
    _ctypes.dlclose(handle)


class Session:
    """A loaded model; see `compile` and `load`. Threads may share it, and it pickles with its code and weights."""

    def __init__(self, image: bytes, name: str, threads: int = 1) -> None:
        """`image` is the contents of libNAME.so."""
        if threads < 1:
            raise ValueError(f"threads must be at least 1, not {threads}")
        # A private copy, so that the library's own file can be replaced or removed.
        with tempfile.NamedTemporaryFile(prefix="quench-", suffix=".so") as file:
            file.write(image)
            file.flush()
            library = ctypes.CDLL(file.name)
            self._image = np.memmap(file, np.uint8, "r")
        self._name, self._threads = name, threads
        self._model = model = abi.Model.in_dll(library, f"{name}_model")
        self._pool = model.pool_create(threads) if threads > 1 else None
        # Not at exit, when another thread may still be in a run.
        weakref.finalize(self, _unload, library._handle, model, self._pool).atexit = False
        if threads > 1 and not self._pool:
            raise OSError(f"cannot start {threads} threads")

        self._ranges = {_text(dim.name): (dim.min, dim.max) for dim in model.dims[: model.dim_count]}
        self._inputs, self._outputs = self.get_inputs(), self.get_outputs()
        self._run = model.run
        self._plans: dict[tuple[object, ...], _Plan] = {}
        self._idle_frames: list[_Frame] = []

    def __reduce__(self) -> tuple[type["Session"], tuple[bytes, str, int]]:
        return Session, (self._image.tobytes(), self._name, self._threads)

    @property
    def target(self) -> str | None:
        """The variant that runs on this CPU, or None if none can."""
        name = self._model.target()
        return _text(name) if name else None

    def get_inputs(self) -> list[TensorInfo]:
        """Described anew for each caller, who may then fill in a shape without changing what a run checks."""
        return [self._describe(info) for info in self._model.inputs[: self._model.input_count]]

    def get_outputs(self) -> list[TensorInfo]:
        return [self._describe(info) for info in self._model.outputs[: self._model.output_count]]

    def run(
        self, output_names: Sequence[str] | None, feeds: Mapping[str, Array], *, dims: Mapping[str, int] | None = None
    ) -> list[Array]:
        """Returns the named outputs, or all. Only an input that is not C-contiguous is copied.

        `dims` gives free dimensions that no input's shape shows.
        """
        if len(feeds) != len(self._inputs):
            raise self._wrong_names(feeds)
        try:
            frame = self._idle_frames.pop()
        except IndexError:
            frame = _Frame(len(self._inputs), len(self._outputs))
        try:
            outputs = self._run_in(frame, feeds, dims)
        finally:
            self._idle_frames.append(frame)
        if not output_names:
            return outputs
        by_name = {info.name: output for info, output in zip(self._outputs, outputs, strict=True)}
        if unknown := [name for name in output_names if name not in by_name]:
            raise RunError(f"the model has no output {unknown[0]!r}; it has {list(by_name)}")
        return [by_name[name] for name in output_names]

    def _run_in(self, frame: _Frame, feeds: Mapping[str, Array], dims: Mapping[str, int] | None) -> list[Array]:
        inputs = []
        key: tuple[object, ...] = tuple(dims.items()) if dims else ()
        for i, info in enumerate(self._inputs):
            if info.name not in feeds:
                raise self._wrong_names(feeds)
            array = np.asarray(feeds[info.name], order="C")
            inputs.append(array)
            key += array.shape, array.dtype
            frame.inputs[i] = _address_of(array)

        plan = self._plans.get(key)
        if plan is None:
            if len(self._plans) >= _MAX_PLANS:
                self._plans.clear()
            plan = self._plans[key] = self._make_plan(inputs, dims or {})
        if frame.size < plan.workspace_size:
            frame.reserve(plan.workspace_size)

        outputs = []
        for i, (shape, dtype, size) in enumerate(plan.outputs):
            output = (
                np.empty(shape, dtype) if size < _ALIGNED_FROM else _large_output(shape, dtype, size, frame.spares[i])
            )
            outputs.append(output)
            frame.outputs[i] = _address_of(output)
        status = self._run(
            plan.dims, frame.inputs, frame.outputs, frame.shapes, frame.address, frame.size, self._pool, None
        )
        if status != abi.OK:
            raise RunError(_text(self._model.status_message(status)))
        if bytes(frame.shapes) == plan.bounds:
            return outputs
        true_shapes = [shape[: output.ndim] for shape, output in zip(frame.shapes, outputs, strict=True)]
        return [y.reshape(-1)[: math.prod(shape)].reshape(shape) for y, shape in zip(outputs, true_shapes, strict=True)]

    def _make_plan(self, inputs: Sequence[Array], given: Mapping[str, int]) -> _Plan:
        values = self._match(inputs, given)
        dims = (ctypes.c_int64 * len(values))(*values.values())
        bounds = (abi.Shape * len(self._outputs))()
        status = self._model.output_bounds(dims, bounds) if self.target else abi.UNSUPPORTED_CPU
        if status != abi.OK:
            raise RunError(_text(self._model.status_message(status)) + (f", with {values}" if values else ""))
        outputs = [(tuple(shape[: len(y.shape)]), y.dtype) for shape, y in zip(bounds, self._outputs, strict=True)]
        sized = [(shape, dtype, math.prod(shape) * dtype.itemsize) for shape, dtype in outputs]
        return _Plan(dims, sized, bytes(bounds), self._model.workspace_size(dims, self._threads))

    def _match(self, inputs: Sequence[Array], given: Mapping[str, int]) -> dict[str, int]:
        """Checks the inputs, and returns each free dimension's value, in the library's order."""
        found = dict(given)
        for info, array in zip(self._inputs, inputs, strict=True):
            wanted = [
                found.setdefault(extent, size) if isinstance(extent, str) else extent
                for extent, size in zip(info.shape, array.shape, strict=False)
            ]
            if array.dtype != info.dtype or array.ndim != len(info.shape) or wanted != list(array.shape):
                known = f", with {found}" if found and array.ndim == len(info.shape) else ""
                raise RunError(
                    f"input {info.name!r} is {array.dtype} {list(array.shape)}, "
                    f"but the model takes {info.dtype} {info.shape}{known}"
                )
        if found.keys() != self._ranges.keys():
            raise RunError(
                f"the inputs and `dims` give {list(found)}, but the free dimensions are {list(self._ranges)}"
            )
        for name, (low, high) in self._ranges.items():
            if not low <= found[name] <= high:
                raise RunError(f"dimension {name!r} is {found[name]}, outside its range {low}..{high}")
        return {name: found[name] for name in self._ranges}

    def _wrong_names(self, feeds: Mapping[str, Array]) -> RunError:
        return RunError(f"the model takes the inputs {[info.name for info in self._inputs]}, not {list(feeds)}")

    def _describe(self, info: abi.TensorInfo) -> TensorInfo:
        names = list(self._ranges)
        shape: list[int | str | None] = [
            names[dim] if dim >= 0 else extent if extent >= 0 else None
            for extent, dim in zip(info.shape[: info.rank], info.free_dim, strict=False)
        ]
        return TensorInfo(_text(info.name), np.dtype(abi.DTYPES[info.type]), shape, info.scale, info.zero_point)


def load(library: str | os.PathLike[str], *, threads: int = 1, name: str | None = None) -> Session:
    """Loads a libNAME.so from `quench compile --shared`. Give `name` if the file has been renamed."""
    path = Path(library)
    try:
        return Session(path.read_bytes(), name or path.stem.removeprefix("lib"), threads)
    except (OSError, ValueError) as error:
        error.add_note(f"while loading {path}, which must be a libNAME.so from `quench compile --shared`")
        raise
