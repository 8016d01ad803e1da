"""NumPy and numexpr, both with every buffer allocated beforehand."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from bench import language
from bench.oracle import STORAGE
from bench.patterns import Array
from bench.peers import steps
from bench.peers.peer import Arrays, Peer, Runner, Variant
from bench.peers.steps import Value
from bench.suite import Case, Sizes

# numexpr's spelling of each elementwise step.
SPELLINGS = {
    "add": "({} + {})",
    "subtract": "({} - {})",
    "multiply": "({} * {})",
    "divide": "({} / {})",
    "negative": "(-{})",
    "square": "({} ** 2)",
} | {name: name + "({})" for name in ("abs", "exp", "sqrt", "tanh")}


def aligned(values: Array) -> Array:
    """A copy that starts at a cache line, as the other contenders' arrays do."""
    memory = np.empty(values.nbytes + 64, np.uint8)
    start = -memory.ctypes.data % 64
    array: Array = memory[start : start + values.nbytes].view(values.dtype).reshape(values.shape)
    array[...] = values
    return array


class Numpy(Peer):
    version = np.__version__
    dtypes: tuple[str, ...] = ("f16", "f32", "f64")

    def variants(self, case: Case) -> dict[str, Variant]:
        # Its products of f16 run without BLAS, for minutes.
        is_hopeless = case.dtype == "f16" and case.row.is_product and math.prod(case.sizes) > 1 << 24
        return {"out": functools.partial(self.runner, case)} if case.dtype in self.dtypes and not is_hopeless else {}

    def runner(self, case: Case, arrays: Arrays) -> Runner:
        functions = {op: getattr(np, op) for op in [*SPELLINGS, "matmul", "mean"]}
        functions |= {"max": np.maximum.reduce, "sum": functools.partial(np.add.reduce, axis=None)}
        traced = self.combine(steps.trace(case.row, arrays, ()), functions, STORAGE[case.dtype])
        return steps.runner(traced, functions, lambda x: aligned(np.asarray(x, STORAGE[case.dtype])), lambda: None)

    def combine(self, traced: list[Value], _functions: language.Functions, _dtype: type) -> list[Value]:
        return traced

    def tile(self, period: Array, shape: Sizes, dtype: str) -> Array:
        return aligned(np.resize(period, shape))

    def read(self, array: Array, start: int, count: int) -> bytes:
        return array.reshape(-1)[start : start + count].tobytes()


class Numexpr(Numpy):
    """Runs each stretch of elementwise steps as one expression, and leaves reductions and products to NumPy."""

    dtypes = ("f32", "f64")

    def __init__(self) -> None:
        import numexpr

        self.numexpr = numexpr
        self.version = numexpr.__version__

    def combine(self, traced: list[Value], functions: language.Functions, dtype: type) -> list[Value]:
        feeds = {operand for step in traced if step.op not in SPELLINGS for operand in step.operands}
        kept = [step for step in traced if step.op not in SPELLINGS or step in feeds or step.array is not None]

        def spell(step: Value, leaves: list[Any]) -> str:
            parts = []
            for operand in step.operands:
                if isinstance(operand, Value) and operand.op and operand not in kept:
                    parts.append(spell(operand, leaves))
                    continue
                if operand not in leaves:
                    leaves.append(operand)
                parts.append(f"a{leaves.index(operand)}")
            return SPELLINGS[step.op].format(*parts)

        for step in kept:
            if step.op in SPELLINGS:
                leaves: list[Any] = []
                text = spell(replace(step), leaves)
                functions[text] = self.compile(text, len(leaves), dtype)
                step.op, step.operands = text, tuple(leaves)
        return kept

    def compile(self, text: str, count: int, dtype: type) -> Callable[..., Any]:
        kind = float if dtype is np.float32 else np.double  # numexpr's names for f32 and f64
        compiled = self.numexpr.NumExpr(text, [(f"a{i}", kind) for i in range(count)])
        return functools.partial(compiled, order="K", casting="safe", ex_uses_vml=self.numexpr.use_vml)
