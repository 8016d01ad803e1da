"""A run's measurements, their JSON form, and the figures that are read from them."""

import json
import math
import statistics
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from bench.oracle import TOLERANCE
from bench.suite import Case
from bench.worker import OURS


@dataclass
class Timing:
    """Of one variant: one contender's way to compute a case."""

    contender: str
    variant: str
    samples: list[float] = field(default_factory=list)  # microseconds a call, one a round
    error: float | None = None  # against the oracle; None for a variant that computes only a part
    steps: int | None = None  # Sinter's launches, passes and BLAS calls

    @property
    def column(self) -> str:
        """A peer's figure is that of its best variant. CUDA graphs and embedding_bag count as peers of their own."""
        if self.contender in OURS:
            return self.variant.partition(":")[0]
        if self.variant == "embedding_bag":
            return self.variant
        return "graph" if self.variant.startswith("graph") else self.contender

    def is_wrong(self, case: Case) -> bool:
        return self.error is not None and self.error > TOLERANCE[case.dtype]


@dataclass
class FirstCall:
    row: str  # or "start-up"
    compiling_ms: float
    cached_ms: float


@dataclass
class Results:
    device: str
    statistic: str = "median"
    about: dict[str, str] = field(default_factory=dict)  # the hardware and each contender's version
    timings: dict[Case, list[Timing]] = field(default_factory=dict)
    first_calls: list[FirstCall] = field(default_factory=list)
    growth: str = ""  # the Markdown that sinter-scaling printed
    failures: list[tuple[str, str, str]] = field(default_factory=list)  # contender, case, message

    def figure(self, timing: Timing) -> float:
        return min(timing.samples) if self.statistic == "min" else statistics.median(timing.samples)

    def best(self, case: Case, columns: Iterable[str]) -> Timing | None:
        """A wrong result earns Sinter no figure. A peer's still counts."""
        timings = [timing for timing in self.timings.get(case, []) if timing.samples and timing.column in columns]
        timings = [timing for timing in timings if not (timing.contender == "sinter" and timing.is_wrong(case))]
        return min(timings, key=self.figure, default=None)

    def time(self, case: Case, *columns: str) -> float:
        """The least of those columns, in microseconds, or NaN if none was measured."""
        best = self.best(case, columns)
        return self.figure(best) if best else math.nan

    def blas_and_pass(self, case: Case) -> float:
        """Back to back, or the sum of each alone if that is less, as when their threads fight."""
        apart = self.time(case, "blas") + (0 if case.name == "ger" else self.time(case, "pass"))
        together = self.time(case, "blas+pass")
        return together if math.isnan(apart) or together < apart else apart

    def bandwidth(self, case: Case, *columns: str) -> float:
        """In GB/s, on the bytes that must move."""
        return case.bytes_moved / self.time(case, *columns) / 1e3

    def wrong(self) -> list[tuple[Case, Timing]]:
        return [(case, timing) for case, timings in self.timings.items() for timing in timings if timing.is_wrong(case)]

    def save(self, path: Path) -> None:
        """Replaces the file in one step, so that a run that is cut short leaves what it had."""
        cases = [
            {"row": case.name, "dtype": case.dtype, "sizes": case.sizes, "threads": case.threads}
            | {"timings": [vars(timing) | {"error": _finite(timing.error)} for timing in timings]}
            for case, timings in self.timings.items()
        ]
        content = {"device": self.device, "statistic": self.statistic, "about": self.about, "cases": cases}
        content |= {"growth": self.growth}
        content |= {"first_calls": [asdict(call) for call in self.first_calls], "failures": self.failures}
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(path.name + ".partial")
        partial.write_text(json.dumps(content) + "\n")
        partial.replace(path)

    @staticmethod
    def load(path: Path) -> "Results":
        content = json.loads(path.read_text())
        results = Results(content["device"], content["statistic"], content["about"])
        for each in content["cases"]:
            case = Case(each["row"], each["dtype"], tuple(each["sizes"]), each["threads"])
            results.timings[case] = [Timing(**timing) for timing in each["timings"]]
        results.growth = content["growth"]
        results.first_calls = [FirstCall(**call) for call in content["first_calls"]]
        results.failures = [(contender, case, message) for contender, case, message in content["failures"]]
        return results


def _finite(error: float | None) -> float | None:
    """JSON has no infinity."""
    return error if error is None else min(error, 1e300)
