"""What a worker does with a case: `check` tries each contender's ways, and `time` times those that were right."""

import functools
import gc
import itertools
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from bench.batch import Batch
from bench.wide import table
from bench.wide.contender import Contender, Runner, Way
from bench.wide.native import Sinter
from bench.wide.operands import Operands
from bench.wide.peers import PEERS
from bench.wide.results import FLOOR, is_peer

HOPELESS = 1.6  # a peer's way that takes this many times as long as the best peer's is timed no further
SHORT_SECONDS = 0.005  # a shorter call is timed in batches, after another call that warms the caches
LONG_SECONDS = 0.02  # a longer call is timed only twice
SPIN_SECONDS = 0.03  # OpenBLAS's threads spin for about this long after their work
GPU_CACHE_BYTES = 2 << 30  # of freed memory that PyTorch may keep, since other workers share the GPU


class Stopwatch:
    """Times one way in rounds, and keeps the fastest. The first round is a single call."""

    def __init__(self, runner: Runner, clock: Callable[[], float], device: str, round_seconds: float) -> None:
        self._runner, self._clock, self._device, self._round_seconds = runner, clock, device, round_seconds
        self._batch: Batch | None = None
        self.seconds = math.inf

    def _time_calls(self, calls: int) -> float:
        started = self._clock()
        self._runner(calls)
        return self._clock() - started

    def round(self) -> None:
        is_first = self.seconds == math.inf
        self.seconds = min(self.seconds, self._time_calls(1))
        if not is_first and self.seconds < SHORT_SECONDS:
            self._batch = self._batch or Batch(self._time_calls, self._device, self._round_seconds)
            self.seconds = min(self.seconds, self._batch.sample())


@dataclass
class Checked:
    result: tuple[tuple[int, ...], Any]  # d's shape and dtype
    ways: dict[str, Way]  # those that are right, as "contender:way"


class Trials:
    def __init__(self, sinter: Sinter, peers: list[str], device: str, threads: int, seed: int) -> None:
        self.sinter, self.device, self.threads, self.seed = sinter, device, threads, seed
        torch.set_num_threads(threads)
        torch.set_grad_enabled(False)
        self.contenders: dict[str, Contender] = {"sinter": sinter} | {name: PEERS[name](device) for name in peers}
        sinter.open(device, threads)
        versions = [each.version for each in self.contenders.values()]
        self.version = "; ".join([torch.cuda.get_device_name(), *versions] if device == "cuda" else versions)
        self._checked: dict[str, Checked] = {}
        self._operands: Operands | None = None

    def _load(self, name: str) -> Operands:
        if not self._operands or self._operands.case.name != name:
            self.sinter.drop()
            self._operands = None
            gc.collect()
            gc.freeze()  # keeps the next collection short
            if self.device == "cuda" and torch.cuda.memory_reserved() > GPU_CACHE_BYTES:
                torch.cuda.empty_cache()
            self._operands = Operands(table.find(name, self.device, self.seed))
        return self._operands

    def check(self, name: str) -> dict[str, Any]:
        """Gives the "faults" of the ways that cannot be timed."""
        operands = self._load(name)
        checked = self._checked[name] = Checked(operands.expect(), {})
        operands.add_result(*checked.result)
        faults = {}
        for label, contender in self.contenders.items():
            for how, way in contender.ways(operands.case).items():
                key = f"{label}:{how}"
                # A new result that is in order needs no copy.
                if how.endswith("copy") and key.removesuffix("copy") + "new" in checked.ways:
                    continue
                if fault := _fault(contender, way, operands):
                    faults[key] = fault
                else:
                    checked.ways[key] = way
        return {"faults": faults, "shapes": operands.shapes, "bytes": operands.traffic}

    def time(self, name: str, rounds: str, seconds: str) -> dict[str, Any]:
        """Gives the "seconds" of a call for each way."""
        checked, operands = self._checked[name], self._load(name)
        operands.add_result(*checked.result)
        operands.reset()
        # One thread's time on the processor leaves out what other programs take from it.
        clock = time.process_time if self.device == "cpu" and self.threads == 1 else time.perf_counter
        watch = functools.partial(Stopwatch, clock=clock, device=self.device, round_seconds=float(seconds))
        watches = {key: watch(way(operands.tensors)) for key, way in checked.ways.items()}
        if self.threads > 1:
            for _, keys in itertools.groupby(watches, lambda key: key.partition(":")[0]):
                time.sleep(SPIN_SECONDS)
                _interleave({key: watches[key] for key in keys}, int(rounds))
        else:
            _interleave(watches, int(rounds))
        if self.threads == 1 and not operands.case.crosses_devices:
            # It has memory of its own, which would push the others' out of the caches.
            watches[FLOOR] = watch(self.sinter.floor(operands.traffic))
            _interleave({FLOOR: watches[FLOOR]}, min(2, int(rounds)))
        return {"seconds": {key: each.seconds for key, each in watches.items()}}


def _fault(contender: Contender, way: Way, operands: Operands) -> str:
    operands.reset()
    try:
        result = contender.as_tensor(way(operands.tensors)(1))
    except Exception as error:  # not every library has every way
        return f"{type(error).__name__}: {error}"[:300]
    if not operands.is_stored(result):
        return "a view, or of another dtype"
    return "" if operands.is_right(result) else "wrong"


def _interleave(watches: dict[str, Stopwatch], rounds: int) -> None:
    for done in range(1 + rounds):
        best_peer = min((watch.seconds for key, watch in watches.items() if is_peer(key)), default=math.inf)
        # A first call may be slow for reasons that do not last.
        limit = max(10 * HOPELESS * best_peer, SHORT_SECONDS) if done < 2 else HOPELESS * best_peer
        for key, watch in watches.items():
            is_settled = done > 1 and watch.seconds > LONG_SECONDS
            if not is_settled and (not is_peer(key) or watch.seconds <= limit):
                watch.round()
