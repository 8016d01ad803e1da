"""Draws shapes, layouts and values for one program's operands."""

import math
import random
from dataclasses import replace

from .dtypes import FLOATS, INTEGERS, NAMES
from .model import Model
from .program import PACKED, RANGES, Number, Shape, Tensor
from .values import Unspecified

# The most elements in an operand, and how often. They cross SIMD vectors, blocks, tiles, threads and caches in turn.
BUDGETS = {12: 15, 100: 25, 700: 32, 5_000: 20, 40_000: 6.5, 400_000: 1.5, 6_000_000: 0.03}
RANKS = {0: 2, 1: 16, 2: 40, 3: 18, 4: 10, 5: 5, 6: 4, 7: 2.5, 8: 2.5}
FILLS = (("grid",),) * 5 + (("normal",), ("grid", "normal"), ("grid", "rare"), ("special", "grid"), ("wide", "normal"))
REALS = (0.5, 2.0, -1.25, 0.1, 3.0, 1.0, -1.0, 0.0, 1e-3, 7.5)
ODD_REALS = (-0.0, math.inf, -math.inf, math.nan, 1e30, 1e-40, 1e300) + (1e-10, 1e10) * 3
POWERS = (0, 0.55, 0.55, 0.9, -0.6, -0.6, -0.9)  # as shares of the greatest exponent


class Operands:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.model = Model()
        self.budget = self.weighted(BUDGETS)
        self.fills = self.random.choice(FILLS)
        self.dtypes = [self.random.choice(("f32", "f32", "f32", "f64", *NAMES))] * 5 + self.random.sample(NAMES, 2)
        self.odd_layouts = self.random.choice((0, 0.3, 0.8))
        self.extreme = self.chance(0.05)  # operands and numbers lie near the ends of their range

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def weighted(self, weights: dict[int, float]) -> int:
        return self.random.choices(list(weights), list(weights.values()))[0]

    def size(self, about: float) -> int:
        if about > 6 and self.chance(0.5):
            return 2 ** int(math.log2(about)) + self.random.choice((-1, 0, 0, 1))  # type: ignore[no-any-return]
        return max(1, int(about + self.random.random()))

    def shape(self) -> Shape:
        shares = [self.random.random() + 0.05 for _ in range(self.weighted(RANKS))]
        count = self.budget * self.random.uniform(0.25, 1)
        sizes = []
        for axis, share in enumerate(shares):
            sizes.append(self.size(count ** (share / sum(shares[axis:]))))
            count /= sizes[-1]
        self.random.shuffle(sizes)
        if len(sizes) == 2 and self.chance(0.25):
            sizes = [self.size(math.sqrt(math.prod(sizes)))] * 2
        if sizes and self.chance(0.12):
            sizes[self.random.randrange(len(sizes))] = self.random.choice((0, 1, 1, 1))
        return tuple(sizes)

    def check_size(self, shape: Shape) -> None:
        if math.prod(size or 1 for size in shape) > 4 * self.budget + 300:
            raise Unspecified("over the budget")

    def bind(self, operand: Tensor | Number) -> str:
        name = f"v{len(self.model.operands)}"
        self.model.bind(name, operand)
        return name

    def laid_out(self, tensor: Tensor) -> Tensor:
        rank = len(tensor.shape)
        if rank == 2 and tensor.shape[0] == tensor.shape[1] and tensor.dtype in ("f32", "f64") and self.chance(0.5):
            return replace(tensor, packed=self.random.choice(PACKED), offset=self.random.choice((0, 1, 3)))
        if not self.chance(self.odd_layouts):
            return tensor
        if rank > 1 and self.chance(0.5):
            tensor = replace(tensor, order=tuple(self.random.sample(range(rank), rank)))
        if rank and self.chance(0.4):
            steps = [self.random.choice((1, 1, 1, -1)) for _ in range(rank)]
            steps[self.random.randrange(rank)] = self.random.choice((2, 2, 3, -1, -2, 5, 0))
            tensor = replace(tensor, steps=tuple(steps))
        gap = self.random.choice((0, 0, 1, 3, 16)) if rank and tensor.shape[(tensor.order or (-1,))[-1]] > 4 else 0
        return replace(tensor, gap=gap, offset=self.random.choice((0, 1, 2, 3, 4, 8, 17)))

    def alias(self, tensor: Tensor) -> Tensor:
        """The tensor inside an earlier one's buffer, if one has room."""
        for name in self.model.buffers:
            if self.model.can_hold(name, tensor):
                return replace(tensor, inside=name, fill="grid", seed=0, power=0)
        return tensor

    def tensor(self, shape: Shape, dtype: str = "", shares: float = 0.1) -> str:
        fill, seed = self.random.choice(self.fills), self.random.randrange(90_000)
        self.check_size(shape)
        dtype = dtype or self.random.choice(self.dtypes)
        power = int(self.random.choice(POWERS) * RANGES[dtype][1]) if self.extreme and dtype in FLOATS else 0
        tensor = self.laid_out(Tensor(dtype, shape, fill, seed, power))
        return self.bind(self.alias(tensor) if self.chance(shares) else tensor)

    def indices(self, shape: Shape, below: int) -> str:
        dtype, seed = self.random.choice((*INTEGERS, "i32", "i64")), self.random.randrange(90_000)
        self.check_size(shape)
        return self.bind(self.laid_out(Tensor(dtype, shape, seed=seed, below=max(below, 1))))

    def written(self, number: Number) -> str:
        return self.bind(number) if self.chance(0.2) else f"({number})"

    def integer(self, least: int, most: int) -> str:
        return self.written(self.random.randint(least, max(least, most)))

    def number(self, dtype: str) -> str:
        if self.chance(0.7 if dtype in FLOATS else 0.15):
            return self.written(self.random.choice(ODD_REALS if self.chance(0.6 if self.extreme else 0.06) else REALS))
        if self.chance(0.05):
            return self.written(self.random.choice((True, False, 255, 2**31 - 1, -(2**31), 2**40 + 1)))
        return self.written(self.random.choice((0, 1, 2, 2, 3, 4, 5, 7, 16, 100, -1, -2, -3)))
