"""Sinter's ways to compute a case. Each runs in a C loop, over the memory of the case's PyTorch tensors."""

import ctypes
import functools
import hashlib
import os
import subprocess
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from bench.wide import macros
from bench.wide.cases import DTYPES, PACKED_LAWS, Case
from bench.wide.contender import Contender, Runner, Tensors, Way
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
        includes = [f"-I{folder}" for folder in (ROOT / "include", ROOT / "bench/native")]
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


def _address(x: Any) -> ctypes.c_void_p:
    return ctypes.c_void_p(x.data_ptr())


class Sinter(Contender):
    def __init__(self, programs: Path, libraries: list[str]) -> None:
        self._sweep = ctypes.CDLL(str(programs / "libsweep.so"))
        self._libraries = [ctypes.CDLL(library) for library in libraries]
        self._loaded: Tensors | None = None
        self._sweep.sn_error.restype = self._sweep.sweep_version.restype = ctypes.c_char_p

    def open(self, device: str, threads: int) -> None:
        self._check(self._sweep.sweep_open(device == "cuda", threads))
        self.version = self._sweep.sweep_version().decode()

    def _check(self, status: int) -> None:
        if status != 0:
            raise SinterError(self._sweep.sn_error().decode())

    def _wrap(self, position: int, x: Any, law: str) -> None:
        dtype = list(DTYPES.values()).index(str(x.dtype).removeprefix("torch."))
        shape = (ctypes.c_int64 * x.ndim)(*x.shape)
        if x.is_sparse_csr:
            arrays = map(_address, (x.values(), x.crow_indices(), x.col_indices()))
            count = ctypes.c_int64(len(x.values()))
            self._check(self._sweep.sweep_wrap_csr(position, dtype, shape, count, *arrays, law == "pattern"))
        else:
            self._check(self._sweep.sweep_wrap(position, _address(x), x.is_cuda, dtype, x.ndim, shape))
        if law in PACKED_LAWS:
            self._check(self._sweep.sweep_pack(position, law == "lower"))

    def _load(self, case: Case, tensors: Tensors) -> None:
        """A packed d is a copy, so it is made again from the d that has been reset."""
        laws = {operand.name: operand.law for operand in case.operands}
        for position, name in enumerate(case.sinter_names):
            if tensors is not self._loaded or (name == "d" and laws.get(name) in PACKED_LAWS):
                self._wrap(position, tensors[name], laws.get(name, ""))
        self._loaded = tensors

    def drop(self) -> None:
        """Call it before the operands' memory is freed."""
        self._sweep.sweep_drop()
        self._loaded = None

    def _runner(self, function: Any, result: Any) -> Runner:
        def run(calls: int) -> Any:
            self._check(self._sweep.sweep_repeat(function, calls))
            return result

        return run

    def _bind(self, case: Case, interface: str, body: str, tensors: Tensors) -> Runner:
        self._load(case, tensors)
        symbol = f"call_{_digest(body)}"
        function = next(getattr(library, symbol) for library in self._libraries if hasattr(library, symbol))
        if interface == "plan":
            self._sweep.sweep_drop_plan()
            self._check(function())
            function = self._sweep.sweep_run_plan
        return self._runner(function, tensors["d"])

    def ways(self, case: Case) -> dict[str, Way]:
        return {name: functools.partial(self._bind, case, name, body) for name, body in macros.functions(case).items()}

    def as_tensor(self, result: Any) -> Any:
        self._check(self._sweep.sweep_fetch())
        return result

    def floor(self, traffic: int) -> Runner:
        """A bare copy that moves as many bytes."""
        self._check(self._sweep.sweep_size_copy(ctypes.c_size_t(traffic // 2)))
        return self._runner(self._sweep.sweep_copy, None)
