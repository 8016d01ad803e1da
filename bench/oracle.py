"""A case's inputs, and its results in float64.

An input repeats one period of normal numbers, which every contender tiles on its own device. So they all see the same
values, and nothing large is generated or moved.
"""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench import language, patterns, programs, suite
from bench.patterns import Array
from bench.suite import Case

PERIOD = 262_147  # a prime, so that rows differ
WINDOW = 1 << 15  # elements; a result of over four windows is checked in three
SPARSE_WINDOW = 32  # rows

# Of the norm of the error over that of the result. TF32 would give 3e-4.
TOLERANCE = {"f64": 1e-12, "f32": 1e-5, "f16": 4e-3, "bf16": 3e-2}
# NumPy has no bf16, so it is held as its bits.
STORAGE = {"f64": np.float64, "f32": np.float32, "f16": np.float16, "bf16": np.uint16}


def encode(values: Array, dtype: str) -> Array:
    if dtype == "bf16":
        return ((values.astype(np.float32).view(np.uint32) + 0x8000) >> 16).astype(np.uint16)
    return values.astype(STORAGE[dtype])


def decode(stored: Array, dtype: str) -> Array:
    if dtype == "bf16":
        stored = (stored.astype(np.uint32) << 16).view(np.float32)
    return stored.astype(np.float64)


@functools.cache
def _normal(operand: str) -> Array:
    return np.random.default_rng(ord(operand)).standard_normal(PERIOD)


def _period(case: Case, operand: str) -> Array:
    """What is only written starts as NaN, so that an element left out shows."""
    row = case.row
    values = _normal(operand)[: math.prod(patterns.stored_shape(case, operand))]
    if operand == "E":
        values = np.ones_like(values)
    if operand not in row.inputs:
        values = np.full_like(values, np.nan)
    if operand in row.positive:
        values = np.abs(values)
    if operand in row.scales:
        values = values * row.scales[operand](case.sizes)
    return encode(values, case.dtype)


def _piece(case: Case, operand: str, period: Array, start: int, stop: int) -> Array:
    """The part of an input whose index along m is from start to stop."""
    shape, axes = case.shape(operand), case.row.axes[operand]
    if axes[0] == "m":
        first = start * math.prod(shape[1:]) % len(period)
        return np.resize(np.roll(period, -first), (stop - start, *shape[1:]))
    piece: Array = period[(np.arange(shape[0])[:, None] * shape[1] + np.arange(start, stop)) % len(period)]
    return piece


def _spans(case: Case) -> list[tuple[int, int]]:
    """The stretches of the first axis to compute: all of it, or the first, one inside and the last."""
    row, (m, n) = case.row, case.sizes[:2]
    if row.is_summed:
        count = max(1, PERIOD // n)
        return [(start, min(m, start + count)) for start in range(0, m, count)]
    rows, count = case.shape(row.results[0])[0], max(1, WINDOW // n)
    if rows <= 4 * count:
        return [(0, rows)]
    return [(start, start + count) for start in (0, (rows - count) * 5 // 11, rows - count)]


@dataclass
class Window:
    operand: str
    start: int  # in row-major order
    expected: Array


def _sparse_windows(case: Case, formula: Callable[..., Any], inputs: dict[str, Array]) -> Iterator[Window]:
    """Computes some of the result's rows from a dense copy of the part of the sparse operand that they need."""
    row, pattern = case.row, patterns.pattern(case)
    result, sparse = row.results[0], row.sparse_operand
    axis, size = row.axes[result][0], case.shape(result)[0]
    whole = {name: np.resize(inputs[name], patterns.stored_shape(case, name)) for name in inputs}
    positions, along = [pattern.rows, pattern.indices], row.axes[sparse].index(axis)
    count, fullest = min(size, SPARSE_WINDOW), int(np.bincount(positions[along]).argmax())
    for start in {0, min(fullest, size - count), size - count}:
        pieces = {name: x[start : start + count] if row.axes[name][0] == axis else x for name, x in whole.items()}
        chosen = np.flatnonzero((positions[along] >= start) & (positions[along] < start + count))
        at = tuple(each[chosen] - (start if i == along else 0) for i, each in enumerate(positions))
        pieces[sparse] = np.zeros([count if each == axis else case.size(each) for each in row.axes[sparse]])
        pieces[sparse][at] = whole[sparse][chosen]
        (computed,) = formula(**{name: np.array(x) if name == result else x for name, x in pieces.items()})
        if result == sparse:
            yield Window(result, int(pattern.offsets[start]), computed[at])
        else:
            yield Window(result, start * math.prod(case.shape(result)[1:]), np.ravel(computed))


def _packed_windows(case: Case, formula: Callable[..., Any], inputs: dict[str, Array]) -> Iterator[Window]:
    """The formula is elementwise, so it applies to the values as they are stored."""
    result = case.row.results[0]
    (size,) = patterns.stored_shape(case, result)
    count = min(size, WINDOW)
    for start in {0, (size - count) * 5 // 11, size - count}:
        pieces = {name: period[np.arange(start, start + count) % len(period)] for name, period in inputs.items()}
        yield Window(result, start, formula(**pieces)[0])


def _dense_windows(case: Case, formula: Callable[..., Any], inputs: dict[str, Array]) -> list[Window]:
    row = case.row
    whole = {name: np.resize(inputs[name], case.shape(name)) for name in inputs if "m" not in row.axes[name]}
    halo = 0 if row.is_summed else case.size("m") - case.shape(row.results[0])[0]
    windows = []
    for start, stop in _spans(case):
        pieces = {name: _piece(case, name, inputs[name], start, stop + halo) for name in inputs.keys() - whole}
        for name, result in zip(row.results, formula(**whole, **pieces), strict=True):
            windows.append(Window(name, start * math.prod(case.shape(name)[1:]), np.ravel(result)))
    if row.is_summed:
        return [Window(row.results[0], 0, np.sum([part.expected for part in windows], axis=0))]
    return windows


def _program_windows(case: Case, formula: Callable[..., Any], inputs: dict[str, Array]) -> Iterator[Window]:
    """Every result, whole."""
    whole: dict[str, Any] = {name: np.resize(x, patterns.stored_shape(case, name)) for name, x in inputs.items()}
    if case.row.law:
        whole["S"] = patterns.pattern(case).padded(whole["S"])
    for name, result in zip(case.row.results, formula(**whole), strict=True):
        yield Window(name, 0, np.ravel(result))


class Oracle:
    """Writes each operand's period to a file of its name in `folder`, and computes the windows to check."""

    def __init__(self, case: Case, folder: Path) -> None:
        self.case, self.folder = case, folder
        row = case.row
        periods = {name: _period(case, name) for name in row.axes}
        periods |= {name: encode(np.ravel(x), case.dtype) for name, x in programs.inputs(case).items()}
        for name, period in periods.items():
            period.tofile(folder / name)

        formula = language.function(language.with_padded_rows(row), language.namespace(np))
        inputs = {name: decode(periods[name], case.dtype) for name in row.inputs}
        if row.law:
            patterns.pattern(case).save(folder)
        is_packed = row.results[0] in suite.PACKED_OPERANDS
        compute = _sparse_windows if row.law else _packed_windows if is_packed else _dense_windows
        self.windows = list((_program_windows if row.is_program else compute)(case, formula, inputs))

    def error(self, contents: list[bytes]) -> float:
        """The largest relative error of a result, given each window's bytes. NaN counts as infinite."""
        dtype = self.case.dtype
        errors = []
        for name in self.case.row.results:
            mine = [pair for pair in zip(self.windows, contents, strict=True) if pair[0].operand == name]
            expected = np.concatenate([window.expected for window, _ in mine])
            got = decode(np.frombuffer(b"".join(content for _, content in mine), STORAGE[dtype]), dtype)
            # Softmax over a long row is subnormal in f16, so one step between subnormals is no error.
            excused = 2.0**-24 if dtype == "f16" else 0
            difference = np.maximum(np.abs(got - expected) - excused, 0)
            errors.append(math.sqrt(np.square(difference).sum() / np.square(expected).sum()))
        return math.inf if any(map(math.isnan, errors)) else max(errors)
