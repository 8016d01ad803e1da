"""The elementwise ops on spans whose dtypes are already equal, with the errors that docs/semantics.md allows."""

import itertools
import math
from collections.abc import Callable

import numpy as np

from .dtypes import Array
from .spans import Span, either, enclose, outward, widen

Op = Callable[..., Span]

PROMISED_ULPS = 4
NUMPY_ULPS = 2  # in float64, NumPy's own answer is off too
GELU_ERROR = 1e-7


def at_corners(function: Callable[..., Array], *spans: Span) -> Span:
    """For a function that is monotonic in each operand."""
    if all(span.exact for span in spans):
        return Span(function(*(span.low for span in spans)))
    result = enclose(*(function(*corner) for corner in itertools.product(*(span.ends for span in spans))))
    for span in spans:
        if span.is_float and not span.exact:
            result = result.forget(span.unknown())
    return result


def if_sure(function: Callable[..., Array], *spans: Span) -> Span:
    """For any function that does not look at the sign of a zero."""
    result = Span(function(*(span.low for span in spans)))
    for span in spans:
        if not span.exact:
            result = result.forget(span.unsure()).with_unsigned_zeros()
    return result


def monotonic(function: Callable[..., Array]) -> Op:
    return lambda *spans: at_corners(function, *spans)


def wrapping(function: Callable[..., Array]) -> Op:
    """Monotonic for floats, but not for integers."""
    return lambda *spans: (at_corners if spans[0].is_float else if_sure)(function, *spans)


def erratic(function: Callable[..., Array]) -> Op:
    return lambda *spans: if_sure(function, *spans)


def in_double(span: Span) -> Span:
    return span.map(lambda x: x.astype(np.float64, copy=False))


def absolute(x: Span) -> Span:
    if x.exact or not x.is_float:
        return if_sure(np.abs, x)
    return Span(np.maximum(np.maximum(x.low, -x.high), 0), x.magnitude()).forget(x.unknown())


def multiply(x: Span, y: Span) -> Span:
    """A sum may use the product unrounded, so an inexact one spans the floats on both sides of it."""
    if not x.is_float:
        return if_sure(np.multiply, x, y)
    if x.low.dtype == np.float32:
        return outward(at_corners(np.multiply, in_double(x), in_double(y)))
    result = at_corners(np.multiply, x, y)
    short = [(span.low == span.high) & (span.low.astype(np.float32) == span.low) for span in (x, y)]
    exact = (short[0] & short[1]) | np.isnan(result.low)
    for span in (x, y):
        exact |= (span.low == span.high) & ((span.low == 0) | np.isinf(span.low))
    if result.exact and exact.all():
        return result
    low, high = np.nextafter(result.low, -np.inf), np.nextafter(result.high, np.inf)
    return Span(np.where(exact, result.low, low), np.where(exact, result.high, high))


def square(x: Span) -> Span:
    size = absolute(x) if x.is_float else x
    return multiply(size, size)


def divide(x: Span, y: Span) -> Span:
    result = at_corners(np.divide, x, y)
    return result if y.exact else result.forget(y.holds(0))


def floor_divide(x: Span, y: Span) -> Span:
    result = if_sure(np.floor_divide, x, y)
    return result.forget(y.holds(0)) if y.is_float and not y.exact else result


def extreme(function: Callable[..., Array]) -> Op:
    return lambda x, y: at_corners(function, x, y).with_unsigned_zeros()


def equal(x: Span, y: Span) -> Span:
    if x.exact and y.exact:
        return Span(x.low == y.low)
    may = (x.low <= y.high) & (y.low <= x.high)
    return enclose(may & ~x.unsure() & ~y.unsure(), may)


def where(condition: Span, x: Span, y: Span) -> Span:
    def choose(flags: Array) -> Span:
        low = np.where(flags, x.low, y.low)
        return Span(low) if x.exact and y.exact else Span(low, np.where(flags, x.high, y.high))

    return choose(condition.low) if condition.exact else either(choose(condition.low), choose(condition.high))


def allow_error(result: Span, like: Span, at_least: Array = None) -> Span:
    held = like.low.dtype
    return widen(result, held, PROMISED_ULPS + (NUMPY_ULPS if held == np.float64 else 0), at_least)


def elementary(function: Callable[[Array], Array]) -> Op:
    return lambda x: allow_error(at_corners(function, in_double(x)), x)


def wavy(function: Callable[[Array], Array], at_least: float = 0) -> Op:
    """For a function whose slope is below 2 in size."""

    def op(x: Span) -> Span:
        wide = in_double(x)
        result = at_corners(function, wide)
        if not x.exact:
            width = np.where(x.unsure(), wide.high - wide.low, 0)
            result = Span(result.low - width, result.high + width).forget(np.isinf(width))
        return allow_error(result, x, at_least)

    return op


def tangent(x: Span) -> Span:
    wide = in_double(x)
    result = elementary(np.tan)(x)
    return result if x.exact else result.forget((wide.high - wide.low > 1) | (np.tan(wide.low) > np.tan(wide.high)))


def reciprocal_root(x: Span) -> Span:
    result = elementary(lambda x: 1 / np.sqrt(x))(x)
    return result if x.exact else result.forget(x.holds(0))


def integer_power(x: Array, y: Array) -> Array:
    return np.where(y < 0, np.where(abs(x) == 1, np.power(x, y & 1), 0), np.power(x, np.maximum(y, 0))).astype(x.dtype)


def real_power(x: Array, y: Array) -> Array:
    """C's pow. NumPy's takes a square root for some layouts of an exponent of 0.5."""
    return np.where((x == -np.inf) & (y == 0.5), np.inf, np.power(x, y))


def power(x: Span, y: Span) -> Span:
    if not x.is_float:
        return if_sure(integer_power, x, y)
    result = allow_error(at_corners(real_power, in_double(x), in_double(y)), x)
    if not x.exact:
        result = result.forget(x.holds(0) & (x.unsure() | (y.low < 0)) | x.holds(1) & np.isnan(y.low))
    return result if y.exact else result.forget(y.unsure() & ~(x.low > 0))


def angle(y: Span, x: Span) -> Span:
    result = allow_error(at_corners(np.arctan2, in_double(y), in_double(x)), x)
    if not y.exact:
        result = result.forget(y.holds(0) & (x.low <= 0))
    return result if x.exact else result.forget(x.holds(0) & y.holds(0))


def from_math(function: Callable[[float], float]) -> Callable[[Array], Array]:
    return lambda x: np.fromiter(map(function, x.ravel().tolist()), np.float64, x.size).reshape(x.shape)


def sigmoid(x: Array) -> Array:
    small = np.exp(-abs(x))
    return np.where(x < 0, small, 1) / (1 + small)


def gelu(x: Array) -> Array:
    return 0.5 * np.maximum(x, -100) * from_math(math.erfc)(-x / math.sqrt(2))


def gelu_tanh(x: Array) -> Array:
    return np.maximum(x, -100) * sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3))


def invert(x: Span) -> Span:
    return at_corners(np.invert, x)


# By how their types follow from their operands', as in sn_rule.
SAME: dict[str, Op] = {
    "add": wrapping(np.add),
    "multiply": multiply,
    "abs": absolute,
    "maximum": extreme(np.maximum),
    "minimum": extreme(np.minimum),
    "relu": lambda x: extreme(np.maximum)(x, Span(np.zeros((), x.low.dtype))),
    "clip": lambda x, least, most: extreme(np.minimum)(extreme(np.maximum)(x, least), most),
}
SIGNED: dict[str, Op] = {
    "subtract": wrapping(np.subtract),
    "negative": wrapping(np.negative),
    "sign": monotonic(np.sign),
}
NUMERIC: dict[str, Op] = {
    "floor_divide": floor_divide,
    "remainder": erratic(np.remainder),
    "power": power,
    "square": square,
}
ROUND: dict[str, Op] = {"floor": monotonic(np.floor), "ceil": monotonic(np.ceil), "round": monotonic(np.rint)}
FLOAT: dict[str, Op] = {
    **{name: elementary(getattr(np, name)) for name in ("exp", "expm1", "log", "log1p", "log2", "arctan", "sinh")},
    "divide": divide,
    "sqrt": monotonic(np.sqrt),
    "rsqrt": reciprocal_root,
    "sin": wavy(np.sin),
    "cos": wavy(np.cos),
    "tan": tangent,
    "arctan2": angle,
    "cosh": lambda x: elementary(np.cosh)(absolute(x)),
    "tanh": elementary(np.tanh),
    "erf": elementary(from_math(math.erf)),
    "sigmoid": elementary(sigmoid),
    "softplus": elementary(lambda x: np.logaddexp(x, 0)),
    "gelu": wavy(gelu, GELU_ERROR),
    "gelu_tanh": wavy(gelu_tanh, GELU_ERROR),
}
TEST: dict[str, Op] = {
    **{name: monotonic(getattr(np, name)) for name in ("less", "less_equal", "greater", "greater_equal", "isnan")},
    "equal": equal,
    "not_equal": lambda x, y: invert(equal(x, y)),
    "isfinite": lambda x: at_corners(np.isfinite, x),
}
BITS: dict[str, Op] = {
    **{name: erratic(getattr(np, name)) for name in ("bitwise_and", "bitwise_or", "bitwise_xor")},
    "invert": invert,
}
