"""A worker process of the sweep: python -m bench.wide.server DEVICE THREADS SEED PROGRAMS PEERS LIBRARY...

It holds every contender, and speaks as the workers of bench/worker.py do. Its requests are:

    check CASE                compiles and runs each way, and gives those of Sinter's that are "wrong" or "failed"
    time CASE ROUNDS SECONDS  gives the "seconds" of a call for each way that was right, in its fastest round
"""

import gc
import math
import os
import sys
import time
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bench.wide import table
from bench.wide.cases import Case
from bench.wide.native import Sinter
from bench.worker import serve

if TYPE_CHECKING:
    from bench.wide.operands import Operands
    from bench.wide.peers import Runner, Way

HOPELESS = 1.6  # a peer's way that takes this many times as long as the best peer's is timed no further
SPIN_SECONDS = 0.04  # a library's threads spin for about this long after their work


@dataclass
class Checked:
    result: tuple[tuple[int, ...], Any]  # d's shape and dtype
    ways: dict[str, "Way"]  # those that are right, as "contender:way"
    seconds: dict[str, float]  # of a first call, where that compiles nothing


class Server:
    def __init__(
        self, device: str, threads: int, seed: int, programs: Path, peers: list[str], libraries: list[str]
    ) -> None:
        self.device, self.threads, self.seed = device, threads, seed
        self.sinter = Sinter(programs, libraries, device, threads)
        import torch

        from bench.wide.peers import PEERS

        torch.set_num_threads(threads)
        torch.set_grad_enabled(False)
        self.contenders: dict[str, Any] = {"sinter": self.sinter} | {
            name: PEERS[name](device, threads) for name in peers
        }
        self.version = "; ".join(f"{name} {each.version}" for name, each in self.contenders.items())
        if device == "cuda":
            self.version += f"; {torch.cuda.get_device_name()}"
        self.checked: dict[str, Checked] = {}
        self.operands: Operands | None = None

    def _seconds(self, runner: "Runner", calls: int) -> float:
        # One thread's time on the processor leaves out what other programs take from it.
        clock = time.process_time if self.device == "cpu" and self.threads == 1 else time.perf_counter
        started = clock()
        runner(calls)
        return (clock() - started) / calls

    def _load(self, name: str) -> "Operands":
        from bench.wide.operands import Operands

        if not self.operands or self.operands.case.name != name:
            self.operands = None
            gc.collect()
            gc.freeze()  # keeps the next collection short
            cases = table.cases(self.device, [name.rpartition("/")[2]], self.seed)
            self.operands = Operands(next(case for case in cases if case.name == name))
        return self.operands

    def _try(self, contender: Any, way: "Way", operands: "Operands") -> tuple[str, float]:
        """Gives what is wrong with a way, if anything, and the time of its first call."""
        operands.reset()
        try:
            runner = way(operands.tensors)
            started = time.perf_counter()
            result = runner(1)
            seconds = time.perf_counter() - started
            result = contender.as_tensor(result)
        except Exception as error:  # not every library has every way
            return f"{type(error).__name__}: {error}", 0
        if not operands.is_stored(result):
            return "a view, or of another dtype", 0
        return "" if operands.is_right(result) else "wrong", seconds

    def check(self, name: str) -> dict[str, Any]:
        operands = self._load(name)
        case: Case = operands.case
        checked = self.checked[name] = Checked(operands.expect(), {}, {})
        operands.add_result(*checked.result)
        self.sinter.load(case, operands.tensors)
        faults = {}
        for label, contender in self.contenders.items():
            for how, way in contender.ways(case).items():
                key = f"{label}:{how}"
                # A new result that is in order needs no copy.
                if how.endswith("copy") and key.removesuffix("copy") + "new" in checked.ways:
                    continue
                fault, seconds = self._try(contender, way, operands)
                if fault:
                    faults[key] = fault
                else:
                    checked.ways[key], checked.seconds[key] = way, seconds
        shapes = " ".join(f"{each}{list(operands.tensors[each].shape)}" for each in case.names).replace(", ", ",")
        return {"faults": faults, "shapes": shapes, "bytes": operands.traffic}

    def time(self, name: str, rounds: str, seconds: str) -> dict[str, Any]:
        checked, operands = self.checked[name], self._load(name)
        operands.add_result(*checked.result)
        operands.reset()
        self.sinter.load(operands.case, operands.tensors)
        runners = {key: way(operands.tensors) for key, way in checked.ways.items()}
        runners["floor:copy"] = self.sinter.floor(operands.traffic)
        best = dict.fromkeys(runners, math.inf)
        calls = dict.fromkeys(runners, 1)
        # The first two rounds are single calls, which warm up and tell how many calls fill a round.
        for done in range(int(rounds) + 2):
            for key, runner in runners.items():
                leader = min((t for other, t in best.items() if not other.startswith(("sinter", "floor"))), default=0)
                if (
                    done >= 2
                    and not key.startswith(("sinter", "floor"))
                    and best[key] > HOPELESS * leader
                    and (done > 2 or calls[key] == 1)
                ):
                    continue
                if done == 1 and best[key] > float(seconds):
                    continue
                if self.threads > 1:
                    time.sleep(SPIN_SECONDS)
                    runner(1)
                best[key] = min(best[key], self._seconds(runner, calls[key]))
                if done >= 1:
                    calls[key] = math.ceil(float(seconds) / best[key])
        return {"seconds": best}


def main() -> None:
    device, threads, seed, programs, peers, *libraries = sys.argv[1:]
    if device == "cpu" and "jax" in peers:
        # JAX has no setting for its threads, and starts one for each core that it may use.
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-int(threads) :])
    warnings.simplefilter("ignore")
    serve(lambda: Server(device, int(threads), int(seed), Path(programs), peers.split(), libraries))


main()
