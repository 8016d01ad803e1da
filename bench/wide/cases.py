"""A row of the sweep's table, and the cases that it gives: one for each dtype and size.

A row lists its operands as NAME[:DTYPE][SIZE,...][~LAW], such as `x[m,n]` or `i:i64[k]~below(m)`. Sizes are arithmetic
on letters, which may also stand in the formula. Their values are drawn from a seed, so that the largest operand has
about the number of elements asked for. operands.py has the laws. `d` need not be listed: it then takes the shape and
kind of dtype that the formula gives it.
"""

import ast
import functools
import math
import random
import re
from dataclasses import dataclass
from types import CodeType

# Small operands stay in a core's or the GPU's L2 cache. Large ones do not.
ELEMENTS = {"cpu": {"small": 12_000, "large": 4_500_000}, "cuda": {"small": 100_000, "large": 30_000_000}}
# In the order of sn_dtype, with the peers' names for them.
DTYPES = {"f16": "float16", "bf16": "bfloat16", "f32": "float32", "f64": "float64"}
DTYPES |= {"i32": "int32", "i64": "int64", "u8": "uint8", "bool": "bool"}
SPARSE_LAWS = ("csr", "power", "pattern")
PACKED_LAWS = ("symmetric", "lower")
HOST_LAWS = ("host", "pinned")


@dataclass(frozen=True)
class Row:
    name: str
    formula: str
    operands: str = "x[m,n]"
    dtypes: str = "f32"
    # Further spellings in a peer's own functions, separated by " | ". The fastest spelling counts.
    numpy: str = ""
    torch: str = ""
    jax: str = ""
    call: str = ""  # a C expression, for what no Sinter formula can say; the formula then serves only the peers
    reference: str = ""  # in PyTorch, for a formula that means something else to the peers
    given: str = ""  # statements that compute some operands from the others, untimed
    scale: float = 1  # of the number of elements, for work that grows faster than its operands
    traffic: str = ""  # the elements moved, if that is not each operand once
    device: str = ""  # the only one to which it applies


@dataclass(frozen=True)
class Operand:
    name: str
    dtype: str
    shape: tuple[int, ...]
    law: str
    parameter: int

    @property
    def stored(self) -> int:
        """The number of values. A sparse matrix's parameter is its entries in a row."""
        return self.shape[0] * self.parameter if self.law in SPARSE_LAWS else math.prod(self.shape)


@functools.cache
def _compiled(text: str) -> CodeType:
    return compile(text, "size", "eval")


def evaluate(text: str, sizes: dict[str, int]) -> int:
    return int(eval(_compiled(text), {}, sizes))


def _operands(text: str, dtype: str, sizes: dict[str, int]) -> list[Operand]:
    operands = []
    for name, own, axes, law, parameter in re.findall(r"(\w+)(?::(\w+))?\[(.*?)\](?:~(\w+)(?:\((\S*)\))?)?", text):
        shape = tuple(evaluate(axis, sizes) for axis in axes.split(",") if axis)
        operands.append(Operand(name, own or dtype, shape, law, evaluate(parameter or "0", sizes)))
    return operands


@dataclass(frozen=True)
class Case:
    family: str
    row: Row
    dtype: str
    size: str  # a key of ELEMENTS, or a number of elements
    device: str
    seed: int

    @property
    def name(self) -> str:
        return f"{self.family}/{self.row.name}/{self.dtype}/{self.size}"

    @functools.cached_property
    def sizes(self) -> dict[str, int]:
        """Each letter is a common side times a factor of its own. The side is found by bisection."""
        draw = random.Random(f"{self.seed} {self.name}")
        letters = sorted(set(re.findall(r"[a-z]", "".join(re.findall(r"\[(.*?)\]", self.row.operands)))))
        factors = {letter: draw.uniform(0.7, 1.4) for letter in letters}
        wanted = (ELEMENTS[self.device].get(self.size) or int(self.size)) * draw.uniform(0.85, 1.15)
        wanted *= 1 if self.size == "small" else self.row.scale
        low, high = 1.0, wanted
        for _ in range(16):
            side = math.sqrt(low * high)
            sizes = {letter: max(2, round(side * factor)) for letter, factor in factors.items()}
            largest = max(operand.stored for operand in _operands(self.row.operands, self.dtype, sizes))
            low, high = (side, high) if largest < wanted else (low, side)
        return sizes

    @property
    def operands(self) -> list[Operand]:
        return _operands(self.row.operands, self.dtype, self.sizes)

    def spell(self, text: str) -> str:
        """Puts numbers in place of the sizes' letters."""
        return re.sub(r"(?<![\w.])[a-z]\b(?!=)", lambda found: str(self.sizes.get(found[0], found[0])), text)

    @property
    def formula(self) -> str:
        return self.spell(self.row.formula)

    @property
    def is_random(self) -> bool:
        return self.family == "random"

    @property
    def crosses_devices(self) -> bool:
        return any(operand.law in HOST_LAWS for operand in self.operands)

    @functools.cached_property
    def sinter_names(self) -> list[str]:
        """Of the operands that Sinter uses. Others are there for a peer's spelling."""
        words = re.findall(r"\w+", self.row.call or self.row.formula)
        return [name for name in self.names if name in words or name == "d"]

    @functools.cached_property
    def names(self) -> list[str]:
        """Of all the operands. The result, `d`, comes first."""
        listed = [operand.name for operand in self.operands] + re.findall(r"(\w+) = ", self.row.given)
        return list(dict.fromkeys(["d", *listed]))

    @functools.cached_property
    def updates(self) -> bool:
        """Whether d's values before the call matter."""
        tree = ast.parse(self.formula)
        reads = [node for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)]
        return isinstance(tree.body[-1], ast.AugAssign) or any(node.id == "d" for node in reads)
