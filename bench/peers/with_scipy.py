"""SciPy's sparse matrices, which use one thread. NumPy does the rest of each formula in place."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy
import scipy.sparse

from bench.patterns import Array, Pattern
from bench.peers.peer import Arrays, Variant, repeating
from bench.peers.with_numpy import Numpy
from bench.suite import Case, Sizes

STRETCH = 256  # entries whose factors stay in cache together

Call = Callable[[], None]


def spmm(s: Any, arrays: Arrays) -> Call:
    def call() -> None:
        d = arrays["d"] = s @ arrays["W"]
        d += arrays["c"]
        np.tanh(d, out=d)

    return call


def spmv(s: Any, arrays: Arrays) -> Call:
    return lambda: arrays.update(d=s @ arrays["x"])


def sampled(s: Any, arrays: Arrays, transposes: bool = False) -> Call:
    """SciPy has no sampled product."""
    rows = np.repeat(np.arange(s.shape[0]), np.diff(s.indptr))

    def call() -> None:
        a, b = arrays["A"], arrays["B"] if transposes else np.ascontiguousarray(arrays["B"].T)
        s.data *= 0.5
        for start in range(0, s.nnz, STRETCH):
            part = slice(start, start + STRETCH)
            s.data[part] += 2 * np.einsum("ij,ij->i", a[rows[part]], b[s.indices[part]])

    return call


def backward(s: Any, arrays: Arrays) -> Call:
    transposed = s.T.tocsr()

    def call() -> None:
        step = transposed @ arrays["g"]
        step *= 0.01
        arrays["W"] -= step

    return call


CALLS: dict[str, Callable[[Any, Arrays], Call]] = {
    "spmm": spmm,
    "spmm_pattern": spmm,
    "spmv": spmv,
    "sampled": sampled,
    "sampled_nt": functools.partial(sampled, transposes=True),
    "backward": backward,
}


class Scipy(Numpy):
    version = scipy.__version__

    def variants(self, case: Case) -> dict[str, Variant]:
        make, operand = CALLS[case.row.kind], case.row.sparse_operand
        return {"csr": lambda arrays: repeating(make(arrays[operand], arrays), lambda: None)}

    def sparse(self, values: Array, pattern: Pattern, shape: Sizes) -> Any:
        return scipy.sparse.csr_array((values, pattern.indices, pattern.offsets), shape)

    def read(self, array: Any, start: int, count: int) -> bytes:
        return super().read(array.data if scipy.sparse.issparse(array) else array, start, count)
