"""The processes that do the timed work, one or more for each contender, and the protocol that they speak.

A request is a line of tab-separated fields, and its reply a line of JSON, which on failure has an "error":

    load ROW DTYPE FORMULA FOLDER OPERAND...   makes the operands, each "NAME SIZE...", by tiling FOLDER/NAME
                                               (a sparse one has the pattern in FOLDER/offsets and FOLDER/indices);
                                               gives the "variants": the contender's ways to compute the row
    once VARIANT                               resets the operands and makes one call; gives its "seconds"
    read NAME START COUNT                      gives a number of "bytes", which follow the line
    time VARIANT CALLS                         warms up, then gives the "seconds" of that many calls
    drop                                       frees the operands

A worker's first line, once it is ready, gives its "version".
"""

import contextlib
import gc
import json
import os
import select
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.oracle import Oracle

ROOT = Path(__file__).resolve().parent.parent
PATIENCE = 120  # seconds for one request

OURS = ("sinter", "floor")
PEERS = {
    "cpu": ("numpy", "numexpr", "torch", "compile", "jax", "eigen", "scipy"),
    "cuda": ("torch", "compile", "jax", "triton", "cusparse"),
}
SPARSE_PEERS = ("scipy", "cusparse")


class WorkerError(Exception):
    pass


@dataclass(frozen=True)
class Setting:
    """What a worker is started with."""

    contender: str
    device: str
    threads: int
    programs: Path  # the folder of sinter-bench and eigen-bench

    def command(self) -> list[str]:
        arguments = [self.contender, self.device, str(self.threads)]
        if self.contender in (*OURS, "cusparse"):
            return [str(self.programs / "sinter-bench"), *arguments]
        if self.contender == "eigen":
            return [str(self.programs / "eigen-bench"), *arguments]
        return [sys.executable, "-m", "bench.peers", *arguments]

    def environment(self) -> dict[str, str]:
        # A preset core type can cost OpenBLAS half its speed.
        environment = {k: v for k, v in os.environ.items() if k not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")}
        for library in ("OMP", "OPENBLAS", "MKL", "NUMEXPR"):
            environment[f"{library}_NUM_THREADS"] = str(self.threads or 1)
        if self.device == "cpu" and self.contender not in OURS:
            # Freed memory stays mapped, in huge pages, so that a peer's temporaries cost no page faults.
            tunables = {"mmap_max": 0, "trim_threshold": 1 << 40, "arena_max": 1, "hugetlb": 1}
            environment["GLIBC_TUNABLES"] = ":".join(f"glibc.malloc.{k}={v}" for k, v in tunables.items())
        return environment


def cores(threads: int) -> list[int]:
    """Those that every contender is timed on."""
    return sorted(os.sched_getaffinity(0))[-threads:]


class Worker:
    def __init__(self, setting: Setting, **environment: str) -> None:
        self.setting = setting
        self._version: str | None = None
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed by close)
        try:
            # A process group of its own lets a signal reach the compilers that it starts.
            self._process = subprocess.Popen(
                setting.command(),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                cwd=ROOT,
                env=setting.environment() | environment,
                preexec_fn=os.setpgrp,
            )
        except OSError as error:
            raise WorkerError(f"cannot start {error.filename}: {error.strerror}") from error

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def _signal(self, number: int) -> None:
        if self.alive:
            os.killpg(self._process.pid, number)

    def _receive(self) -> dict[str, Any]:
        assert self._process.stdout
        if not select.select([self._process.stdout], [], [], PATIENCE)[0]:
            self.kill()
            raise WorkerError(f"gave no answer in {PATIENCE} s")
        line = self._process.stdout.readline()
        if not line:
            status = self._process.wait()
            self._log.seek(0)
            last_words = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise WorkerError(f"ended with status {status}: {last_words}")
        reply: dict[str, Any] = json.loads(line)
        if "error" in reply:
            raise WorkerError(reply["error"])
        return reply

    def wait_until_ready(self) -> str:
        """Gives the contender's version."""
        if self._version is None:
            self._version = str(self._receive()["version"])
        return self._version

    def ask(self, *fields: object) -> dict[str, Any]:
        assert self._process.stdin
        self.wait_until_ready()
        with contextlib.suppress(BrokenPipeError):  # the reply tells
            os.write(self._process.stdin.fileno(), ("\t".join(map(str, fields)) + "\n").encode())
        return self._receive()

    def load(self, oracle: Oracle) -> list[str]:
        case = oracle.case
        operands = [" ".join([name, *map(str, case.shape(name))]) for name in case.row.axes]
        variants: list[str] = self.ask("load", case.row.kind, case.dtype, case.row.formula, oracle.folder, *operands)[
            "variants"
        ]
        return variants

    def error(self, oracle: Oracle) -> float:
        """Of the results of the latest `once`."""
        assert self._process.stdout
        contents = []
        for window in oracle.windows:
            size = self.ask("read", window.operand, window.start, len(window.expected))["bytes"]
            contents.append(self._process.stdout.read(size))
        return oracle.error(contents)

    def pin(self, allowed: list[int]) -> None:
        for thread in Path(f"/proc/{self._process.pid}/task").glob("*"):
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread.name), allowed)

    def pause(self) -> None:
        """Thread pools spin after their work, and would take the cores from the next contender."""
        if self.setting.device == "cpu":
            self._signal(signal.SIGSTOP)

    def resume(self) -> None:
        if self.setting.device == "cpu":
            self._signal(signal.SIGCONT)

    def kill(self) -> None:
        self._signal(signal.SIGKILL)
        self._process.wait()

    def close(self) -> None:
        self.kill()
        self._log.close()


def serve(start: Callable[[], Any]) -> None:
    """Runs a worker written in Python. `start` gives an object with a `version` and a method for each request."""
    # Whatever a library prints goes to the log.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    gc.disable()

    def send(reply: dict[str, Any] | bytes) -> None:
        header, content = ({"bytes": len(reply)}, reply) if isinstance(reply, bytes) else (reply, b"")
        replies.write(json.dumps(header).encode() + b"\n" + content)
        replies.flush()

    server = start()
    send({"version": server.version})
    for line in sys.stdin:
        request, *fields = line.rstrip("\n").split("\t")
        try:
            reply = getattr(server, request)(*fields)
        except Exception as error:  # a failure is a result
            reply = {"error": f"{type(error).__name__}: {error}"}
        send(reply)
