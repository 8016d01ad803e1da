"""A formula as an expert writes it for an eager library: one call an op, each into a buffer that already exists.

The formula is traced into steps. A step writes over an operand that is no longer needed, or else into a buffer of its
own, or into the result. Views and constants are made once, outside the timed calls.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

from bench import language
from bench.peers.peer import Arrays, Runner
from bench.suite import Row


@dataclass(eq=False)
class Value:
    """A step and its result, or with no `op` an array that exists."""

    steps: list["Value"]
    op: str = ""
    operands: tuple[Any, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)
    array: Any = None

    def apply(self, op: str, *operands: Any, **options: Any) -> "Value":
        self.steps.append(Value(self.steps, op, operands, options))
        return self.steps[-1]

    def __getitem__(self, index: Any) -> "Value":
        return Value(self.steps, array=self.array[index])

    @property
    def T(self) -> "Value":
        return Value(self.steps, array=self.array.T)

    def __neg__(self) -> "Value":
        return self.apply("negative", self)

    def __pow__(self, exponent: int) -> "Value":
        assert exponent == 2
        return self.apply("square", self)


for _method, _op in {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "truediv": "divide",
    "matmul": "matmul",
}.items():
    setattr(Value, f"__{_method}__", lambda self, other, op=_op: self.apply(op, self, other))
    setattr(Value, f"__r{_method}__", lambda self, other, op=_op: self.apply(op, other, self))

NOT_ELEMENTWISE = ("matmul", "outer", "max", "mean", "sum")


def trace(row: Row, arrays: Arrays, own: Iterable[str]) -> list[Value]:
    """The steps in order. Only those that give a result have an array. The ops in `own` are not taken apart."""

    def recorder(op: str) -> Callable[..., Value]:
        return lambda *operands, **options: operands[0].apply(op, *operands, **options)

    steps: list[Value] = []
    primitives = SimpleNamespace(**{op: recorder(op) for op in language.PRIMITIVES})
    formula = language.function(row, language.namespace(primitives, **{op: recorder(op) for op in own}))
    results = formula(*(Value(steps, array=arrays[name]) for name in row.inputs))
    for name, result in zip(row.results, results, strict=True):
        result.array = arrays[name]
    return steps


def runner(
    steps: list[Value], functions: language.Functions, wrap: Callable[[Any], Any], wait: Callable[[], None]
) -> Runner:
    """`wrap` makes an array of a number. Finding the buffers' shapes runs the steps, but overwrites no operand."""
    last_use = {operand: step for step in steps for operand in step.operands if isinstance(operand, Value)}
    results = {step for step in steps if step.array is not None}
    names: dict[str, Any] = {"wait": wait}

    def name(value: Any) -> str:
        names[f"v{len(names)}"] = value
        return f"v{len(names) - 1}"

    lines = ["def run(calls):", "    for _ in range(calls):"]
    for step in steps:
        operands = [operand.array if isinstance(operand, Value) else wrap(operand) for operand in step.operands]
        if step not in results:
            fresh = wrap(functions[step.op](*operands, **step.options))
            spent = [
                operand.array
                for operand in step.operands
                if last_use.get(operand) is step and operand.op and operand not in results
            ]
            fitting = [array for array in spent if array.shape == fresh.shape and step.op not in NOT_ELEMENTWISE]
            step.array = fitting[0] if fitting else fresh
        arguments = [*map(name, operands), *(f"{key}={value!r}" for key, value in step.options.items())]
        lines.append(f"        {name(functions[step.op])}({', '.join(arguments)}, out={name(step.array)})")
    return language.define("run", [*lines, "    wait()"], names)
