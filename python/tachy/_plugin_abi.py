"""tachy/plugin.h for ctypes."""

import ctypes
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_float, c_int32, c_int64, c_size_t, c_void_p

ABI = 1

# NumPy's names for ONNX's element types.
TYPES = {
    1: "float32",
    2: "uint8",
    3: "int8",
    4: "uint16",
    5: "int16",
    6: "int32",
    7: "int64",
    9: "bool",
    10: "float16",
    11: "float64",
    12: "uint32",
    13: "uint64",
}


class Tensor(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("type", c_int32),
        ("rank", c_int32),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("data", c_void_p),
    )


class Attribute(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("name", c_char_p),
        ("integers", POINTER(c_int64)),
        ("reals", POINTER(c_float)),
        ("text", c_char_p),
        ("count", c_int64),
        ("is_list", c_int32),
    )


class Call(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("host", c_void_p),
        ("attributes", POINTER(POINTER(Attribute))),
        ("attribute_count", c_int32),
        ("input_count", c_int32),
        ("inputs", POINTER(POINTER(Tensor))),
        ("fail", CFUNCTYPE(None, c_void_p, c_char_p)),
        ("add_output", CFUNCTYPE(None, c_void_p, c_int32, c_int32, POINTER(c_int64))),
        ("set_work", CFUNCTYPE(None, c_void_p, c_int64, c_int64)),
        ("set_scratch", c_void_p),
        ("output_count", c_int32),
        ("threads", c_int32),
        ("outputs", POINTER(POINTER(Tensor))),
    )


Function = CFUNCTYPE(ctypes.c_int, c_void_p, POINTER(Call))


class Operator(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("abi", ctypes.c_uint32),
        ("version", c_int32),
        ("domain", c_char_p),
        ("name", c_char_p),
        ("create", c_void_p),
        ("destroy", c_void_p),
        ("map", c_void_p * 8),
        ("takes", ctypes.c_uint32),
        ("layouts", ctypes.c_uint32),
        ("has_macs", c_int32),
        ("infer", Function),
        ("run", Function),
        ("run_cuda", c_void_p),
    )
