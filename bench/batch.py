"""One sample of a variant: a batch of calls, back to back."""

import math
from collections.abc import Callable

LONGEST = 0.015  # seconds


class Batch:
    """Finds how many calls fill a batch of so many seconds.

    On a GPU, starting a batch and waiting for its end cost from 10 µs to, in JAX, a millisecond. So there a batch has
    one more call, and the time of a batch of one is taken off.
    """

    def __init__(self, time_calls: Callable[[int], float], device: str, seconds: float) -> None:
        self._seconds = time_calls
        self.has_lead = device == "cuda"
        self.single = min(time_calls(1) for _ in range(3 if self.has_lead else 1))
        self.calls = 1
        each = self.single
        while True:
            fixed = self.single - each if self.has_lead else 0
            goal = max(seconds, min(LONGEST, 10 * fixed))
            # Until a batch has been tried, a single call may be all waiting.
            is_known = not self.has_lead or self.calls > 1 or each > LONGEST / 4
            if is_known and self.calls * each > 0.6 * goal:
                break
            self.calls = max(self.calls + 1, math.ceil(min(goal / each, 100 * self.calls)))
            each = min(self.single, self.sample())

    def sample(self) -> float:
        """Seconds a call."""
        if not self.has_lead:
            return self._seconds(self.calls) / self.calls
        seconds = self._seconds(self.calls + 1)
        return (seconds - self.single) / self.calls if seconds > self.single else seconds / (self.calls + 1)
