"""Pooling and its gradient, as <sinter/image.h> defines them."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from . import sums
from .dtypes import Array, is_float
from .functions import FUNCTIONS, apply, view, where, windows
from .spans import Span
from .values import Operand, Unspecified, Value, compute, tensor


def windows_of(image: Array, ky: int, kx: int, stride: int) -> Array:
    """[..., y, x] to [..., row, column, ky, kx]"""
    return windows(windows(image, -2, ky, stride), -2, kx, stride)


def pool(kind: str, x: Operand, ky: int, kx: int, stride: int) -> Any:
    return FUNCTIONS[kind](view(windows_of)(x, ky, kx, stride), (-2, -1))


def unpool(kind: str, x: Operand, pooled: Operand, gradient: Operand, ky: int, kx: int, stride: int) -> Value:
    x = tensor(x)
    size = x.span.low.size
    pixels = view(windows_of)(Value("i64", Span(np.arange(size).reshape(x.shape))), ky, kx, stride).span.low
    if not size or {tensor(pooled).shape, tensor(gradient).shape} != {pixels.shape[:-2]}:
        raise Unspecified("only the gradient of a pooling of x itself is modelled")
    per_window = view(functools.partial(np.expand_dims, axis=(-2, -1)))
    shares = per_window(apply("divide", gradient, ky * kx) if kind == "mean" else gradient)
    if kind == "max":
        shares = where(apply("equal", view(windows_of)(x, ky, kx, stride), per_window(pooled)), shares, 0)

    def add_up(span: Span) -> Span:
        terms = span.map(lambda array: np.broadcast_to(array, pixels.shape).ravel())
        total = sums.sum_at(Span(np.zeros(size, span.low.dtype)), pixels.ravel(), terms)
        return total.map(lambda array: array.reshape(x.shape))

    return compute(add_up, shares.dtype if is_float(shares.dtype) else "i64", [shares])


IMAGE_FUNCTIONS: dict[str, Callable[..., Any]] = {
    f"{kind}_{function.__name__}": functools.partial(function, kind)
    for kind in ("max", "sum", "mean")
    for function in (pool, unpool)
}
