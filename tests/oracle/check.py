"""Compares what Sinter does with what the model expects, and counts how much that proves."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from . import spans
from .dtypes import FLOATS, Array, from_memory, to_memory
from .library import Library, Refusal
from .model import Buffer, Expectation
from .program import Program, Tensor
from .spans import Span
from .values import Value

# A span is tight if it is no wider than this, relative to its size or to 1.
TIGHT = {"f16": 2e-3, "bf16": 2e-2, "f32": 1e-4, "f64": 1e-11}
COUNTS = ("programs", "mistakes", "telling", "elements", "tight", "exact", "nan", "failures")


@dataclass
class Failure:
    target: str
    problem: str

    @property
    def kind(self) -> str:
        """What shrinking must keep, so that it does not drift to another failure."""
        return re.sub(r"[^a-z]", "", self.problem)[:6]


def result_buffer(value: Value) -> tuple[Tensor, Buffer]:
    tensor, span = Tensor(value.dtype, value.shape, "special"), spans.cast(value.span, value.dtype)
    initial = tensor.new_buffer()

    def filled(values: Array, around: Array = initial) -> Array:
        result = around.copy()
        tensor.view(result)[...] = values
        return result

    return tensor, Buffer(value.dtype, initial, span.map(filled), filled(True, np.zeros(initial.size, bool)))


def wrong_elements(got: Array, span: Span) -> Array:
    if not span.is_float:
        return (got < span.low) | (got > span.high)
    both_nan = np.isnan(got) & np.isnan(span.low)
    if span.exact:
        return ((got != span.low) | (np.signbit(got) != np.signbit(span.low))) & ~both_nan
    return ~(((got >= span.low) & (got <= span.high)) | both_nan | span.unknown())


def compare(name: str, buffer: Buffer, before: Array, after: Array) -> str:
    bits = f"u{before.itemsize}"
    changed = before.view(bits) != after.view(bits)
    stray = changed if buffer.written is None else changed & ~buffer.written
    if stray.any():
        return f"the buffer of {name} has changed outside the destination, first at {stray.argmax()}"
    if buffer.written is None:
        return ""
    got = after.view(np.uint8) if buffer.dtype == "bool" else from_memory(after, buffer.dtype)
    wrong = wrong_elements(got, buffer.span)
    if not wrong.any():
        return ""
    at = wrong.argmax()
    right = " to ".join(str(end[at]) for end in buffer.span.ends)
    return f"wrong are {wrong.sum()} of {buffer.written.sum()} in {name}: {got[at]!s} at {at} is not {right}"


def tally(buffers: list[Buffer], counts: Counter[str]) -> None:
    """Counts the written elements by how narrowly they are bounded."""
    own: Counter[str] = Counter()
    for buffer in buffers:
        if buffer.written is not None:
            low, high = buffer.span.low[buffer.written], buffer.span.high[buffer.written]
            tight = exact = ~(low < high)
            if buffer.dtype in FLOATS:
                tight = exact | (high - low < TIGHT[buffer.dtype] * np.maximum(np.minimum(abs(low), abs(high)), 1))
            own.update(elements=low.size, exact=int(exact.sum()), tight=int(tight.sum()), nan=int(np.sum(low != low)))
    counts.update(own)
    counts["telling"] += own["tight"] - own["nan"] > own["elements"] / 2


def check_results(library: Library, program: Program, results: dict[str, Value], memory: dict[str, Array]) -> str:
    expected = {name: (value.dtype, value.shape) for name, value in results.items()}
    try:
        found = library.results(program, memory)
    except Refusal as refusal:
        return f"refused: {refusal}"
    return "" if found == expected else f"the results are {found}, not {expected}"


def check_refusal(library: Library, program: Program, expectation: Expectation, target: str) -> str:
    memory = {name: to_memory(buffer.initial, buffer.dtype) for name, buffer in expectation.model.buffers.items()}
    after, _ = library.run(program, memory, target)
    try:
        library.results(program, memory)
    except Refusal:
        unchanged = all(after[name].tobytes() == before.tobytes() for name, before in memory.items())
        return "" if unchanged else "a refused program has changed its operands"
    return f"accepted, but NumPy says: {expectation.refusal}"


def check(
    library: Library, program: Program, expectation: Expectation, targets: list[str], counts: Counter[str]
) -> Failure | None:
    counts["programs"] += 1
    if expectation.refusal:
        counts["mistakes"] += 1
        problem = check_refusal(library, program, expectation, targets[0])
        return Failure(targets[0], problem) if problem else None

    buffers, operands, results = dict(expectation.model.buffers), dict(program.operands), expectation.results
    for name, value in results.items():
        operands[name], buffers[name] = result_buffer(value)
    memory = {name: to_memory(buffer.initial, buffer.dtype) for name, buffer in buffers.items()}
    if results and (problem := check_results(library, program, results, memory)):
        return Failure(targets[0], problem)
    tally(list(buffers.values()), counts)

    for target in targets:
        after, message = library.run(replace(program, operands=operands), memory, target)
        if message:
            return Failure(target, f"refused: {message}")
        for name, buffer in buffers.items():
            if problem := compare(name, buffer, memory[name], after[name]):
                return Failure(target, problem)
    return None
