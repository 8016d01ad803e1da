"""One sample of a variant: a batch of calls, back to back."""

import math

from bench.worker import Worker

SECONDS = 0.003
LONGEST = 0.015


class Batch:
    """Finds how many calls fill a batch.

    On a GPU, starting a batch and waiting for its end cost from 10 µs to, in JAX, a millisecond. So there a batch has
    one more call, and the time of a batch of one is taken off.
    """

    def __init__(self, worker: Worker, variant: str) -> None:
        self.worker, self.variant = worker, variant
        self.has_lead = worker.setting.device == "cuda"
        self.single = min(self._seconds(1) for _ in range(3 if self.has_lead else 1))
        self.calls = 1
        each = self.single
        while True:
            fixed = self.single - each if self.has_lead else 0
            goal = max(SECONDS, min(LONGEST, 10 * fixed))
            if self.calls * each > 0.6 * goal:
                break
            self.calls = math.ceil(min(goal / each, 100 * self.calls))
            each = min(self.single, self.sample())

    def _seconds(self, calls: int) -> float:
        return float(self.worker.ask("time", self.variant, calls)["seconds"])

    def sample(self) -> float:
        """Seconds a call."""
        if not self.has_lead:
            return self._seconds(self.calls) / self.calls
        seconds = self._seconds(self.calls + 1)
        return (seconds - self.single) / self.calls if seconds > self.single else seconds / (self.calls + 1)
