"""A program as plain data: a formula, its operands and the settings that it runs under. Its repr recreates it."""

import functools
import math
import re
import zlib
from dataclasses import dataclass, field, fields, replace

import numpy as np

from .dtypes import FLOATS, HELD_AS, Array, convert

Number = bool | int | float
Shape = tuple[int, ...]

MARGIN = 64  # elements before and after those of a buffer's tensors, which no program may change
POOL_SIZE = 100_003  # a prime, so that no row length repeats the values
PACKED = ("symmetric", "lower", "upper")  # in the order of their layouts
RANGES = {"f16": (-24, 15), "bf16": (-133, 127), "f32": (-149, 127), "f64": (-1074, 1023)}  # as powers of two


class Brief:
    """A dataclass whose repr leaves defaults out."""

    def __repr__(self) -> str:
        changed = [f.name for f in fields(self) if getattr(self, f.name) != f.default]  # type: ignore[arg-type]
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in changed)})"


@dataclass(frozen=True, repr=False)
class Tensor(Brief):
    dtype: str
    shape: Shape
    fill: str = "grid"  # see `pool`
    seed: int = 0
    power: int = 0  # of two, by which floats are multiplied
    below: int = 0  # if not 0, the values are indices into an axis of this size
    order: Shape = ()  # the axes from the slowest in memory; () is row-major
    steps: Shape = ()  # along each axis; 0 broadcasts it
    gap: int = 0  # unused elements after each row
    offset: int = 0
    inside: str = ""  # the tensor whose buffer and values it shares
    packed: str = ""  # one of PACKED, for a square matrix of f32 or f64 that has no order, steps or gap

    @functools.cached_property
    def strides(self) -> Shape:
        strides, pitch = [0] * len(self.shape), 1
        for count, axis in enumerate(reversed(self.order or range(len(self.shape)))):
            step = self.steps[axis] if self.steps else 1
            strides[axis] = pitch * step
            pitch = pitch * max(self.shape[axis] * abs(step), 1) + (self.gap if count == 0 else 0)
        return tuple(strides)

    def reach(self, sign: int) -> int:
        """How far the elements lie after the first one, or with a sign of -1 before it."""
        if self.packed:
            return max(sign * (self.shape[0] * (self.shape[0] + 1) // 2 - 1), 0)
        pairs = zip(self.shape, self.strides, strict=True)
        return sum(max(sign * stride, 0) * max(size - 1, 0) for size, stride in pairs)

    @functools.cached_property
    def start(self) -> int:
        return MARGIN + self.offset + self.reach(-1)

    @functools.cached_property
    def buffer_size(self) -> int:
        return self.start + self.reach(1) + 1 + MARGIN

    @functools.cached_property
    def stored(self) -> tuple[Array, ...]:
        """The row and the column of each value of a packed matrix."""
        return np.tril_indices(self.shape[0])[:: -1 if self.packed == "upper" else 1]

    def view(self, buffer: Array) -> Array:
        """Of a packed matrix, a copy."""
        if self.packed:
            whole, values = np.zeros(self.shape, buffer.dtype), buffer[self.start :][: self.stored[0].size]
            whole[self.stored] = values
            if self.packed == "symmetric":
                whole.T[self.stored] = values
            return whole
        size = buffer.itemsize
        return np.ndarray(self.shape, buffer.dtype, buffer, self.start * size, [s * size for s in self.strides])

    def new_buffer(self) -> Array:
        values = pool(self.dtype, "wide" if self.below else self.fill)
        start = self.seed % POOL_SIZE
        if start + self.buffer_size <= POOL_SIZE:
            values = values[start : start + self.buffer_size]
        else:
            values = np.resize(np.roll(values, -start), self.buffer_size)
        if not self.below:
            return convert(np.ldexp(values, self.power), self.dtype) if self.dtype in FLOATS and self.power else values
        return values % min(self.below, 255) if self.dtype == "u8" else values % (2 * self.below) - self.below


@dataclass(frozen=True, repr=False)
class Program(Brief):
    """A name that the text assigns, and neither binds nor reads afterwards, is a result in memory of its own."""

    text: str
    operands: dict[str, Tensor | Number] = field(default_factory=dict)
    threads: int = 1
    fusion: bool = True
    blas_only: bool = False
    fence: int = 0  # on the CPU, a closed page touches each buffer's last tensor, or with -1 its first

    def tensors_in(self, buffer: str) -> list[Tensor]:
        return [x for name, x in self.named.items() if isinstance(x, Tensor) and (x.inside or name) == buffer]

    @functools.cached_property
    def named(self) -> dict[str, Tensor | Number]:
        """The operands that the text names. Any other only lends its buffer."""
        words = set(re.findall(r"\w+", self.text))
        return {name: operand for name, operand in self.operands.items() if name in words}

    def without_unused(self) -> "Program":
        used = {*self.named, *(x.inside for x in self.named.values() if isinstance(x, Tensor))}
        return replace(self, operands={name: x for name, x in self.operands.items() if name in used})


def special_values(dtype: str) -> Array:
    if dtype not in FLOATS:
        limits = np.iinfo(HELD_AS[dtype])
        values = [0, 1, -1, 255, 256, 2**24 + 1, 2**31 - 1, 2**31, 2**53 + 1, limits.min, limits.min + 1, limits.max]
        return np.array(values, np.int64)
    least, most = RANGES[dtype]
    sizes = [0, math.inf, math.nan, 1, 0.5, 2.0**least, 2.0 ** (1 - most), 2.0**most, 1.99 * 2.0**most]
    sizes += [0, math.inf, 88.5, 104, 255.5, 710, 65520, 2.0**24, 2.0**31, 2.0**63]
    return np.array(sizes + [-float(size) for size in sizes])


@functools.cache
def pool(dtype: str, fill: str) -> Array:
    """Values to fill buffers with.

    grid: small multiples of a quarter, whose sums are exact and often tie. normal: every bit of the significand in
    use. wide: the dtype's whole range. special and rare: grid, with a fifth or a 300th of the values special.
    """
    rng = np.random.default_rng(zlib.crc32(f"{dtype} {fill}".encode()))
    if dtype == "bool":
        return rng.random(POOL_SIZE) < {"rare": 0.003, "wide": 0.997}.get(fill, 0.5)
    values: Array = rng.integers(0 if dtype == "u8" else -8, 9, POOL_SIZE)
    if dtype in FLOATS:
        values = values / 4 if fill not in ("normal", "wide") else rng.standard_normal(POOL_SIZE)
        if fill == "wide":
            values = np.ldexp(values, rng.integers(*RANGES[dtype], POOL_SIZE))
    elif fill in ("normal", "wide"):
        values = rng.integers(-(2**63), 2**63, POOL_SIZE) >> (0 if fill == "wide" else 53)
    if fill in ("special", "rare"):
        chosen = rng.random(POOL_SIZE) < (0.2 if fill == "special" else 0.003)
        values = np.where(chosen, rng.choice(special_values(dtype), POOL_SIZE), values)
    return convert(values, dtype)
