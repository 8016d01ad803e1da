"""Times the rows of file_rows.py. Their work is the kernel's as much as Sinter's, so the time is the clock's."""

import ctypes
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from bench.wide.file_rows import ROWS, Bench, Way, Ways
from bench.wide.native import SinterError
from bench.wide.results import Result

ROUND_SECONDS = 0.003
SINTER = "sinter:macros"


def names(sizes: list[str]) -> list[str]:
    return [f"{row}/{size}" for row in ROWS for size in ("small", "large") if size in sizes]


def _fastest_call(way: Way, bench: Bench) -> float:
    """A round. Each call makes a new file and takes new memory, and freeing that is part of it."""
    times: list[float] = []
    while sum(times) < ROUND_SECONDS:
        bench.output.unlink(missing_ok=True)
        start = time.perf_counter()
        way()
        times.append(time.perf_counter() - start)
    return min(times)


def _is_right(ways: Ways) -> bool:
    ways.sinter()
    found, wanted = ways.result(), ways.wanted
    if (found.shape, found.dtype) != (wanted.shape, wanted.dtype):
        return False
    return bool((abs(found - wanted).max() if ways.tolerance else (found != wanted).sum()) <= ways.tolerance)


def _measure(result: Result, bench: Bench, rounds: int) -> None:
    ways = ROWS[result.name.rpartition("/")[0]](bench)
    result.shapes = ways.about
    if not _is_right(ways):
        raise SinterError("the result is wrong")
    for _ in range(rounds):
        for key, way in {SINTER: ways.sinter, **ways.others}.items():
            result.seconds[key] = min(_fastest_call(way, bench), result.seconds.get(key, float("inf")))


def _set_threads(library: ctypes.CDLL, threads: int) -> None:
    from scipy.io import _fast_matrix_market

    library.sn_set_threads(threads)
    _fast_matrix_market.PARALLELISM = threads


def measure(results: list[Result], programs: Path, seed: int, rounds: int) -> None:
    """Fills in the results. The files lie in a temporary folder of the build, and so in the page cache."""
    library = ctypes.CDLL(str(programs / "libsweep.so"))
    library.sn_error.restype = ctypes.c_char_p
    # A program loads a file once, so it gains nothing from memory that is kept for reuse.
    library.sn_set_pool_limit(0, ctypes.c_size_t(0))
    for result in results:
        with tempfile.TemporaryDirectory(dir=programs) as folder:
            is_large, draw = result.name.endswith("/large"), np.random.default_rng(seed)
            bench = Bench(library, programs.parent / "sinter", Path(folder), is_large, draw, result.threads)
            try:
                _set_threads(library, result.threads)
                _measure(result, bench, rounds)
            except ImportError as error:
                result.faults["scipy"] = str(error)
            except (SinterError, subprocess.CalledProcessError) as error:
                result.faults[SINTER] = str(error)
            library.files_drop()
