"""Reductions, matrix products and scattered sums on spans, whatever the order in which Sinter combines the terms."""

import math
from collections.abc import Callable

import numpy as np

from .dtypes import Array
from .spans import Span, enclose, widen

Axes = tuple[int, ...]
Reducer = Callable[[Array], Array]

LONGEST_RUN = 32  # the terms that a pairwise sum may add one after another


def is_on_grid(x: Array, sizes: Array) -> Array:
    """Where sums of x are exact in any order, given the sums of their magnitudes."""
    for scale in (1, 16, 4096):
        scaled = x * scale
        if not (np.rint(scaled) < scaled).any() and not (np.rint(scaled) > scaled).any():
            return sizes * scale <= 2.0 ** np.finfo(x.dtype).nmant
    return np.False_


def finite_magnitude(x: Span) -> Array:
    """0 for what is surely infinite or NaN, which no order of summing changes."""
    return np.where(np.isfinite(x.low) | x.unsure(), x.magnitude(), 0)


def bound_sum(total: Span, sizes: Array, error: Array, like: Span) -> Span:
    held = like.low.dtype
    result = Span((total.low - error).astype(held), (total.high + error).astype(held))
    return result.forget(~(sizes < np.finfo(held).max / 2))


def total(x: Span, add: Reducer, roundings: Array) -> Span:
    """`add` sums the terms of each result in the precision that they have."""
    if not x.is_float:
        result = Span(add(x.low))
        return result if x.exact else result.forget(add(x.unsure().astype(np.int64)) > 0)
    precise = np.float64 if x.low.dtype == np.float32 else np.longdouble
    sizes = add(finite_magnitude(x).astype(np.float64))
    error = sizes * (roundings * 0.51 * np.finfo(x.low.dtype).eps)
    if x.exact or not x.unsure().any():
        error = np.where(is_on_grid(x.low, sizes), 0, error)
    return bound_sum(x.map(lambda end: add(end.astype(precise))), sizes, error, x)


def count_of(x: Span, axes: Axes) -> int:
    return math.prod(x.low.shape[axis] for axis in axes)


def sum_along(x: Span, axes: Axes) -> Span:
    count = max(count_of(x, axes), 1)
    return total(x, lambda terms: terms.sum(axes, keepdims=True), min(count - 1, LONGEST_RUN + math.log2(count)))


def sum_at(start: Span, positions: Array, terms: Span) -> Span:
    """np.add.at, for vectors."""
    everywhere = np.concatenate([np.arange(start.low.size), positions])

    def add(values: Array) -> Array:
        sums = np.zeros(start.low.size, values.dtype)
        np.add.at(sums, everywhere, values)
        return sums

    low = np.concatenate([start.low, terms.low])
    joined = Span(low) if start.exact and terms.exact else Span(low, np.concatenate([start.high, terms.high]))
    return total(joined, add, np.bincount(positions, minlength=start.low.size))


def product_along(x: Span, axes: Axes) -> Span:
    def multiply(factors: Array) -> Array:
        return factors.prod(axes, keepdims=True)

    if not x.is_float:
        return Span(multiply(x.low)).forget(x.unsure().any(axes, keepdims=True))
    info = np.finfo(x.low.dtype)
    least, most = np.minimum(abs(x.low), abs(x.high)).astype(np.float64), x.magnitude().astype(np.float64)
    sign = multiply(np.sign(x.low))
    result = widen(enclose(sign * multiply(least), sign * multiply(most)), x.low.dtype, count_of(x, axes))
    # Some order may leave the range of normal numbers on the way.
    overflows = multiply(np.maximum(finite_magnitude(x).astype(np.float64), 1)) > info.max / 2
    underflows = multiply(np.where(least > 0, np.minimum(least, 1), 1)) < info.tiny * 2
    return result.forget(overflows | underflows | (x.unsure() & x.holds(0)).any(axes, keepdims=True))


def extreme_along(x: Span, axes: Axes, function: Callable[..., Array]) -> Span:
    result = x.map(lambda end: function(end, axes, keepdims=True)).with_unsigned_zeros()
    return result.forget(x.unknown().any(axes, keepdims=True)) if x.is_float and not x.exact else result


def position_along(x: Span, axis: int | None, function: Callable[..., Array]) -> Span:
    """argmax or argmin. It is sure where the winner at its worst still beats all others at their best."""
    if x.exact:
        return Span(function(x.low, axis, keepdims=True))
    worst, best = x.ends if function is np.argmax else x.ends[::-1]
    winner = function(worst, axis, keepdims=True)
    positions = (
        np.arange(worst.size).reshape(worst.shape) if axis is None else np.indices(worst.shape, sparse=True)[axis]
    )
    challenger = function(np.where(positions == winner, worst, best), axis, keepdims=True)
    return Span(winner).forget((challenger != winner) | x.unknown().any(axis, keepdims=True))


def product_roundings(depth: int) -> int:
    return depth + 8


def matmul(a: Span, b: Span) -> Span:
    if not a.is_float:
        result = Span(a.low @ b.low)
        if a.exact and b.exact:
            return result
        return result.forget((a.unsure() @ np.ones(b.low.shape, bool)) | (np.ones(a.low.shape, bool) @ b.unsure()))

    info = np.finfo(a.low.dtype)
    depth = a.low.shape[-1]
    a_size, b_size = (finite_magnitude(x).astype(np.float64) for x in (a, b))
    a_low, b_low = a.low.astype(np.float64), b.low.astype(np.float64)
    sizes = a_size @ b_size
    # In float64, NumPy's product is no better than Sinter's.
    roundings = product_roundings(depth) * (2 if info.bits == 64 else 1)
    error = roundings * (sizes * (0.51 * info.eps) + info.smallest_subnormal)
    if not a.exact:
        error = error + np.where(a.unsure(), a.high - a_low, 0) @ b_size
    if not b.exact:
        error = error + a_size @ np.where(b.unsure(), b.high - b_low, 0)
    if np.isfinite(a_low).all() and np.isfinite(b_low).all():
        return bound_sum(Span(a_low @ b_low), sizes, error, a)

    # BLAS may skip zeros, which einsum does not. An infinity times what may be zero is unknown.
    left, right = "...ik" if a_low.ndim > 1 else "k", "...kj" if b_low.ndim > 1 else "k"
    subscripts = f"{left},{right}->...{'i' * (a_low.ndim > 1)}{'j' * (b_low.ndim > 1)}"
    result = bound_sum(Span(np.einsum(subscripts, a_low, b_low)), sizes, error, a)
    return result.forget(((a.unsure() & a.holds(0)) @ np.isinf(b_low)) | (np.isinf(a_low) @ (b.unsure() & b.holds(0))))
