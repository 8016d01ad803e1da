"""The public structures, for the tests that load the library through ctypes."""

import ctypes as c
from typing import Any

Sizes = c.c_int64 * 8


class Tensor(c.Structure):
    _fields_ = (
        ("data", c.c_void_p),
        ("shape", Sizes),
        ("strides", Sizes),
        ("rank", c.c_int),
        ("dtype", c.c_int),
        ("device", c.c_int),
        ("layout", c.c_int),
        ("read_only", c.c_bool),
        ("private_flags", c.c_bool * 2),
        ("private_error", c.c_uint32),
        ("private_storage", c.c_void_p),
        ("private_generation", c.c_uint64),
    )


class Expr(c.Structure):
    _fields_ = (("tag", c.c_uint64), ("bits", c.c_uint64))


class Statement(c.Structure):
    _fields_ = (("destination", Expr), ("value", Expr), ("assignment", c.c_int), ("site", c.c_char_p))


class Argument(c.Structure):
    _fields_ = (("name", c.c_char_p), ("value", Expr), ("op", c.c_void_p))


class Ints(c.Structure):
    _fields_ = (("at", c.POINTER(c.c_int64)), ("count", c.c_int))


class Result(c.Structure):
    _fields_ = (("name", c.c_char * 64), ("argument", c.c_ssize_t), ("reassigned", c.c_bool), ("like", Tensor))


def declare(library: c.CDLL, **signatures: tuple[Any, ...]) -> Any:
    """Each signature is the result's type, then the parameters'."""
    for name, (result, *parameters) in signatures.items():
        getattr(library, name).restype = result
        getattr(library, name).argtypes = parameters
    return library
