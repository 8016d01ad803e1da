"""What an expression comes to: a dtype by the rules of docs/semantics.md, and the span of its right values."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import spans
from .dtypes import FLOATS, HALVES, HELD_AS, INTEGERS, WEAK, Array, is_float
from .program import Number, Shape
from .spans import Span

MOST_ELEMENTS = 1 << 23
MOST_AXES = 8


class Unspecified(Exception):
    """The manual leaves the outcome open, or it is past what is modelled here. A ValueError means a sure refusal."""


@dataclass(slots=True)
class Value:
    dtype: str
    span: Span
    # A weak float is computed in f64 if any use of it is, and else in f32. Its `span` holds both, and this the first.
    wide: Span | None = None
    # Not 0 for a matrix product of this inner size, or a multiple of one. BLAS may sum it into what is added to it.
    depth: int = 0
    gathered: bool = False  # by index tensors, so that it is scattered to as a destination

    def __post_init__(self) -> None:
        check_size(self.shape)

    @property
    def shape(self) -> Shape:
        return tuple(self.span.low.shape)

    def rearranged(self, function: Callable[[Array], Array]) -> "Value":
        return Value(self.dtype, self.span.map(function), self.wide and self.wide.map(function), self.depth)


Operand = Value | Number


def check_size(shape: Shape) -> None:
    if len(shape) > MOST_AXES or math.prod(size or 1 for size in shape) > MOST_ELEMENTS:
        raise Unspecified(f"a shape of {shape}")


def check_broadcast(operands: Sequence[Operand]) -> None:
    shapes = {x.shape for x in operands if isinstance(x, Value)}
    if len(shapes) > 1:
        check_size(np.broadcast_shapes(*shapes))


def tensor(x: Any) -> Value:
    if not isinstance(x, Value):
        raise Unspecified(f"{x!r} in place of a tensor")
    return x


def promote(operands: Sequence[Operand]) -> str:
    dtypes = {x.dtype for x in operands if isinstance(x, Value)}
    numbers = {type(x) for x in operands}
    if dtypes.issuperset(HALVES):
        dtypes.add("f32")
    if float in numbers:
        dtypes.add(WEAK)
    for dtype in (*reversed(FLOATS), WEAK, *reversed(INTEGERS)):
        if dtype in dtypes:
            return dtype
    return "i64" if int in numbers else "bool"


def span_in(x: Operand, dtype: str) -> Span:
    """x as an operand of work in this dtype. Halves are not rounded."""
    dtype = "f32" if dtype in HALVES else dtype
    if isinstance(x, Value):
        return x.wide if x.wide and dtype == "f64" else spans.cast(x.span, dtype)
    if not isinstance(x, Number):
        raise Unspecified(f"{x!r} in place of a number")
    if type(x) is int:
        limits = np.iinfo(HELD_AS[dtype if dtype in INTEGERS else "i64"])
        if not limits.min <= x <= limits.max:
            raise Unspecified("an integer that does not fit is refused only if it is used")
    return spans.cast(Span(x), dtype)


def compute(op: Callable[..., Span], dtype: str, operands: Sequence[Operand], gives: str = "") -> Value:
    """Applies an op in a dtype. `gives` is the result's dtype, if that is another."""
    if dtype != WEAK:
        return Value(gives or dtype, op(*(span_in(x, dtype) for x in operands)))
    narrow, wide = (op(*(span_in(x, precision) for x in operands)) for precision in ("f32", "f64"))
    if gives:
        return Value(gives, spans.either(narrow, wide))
    return Value(WEAK, spans.either(narrow, spans.outward(wide)), wide)


def floating(x: Operand) -> Value:
    return x if isinstance(x, Value) and is_float(x.dtype) else compute(lambda span: span, WEAK, [x])


def astype(x: Operand, dtype: str) -> Value:
    if not isinstance(x, Value):
        x = floating(x) if isinstance(x, float) else Value(dtype, span_in(x, dtype))
    span = x.wide if x.wide and dtype == "f64" else x.span
    return Value(dtype, spans.cast(span, dtype), depth=x.depth)
