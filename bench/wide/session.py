"""Runs a sweep: its workers check the cases side by side, and then time them one at a time."""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.targets import LEVEL
from bench.wide.results import Result, Sweep
from bench.worker import Setting, Worker, WorkerError

ROUND_SECONDS = 0.001
WAVE = 200  # cases that are checked, timed and saved together, so that a time limit loses few


@dataclass(frozen=True)
class SweepSetting(Setting):
    seed: int
    peers: tuple[str, ...]
    libraries: tuple[Path, ...]

    def command(self) -> list[str]:
        arguments = [self.device, self.threads, self.seed, self.programs, " ".join(self.peers), *self.libraries]
        return [sys.executable, "-m", "bench.wide.server", *map(str, arguments)]


class Lane:
    """A worker, which is replaced if it dies, and the cases that it has checked."""

    def __init__(self, setting: SweepSetting) -> None:
        self.setting = setting
        self.worker = Worker(setting)
        self.checked: set[str] = set()

    def _ask(self, result: Result, request: str, *fields: object) -> dict[str, Any]:
        try:
            return self.worker.ask(request, result.name, *fields)
        except WorkerError as error:
            result.faults["sinter:" + request] = str(error)
            # A fault in a kernel leaves the process without a usable GPU.
            if not self.worker.alive or "CUDA" in str(error):
                self.worker.close()
                self.worker, self.checked = Worker(self.setting), set()
            return {}

    def check(self, result: Result) -> None:
        if reply := self._ask(result, "check"):
            result.faults, result.shapes, result.bytes = reply["faults"], reply["shapes"], reply["bytes"]
            self.checked.add(result.name)

    def time(self, result: Result, rounds: int, seconds: float) -> None:
        if result.name not in self.checked and not result.failures:
            self.check(result)
        if result.name in self.checked:
            for key, measured in self._ask(result, "time", rounds, seconds).get("seconds", {}).items():
                result.seconds[key] = min(measured, result.seconds.get(key, measured))


class Session:
    def __init__(self, sweep: Sweep, settings: list[SweepSetting], rounds: int) -> None:
        self.sweep, self.rounds = sweep, rounds
        self.started = time.monotonic()
        self.lanes = [Lane(setting) for setting in settings]
        self.lane_of: dict[tuple[str, int], Lane] = {}

    def progress(self, text: str) -> None:
        print(f"[{time.monotonic() - self.started:4.0f} s] {text}", file=sys.stderr, flush=True)

    def _check_side_by_side(self, results: list[Result]) -> None:
        counts = {lane.setting.threads for lane in self.lanes}
        queues = {n: iter([each for each in results if each.threads == n]) for n in counts}

        def work(lane: Lane) -> None:
            for result in queues[lane.setting.threads]:
                lane.check(result)
                self.lane_of[result.name, result.threads] = lane

        with ThreadPoolExecutor(len(self.lanes)) as pool:
            try:
                list(pool.map(work, self.lanes))
            finally:
                for queue in queues.values():
                    list(queue)  # ends the others' work after an interruption
        self.progress(f"checked {len(results)}")

    def _lane(self, result: Result) -> Lane:
        return self.lane_of.get((result.name, result.threads), self.lanes[0])

    def run(self, results: list[Result], again: int, path: Path) -> None:
        """Fills in these results of the sweep's, and times up to `again` of the worst a second time."""
        for lane in self.lanes:
            self.sweep.versions = lane.worker.wait_until_ready()
            if lane.setting.threads > 1:
                # It has started on the last cores, which may be the two threads of one.
                lane.worker.pin(sorted(os.sched_getaffinity(0)))
        self.progress(f"{len(results)} cases; {self.sweep.versions}")
        results = sorted(results, key=lambda result: result.name.endswith("/small"))
        for start in range(0, len(results), WAVE):
            wave = results[start : start + WAVE]
            if len(self.lanes) > 1:
                self._check_side_by_side(wave)
            for result in sorted(wave, key=lambda result: self.lanes.index(self._lane(result))):
                self._lane(result).time(result, self.rounds, ROUND_SECONDS)
            self.sweep.save(path)
            self.progress(f"timed {start + len(wave)}")
        for result in self.sweep.compared[:again]:
            if result.lead() < LEVEL and result in results:
                self._lane(result).time(result, self.rounds, 3 * ROUND_SECONDS)
        self.progress("done")

    def close(self) -> None:
        for lane in self.lanes:
            lane.worker.close()
