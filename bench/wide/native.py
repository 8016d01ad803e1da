"""Sinter's ways to compute a case. Each runs in a C loop, over the memory of the case's PyTorch tensors."""

import ctypes
import functools
import hashlib
import os
import subprocess
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from bench.wide import macros
from bench.wide.cases import Case
from bench.worker import ROOT

FUNCTIONS_IN_A_FILE = 100


class SinterError(Exception):
    pass


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _compile(programs: Path, bodies: list[str]) -> Path:
    """A file is compiled again only if its text or a header has changed."""
    headers = [*sorted((ROOT / "include/sinter").glob("*.h")), ROOT / "bench/native/sweep.h"]
    text = "".join(f"sn_status call_{_digest(body)}(void) {{\n{body}}}\n" for body in bodies)
    library = programs / "sweep-calls" / f"{_digest(text + ''.join(map(Path.read_text, headers)))}.so"
    if not library.exists():
        library.parent.mkdir(exist_ok=True)
        source, partial = library.with_suffix(".c"), library.with_suffix(f".{os.getpid()}")
        source.write_text('#include "sweep.h"\n' + text)
        includes = [f"-I{folder}" for folder in (ROOT / "include", ROOT / "bench/native", programs.parent / "include")]
        command = [*os.environ.get("CC", "cc").split(), "-O2", "-shared", "-fPIC", *includes, str(source)]
        subprocess.run([*command, str(programs / "libsweep.so"), "-lm", "-o", str(partial)], check=True)
        partial.rename(library)
    return library


def compile_calls(programs: Path, cases: Iterable[Case]) -> list[Path]:
    """Gives libraries that hold the cases' functions."""
    bodies = list(dict.fromkeys(body for case in cases for body in macros.functions(case).values()))
    files = [bodies[i : i + FUNCTIONS_IN_A_FILE] for i in range(0, len(bodies), FUNCTIONS_IN_A_FILE)]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return list(pool.map(functools.partial(_compile, programs), files))


class Sinter:
    """Load it before the peers, so that its symbols are not bound to their BLAS."""

    def __init__(self, programs: Path, libraries: list[str], device: str, threads: int) -> None:
        self.sweep = ctypes.CDLL(str(programs / "libsweep.so"))
        self.libraries = [ctypes.CDLL(library) for library in libraries]
        self.sweep.sn_error.restype = self.sweep.sweep_version.restype = ctypes.c_char_p
        self._check(self.sweep.sweep_open(device == "cuda", threads))
        self.version = self.sweep.sweep_version().decode()

    def _check(self, status: int) -> None:
        if status != 0:
            raise SinterError(self.sweep.sn_error().decode())

    def load(self, case: Case, tensors: dict[str, Any]) -> None:
        from bench.wide.vocabulary import TORCH_DTYPES

        self.sweep.sweep_drop()
        dtypes = [TORCH_DTYPES[name] for name in macros.DTYPES]
        for i, name in enumerate(case.names):
            x = tensors[name]
            shape = (ctypes.c_int64 * x.ndim)(*x.shape)
            data = ctypes.c_void_p(x.data_ptr())
            self._check(self.sweep.sweep_wrap(i, data, x.is_cuda, dtypes.index(x.dtype), x.ndim, shape))

    def _runner(self, function: Any, result: Any) -> Callable[[int], Any]:
        def run(calls: int) -> Any:
            self._check(self.sweep.sweep_repeat(function, calls))
            return result

        return run

    def _bind(self, interface: str, body: str, tensors: dict[str, Any]) -> Callable[[int], Any]:
        symbol = f"call_{_digest(body)}"
        function = next(getattr(library, symbol) for library in self.libraries if hasattr(library, symbol))
        if interface == "plan":
            self._check(function())
            function = self.sweep.sweep_run_plan
        return self._runner(function, tensors["d"])

    def ways(self, case: Case) -> dict[str, Callable[[dict[str, Any]], Callable[[int], Any]]]:
        """They use the operands of the latest `load`."""
        return {name: functools.partial(self._bind, name, body) for name, body in macros.functions(case).items()}

    def as_tensor(self, result: Any) -> Any:
        return result

    def floor(self, traffic: int) -> Callable[[int], Any]:
        """A bare copy that moves as many bytes."""
        self._check(self.sweep.sweep_size_copy(ctypes.c_size_t(traffic // 2)))
        return self._runner(self.sweep.sweep_copy, None)
