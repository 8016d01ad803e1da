"""Formulas as Python functions. A formula is NumPy's syntax, so it needs only a namespace for each array library."""

import ast
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from bench.suite import Row

Functions = dict[str, Callable[..., Any]]

PRIMITIVES = ("abs", "exp", "max", "mean", "sqrt", "sum", "tanh")


def namespace(library: Any, **own: Callable[..., Any]) -> Functions:
    """The formulas' functions: a library's `own`, else its primitives, else composed from those."""

    def softmax(x: Any, axis: int) -> Any:
        e = f["exp"](x - f["max"](x, axis=axis, keepdims=True))
        return e / f["sum"](e, axis=axis, keepdims=True)

    f: Functions = {
        "gelu_tanh": lambda x: 0.5 * x * (1 + f["tanh"](math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x))),
        "outer": lambda x, y: x[:, None] * y,
        "relu": lambda x: x * (x > 0),
        "softmax": softmax,
        "concatenate": lambda parts: library.concatenate(parts),
        "rsqrt": lambda x: 1 / f["sqrt"](x),
        "sigmoid": lambda x: 1 / (1 + f["exp"](-x)),
    }
    f.update({name: getattr(library, name) for name in PRIMITIVES}, **own)
    return f


def function(row: Row, names: dict[str, Any], formula: str = "", update: str = "") -> Callable[..., Any]:
    """The row as a function from its inputs to a tuple of its results.

    With `update`, an input that the formula assigns to is overwritten through its method of that name.
    """
    lines = [f"def {row.name}({', '.join(row.inputs)}):"]
    for statement in ast.parse(formula or row.formula).body:
        target = ast.unparse(statement.targets[0]) if isinstance(statement, ast.Assign) else ""
        if update and isinstance(statement, ast.Assign) and target in row.inputs:
            lines.append(f"    {target}.{update}({ast.unparse(statement.value)})")
        else:
            lines.append(f"    {ast.unparse(statement)}")
    lines.append(f"    return ({', '.join(row.results)},)")
    return define(row.name, lines, names)


def with_padded_rows(row: Row) -> Row:
    """For the peers that cannot compile CSR, and for the oracle: S is the pair that `Pattern.padded` gives."""
    return replace(row, formula=row.formula.replace("S @ p", "sum(S[0] * p[S[1]], axis=1)"))


def define(name: str, lines: list[str], names: dict[str, Any]) -> Callable[..., Any]:
    scope = dict(names)
    exec("\n".join(lines), scope)
    defined: Callable[..., Any] = scope[name]
    return defined
