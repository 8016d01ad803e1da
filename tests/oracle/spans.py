"""For each element of an array, the least and the greatest value that a right answer can have.

Rounding is monotonic, so NumPy's own arithmetic on the ends bounds Sinter's without any allowance. A span from NaN to
NaN must be NaN. One over the dtype's whole range is unknown: it may be anything, NaN included.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .dtypes import HELD_AS, Array, convert


class Span:
    __slots__ = ("high", "low")

    def __init__(self, low: Array, high: Array = None) -> None:
        self.low = np.asarray(low)
        self.high = self.low if high is None else np.asarray(high)

    @property
    def exact(self) -> bool:
        """Every bit is known. In any other span, a zero may have either sign."""
        return self.low is self.high

    @property
    def is_float(self) -> bool:
        return bool(self.low.dtype.kind == "f")

    @property
    def ends(self) -> tuple[Array, ...]:
        return (self.low,) if self.exact else (self.low, self.high)

    def map(self, function: Callable[[Array], Array]) -> "Span":
        """For a function that moves elements, or never decreases."""
        return Span(*map(function, self.ends))

    def unsure(self) -> Array:
        return self.low < self.high

    def unknown(self) -> Array:
        least, greatest = whole_range(self.low.dtype)
        return (self.low == least) & (self.high == greatest)

    def holds(self, value: float) -> Array:
        return (self.low <= value) & (value <= self.high)

    def magnitude(self) -> Array:
        return abs(self.low) if self.exact else np.maximum(abs(self.low), abs(self.high))

    def forget(self, where: Array) -> "Span":
        if not where.any():
            return self
        least, greatest = whole_range(self.low.dtype)
        return Span(np.where(where, least, self.low), np.where(where, greatest, self.high))

    def with_unsigned_zeros(self) -> "Span":
        return Span(self.low, self.low.view()) if self.exact and self.is_float and not self.low.all() else self


def whole_range(held: Any) -> tuple[Array, Array]:
    if held.kind == "f":
        return held.type(-np.inf), held.type(np.inf)
    if held.kind == "b":
        return np.False_, np.True_
    return held.type(np.iinfo(held).min), held.type(np.iinfo(held).max)


def combine(function: Callable[..., Array], *spans: Span) -> Span:
    """Span.map for a function of several arrays."""
    low = function(*(span.low for span in spans))
    return Span(low) if all(span.exact for span in spans) else Span(low, function(*(span.high for span in spans)))


def enclose(*candidates: Array) -> Span:
    """The narrowest span that holds them all."""
    low = high = candidates[0]
    for candidate in candidates[1:]:
        low, high = np.minimum(low, candidate), np.fmax(high, candidate)
    if low.dtype.kind != "f":
        return Span(low) if (low == high).all() else Span(low, high)
    return Span(low, np.asarray(high).view()).forget(np.isnan(low) != np.isnan(high))


def either(a: Span, b: Span) -> Span:
    if a.exact and b.exact and a.low.tobytes() == b.low.tobytes():
        return a
    return enclose(*a.ends, *b.ends)


def outward(span: Span) -> Span:
    """The float32 span that holds a float64 one."""
    low, high = span.low.astype(np.float32), span.high.astype(np.float32)
    too_high, too_low = low > span.low, high < span.high
    if span.exact and not (too_high | too_low).any():
        return Span(low)
    return Span(
        np.where(too_high, np.nextafter(low, -np.inf), low), np.where(too_low, np.nextafter(high, np.inf), high)
    )


def widen(span: Span, held: Any, ulps: float, at_least: Array = None) -> Span:
    """Allows an error in a span that may have more precision than `held`. An error in ULP never changes a sign."""
    info = np.finfo(held)

    def error(x: Array) -> Array:
        size = np.minimum(abs(x), info.max)
        in_ulps = np.minimum(size, ulps * np.maximum(size * info.eps, info.smallest_subnormal))
        return in_ulps if at_least is None else np.maximum(in_ulps, at_least)

    low_error = error(span.low)
    high_error = low_error if span.exact else error(span.high)
    return Span((span.low - low_error).astype(held), (span.high + high_error).astype(held))


def cast(span: Span, dtype: str) -> Span:
    source, target = span.low.dtype, HELD_AS[dtype]
    if source == target and dtype not in ("f16", "bf16"):
        return span
    if span.exact:
        return Span(convert(span.low, dtype))
    if dtype == "bool":
        return enclose(~span.holds(0), (span.low != 0) | (span.high != 0))
    result = span.map(lambda x: convert(x, dtype))
    wraps = source.kind == "i" and target.kind != "f" and target.itemsize < source.itemsize
    return result.forget(span.unsure()) if wraps else result
