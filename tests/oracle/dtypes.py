"""The dtypes, and how NumPy holds their values: those of f16 and bf16 as float32, in which Sinter computes them."""

from typing import Any

import numpy as np

Array = Any  # NumPy's arrays and scalars

NAMES = ("f16", "bf16", "f32", "f64", "i32", "i64", "u8", "bool")  # in the order of sn_dtype
HALVES = ("f16", "bf16")
FLOATS = (*HALVES, "f32", "f64")
INTEGERS = ("u8", "i32", "i64")
WEAK = "weak"  # a float made only of integers, bools and numbers

HELD_AS: dict[str, Any] = dict(zip(NAMES, map(np.dtype, ("f4", "f4", "f4", "f8", "i4", "i8", "u1", "?")), strict=True))
SPELLINGS = dict(
    zip(NAMES, ("float16", "bfloat16", "float32", "float64", "int32", "int64", "uint8", "bool"), strict=True)
)


def is_float(dtype: str) -> bool:
    return dtype in FLOATS or dtype == WEAK


def round_to_bf16(x: Array) -> Array:
    single = np.array(x, np.float32)
    bits = single.view(np.uint32)
    if x.dtype != np.float32:
        # Rounding to odd first makes the two roundings one.
        x = x.astype(np.longdouble)
        bits = (bits - (abs(single) > abs(x))) | (single != x)
    bits = (bits + np.uint32(0x7FFF) + (bits >> 16 & 1)) & np.uint32(0xFFFF0000)
    return np.where(np.isnan(single), single, bits.view(np.float32))


def truncate(x: Array, held: Any) -> Array:
    limits = np.iinfo(held)
    x = x.astype(np.float64)
    inside = np.where((x > limits.min) & (x < limits.max), x, 0).astype(held)
    return np.where(x >= limits.max, held.type(limits.max), np.where(x <= limits.min, held.type(limits.min), inside))


def convert(x: Array, dtype: str) -> Array:
    """NumPy's astype, but floats saturate as integers and NaN gives 0."""
    if dtype == "f16":
        return x.astype(np.float16).astype(np.float32)
    if dtype == "bf16":
        return round_to_bf16(x)
    if dtype in INTEGERS and x.dtype.kind == "f":
        return truncate(x, HELD_AS[dtype])
    return x.astype(HELD_AS[dtype], copy=False)


def to_memory(x: Array, dtype: str) -> Array:
    if dtype == "bf16":
        return (x.view(np.uint32) >> 16).astype(np.uint16)
    return x.astype(np.float16) if dtype == "f16" else x


def from_memory(x: Array, dtype: str) -> Array:
    if dtype == "bf16":
        return (x.astype(np.uint32) << 16).view(np.float32)
    return x.astype(np.float32) if dtype == "f16" else x
