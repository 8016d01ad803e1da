"""PyTorch's ways to compute the sparse rows: through its CSR tensors, and through embedding_bag."""

from collections.abc import Callable
from typing import Any

import torch

from bench.peers.peer import Arrays

Call = Callable[[], object]
# Takes the sparse operand and all the operands.
Spelling = Callable[[Any, Arrays], Call]


def spmm(s: Any, arrays: Arrays) -> Call:
    return lambda: torch.mm(s, arrays["W"], out=arrays["d"]).add_(arrays["c"]).tanh_()


def addmm(s: Any, arrays: Arrays) -> Call:
    return lambda: torch.addmm(arrays["c"], s, arrays["W"], out=arrays["d"]).tanh_()


def embedding_bag(s: Any, arrays: Arrays) -> Call:
    indices, offsets, weights = s.col_indices(), s.crow_indices(), s.values() if "S" in arrays else None

    def call() -> None:
        del arrays["d"]  # so that the result can have its memory
        sums = torch.nn.functional.embedding_bag(
            indices, arrays["W"], offsets, mode="sum", per_sample_weights=weights, include_last_offset=True
        )
        arrays["d"] = sums.add_(arrays["c"]).tanh_()

    return call


def spmv(s: Any, arrays: Arrays) -> Call:
    return lambda: torch.addmv(arrays["d"], s, arrays["x"], beta=0, out=arrays["d"])


def sampled(s: Any, arrays: Arrays) -> Call:
    return lambda: torch.sparse.sampled_addmm(s, arrays["A"], arrays["B"], beta=0.5, alpha=2, out=s)


def sampled_copy(s: Any, arrays: Arrays) -> Call:
    return lambda: torch.sparse.sampled_addmm(s, arrays["A"], arrays["B"].T.contiguous().T, beta=0.5, alpha=2, out=s)


def sampled_nt(s: Any, arrays: Arrays) -> Call:
    return sampled(s, arrays | {"B": arrays["B"].T})


def backward(s: Any, arrays: Arrays) -> Call:
    transposed = s.t().to_sparse_csr()
    return lambda: arrays["W"].addmm_(transposed, arrays["g"], alpha=-0.01)


_PRODUCTS: dict[str, Spelling] = {"mm": spmm, "addmm": addmm, "embedding_bag": embedding_bag}
SPELLINGS: dict[str, dict[str, Spelling]] = {
    "spmm": _PRODUCTS,
    "spmm_pattern": _PRODUCTS,
    "spmv": {"addmv": spmv},
    "sampled": {"sampled_addmm": sampled, "transposing": sampled_copy},
    "sampled_nt": {"sampled_addmm": sampled_nt},
    "backward": {"addmm": backward},
}
