"""What the command lines of the benchmark and of the wide sweep share."""

import argparse
import os
import re
import signal
from collections.abc import Callable, Iterable
from pathlib import Path


def names(known: Iterable[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        for name in text.split(","):
            if name not in known:
                raise argparse.ArgumentTypeError(f"'{name}' is not one of {', '.join(known)}")
        return text.split(",")

    return parse


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def processor() -> str:
    found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{found[1] if found else os.uname().machine}, {len(os.sched_getaffinity(0))} cores"


def stop_on_time_limit() -> None:
    """A time limit ends the run as Ctrl-C does, with a report of what it has. `timeout` sends its signal twice."""

    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGTERM, lambda *_: None)
        raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, interrupt)
