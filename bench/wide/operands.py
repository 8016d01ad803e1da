"""A case's operands, as PyTorch tensors whose memory every contender uses, and the check of a result."""

import functools
import math
import zlib
from typing import Any

import torch

from bench import language, patterns
from bench.wide import spelling
from bench.wide.cases import HOST_LAWS, PACKED_LAWS, SPARSE_LAWS, Case, Operand, evaluate
from bench.wide.contender import Tensors
from bench.wide.vocabulary import TORCH_DTYPES, torch_names

SAMPLES = 1 << 14  # a larger result is checked at this many random positions, and as many at each end
# Of the norm of the error over that of the result. It admits a long float32 sum, but not TF32.
TOLERANCE = {torch.float64: 1e-10, torch.float32: 1e-4, torch.float16: 5e-3, torch.bfloat16: 3e-2}

_pools: dict[str, Any] = {}


def _normal(count: int, offset: int, device: str) -> Any:
    """A stretch of one array of normal numbers, since drawing them takes longer than most cases."""
    if len(_pools.get(device, ())) < count + offset:
        torch.manual_seed(0)
        _pools[device] = torch.randn((count + offset) * 5 // 4, device=device)
    return _pools[device][offset : offset + count]


def _values(operand: Operand, count: int, device: str) -> Any:
    """Floats are standard normal, integers some hundreds, and half of the bools true, unless the law says otherwise."""
    dtype, law = TORCH_DTYPES[operand.dtype], operand.law
    if law == "below":
        return torch.randint(operand.parameter, (count,), dtype=dtype, device=device)
    if law == "permutation":
        return torch.randperm(count, dtype=dtype, device=device)
    if law in ("zero", "one", "pattern"):
        return torch.full((count,), int(law != "zero"), dtype=dtype, device=device)
    values = _normal(count, zlib.crc32(operand.name.encode()) % 100_003, device)
    if law == "mostly_zero":
        values = values * (values > 1.5)
    if law == "sign":
        values = torch.where(values > 0, 1.0, -1.0)
    if law == "positive" or dtype == torch.uint8:
        values = values.abs().add_(0.05)
    if dtype == torch.bool:
        return values > 0
    if not dtype.is_floating_point:
        values = values * (40 if dtype == torch.uint8 else 300)
    return values.to(dtype, copy=True)


def _tensor(operand: Operand, device: str) -> Any:
    """A packed matrix is a dense one here, as the peers need it."""
    if operand.law in SPARSE_LAWS:
        pattern = patterns.generate(operand.law, *operand.shape, operand.parameter)
        offsets, indices = (torch.from_numpy(each).to(device) for each in (pattern.offsets, pattern.indices))
        return torch.sparse_csr_tensor(offsets, indices, _values(operand, len(indices), device), operand.shape)
    x = _values(operand, operand.stored, device).view(operand.shape)
    if operand.law in PACKED_LAWS:
        return x.tril() if operand.law == "lower" else x + x.T
    if operand.law in HOST_LAWS:
        return x.cpu().pin_memory() if operand.law == "pinned" else x.cpu()
    return x


def _stored(x: Any) -> Any:
    """A sparse result is checked by its values."""
    return x if x.layout == torch.strided else x.values()


def _widened(x: Any) -> Any:
    return x.double() if x.is_floating_point() else x


def _exact_product(x: Any, y: Any) -> Any:
    """PyTorch has no integer products on the GPU."""
    return x @ y if x.is_floating_point() else (x.double() @ y.double()).long().to(x.dtype)


@functools.lru_cache(maxsize=4)
def _positions(count: int, device: str) -> Any:
    if count <= 3 * SAMPLES:
        return torch.arange(count, device=device)
    ends = torch.arange(-SAMPLES, SAMPLES, device=device) % count
    return torch.cat([ends, torch.randint(count, (SAMPLES,), device=device)])


class Operands:
    def __init__(self, case: Case) -> None:
        self.case = case
        self.tensors: Tensors = {each.name: _tensor(each, case.device) for each in case.operands}
        if case.row.given:
            exec(case.spell(case.row.given), torch_names(case.dtype, case.device), self.tensors)
        self._first = self.result.clone() if case.updates else None
        self._is_mostly_true = False

    @property
    def result(self) -> Any:
        return _stored(self.tensors["d"])

    def _reference(self) -> Any:
        """The formula in PyTorch, with floats as float64."""
        case = self.case
        formula = case.spell(case.row.reference or case.row.formula)
        inputs = {name: _widened(x) for name, x in self.tensors.items() if name != "d"}
        d = self.tensors.get("d")
        inputs["d"] = _widened(d).clone() if d is not None and (case.updates or d.is_sparse_csr) else None
        names = torch_names("f64", case.device) | {"matmul": _exact_product}
        reference = language.define("reference", spelling.reference(formula, case.names), names)(**inputs)
        return (
            _stored(reference).to(case.device)
            if torch.is_tensor(reference)
            else torch.tensor(reference, device=case.device)
        )

    def expect(self) -> tuple[tuple[int, ...], Any]:
        """Works out what `is_right` compares with. Gives d's shape and dtype."""
        reference = self._reference()
        if "d" in self.tensors:
            shape, dtype = self.result.shape, self.result.dtype
        else:
            own = TORCH_DTYPES[self.case.dtype]
            floating = own if own.is_floating_point else torch.float32
            shape, dtype = reference.shape, floating if reference.is_floating_point() else reference.dtype
        self._positions = _positions(math.prod(shape), self.case.device)
        self._expected = reference.broadcast_to(shape).take(self._positions).to(dtype).double()
        self._is_mostly_true = dtype == torch.bool and float(self._expected.mean()) > 0.5
        return shape, dtype

    def add_result(self, shape: tuple[int, ...], dtype: Any) -> None:
        if "d" not in self.tensors:
            self.tensors["d"] = torch.empty(shape, dtype=dtype, device=self.case.device)

    def reset(self) -> None:
        """What is only written starts as nonsense, so that an element left out shows."""
        if self._first is not None:
            self.result.copy_(self._first)
        else:
            self.result.fill_(math.nan if self.result.is_floating_point() else 0 if self._is_mostly_true else 77)

    def is_stored(self, result: Any) -> bool:
        """Whether a result is as Sinter's: of d's dtype and device, in row-major order, and not a view of an input."""
        if not torch.is_tensor(result):
            return False
        result, d = _stored(result), self.result
        if (result.dtype, result.device) != (d.dtype, d.device) or not result.is_contiguous():
            return False
        inputs = [_stored(x) for name, x in self.tensors.items() if name != "d"]
        return not any(x.data_ptr() <= result.data_ptr() < x.data_ptr() + x.nbytes for x in inputs)

    def is_right(self, result: Any) -> bool:
        result, d = _stored(result), self.result
        if result.shape != d.shape:
            return False
        got, expected = result.to(self.case.device).view(-1)[self._positions].double(), self._expected
        if self.case.is_random:
            return bool(abs(got.mean() - expected.mean()) + abs(got.std() - expected.std()) < 0.1 * expected.std())
        size = float(expected.norm())
        if d.numel() == 1 and ("sum" in self.case.formula or "@" in self.case.formula):
            # A single sum may cancel to nothing, so it is measured against the size that it has on average.
            size = max(size, math.sqrt(self.case.operands[0].stored))
        return float((got - expected).norm()) <= TOLERANCE.get(d.dtype, 0) * size

    @property
    def shapes(self) -> str:
        return " ".join(f"{name}[{','.join(map(str, self.tensors[name].shape))}]" for name in self.case.sinter_names)

    @property
    def traffic(self) -> int:
        """The bytes that must be read and written."""
        case = self.case
        if case.row.traffic:
            return evaluate(case.row.traffic, case.sizes) * int(TORCH_DTYPES[case.dtype].itemsize)
        packed = [operand.name for operand in case.operands if operand.law in PACKED_LAWS]
        total = 0
        for name in case.sinter_names + ["d"] * case.updates:
            x = self.tensors[name]
            total += _stored(x).nbytes // (2 if name in packed else 1) + (x.is_sparse_csr and x.col_indices().nbytes)
        return int(total)
