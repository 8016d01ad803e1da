"""The sweep's rows for files, sparse matrices from triplets, and the tool: their data, and each way to do the work.

The peers give what Sinter gives: a row-major array in the machine's byte order, or a sorted CSR matrix.
"""

import ctypes
import functools
import os
import struct
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from bench.wide.native import SinterError
from bench.wide.results import FLOOR

Way = Callable[[], Any]
ALIGNMENT = 256
KALDI_HEADER = struct.Struct("<5sBiBi")  # the marker and token, and each size after its width


@dataclass
class Ways:
    about: str
    sinter: Way
    result: Way  # what Sinter's way has just made, for comparison
    wanted: Any
    others: dict[str, Way] = field(default_factory=dict)
    tolerance: float = 0


@dataclass
class Bench:
    """What a row works with. `output` is removed before each call."""

    library: ctypes.CDLL
    tool: Path
    folder: Path
    is_large: bool
    draw: np.random.Generator
    threads: int

    @property
    def input(self) -> Path:
        return self.folder / "input"

    @property
    def output(self) -> Path:
        return self.folder / "d.npy"

    def call(self, name: str, *arguments: Any) -> Way:
        function = getattr(self.library, f"files_{name}")
        converted = [bytes(each) if isinstance(each, Path) else each for each in arguments]

        def run() -> None:
            if function(*converted) != 0:
                raise SinterError(self.library.sn_error().decode())

        return run

    def held(self, is_sparse: bool) -> Any:
        self.call("save_mtx" if is_sparse else "save_npy", self.output)()
        return _read_mtx(self.output) if is_sparse else np.load(self.output)

    def array(self, dtype: str, as_text: bool = False) -> Any:
        rows, columns = (37, 53) if not self.is_large else (1001, 1003) if as_text else (3001, 4003)
        return self.draw.standard_normal((rows, columns), np.float64 if dtype == "f8" else np.float32)

    def triplets(self) -> tuple[int, Any, Any, Any]:
        size, count = (100_003, 1_500_000) if self.is_large else (211, 900)
        rows, columns = self.draw.integers(0, size, (2, count), np.int32)
        return size, rows, columns, self.draw.standard_normal(count)


def _csr(size: int, rows: Any, columns: Any, values: Any) -> Any:
    from scipy.sparse import csr_array

    return csr_array((values, (rows, columns)), shape=(size, size))


def _read_mtx(path: Path) -> Any:
    from scipy.io import mmread

    matrix = mmread(path)
    return matrix if isinstance(matrix, np.ndarray) else matrix.tocsr()


def _writing(path: Path, write: Callable[[Any], Any]) -> Way:
    """Through an open file, since the peers would add an extension to its name."""

    def run() -> None:
        with path.open("wb") as file:
            write(file)

    return run


def _write_mtx(matrix: Any, symmetry: str = "general") -> Callable[[Any], Any]:
    from scipy.io import mmwrite

    return lambda file: mmwrite(file, matrix, symmetry=symmetry)


def _write_kaldi(x: Any, as_text: bool) -> Callable[[Any], Any]:
    if as_text:
        return lambda file: np.savetxt(file, x, "%.9g", header=" [", footer="]", comments="")
    return lambda file: (file.write(KALDI_HEADER.pack(b"\0BFM ", 4, x.shape[0], 4, x.shape[1])), x.tofile(file))


def _read_bytes(file: Any, count: int) -> Any:
    """Into memory aligned as Sinter's is. Some processors copy at a third of the speed to where malloc puts it."""
    memory = np.empty(count + ALIGNMENT, np.uint8)
    aligned = memory[-memory.ctypes.data % ALIGNMENT :][:count]
    file.readinto(aligned.data)
    return aligned


def _read_file(path: Path, count: int) -> None:
    with path.open("rb", buffering=0) as file:
        _read_bytes(file, count)


def _read_kaldi(path: Path, as_text: bool) -> Any:
    if as_text:
        return np.loadtxt(path, skiprows=1, comments="]", encoding="latin1")
    with path.open("rb") as file:
        _, _, rows, _, columns = KALDI_HEADER.unpack(file.read(KALDI_HEADER.size))
        return _read_bytes(file, 4 * rows * columns).view(np.float32).reshape(rows, columns)


def _about(x: Any, path: Path) -> str:
    return f"{'x'.join(map(str, x.shape))}, {path.stat().st_size / 1e6:.3g} MB"


def _load(b: Bench, write: Callable[[Any], Any], peer: str, read: Callable[[Path], Any]) -> Ways:
    """The floor reads the file's bytes into new memory."""
    _writing(b.input, write)()
    wanted = read(b.input)
    result = functools.partial(b.held, not isinstance(wanted, np.ndarray))
    floor = functools.partial(_read_file, b.input, b.input.stat().st_size)
    others: dict[str, Way] = {peer: lambda: read(b.input), FLOOR: floor}
    return Ways(_about(wanted, b.input), b.call("load", b.input), result, wanted, others)


def _save(b: Bench, x: Any, save: Way, peer: str, write: Callable[[Any], Any], read: Callable[[Path], Any]) -> Ways:
    """The floor writes the bytes of Sinter's file."""
    _writing(b.input, (lambda file: np.save(file, x)) if isinstance(x, np.ndarray) else _write_mtx(x))()
    b.call("load", b.input)()
    save()
    contents = np.fromfile(b.output, np.uint8)
    others = {peer: _writing(b.output, write), FLOOR: lambda: contents.tofile(b.output)}
    return Ways(_about(x, b.output), save, lambda: read(b.output).astype(x.dtype), x, others)


def _load_npy(b: Bench, stored: Callable[[Any], Any], convert: Callable[[Any], Any]) -> Ways:
    x = stored(b.array("f4"))
    return _load(b, lambda file: np.save(file, x), "numpy:load", lambda path: convert(np.load(path)))


def _save_npy(b: Bench) -> Ways:
    x = b.array("f4")
    return _save(b, x, b.call("save_npy", b.output), "numpy:save", lambda file: np.save(file, x), np.load)


def _load_mtx(b: Bench, matrix: Any, symmetry: str) -> Ways:
    return _load(b, _write_mtx(matrix, symmetry), "scipy:mmread", _read_mtx)


def _save_mtx(b: Bench, x: Any) -> Ways:
    return _save(b, x, b.call("save_mtx", b.output), "scipy:mmwrite", _write_mtx(x), _read_mtx)


def _symmetric(x: Any) -> Any:
    square = x[: min(x.shape), : min(x.shape)]
    return square + square.T


def _load_kaldi(b: Bench, as_text: bool) -> Ways:
    write = _write_kaldi(b.array("f4", as_text), as_text)
    return _load(b, write, "numpy:read", lambda path: _read_kaldi(path, as_text))


def _save_kaldi(b: Bench, as_text: bool) -> Ways:
    x, save = b.array("f4", as_text), b.call("save_kaldi", b.output, as_text)
    return _save(b, x, save, "numpy:write", _write_kaldi(x, as_text), lambda path: _read_kaldi(path, as_text))


def _from_triplets(b: Bench) -> Ways:
    size, *arrays = b.triplets()
    count = len(arrays[0])
    assemble = b.call("assemble", ctypes.c_int64(size), ctypes.c_int64(count), *(each.ctypes for each in arrays))
    peer = functools.partial(_csr, size, *arrays)
    about = f"{size}x{size}, {count} entries"
    return Ways(about, assemble, lambda: b.held(is_sparse=True), peer(), {"scipy:csr_array": peer}, 1e-14)


def _eval(b: Bench) -> Ways:
    """From the start of a process to its exit, with a file in and a file out."""
    x = b.array("f4")
    _writing(b.input, lambda file: np.save(file, x))()
    ours = [b.tool, "eval", "d = tanh(2*x + 1)", f"x={b.input}", "--device", "cpu", "--out", b.folder]
    script = "import sys, numpy as np; np.save(sys.argv[2], np.tanh(2*np.load(sys.argv[1]) + 1))"
    environment = os.environ | dict.fromkeys(("SINTER_THREADS", "OPENBLAS_NUM_THREADS"), str(b.threads))

    def process(command: list[Any]) -> Way:
        return lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=environment)

    others = {"numpy:process": process([sys.executable, "-c", script, b.input, b.output])}
    return Ways(_about(x, b.input), process(ours), lambda: np.load(b.output), np.tanh(2 * x + 1), others, 1e-6)


# By FAMILY/ROW/DTYPE. Collections list the entries of a coordinate file by columns.
ROWS: dict[str, Callable[[Bench], Ways]] = {
    "file/load_npy/f32": lambda b: _load_npy(b, np.asarray, np.asarray),
    "file/load_npy/bool": lambda b: _load_npy(b, lambda x: np.tile(x > 0, 4), np.asarray),
    "file/load_npy_fortran/f32": lambda b: _load_npy(b, np.asfortranarray, np.ascontiguousarray),
    "file/load_npy_swapped/f32": lambda b: _load_npy(
        b, lambda x: x.astype(x.dtype.newbyteorder()), lambda x: x.byteswap(inplace=True).view(np.float32)
    ),
    "file/load_npy_i16/i32": lambda b: _load_npy(b, lambda x: (999 * x).astype(np.int16), lambda x: x.astype(np.int32)),
    "file/save_npy/f32": _save_npy,
    "file/load_mtx_coordinate/f64": lambda b: _load_mtx(b, _csr(*b.triplets()).tocsc(), "general"),
    "file/load_mtx_coordinate_symmetric/f64": lambda b: _load_mtx(
        b, _symmetric(_csr(*b.triplets())).tocsc(), "symmetric"
    ),
    "file/load_mtx_array/f64": lambda b: _load_mtx(b, b.array("f8", as_text=True), "general"),
    "file/load_mtx_array_symmetric/f64": lambda b: _load_mtx(b, _symmetric(b.array("f8", as_text=True)), "symmetric"),
    "file/save_mtx_coordinate/f64": lambda b: _save_mtx(b, _csr(*b.triplets())),
    "file/save_mtx_array/f64": lambda b: _save_mtx(b, b.array("f8", as_text=True)),
    "file/load_kaldi/f32": lambda b: _load_kaldi(b, as_text=False),
    "file/load_kaldi_text/f64": lambda b: _load_kaldi(b, as_text=True),
    "file/save_kaldi/f32": lambda b: _save_kaldi(b, as_text=False),
    "file/save_kaldi_text/f32": lambda b: _save_kaldi(b, as_text=True),
    "sparse/from_triplets/f64": _from_triplets,
    "tool/eval/f32": _eval,
}
