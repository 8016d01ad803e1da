"""The wide sweep's command line."""

import argparse
import contextlib
import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from bench.options import names, positive, processor, stop_on_time_limit
from bench.wide import files, native, report, table
from bench.wide.cases import Case
from bench.wide.results import Result, Sweep
from bench.wide.session import Session, SweepSetting
from bench.worker import ROOT, WorkerError

PEERS = {"cpu": ("numpy", "torch", "jax"), "cuda": ("torch", "jax")}
SIZES = ["small", "large"]
MOST_GPU_WORKERS = 12  # each holds a few GB of the GPU's memory
EXAMPLES = """examples:
  ./run bench wide cpu                           every case
  ./run bench wide cuda 'reduce/.*/large'        the large reductions
  ./run bench wide cpu argmax --reuse old.json   Sinter alone, against the peers' times in an earlier run
  ./run bench wide cpu --scaling                 more threads
"""


def sizes(text: str) -> list[str]:
    if not re.fullmatch(r"((small|large|[1-9]\d{2,}),)+", text + ","):
        raise argparse.ArgumentTypeError(f"'{text}' is not a list of small, large and numbers from 100")
    return text.split(",")


def counts(text: str) -> list[int]:
    return sorted({positive(each) for each in text.split(",")})


def pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"'{text}' is not a regular expression: {error}") from error


def command_line() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="./run bench wide",
        description="Times every operation, dtype and layout beside the peers, and ranks the cases, worst first.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("device", choices=list(PEERS))
    add("cases", nargs="?", type=pattern, default="", help="a regular expression for FAMILY/ROW/DTYPE/SIZE")
    add("--list", action="store_true", help="time nothing, and list the cases")
    add("--compile", action="store_true", help="time nothing, and compile the cases' C; this needs no peers")
    add("--sizes", type=sizes, default=SIZES, help="small, large or numbers of elements")
    add("--seed", type=int, default=1, help="from which the shapes are drawn")
    add("--threads", type=counts, default=[1], help="on the CPU; with several counts, a table compares them")
    add("--scaling", action="store_true", help="a dozen large cases on 1, 2, 4 and so on up to all the cores")
    add("--peers", type=names(PEERS["cpu"]), help="by default all that the device has")
    add("--reuse", type=Path, metavar="FILE", help="time only Sinter, and take the peers' times from these results")
    add("--rounds", type=positive, default=3, help="the fastest counts")
    add("--again", type=int, default=60, metavar="N", help="time up to N of the worst cases a second time")
    add("--top", type=positive, default=60, metavar="N", help="how many cases to print")
    add("--by-floor", action="store_true", help="rank by the ratio to the floor")
    add("--ways", action="store_true", help="also print every way's time, or why it has none")
    add("--json", type=Path, metavar="FILE", help="where the results go; build/bench/wide-DEVICE.json by default")
    add("--report", type=Path, metavar="FILE", help="time nothing, and report these saved results")
    add("--docs", action="store_true", help="also put the summary into docs/performance.md")
    add("--programs", type=Path, metavar="DIR", default=ROOT / "build/bench", help="where libsweep.so is")
    return parser


def selected_cases(args: argparse.Namespace) -> list[Case]:
    cases = [case for case in table.cases(args.device, args.sizes, args.seed) if args.cases.search(case.name)]
    if args.scaling:
        return [case for case in cases if case.name.removesuffix("/large") in table.SCALING]
    return cases


def selected_files(args: argparse.Namespace) -> list[str]:
    """The names of the cases that are timed in this process, with their peers."""
    is_wanted = args.device == "cpu" and not args.scaling
    return [name for name in files.names(args.sizes) if is_wanted and args.cases.search(name)]


def settings(args: argparse.Namespace, cases: list[Case], thread_counts: list[int]) -> list[SweepSetting]:
    """On the CPU, a worker for each number of threads. On the GPU, several, since compiling is most of the work."""
    peers = tuple(peer for peer in PEERS[args.device] if peer in (args.peers or [peer]) and not args.reuse)
    programs = args.programs.resolve()
    libraries = tuple(native.compile_calls(programs, cases))
    if args.device == "cuda":
        thread_counts = [1] * min(len(os.sched_getaffinity(0)), 1 + len(cases) // 4, MOST_GPU_WORKERS)
    return [SweepSetting("sweep", args.device, n, programs, args.seed, peers, libraries) for n in thread_counts]


def reuse_peers(sweep: Sweep, saved: Sweep) -> None:
    if (saved.device, saved.seed) != (sweep.device, sweep.seed):
        raise ValueError(f"the saved times are for {saved.device} and seed {saved.seed}")
    times = {(each.name, each.threads): each.peers for each in saved.results}
    for result in sweep.results:
        result.seconds = times.get((result.name, result.threads), {})


def measure(args: argparse.Namespace, cases: list[Case]) -> Sweep:
    thread_counts = [2**i for i in range(len(os.sched_getaffinity(0)).bit_length())] if args.scaling else args.threads
    of_cases = [Result(case.name, threads) for case in cases for threads in thread_counts]
    of_files = [Result(name, threads) for name in selected_files(args) for threads in thread_counts]
    is_changed = args.cases.pattern or args.peers or args.reuse or (args.sizes, args.threads) != (SIZES, [1])
    sweep = Sweep(args.device, args.seed, processor(), is_standard=not is_changed, results=of_cases + of_files)
    if args.reuse:
        reuse_peers(sweep, Sweep.load(args.reuse))
    path = args.json or args.programs / f"wide-{'scaling' if args.scaling else args.device}.json"
    sweep.save(path)
    with contextlib.suppress(KeyboardInterrupt):
        if cases:
            with contextlib.closing(Session(sweep, settings(args, cases, thread_counts), args.rounds)) as session:
                session.run(of_cases, 0 if args.reuse else args.again, path)
        if of_files:
            files.measure(of_files, args.programs.resolve(), args.seed, args.rounds)
    sweep.save(path)
    return sweep


def show(args: argparse.Namespace, sweep: Sweep) -> None:
    shown = replace(sweep, results=[each for each in sweep.results if args.cases.search(each.name)])
    if args.ways:
        print(report.ways(shown))
    print(report.ranking(shown, args.top, args.by_floor))
    if shown.compared and (shown.varies_threads or not args.cases.pattern):
        print(f"\n{report.markdown(shown)}", end="")
    if args.docs:
        report.update_page(ROOT / "docs/performance.md", sweep)


def main() -> int:
    parser = command_line()
    args = parser.parse_intermixed_args()
    if args.device == "cuda" and (args.scaling or args.threads != [1]):
        parser.error("threads are for the CPU")
    stop_on_time_limit()
    cases = selected_cases(args)
    if not (cases or selected_files(args) or args.report):
        parser.error("no case has such a name; --list gives them all")
    if args.list:
        lines = [f"{case.name:44} {case.spell(case.row.call) or case.formula}" for case in cases]
        print("\n".join([*lines, *selected_files(args)]))
        return 0
    try:
        if args.compile:
            native.compile_calls(args.programs.resolve(), cases)
            return 0
        sweep = Sweep.load(args.report) if args.report else measure(args, cases)
        show(args, sweep)
    except (OSError, ValueError, WorkerError, subprocess.CalledProcessError) as error:
        parser.exit(2, f"{parser.prog}: {error}\n")
    return int(not sweep.is_complete)


if __name__ == "__main__":
    sys.exit(main())
