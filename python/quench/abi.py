"""The types of runtime/types.h, for ctypes. Calls through CFUNCTYPE release the GIL."""

from ctypes import CFUNCTYPE, POINTER, Structure, c_char_p, c_float, c_int, c_int32, c_int64, c_size_t, c_void_p

MAX_RANK = 10
OK = 0
UNSUPPORTED_CPU = 5

# By quench_type.
DTYPES = "bool uint8 int8 uint16 int16 uint32 int32 uint64 int64 float16 float32 float64".split()  # noqa: SIM905

Shape = c_int64 * MAX_RANK


class TensorInfo(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("type", c_int),
        ("rank", c_int32),
        ("shape", Shape),
        ("free_dim", c_int32 * MAX_RANK),
        ("scale", c_float),
        ("zero_point", c_int32),
    )


class DimInfo(Structure):
    _fields_ = (("name", c_char_p), ("min", c_int64), ("max", c_int64), ("typical", c_int64))


class Model(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("model_hash", c_char_p),
        ("quench_version", c_char_p),
        ("input_count", c_int32),
        ("output_count", c_int32),
        ("dim_count", c_int32),
        ("inputs", POINTER(TensorInfo)),
        ("outputs", POINTER(TensorInfo)),
        ("dims", POINTER(DimInfo)),
        ("target", CFUNCTYPE(c_char_p)),
        ("status_message", CFUNCTYPE(c_char_p, c_int)),
        ("workspace_size", CFUNCTYPE(c_size_t, c_void_p, c_int32)),
        ("output_bounds", CFUNCTYPE(c_int, c_void_p, c_void_p)),
        ("run", CFUNCTYPE(c_int, c_void_p, c_void_p, c_void_p, c_void_p, c_void_p, c_size_t, c_void_p, c_void_p)),
        ("steps", c_void_p),
        ("pool_create", CFUNCTYPE(c_void_p, c_int32)),
        ("pool_destroy", CFUNCTYPE(None, c_void_p)),
    )
