"""The few calls of ggml's that llama-cpp-python does not bind: devices, node names and GGUF headers."""

import ctypes
import functools
from ctypes import c_bool, c_char_p, c_int, c_int64, c_size_t, c_void_p
from typing import Any

from llama_cpp._ctypes_extensions import load_shared_library
from llama_cpp._ggml import libggml, libggml_base_path

FOLDER = libggml_base_path

# On Windows a symbol is found only in the library that defines it.
_LIBRARIES = load_shared_library("ggml-base", libggml_base_path), libggml


class DeviceProperties(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("description", c_char_p),
        ("memory_free", c_size_t),
        ("memory_total", c_size_t),
        ("type", c_int),
        ("device_id", c_char_p),
        ("capabilities", c_bool * 32),  # More than there are, as releases add to them.
    )


class GgufOptions(ctypes.Structure):
    _fields_ = (("no_alloc", c_bool), ("context", c_void_p))


_PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "ggml_backend_dev_count": (c_size_t,),
    "ggml_backend_dev_get": (c_void_p, c_size_t),
    "ggml_backend_dev_type": (c_int, c_void_p),
    "ggml_backend_dev_get_props": (None, c_void_p, c_void_p),
    "ggml_backend_dev_backend_reg": (c_void_p, c_void_p),
    "ggml_backend_reg_name": (c_char_p, c_void_p),
    "ggml_get_name": (c_char_p, c_void_p),
    "gguf_init_from_file": (c_void_p, c_char_p, GgufOptions),
    "gguf_free": (None, c_void_p),
    "gguf_find_key": (c_int64, c_void_p, c_char_p),
    "gguf_get_kv_type": (c_int, c_void_p, c_int64),
    "gguf_get_val_str": (c_char_p, c_void_p, c_int64),
    "gguf_get_val_data": (c_void_p, c_void_p, c_int64),
    "gguf_get_arr_type": (c_int, c_void_p, c_int64),
    "gguf_get_arr_n": (c_size_t, c_void_p, c_int64),
    "gguf_get_arr_data": (c_void_p, c_void_p, c_int64),
    "gguf_get_n_tensors": (c_int64, c_void_p),
    "gguf_get_tensor_name": (c_char_p, c_void_p, c_int64),
    "gguf_get_tensor_size": (c_size_t, c_void_p, c_int64),
}


@functools.cache
def function(name: str) -> Any:
    library = next(library for library in _LIBRARIES if hasattr(library, name))
    return ctypes.CFUNCTYPE(*_PROTOTYPES[name])((name, library))


def call(name: str, *arguments: Any) -> Any:
    return function(name)(*arguments)
