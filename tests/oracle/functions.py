"""The functions of the formula language, on values. NumPy decides every shape, and which calls are mistakes."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.lib.stride_tricks import sliding_window_view

from . import elementwise, spans, sums
from .dtypes import HALVES, INTEGERS, NAMES, SPELLINGS, WEAK, Array, is_float
from .spans import Span
from .values import (
    MOST_AXES,
    Operand,
    Unspecified,
    Value,
    astype,
    check_broadcast,
    check_size,
    compute,
    floating,
    promote,
    tensor,
)

Axis = int | tuple[int, ...] | None

OPS = (
    elementwise.SAME
    | elementwise.SIGNED
    | elementwise.NUMERIC
    | elementwise.ROUND
    | elementwise.FLOAT
    | elementwise.TEST
    | elementwise.BITS
)


def type_of_work(name: str, operands: tuple[Operand, ...]) -> str:
    dtype = promote(operands)
    if (name in elementwise.SIGNED and dtype == "bool") or (name in elementwise.BITS and is_float(dtype)):
        raise ValueError(f"{name} of {dtype}")
    if name == "power" and not is_float(dtype) and isinstance(operands[1], int) and operands[1] < 0:
        raise ValueError("an integer to a negative power")
    if name in elementwise.NUMERIC and dtype == "bool":
        return "u8"
    if name in elementwise.TEST and dtype == "u8":
        return "i32"
    return WEAK if name in elementwise.FLOAT and not is_float(dtype) else dtype


def as_term_of_product(x: Operand, dtype: str, depth: int) -> Value:
    roundings = sums.product_roundings(depth)
    return compute(lambda span: spans.widen(span, span.low.dtype, roundings / 2), dtype, [x])


def apply(name: str, *operands: Operand) -> Value:
    tensors = [x for x in operands if isinstance(x, Value)]
    if not tensors:
        raise Unspecified("a function of numbers")
    check_broadcast(operands)
    dtype = type_of_work(name, operands)
    if name in elementwise.ROUND and not is_float(dtype):
        return tensors[0]
    if name == "power" and not isinstance(operands[1], Value) and operands[1] == 2:
        return compute(elementwise.square, dtype, operands[:1])
    depth = max(x.depth for x in tensors)
    if depth and name in ("add", "subtract") and is_float(dtype):
        operands = tuple(as_term_of_product(x, dtype, depth) for x in operands)
    result = compute(OPS[name], dtype, operands, "bool" if name in elementwise.TEST else "")
    if name in ("negative", "multiply", "divide") and len(tensors) == 1:
        result.depth = depth
    return result


def clip(x: Operand, least: Operand | None = None, most: Operand | None = None) -> Operand:
    if least is None:
        return x if most is None else apply("minimum", x, most)
    return apply("maximum", x, least) if most is None else apply("clip", x, least, most)


def where(condition: Operand, x: Operand, y: Operand) -> Value:
    check_broadcast([tensor(condition), x, y])
    return compute(functools.partial(elementwise.where, astype(condition, "bool").span), promote([x, y]), [x, y])


def axes_of(x: Value, axis: Axis) -> sums.Axes:
    if axis == () and len(x.shape) == MOST_AXES:
        raise Unspecified("no room for another axis")
    return tuple(range(len(x.shape))) if axis is None else normalize_axis_tuple(axis, len(x.shape))


def reduction(body: Callable[..., Value]) -> Callable[..., Value]:
    """Gives NumPy's signature to a function of a value and its axes, which keeps them."""

    def function(a: Operand, axis: Axis = None, *, keepdims: bool = False, **options: int) -> Value:
        axes = axes_of(tensor(a), axis)
        result = body(a, axes, **options)
        return result if keepdims else result.rearranged(lambda array: array.squeeze(axes))

    return function


def accumulate(along: Callable[[Span, sums.Axes], Span], x: Value, axes: sums.Axes) -> Value:
    result = compute(lambda span: along(span, axes), x.dtype if is_float(x.dtype) else "i64", [x])
    result.depth = x.depth
    return result


def extreme(function: Callable[..., Array], x: Value, axes: sums.Axes) -> Value:
    return compute(lambda span: sums.extreme_along(span, axes, function), x.dtype, [x])


def truth(function: Callable[..., Array], x: Value, axes: sums.Axes) -> Value:
    return extreme(function, astype(x, "bool"), axes)


def position(function: Callable[..., Array], x: Value, axes: sums.Axes) -> Value:
    if len(axes) not in (1, len(x.shape)):
        raise Unspecified("NumPy takes one axis or all")
    axis = axes[0] if len(axes) == 1 else None
    return compute(lambda span: sums.position_along(span, axis, function), x.dtype, [x], "i64")


def mean(x: Value, axes: sums.Axes, ddof: int = 0) -> Value:
    count = max(sums.count_of(x.span, axes) - ddof, 0)
    return apply("divide", accumulate(sums.sum_along, floating(x), axes), count)


def loosened(x: Value) -> Value:
    """For a value that other steps than the model's could give just as well."""
    return compute(lambda span: spans.widen(span, span.low.dtype, 2), x.dtype, [x])


def variance(x: Value, axes: sums.Axes, ddof: int = 0) -> Value:
    x = floating(x)
    return loosened(mean(apply("square", apply("subtract", x, mean(x, axes))), axes, ddof))


def shifted(x: Value, axes: sums.Axes, only_finite: bool = False) -> tuple[Value, Value, Value]:
    """The maximum, x less that, and the sum of the exponentials of those."""
    x = floating(x)
    shift = extreme(functools.partial(np.max, initial=-np.inf), x, axes)
    if only_finite:
        shift = where(apply("isfinite", shift), shift, 0)
    rest = apply("subtract", x, shift)
    return shift, rest, accumulate(sums.sum_along, apply("exp", rest), axes)


def logsumexp(x: Value, axes: sums.Axes) -> Value:
    shift, _, total = shifted(x, axes, only_finite=True)
    return apply("add", apply("log", total), shift)


def softmax(x: Operand, axis: Axis = None) -> Value:
    _, rest, total = shifted(tensor(x), axes_of(tensor(x), axis))
    return loosened(apply("divide", apply("exp", rest), total))


def log_softmax(x: Operand, axis: Axis = None) -> Value:
    _, rest, total = shifted(tensor(x), axes_of(tensor(x), axis))
    return apply("subtract", rest, apply("log", total))


def matmul(a: Operand, b: Operand) -> Value:
    a, b = tensor(a), tensor(b)
    shape = (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), *a.shape[-2:-1], *b.shape[1:][-1:])
    check_size(shape)
    if not a.shape or not b.shape:
        raise ValueError("a product of a scalar")
    if max(len(a.shape), len(b.shape)) == MOST_AXES or math.prod(shape) * a.shape[-1] > 1 << 26:
        raise Unspecified("a product with too many axes or terms")
    result = compute(sums.matmul, promote([a, b]), [a, b])
    result.depth = a.shape[-1] if is_float(result.dtype) else 0
    return result


def dot(a: Operand, b: Operand) -> Value:
    if len(tensor(b).shape) not in (1, 2) or not tensor(a).shape:
        raise Unspecified("dot takes a vector or a matrix")
    return matmul(a, b)


def view(function: Callable[..., Array]) -> Callable[..., Value]:
    return lambda x, *rest, **options: tensor(x).rearranged(lambda array: function(array, *rest, **options))


def windows(array: Array, axis: int, size: int, step: int = 1) -> Array:
    axis = normalize_axis_index(axis, array.ndim)
    if not 0 < size <= array.shape[axis] or step < 1:
        raise Unspecified("no window")
    return sliding_window_view(array, size, axis)[(slice(None),) * axis + (slice(None, None, step),)]


def subscript(x: Operand, index: Any) -> Value:
    items = index if isinstance(index, tuple) else (index,)
    picks = [item for item in items if isinstance(item, Value)]
    if any(pick.dtype not in INTEGERS or pick.span.unsure().any() for pick in picks):
        raise Unspecified("an index that is not a known integer")
    if len(tensor(x).shape) + sum(item is None for item in items) > MOST_AXES:
        raise Unspecified("no room for another axis")
    plain = tuple(item.span.low if isinstance(item, Value) else item for item in items)
    try:
        if picks:
            # A huge result is ruled out from one pick's share of it.
            share = tensor(x).span.low[tuple(0 if isinstance(item, Value) else item for item in items)].size
            check_size((share, math.prod(np.broadcast_shapes(*(pick.shape for pick in picks)))))
        result = tensor(x).rearranged(lambda array: array[plain])
    except IndexError as error:
        raise (Unspecified if picks else ValueError)(str(error)) from error
    result.gathered = bool(picks)
    return result


def take(x: Operand, indices: Operand, axis: int | None = None) -> Value:
    x = tensor(x) if axis is not None else view(np.ravel)(x)
    return subscript(x, (slice(None),) * normalize_axis_index(axis or 0, len(x.shape)) + (tensor(indices),))


def join(function: Callable[..., Array], parts: tuple[Operand, ...], axis: int | None = 0) -> Value:
    def op(*converted: Span) -> Span:
        return spans.combine(lambda *arrays: function(arrays, axis), *converted)

    return compute(op, promote(parts), [tensor(part) for part in parts])


def pad(x: Operand, widths: Any, *, constant_values: Operand = 0) -> Value:
    x = tensor(x)
    if not x.shape or (isinstance(constant_values, Value) and constant_values.shape):
        raise Unspecified("pad takes an array and a single value")
    fill = constant_values if is_float(x.dtype) else astype(constant_values, x.dtype)

    def op(inner: Span, outer: Span) -> Span:
        if x.dtype in HALVES:  # a value that is not rounded itself has no rounded fill
            outer = spans.either(outer, astype(fill, x.dtype).span)
        return spans.combine(lambda array, value: np.pad(array, widths, constant_values=value), inner, outer)

    return compute(op, x.dtype, [x, fill])


def filled(value: float, shape: Any, dtype: str | None = None) -> Value:
    return view(np.broadcast_to)(astype(value, dtype) if dtype else floating(value), shape)


def index(like: Operand, axis: int | None = None) -> Value:
    shape = tensor(like).shape
    if axis is None:
        return Value("i64", Span(np.arange(math.prod(shape)).reshape(shape)))
    return Value("i64", Span(np.indices(shape)[normalize_axis_index(axis, len(shape))]))


total = reduction(functools.partial(accumulate, sums.sum_along))

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: functools.partial(apply, name) for name in OPS},
    **{name: view(getattr(np, name)) for name in ("swapaxes", "flip", "broadcast_to", "expand_dims", "diagonal")},
    **{function.__name__: function for function in (clip, where, astype, matmul, dot, take, pad, index)},
    "sum": total,
    "prod": reduction(functools.partial(accumulate, sums.product_along)),
    "max": reduction(functools.partial(extreme, np.max)),
    "min": reduction(functools.partial(extreme, np.min)),
    "any": reduction(functools.partial(truth, np.any)),
    "all": reduction(functools.partial(truth, np.all)),
    "argmax": reduction(functools.partial(position, np.argmax)),
    "argmin": reduction(functools.partial(position, np.argmin)),
    "mean": reduction(mean),
    "var": reduction(variance),
    "std": reduction(lambda x, axes, ddof=0: apply("sqrt", variance(x, axes, ddof))),
    "logsumexp": reduction(logsumexp),
    "softmax": softmax,
    "log_softmax": log_softmax,
    "outer": lambda a, b: matmul(view(np.reshape)(a, (-1, 1)), view(np.reshape)(b, (1, -1))),
    "trace": lambda x, *rest: total(view(np.diagonal)(x, *rest), -1),
    "reshape": view(np.ndarray.reshape),
    "transpose": view(np.ndarray.transpose),
    "ravel": view(np.ravel),
    "windows": view(windows),
    "concatenate": functools.partial(join, np.concatenate),
    "stack": functools.partial(join, np.stack),
    "arange": lambda *bounds: Value("i64", Span(np.arange(*bounds))),
    "zeros": functools.partial(filled, 0.0),
    "ones": functools.partial(filled, 1.0),
    "len": lambda x: view(len)(x).span.low.item(),
}
ATTRIBUTES: dict[str, Callable[..., Any]] = {
    "T": view(np.transpose),
    "mT": view(np.matrix_transpose),
    "shape": lambda x: tensor(x).shape,
    "size": lambda x: math.prod(tensor(x).shape),
}
CONSTANTS: dict[str, Any] = {
    **{SPELLINGS[dtype]: dtype for dtype in NAMES},
    "inf": math.inf,
    "nan": math.nan,
    "pi": math.pi,
    "newaxis": None,
}
