"""Shares programs among processes, and reports each failure in its shrunken form. A crash or a hang is one too."""

import functools
import multiprocessing
import signal
import sys
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .check import COUNTS, Failure, check
from .generate import generate
from .kept import KEPT
from .library import Library
from .model import Expectation, expect
from .program import Program
from .shrink import shrink

HANG_SECONDS = 120
FORK = multiprocessing.get_context("fork")


def status_of(task: Callable[[], object]) -> int:
    """Runs it in a child, which may crash or open the GPU. A process that has opened the GPU cannot hand it on."""
    child = FORK.Process(target=task)
    child.start()
    child.join()
    return child.exitcode or 0


def usable_targets(library: Library, targets: list[str]) -> list[str]:
    def probe(target: str) -> None:
        sys.exit(not library.has(target))

    return [target for target in targets if status_of(functools.partial(probe, target)) == 0]


@dataclass
class Campaign:
    library: Library
    targets: list[str]
    shrink_seconds: float
    most_failures: int
    deadline: float  # by time.monotonic

    def case(self, seed: int) -> tuple[Program, Expectation]:
        """Negative seeds stand for the kept programs."""
        return generate(seed) if seed >= 0 else (KEPT[seed], expect(KEPT[seed]))

    def retry(self, program: Program, targets: list[str]) -> Failure | None:
        signal.alarm(HANG_SECONDS)
        try:
            expectation = expect(program)
        except Exception:
            return None
        return check(self.library, program, expectation, targets, Counter())

    def crashes(self, program: Program) -> bool:
        return status_of(lambda: self.retry(program, self.targets)) < 0

    def report(self, seed: int, program: Program, failure: Failure) -> None:
        def fails_alike(candidate: Program) -> bool:
            nonlocal failure
            found = self.retry(candidate, [failure.target])
            if found and found.kind == failure.kind:
                failure = found
            return failure is found

        program = shrink(program, fails_alike, self.shrink_seconds)
        print(f"seed {seed} on {failure.target}: {failure.problem}\n    {program!r}", flush=True)

    def work(self, seeds: range, current: Any, totals: Any) -> None:
        for seed in seeds:
            if totals[COUNTS.index("failures")] >= self.most_failures or time.monotonic() > self.deadline:
                break
            current.value = seed
            signal.alarm(HANG_SECONDS)
            counts: Counter[str] = Counter()
            program, expectation = self.case(seed)
            failure = check(self.library, program, expectation, self.targets, counts)
            counts["failures"] += failure is not None
            with totals.get_lock():
                totals[:] = [total + counts[name] for total, name in zip(totals[:], COUNTS, strict=True)]
            if failure:
                self.report(seed, program, failure)

    def supervise(self, seeds: range, totals: Any) -> None:
        """Has a process work through the seeds, and another go on where one dies."""
        current = FORK.RawValue("q")
        while seeds:
            status = status_of(functools.partial(self.work, seeds, current, totals))
            if status == 0:
                return
            with totals.get_lock():
                totals[COUNTS.index("failures")] += 1
            print(f"seed {current.value} ends its process with status {status}", flush=True)
            print(f"    {shrink(self.case(current.value)[0], self.crashes, self.shrink_seconds)!r}", flush=True)
            seeds = seeds[seeds.index(current.value) + 1 :]

    def run(self, seeds: range, jobs: int) -> dict[str, int]:
        totals = FORK.Array("q", len(COUNTS))
        supervisors = [FORK.Process(target=self.supervise, args=(seeds[job::jobs], totals)) for job in range(jobs)]
        for supervisor in supervisors:
            supervisor.start()
        for supervisor in supervisors:
            supervisor.join()
        counts = dict(zip(COUNTS, totals[:], strict=True))
        counts["failures"] += sum(supervisor.exitcode != 0 for supervisor in supervisors)
        return counts
