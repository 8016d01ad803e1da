"""The inputs of the rows that are steps of whole programs. Each must be a state from which the program can go on."""

import math

import numpy as np

from bench import patterns
from bench.patterns import Array
from bench.suite import CLASSES, Case


def _train(case: Case) -> dict[str, Array]:
    labels = np.random.default_rng(1).integers(CLASSES, size=case.sizes[0])
    return {"Y": np.eye(CLASSES)[labels], "t": np.array(100.0)}


def _cg(case: Case) -> dict[str, Array]:
    """A graph's Laplacian. Its weights span many decades, so the residual does not underflow while it is timed."""
    generator, size, pattern = np.random.default_rng(1), case.sizes[0], patterns.pattern(case)
    rows, columns = pattern.rows, pattern.indices
    _, edges = np.unique(np.minimum(rows, columns) * size + np.maximum(rows, columns), return_inverse=True)
    values = -np.exp(math.log(100) * generator.standard_normal(edges.max() + 1))[edges] * (rows != columns)
    diagonal = 1e-6 - np.bincount(rows, values)
    values[rows == columns] = diagonal
    r = generator.standard_normal(size)
    return {"S": values, "d": 1 / diagonal, "r": r, "p": r / diagonal, "u": np.array(r @ (r / diagonal))}


def inputs(case: Case) -> dict[str, Array]:
    """Those that are not just normal numbers."""
    return {"train": _train, "cg": _cg}[case.name](case) if case.row.is_program else {}
