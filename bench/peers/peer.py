"""What a peer provides to its worker process."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from bench.patterns import Array, Pattern
from bench.suite import Case, Sizes

Arrays = dict[str, Any]
# Makes that many calls back to back, waits for them, and leaves the results among the arrays.
Runner = Callable[[int], None]
# Gives a runner on these arrays. It is called again whenever they are replaced, and keeps what it has compiled.
Variant = Callable[[Arrays], Runner]


def repeating(call: Callable[[], object], wait: Callable[[], None]) -> Runner:
    def run(calls: int) -> None:
        for _ in range(calls):
            call()
        wait()

    return run


class Peer(ABC):
    version: str

    @abstractmethod
    def variants(self, case: Case) -> dict[str, Variant]:
        """Its ways to compute the case, if any."""

    @abstractmethod
    def tile(self, period: Array, shape: Sizes, dtype: str) -> Any:
        """An array on the device that repeats the period."""

    def sparse(self, values: Any, pattern: Pattern, shape: Sizes) -> Any:
        """A CSR matrix of tiled values. Only the peers that take part in the sparse rows have one."""
        raise NotImplementedError

    @abstractmethod
    def read(self, array: Any, start: int, count: int) -> bytes:
        """Elements in row-major order."""

    def release(self) -> None:  # noqa: B027 (optional)
        """Gives freed memory back to the device, which other peers share."""
