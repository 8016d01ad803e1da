"""The sparse rows' patterns. The oracle writes them to files, from which every contender reads the same one."""

import functools
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench import suite
from bench.suite import Case

Array = np.ndarray[Any, Any]

# The i-th longest row of a power-law pattern has this power of 1/i of the entries. Of 65,536 rows, the longest are
# then full, the longest 1% have half of the entries, and half have fewer than 10.
EXPONENT = 0.9


@dataclass
class Pattern:
    """By rows, with sorted and distinct columns."""

    offsets: Array
    indices: Array

    @functools.cached_property
    def rows(self) -> Array:
        """Each entry's."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    def padded(self, values: Array) -> tuple[Array, Array]:
        """The values and their columns as two matrices, a row for a row, with zeros after its end."""
        lengths = np.diff(self.offsets)
        is_entry = np.arange(lengths.max()) < lengths[:, None]
        padded, columns = np.zeros(is_entry.shape, values.dtype), np.zeros(is_entry.shape, np.int32)
        padded[is_entry], columns[is_entry] = values, self.indices
        return padded, columns

    def save(self, folder: Path) -> None:
        self.offsets.tofile(folder / "offsets")
        self.indices.tofile(folder / "indices")

    @staticmethod
    def load(folder: Path) -> "Pattern":
        return Pattern(np.fromfile(folder / "offsets", np.int32), np.fromfile(folder / "indices", np.int32))


def _grid(side: int) -> Pattern:
    """Each point of a square grid, and its four neighbours."""
    y, x = np.divmod(np.arange(side * side)[:, None], side)
    y, x = y + np.array([-1, 0, 0, 0, 1]), x + np.array([0, -1, 0, 1, 0])
    inside = (y >= 0) & (y < side) & (x >= 0) & (x < side)
    offsets = np.concatenate([[0], np.cumsum(inside.sum(axis=1))])
    return Pattern(offsets.astype(np.int32), (y * side + x)[inside].astype(np.int32))


@functools.lru_cache(maxsize=16)
def generate(law: str, height: int, width: int, entries: int = suite.ENTRIES) -> Pattern:
    """`entries` is a row's, on average. Unless the law is "grid" or "power", every row has as many."""
    if law == "grid":
        return _grid(math.isqrt(height))
    generator = np.random.default_rng(1)
    weights = np.arange(1.0, height + 1) ** -(EXPONENT if law == "power" else 0)
    lengths = generator.permutation(np.minimum(np.rint(weights * (entries / weights.mean())), width)).astype(np.int64)
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    rows = np.repeat(np.arange(height), lengths)
    # Sorted draws, each moved up by its place in the row, never repeat.
    draws = np.sort(rows * width + generator.integers(0, (width - lengths + 1)[rows])) - rows * width
    return Pattern(offsets.astype(np.int32), (draws + np.arange(len(rows)) - offsets[rows]).astype(np.int32))


def pattern(case: Case) -> Pattern:
    return generate(case.row.law, *case.shape(case.row.sparse_operand))


def stored_shape(case: Case, operand: str) -> suite.Sizes:
    """As the case's own, but exact for a sparse operand."""
    return pattern(case).indices.shape if operand in suite.SPARSE_OPERANDS else case.stored_shape(operand)
