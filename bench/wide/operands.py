"""A case's operands, as PyTorch tensors whose memory every contender uses, and the check of a result."""

import functools
import math
import zlib
from typing import Any

import torch

from bench import language
from bench.wide import spelling
from bench.wide.cases import Case, Operand, evaluate
from bench.wide.vocabulary import TORCH_DTYPES, torch_names

Tensors = dict[str, Any]

SAMPLES = 1 << 14  # a larger result is checked at this many random positions, and as many at each end
# Of the norm of the error over that of the result. It admits a long float32 sum, but not TF32.
TOLERANCE = {torch.float64: 1e-10, torch.float32: 1e-4, torch.float16: 5e-3, torch.bfloat16: 3e-2}

_pools: dict[str, Any] = {}


def _normal(count: int, offset: int, device: str) -> Any:
    """A stretch of one array of normal numbers, since drawing them takes longer than most cases."""
    if len(_pools.get(device, ())) < count + offset:
        torch.manual_seed(0)
        _pools[device] = torch.randn(2 * (count + offset), device=device)
    return _pools[device][offset : offset + count]


def _values(operand: Operand, count: int, device: str) -> Any:
    """Floats are standard normal, integers some hundreds and bools even, unless the law says otherwise."""
    dtype, law = TORCH_DTYPES[operand.dtype], operand.law
    if law == "below":
        return torch.randint(operand.parameter, (count,), dtype=dtype, device=device)
    if law == "permutation":
        return torch.randperm(count, dtype=dtype, device=device)
    if law == "zero":
        return torch.zeros(count, dtype=dtype, device=device)
    values = _normal(count, zlib.crc32(operand.name.encode()) % 100_003, device)
    if law == "near_one":
        values = 1 + values / math.sqrt(count)
    if law == "positive" or dtype == torch.uint8:
        values = values.abs().add_(0.05)
    if dtype == torch.bool:
        return values > 0
    if not dtype.is_floating_point:
        values = values * (40 if dtype == torch.uint8 else 300)
    return values.to(dtype, copy=True)


def _widened(x: Any) -> Any:
    return x.double() if x.is_floating_point() else x


class Operands:
    def __init__(self, case: Case) -> None:
        self.case = case
        self.tensors: Tensors = {
            each.name: _values(each, each.stored, case.device).view(each.shape) for each in case.operands
        }
        exec(case.spell(case.row.given), torch_names(case.dtype, case.device), self.tensors)
        self._first = self.tensors["d"].clone() if case.updates else None

    def _reference(self) -> Any:
        """The formula in PyTorch, with floats as float64. PyTorch has no integer products on the GPU."""
        case = self.case
        inputs = {name: _widened(x) for name, x in self.tensors.items() if name != "d"}
        inputs["d"] = None if self._first is None else _widened(self._first).clone()
        names = torch_names("f64", case.device) | {"matmul": _exact_product}
        lines = spelling.reference(case.formula, case.names)
        return torch.as_tensor(language.define("reference", lines, names)(**inputs), device=case.device)

    def expect(self) -> tuple[tuple[int, ...], Any]:
        """Works out what `error` compares with. Gives d's shape and dtype."""
        reference = self._reference()
        if "d" in self.tensors:
            shape, dtype = self.tensors["d"].shape, self.tensors["d"].dtype
        else:
            own = TORCH_DTYPES[self.case.dtype]
            floating = own if own.is_floating_point else torch.float32
            shape, dtype = reference.shape, floating if reference.is_floating_point() else reference.dtype
        self._positions = _positions(math.prod(shape), self.case.device)
        self._expected = reference.broadcast_to(shape).take(self._positions).to(dtype).double()
        return shape, dtype

    def add_result(self, shape: tuple[int, ...], dtype: Any) -> None:
        if "d" not in self.tensors:
            self.tensors["d"] = torch.zeros(shape, dtype=dtype, device=self.case.device)

    def reset(self) -> None:
        """What is only written starts as nonsense, so that an element left out shows."""
        d = self.tensors["d"]
        if self._first is not None:
            d.copy_(self._first)
        else:
            d.fill_(math.nan if d.is_floating_point() else 77)

    def is_stored(self, result: Any) -> bool:
        """Whether a result is as Sinter's: of d's dtype, in row-major order, and not a view of an input."""
        d = self.tensors["d"]
        if not torch.is_tensor(result) or result.dtype != d.dtype or not result.is_contiguous():
            return False
        inputs = [x for x in self.tensors.values() if x is not d]
        return not any(x.data_ptr() <= result.data_ptr() < x.data_ptr() + x.nbytes for x in inputs)

    def is_right(self, result: Any) -> bool:
        d = self.tensors["d"]
        if result.shape != d.shape:
            return False
        got, expected = result.reshape(-1)[self._positions].double(), self._expected
        if self.case.is_random:
            return bool(abs(got.mean() - expected.mean()) + abs(got.std() - expected.std()) < 0.1 * expected.std())
        # A single sum may cancel to nothing, so it is measured against the size that it has on average.
        size = float(expected.norm())
        if d.numel() <= 4 and d.is_floating_point() and "sum" in self.case.formula:
            size = max(size, math.sqrt(self.tensors["x"].numel()))
        return float((got - expected).norm()) <= TOLERANCE.get(d.dtype, 0) * size

    @property
    def traffic(self) -> int:
        """The bytes that must be read and written."""
        if self.case.row.traffic:
            return evaluate(self.case.row.traffic, self.case.sizes) * TORCH_DTYPES[self.case.dtype].itemsize
        return int(sum(x.nbytes for x in self.tensors.values()) + self.case.updates * self.tensors["d"].nbytes)


def _exact_product(x: Any, y: Any) -> Any:
    return x @ y if x.is_floating_point() else (x.double() @ y.double()).long().to(x.dtype)


@functools.lru_cache(maxsize=4)
def _positions(count: int, device: str) -> Any:
    if count <= 3 * SAMPLES:
        return torch.arange(count, device=device)
    ends = torch.arange(-SAMPLES, SAMPLES, device=device) % count
    return torch.cat([ends, torch.randint(count, (SAMPLES,), device=device)])
