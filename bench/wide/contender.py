"""What Sinter and each peer provide to the sweep."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from bench.wide.cases import Case

Tensors = dict[str, Any]  # PyTorch's, by name
# Makes that many calls back to back, waits for them, and gives the last result.
Runner = Callable[[int], Any]
# Gives a runner on these operands, and keeps what it has compiled.
Way = Callable[[Tensors], Runner]


class Contender(ABC):
    version: str

    @abstractmethod
    def ways(self, case: Case) -> dict[str, Way]:
        """Those that might compute the case. One that cannot raises an exception when it is tried."""

    @abstractmethod
    def as_tensor(self, result: Any) -> Any:
        """A runner's result as PyTorch's, for the check."""
