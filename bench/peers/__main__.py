"""A Python peer's worker process: python -m bench.peers CONTENDER DEVICE THREADS. See bench/worker.py."""

import gc
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from bench.oracle import STORAGE
from bench.patterns import Pattern
from bench.peers.peer import Arrays, Peer, Runner, Variant
from bench.suite import ROWS, SPARSE_OPERANDS, Case
from bench.worker import serve


def start(contender: str, device: str, threads: int) -> Peer:
    """Imports only the one library."""
    if contender == "jax":
        from bench.peers.with_jax import Jax

        return Jax(device, threads)
    if contender == "triton":
        from bench.peers.with_triton import Triton

        return Triton(device, threads)
    if contender in ("torch", "compile"):
        from bench.peers.with_torch import Compiled, Eager

        return Eager(device, threads) if contender == "torch" else Compiled(device, threads)
    if contender == "scipy":
        from bench.peers.with_scipy import Scipy

        return Scipy()
    from bench.peers.with_numpy import Numexpr, Numpy

    return Numpy() if contender == "numpy" else Numexpr()


class Server:
    """Has a method for each request."""

    def __init__(self, peer: Peer) -> None:
        self.peer, self.version = peer, peer.version
        self.variants: dict[Case, dict[str, Variant]] = {}
        self.arrays: Arrays = {}
        self.runners: dict[str, Runner] = {}

    def load(self, name: str, dtype: str, _formula: str, folder: str, *operands: str) -> dict[str, Any]:
        shapes = {operand[0]: tuple(map(int, operand.split()[1:])) for operand in operands}
        named = {axis: size for k, axes in ROWS[name].axes.items() for axis, size in zip(axes, shapes[k], strict=True)}
        self.case = Case(name, dtype, tuple(named[axis] for axis in "mnk" if axis in named), 0)
        self.folder = Path(folder)
        if self.case not in self.variants:
            self.variants[self.case] = self.peer.variants(self.case)
        if self.variants[self.case]:
            self.fill(list(shapes))
        return {"variants": list(self.variants[self.case])}

    def fill(self, names: list[str]) -> None:
        self.runners.clear()
        for name in names:
            period = np.fromfile(self.folder / name, STORAGE[self.case.dtype])
            if name in SPARSE_OPERANDS:
                pattern = Pattern.load(self.folder)
                values = self.peer.tile(period, pattern.indices.shape, self.case.dtype)
                self.arrays[name] = self.peer.sparse(values, pattern, self.case.shape(name))
            else:
                self.arrays[name] = self.peer.tile(period, self.case.shape(name), self.case.dtype)

    def runner(self, variant: str) -> Runner:
        if variant not in self.runners:
            self.runners[variant] = self.variants[self.case][variant](self.arrays)
        return self.runners[variant]

    def once(self, variant: str) -> dict[str, Any]:
        self.fill(self.case.row.results)
        return {"seconds": seconds(self.runner(variant), 1)}

    def read(self, name: str, start: str, count: str) -> bytes:
        return self.peer.read(self.arrays[name], int(start), int(count))

    def time(self, variant: str, calls: str) -> dict[str, Any]:
        runner = self.runner(variant)
        runner(1 + int(calls) // 4)
        return {"seconds": seconds(runner, int(calls))}

    def drop(self) -> dict[str, Any]:
        self.runners.clear()
        self.arrays.clear()
        # Freezing what is left keeps the next collection short.
        gc.collect()
        gc.freeze()
        self.peer.release()
        return {}


def seconds(runner: Runner, calls: int) -> float:
    started = time.perf_counter()
    runner(calls)
    return time.perf_counter() - started


serve(lambda: Server(start(sys.argv[1], sys.argv[2], int(sys.argv[3]))))
