"""Runs a program's statements on spans. Python parses the text, so Sinter's parser is held to Python's."""

import ast
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from . import spans, sums
from .dtypes import HALVES, WEAK, Array, is_float
from .functions import ATTRIBUTES, CONSTANTS, FUNCTIONS, subscript
from .images import IMAGE_FUNCTIONS
from .program import MARGIN, Number, Program, Tensor
from .spans import Span
from .values import Operand, Unspecified, Value, astype, promote, span_in

# Each operator's function for tensors, and Python's own for numbers.
OPERATORS: dict[type, tuple[str, Callable[..., Any]]] = {
    ast.Add: ("add", operator.add),
    ast.Sub: ("subtract", operator.sub),
    ast.Mult: ("multiply", operator.mul),
    ast.Div: ("divide", operator.truediv),
    ast.FloorDiv: ("floor_divide", operator.floordiv),
    ast.Mod: ("remainder", operator.mod),
    ast.Pow: ("power", operator.pow),
    ast.MatMult: ("matmul", operator.matmul),
    ast.BitAnd: ("bitwise_and", operator.and_),
    ast.BitOr: ("bitwise_or", operator.or_),
    ast.BitXor: ("bitwise_xor", operator.xor),
    ast.Invert: ("invert", operator.invert),
    ast.USub: ("negative", operator.neg),
    ast.Lt: ("less", operator.lt),
    ast.LtE: ("less_equal", operator.le),
    ast.Gt: ("greater", operator.gt),
    ast.GtE: ("greater_equal", operator.ge),
    ast.Eq: ("equal", operator.eq),
    ast.NotEq: ("not_equal", operator.ne),
}


def operate(symbol: ast.AST, *operands: Operand) -> Any:
    name, on_numbers = OPERATORS[type(symbol)]
    if any(isinstance(x, Value) for x in operands):
        return FUNCTIONS[name](*operands)
    try:
        return on_numbers(*operands)
    except (ArithmeticError, TypeError) as error:
        raise Unspecified("Python refuses some arithmetic on numbers that a formula carries out") from error


def assigned_name(target: ast.expr) -> ast.Name:
    while not isinstance(target, ast.Name):
        if isinstance(target, ast.Call):
            target = target.func if isinstance(target.func, ast.Attribute) else target.args[0]
        elif isinstance(target, ast.Subscript | ast.Attribute):
            target = target.value
        else:
            raise Unspecified("not a destination")
    return target


def stored(x: Operand, dtype: str) -> Span:
    """x converted for a destination. A weak float is computed in f64 unless that is a narrower float."""
    if isinstance(x, Value) and x.wide and not is_float(dtype):
        return spans.cast(x.wide, dtype)
    return astype(x, dtype).span


def fitted(span: Span, shape: tuple[int, ...]) -> Span:
    """Broadcasts as NumPy's assignment does, which drops leading axes of size 1, and flattens."""
    extra = max(span.low.ndim - len(shape), 0)
    return span.map(lambda array: np.broadcast_to(array.reshape(array.shape[extra:]), shape).ravel())


@dataclass
class Buffer:
    """Its span is replaced and never changed, so that values may go on viewing an earlier one."""

    dtype: str
    initial: Array
    span: Span
    written: Array = None  # flags


class Model:
    def __init__(self) -> None:
        self.operands: dict[str, Tensor | Number] = {}
        self.buffers: dict[str, Buffer] = {}
        self.temporaries: dict[str, Value] = {}
        self.unread: set[str] = set()
        self.reassigned: set[str] = set()
        self.substitutes: dict[ast.expr, Value] = {}

    def bind(self, name: str, operand: Tensor | Number) -> None:
        self.operands[name] = operand
        if not isinstance(operand, Tensor):
            return
        if not operand.inside:
            values = operand.new_buffer()
            self.buffers[name] = Buffer(operand.dtype, values, Span(values))
        elif not self.can_hold(operand.inside, operand):
            raise Unspecified(f"{name} does not fit inside {operand.inside}")

    def can_hold(self, name: str, tensor: Tensor) -> bool:
        """Whether the tensor fits in that buffer, with half of its margin to spare."""
        buffer = self.buffers[name]
        return buffer.dtype == tensor.dtype and tensor.buffer_size - MARGIN // 2 <= buffer.initial.size

    def read(self, name: str) -> Any:
        if name in self.temporaries:
            return self.temporaries[name]
        operand = self.operands[name] if name in self.operands else CONSTANTS[name]
        if not isinstance(operand, Tensor):
            return operand
        return Value(operand.dtype, self.buffers[operand.inside or name].span.map(operand.view))

    def evaluate(self, node: ast.expr | None) -> Any:
        if node in self.substitutes:
            return self.substitutes[node]
        match node:
            case ast.Name(name) | ast.Attribute(ast.Name("np"), name):
                return self.read(name)
            case ast.Constant(value):
                return value
            case ast.BinOp(left, symbol, right) | ast.Compare(left, [symbol], [right]):
                return operate(symbol, self.evaluate(left), self.evaluate(right))
            case ast.UnaryOp(symbol, operand):
                return operate(symbol, self.evaluate(operand))
            case ast.Call(function, arguments, keywords):
                return self.call(function, arguments, keywords)
            case ast.Attribute(operand, name):
                return ATTRIBUTES[name](self.evaluate(operand))
            case ast.Subscript(operand, index):
                x = self.evaluate(operand)
                return x[self.evaluate(index)] if isinstance(x, tuple) else subscript(x, self.evaluate(index))
            case ast.Tuple(items) | ast.List(items):
                return tuple(map(self.evaluate, items))
            case ast.Slice(start, stop, step):
                return slice(self.evaluate(start), self.evaluate(stop), self.evaluate(step))
            case None:
                return None
        raise Unspecified(ast.dump(node))

    def call(self, function: ast.expr, arguments: list[ast.expr], keywords: list[ast.keyword]) -> Any:
        match function:
            case ast.Name(name) | ast.Attribute(ast.Name("np"), name):
                pass
            case ast.Attribute(first, name):
                arguments = [first, *arguments]
        options = {str(keyword.arg): self.evaluate(keyword.value) for keyword in keywords}
        return (FUNCTIONS.get(name) or IMAGE_FUNCTIONS[name])(*map(self.evaluate, arguments), **options)

    def execute(self, statement: ast.stmt) -> None:
        """Changes nothing if it raises."""
        assert isinstance(statement, ast.Assign | ast.AugAssign)
        target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
        symbol = statement.op if isinstance(statement, ast.AugAssign) else None
        name = assigned_name(target).id
        existed = name in self.temporaries
        if name in self.operands:
            self.write_operand(name, target, symbol, self.evaluate(statement.value))
        elif isinstance(target, ast.Name):
            value = self.evaluate(statement.value)
            value = operate(symbol, self.temporaries[name], value) if symbol else value
            if not isinstance(value, Value):
                raise Unspecified("a temporary that is a number")
            self.temporaries[name] = value
        else:
            self.write_temporary(name, target, symbol, statement.value)
        if self.unread:
            self.unread -= {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
        if name not in self.operands:
            self.unread.add(name)
        if existed:
            self.reassigned.add(name)

    def write_operand(self, name: str, target: ast.expr, symbol: ast.AST | None, value: Operand) -> None:
        operand = self.operands[name]
        if not isinstance(operand, Tensor):
            raise ValueError("a number as a destination")
        if 0 in operand.steps:
            raise Unspecified("a part of a broadcast may or may not overlap itself")
        buffer = self.buffers[operand.inside or name]
        positions = self.locate(target, operand.view(np.arange(buffer.initial.size)))
        if operand.packed:
            if not isinstance(target, ast.Name):
                raise Unspecified("a part of a packed matrix cannot be written")
            positions, value = sampled(positions, operand), sampled(value, operand)
        buffer.span = write(Value(buffer.dtype, buffer.span), positions, symbol, value)
        if buffer.written is None:
            buffer.written = np.zeros(buffer.initial.size, bool)
        buffer.written[positions.span.low] = True

    def write_temporary(self, name: str, target: ast.expr, symbol: ast.AST | None, source: ast.expr) -> None:
        old = self.temporaries[name]
        dtype = "f32" if old.dtype in HALVES else "f64" if old.dtype == WEAK else old.dtype
        memory = Value(dtype, span_in(old, dtype).map(np.ravel))
        # The statement already reads the temporary in its new dtype.
        self.temporaries[name] = Value(dtype, span_in(old, dtype))
        try:
            positions = self.locate(target, np.arange(memory.shape[0]).reshape(old.shape))
            span = write(memory, positions, symbol, self.evaluate(source))
        finally:
            self.temporaries[name] = old
        self.temporaries[name] = Value(dtype, span.map(lambda array: array.reshape(old.shape)))

    def locate(self, target: ast.expr, positions: Array) -> Value:
        """The positions in memory of a destination's elements, given those of the name that it is a part of."""
        name = assigned_name(target)
        self.substitutes[name] = Value("i64", Span(positions))
        try:
            result: Value = self.evaluate(target)
        finally:
            del self.substitutes[name]
        return result


def sampled(value: Any, matrix: Tensor) -> Any:
    """At the positions that a packed matrix stores."""
    if not isinstance(value, Value):
        return value
    return replace(value, span=fitted(value.span, matrix.shape).map(lambda x: x.reshape(matrix.shape)[matrix.stored]))


def write(memory: Value, target: Value, symbol: ast.AST | None, value: Operand) -> Span:
    """The memory after a statement."""
    dtype, positions = memory.dtype, target.span.low.ravel()
    if target.gathered and isinstance(symbol, ast.Add | ast.Sub):
        return scatter_sum(memory, target, isinstance(symbol, ast.Sub), value)
    if symbol:
        value = operate(symbol, memory.rearranged(lambda array: array[target.span.low]), value)

    def put(old: Array, new: Array) -> Array:
        result = old.copy()
        result[positions] = new
        return result

    # A scatter converts its values as astype does.
    span = astype(value, dtype).span if target.gathered else stored(value, dtype)
    return spans.combine(put, memory.span, fitted(span, target.shape))


def scatter_sum(memory: Value, target: Value, subtracts: bool, value: Operand) -> Span:
    dtype = memory.dtype
    if is_float(promote([value])) and not is_float(dtype):
        raise ValueError("floats added to integers")
    terms = astype(value, "f32" if dtype in HALVES else dtype)
    terms = FUNCTIONS["negative"](terms) if subtracts else terms
    return spans.cast(sums.sum_at(memory.span, target.span.low.ravel(), fitted(terms.span, target.shape)), dtype)


@dataclass
class Expectation:
    model: Model
    refusal: str = ""  # why the program is a mistake, if it is one

    @property
    def results(self) -> dict[str, Value]:
        values = {name: self.model.temporaries[name] for name in sorted(self.model.unread)}
        return {name: astype(x, "f64") if x.dtype == WEAK else x for name, x in values.items()}


def run(program: Program) -> Expectation:
    model = Model()
    for name, operand in program.operands.items():
        model.bind(name, operand)
    try:
        for statement in ast.parse(program.text).body:
            model.execute(statement)
    except ValueError as mistake:
        return Expectation(model, str(mistake))
    return Expectation(model)


def expect(program: Program) -> Expectation:
    """For a whole program, whose results must be able to have memory of their own."""
    expectation = run(program)
    if not expectation.refusal and expectation.model.unread & expectation.model.reassigned:
        raise Unspecified("a result must keep one shape and dtype")
    return expectation
