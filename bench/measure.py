"""Runs cases: first every contender compiles and checks them, in parallel; then they are timed, one call at a time."""

import contextlib
import math
import os
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from bench import suite
from bench.batch import Batch
from bench.oracle import Oracle
from bench.pages import number
from bench.results import FirstCall, Results, Timing
from bench.suite import Case
from bench.worker import OURS, SPARSE_PEERS, Setting, Worker, WorkerError, cores

BATCH_SECONDS = 0.003
# The part of the cores that a contender gets while compiling.
COMPILING_SHARE = {"sinter": 0.25, "compile": 0.6, "jax": 0.25}
# A rival that takes this many times the fastest one's time is not timed beyond the first rounds.
HOPELESS, FIRST_ROUNDS = 2, 2
# A slow case ends early.
CASE_SECONDS, FEWEST_ROUNDS = 5, 3
# A launch's time wanders by more than the gaps between variants. So on the GPU, those that take under this many µs
# are timed in many short rounds.
LAUNCH_BOUND, SHORT_ROUNDS, SHORT_BATCH = 10, 50, 150
# Products of this many multiply-adds take an H100 to its power limit, which slows whoever is timed next by a tenth.
HEATING_WORK, REST_SECONDS = 2**35, 0.04
OPTIONAL_VARIANTS = ("formula", "plan", "unfused", "launch")


@dataclass
class Options:
    device: str
    contenders: list[str]
    variants: list[str]  # of Sinter and the floors; empty for all
    rounds: int
    programs: Path


@dataclass
class Entry:
    """One contender in one case. The worker that compiled the case also times it."""

    worker: Worker
    timings: list[Timing] = field(default_factory=list)
    batches: dict[str, Batch] = field(default_factory=dict)  # by variant


class Session:
    def __init__(self, options: Options, results: Results, folder: Path) -> None:
        self.options, self.results, self.folder = options, results, folder
        self.workers: dict[Setting, list[Worker]] = {}
        self.unavailable: set[str] = set()
        self.cores = sorted(os.sched_getaffinity(0))
        self.started = time.monotonic()

    def close(self) -> None:
        with ThreadPoolExecutor(32) as pool:
            pool.map(Worker.close, self.all_workers())

    def all_workers(self) -> list[Worker]:
        return [worker for workers in self.workers.values() for worker in workers]

    def progress(self, text: str) -> None:
        print(f"[{time.monotonic() - self.started:5.1f} s] {text}", file=sys.stderr, flush=True)

    @contextlib.contextmanager
    def recording_failure(self, contender: str, what: str) -> Iterator[None]:
        try:
            yield
        except WorkerError as error:
            self.results.failures.append((contender, what, str(error)))
            self.progress(f"{contender} failed: {what}: {str(error)[:200]}")

    def takes_part(self, contender: str, case: Case) -> bool:
        if case.row.is_program:
            return contender in ("sinter", "torch", "compile", "jax") and contender not in self.unavailable
        # Of the general peers, only these two have sparse matrices worth timing.
        if contender not in ("sinter", "torch", "eigen") and bool(case.row.law) != (contender in SPARSE_PEERS):
            return False
        if contender == "triton" and not (case.row.is_product and case.dtype == "f32"):
            return False
        if contender == "floor":
            return case.row.is_product or case.name in ("copy", *suite.MATRIX_VECTOR)
        return contender not in self.unavailable and (case.with_peers or contender in OURS)

    def is_wanted(self, timing: Timing, case: Case) -> bool:
        if timing.contender not in OURS:
            return True
        if case.row.is_program:
            return timing.column == "macros"
        if self.options.variants:
            return timing.column in self.options.variants
        return case.with_all_variants or timing.column not in OPTIONAL_VARIANTS

    def hire(self, cases: list[Case]) -> dict[Setting, deque[Case]]:
        """Starts the workers that the cases need, and gives each kind its queue."""
        queues: dict[Setting, deque[Case]] = {}
        for case in cases:
            for contender in self.options.contenders:
                if self.takes_part(contender, case):
                    setting = Setting(contender, self.options.device, case.threads, self.options.programs)
                    queues.setdefault(setting, deque()).append(case)
        for setting, queue in queues.items():
            workers = self.workers.setdefault(setting, [])
            wanted = min(len(queue), max(1, round(COMPILING_SHARE.get(setting.contender, 0) * len(self.cores))))
            with self.recording_failure(setting.contender, "start"):
                workers += [Worker(setting) for _ in range(wanted - len(workers))]
        return queues

    def check(self, worker: Worker, oracle: Oracle) -> Entry:
        entry, case, contender = Entry(worker), oracle.case, worker.setting.contender
        for variant in worker.load(oracle):
            timing = Timing(contender, variant)
            if not (self.is_wanted(timing, case) and worker.alive):
                continue
            with self.recording_failure(contender, f"{case.label}, {variant}"):
                reply = worker.ask("once", variant)
                if reply.get("absent"):
                    continue
                timing.steps = reply.get("steps")
                timing.error = None if reply.get("partial") else worker.error(oracle)
                entry.timings.append(timing)
        worker.ask("drop")
        return entry

    def work_through(
        self, workers: list[Worker], slot: int, queue: deque[Case], oracle: Callable[[Case], Oracle]
    ) -> list[tuple[Case, Entry]]:
        """Has one worker check cases until the queue is empty. A worker that crashes is replaced."""
        setting = workers[slot].setting
        entries = []
        workers[slot].resume()
        workers[slot].pin(self.cores)
        try:
            self.results.about[setting.contender] = workers[slot].wait_until_ready()
        except WorkerError as error:
            self.unavailable.add(setting.contender)
            self.results.failures.append((setting.contender, "start", str(error)))
            return []
        with contextlib.suppress(IndexError):  # from the empty queue
            while case := queue.popleft():
                if not workers[slot].alive:
                    workers[slot].close()
                    workers[slot] = Worker(setting)
                with self.recording_failure(setting.contender, case.label):
                    entries.append((case, self.check(workers[slot], oracle(case))))
        workers[slot].pause()
        return entries

    def oracle(self, case: Case) -> Oracle:
        return Oracle(case, Path(tempfile.mkdtemp(dir=self.folder)))

    def run(self, cases: list[Case], save: Callable[[], None]) -> None:
        self.progress(f"compiling and checking {len(cases)} cases")
        queues = self.hire(cases)
        entries: dict[Case, list[Entry]] = {case: [] for case in cases}
        with ThreadPoolExecutor(min(8, len(self.cores))) as computing, ThreadPoolExecutor(64) as asking:
            # The largest take longest, so they start first.
            by_size = sorted(cases, key=lambda case: -case.bytes_moved)
            oracles = {case: computing.submit(self.oracle, case) for case in by_size}
            tasks = [
                asking.submit(self.work_through, workers, slot, queues[setting], lambda case: oracles[case].result())
                for setting, workers in self.workers.items()
                if setting in queues
                for slot in range(len(workers))
            ]
            try:
                for task in tasks:
                    for case, entry in task.result():
                        entries[case].append(entry)
            except KeyboardInterrupt:  # the pools wait for their threads
                for queue in queues.values():
                    queue.clear()
                list(asking.map(Worker.kill, self.all_workers()))
                raise
        for case in cases:
            self.time(oracles[case].result(), [entry for entry in entries[case] if entry.timings])
            save()

    def time(self, oracle: Oracle, entries: list[Entry]) -> None:
        case = oracle.case
        self.results.timings[case] = [timing for entry in entries for timing in entry.timings]
        self.each(entries, case, lambda worker: worker.load(oracle))
        if case.threads:
            for entry in entries:
                entry.worker.pin(cores(case.threads))
        deadline = time.monotonic() + CASE_SECONDS
        for turn in range(self.options.rounds):
            if turn >= FEWEST_ROUNDS and time.monotonic() > deadline:
                break
            # Each round starts with another contender.
            first = turn % max(1, len(entries))
            for entry in entries[first:] + entries[:first]:
                entry.worker.resume()
                for timing in entry.timings:
                    if self.has_turn(case, timing, turn):
                        self.sample(entry, timing, case, is_first=turn == 0)
                entry.worker.pause()
        self.time_launches(entries, case)
        self.each(entries, case, lambda worker: worker.ask("drop"))
        self.progress(f"{case.label}: {number(self.results.time(case, 'macros')) or '?'} µs")

    def time_launches(self, entries: list[Entry], case: Case) -> None:
        quick = [(entry, timing) for entry in entries for timing in entry.timings if _is_launch_bound(case, timing)]
        for entry, timing in quick:
            timing.samples.clear()
            if timing.variant in entry.batches:
                entry.batches[timing.variant].calls = SHORT_BATCH
        for _ in range(SHORT_ROUNDS):
            for entry, timing in quick:
                self.sample(entry, timing, case, is_first=False)

    def each(self, entries: list[Entry], case: Case, request: Callable[[Worker], object]) -> None:
        def make(entry: Entry) -> None:
            entry.worker.resume()
            with self.recording_failure(entry.worker.setting.contender, case.label):
                request(entry.worker)
            entry.worker.pause()

        with ThreadPoolExecutor(len(entries) or 1) as pool:
            list(pool.map(make, entries))

    def has_turn(self, case: Case, timing: Timing, turn: int) -> bool:
        if _is_launch_bound(case, timing):
            return False
        return turn < FIRST_ROUNDS or not self.is_hopeless(case, timing)

    def is_hopeless(self, case: Case, timing: Timing) -> bool:
        if not timing.samples or (timing.contender in OURS and timing.column != "unfused"):
            return False
        rivals = [other for other in self.results.timings[case] if other.contender not in OURS and other.samples]
        # The best of the run-time peers is a figure of its own.
        rivals = [other for other in rivals if other.column not in ("eigen", "graph", "triton")] or [timing]
        return min(timing.samples) > HOPELESS * min(min(other.samples) for other in rivals)

    def sample(self, entry: Entry, timing: Timing, case: Case, is_first: bool) -> None:
        def time_calls(calls: int) -> float:
            return float(entry.worker.ask("time", timing.variant, calls)["seconds"])

        with self.recording_failure(timing.contender, f"{case.label}, {timing.variant}"):
            # A variant that fails loses its batch, and is not tried again.
            batch = entry.batches.pop(timing.variant, None)
            if is_first:
                batch = Batch(time_calls, self.options.device, BATCH_SECONDS)
            if batch:
                if self.options.device == "cuda" and case.row.is_product and math.prod(case.sizes) >= HEATING_WORK:
                    time.sleep(REST_SECONDS)
                timing.samples.append(float(f"{batch.sample() * 1e6:.5g}"))
                entry.batches[timing.variant] = batch

    def first_calls(self, cases: list[Case]) -> None:
        """Times each case's first call in a process with an empty disk cache, and then in one that finds it filled."""
        self.progress("first calls")
        # The first kernel of a process also loads NVRTC and the driver, so another formula goes before.
        start_up = suite.case(self.options.device, "gemv", (2,))
        oracles = [self.oracle(case) for case in (start_up, *cases)]
        setting = Setting("sinter", self.options.device, cases[0].threads, self.options.programs)
        cache = tempfile.mkdtemp(dir=self.folder)
        with self.recording_failure("sinter", "first calls"):
            cold, cached = (_first_call_times(setting, cache, oracles) for _ in range(2))
            names = ["start-up", *(case.name for case in cases)]
            self.results.first_calls = [FirstCall(*each) for each in zip(names, cold, cached, strict=True)]

    def growth(self) -> None:
        """How planning time grows with a tree, and memory with calls and shapes."""
        self.progress("growth")
        command = [str(self.options.programs / "sinter-scaling"), self.options.device]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        self.results.growth = done.stdout.strip()
        if done.returncode:
            self.results.failures.append(("sinter", "growth", done.stderr))


def _is_launch_bound(case: Case, timing: Timing) -> bool:
    return not case.threads and case.with_all_variants and min(timing.samples, default=math.inf) < LAUNCH_BOUND


def _first_call_times(setting: Setting, cache: str, oracles: list[Oracle]) -> list[float]:
    """In milliseconds. The first runs from the start of the process."""
    started = time.monotonic()
    # NVRTC has a cache of its own.
    with contextlib.closing(Worker(setting, SINTER_CACHE_DIR=cache, CUDA_CACHE_DISABLE="1")) as worker:
        times: list[float] = []
        for oracle in oracles:
            worker.load(oracle)
            seconds = worker.ask("once", "formula" if times else "pass")["seconds"]
            times.append(1e3 * (seconds if times else time.monotonic() - started))
            worker.ask("drop")
    return times
