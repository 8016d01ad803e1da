"""The wide sweep's command line."""

import argparse
import contextlib
import os
import re
import sys
from pathlib import Path

from bench.options import names, positive, processor, stop_on_time_limit
from bench.wide import native, report, table
from bench.wide.results import Result, Sweep
from bench.wide.session import Session, SweepSetting
from bench.worker import ROOT, WorkerError

PEERS = {"cpu": ("numpy", "torch", "jax"), "cuda": ("torch", "jax")}
EXAMPLES = """examples:
  ./run bench wide cpu                         every case
  ./run bench wide cuda 'reduce/.*/large'      the large reductions
  ./run bench wide cpu argmax --reuse old.json Sinter alone, against the peers' times in an earlier run
"""


def sizes(text: str) -> list[str]:
    if not re.fullmatch(r"((small|large|[1-9]\d{2,}),)+", text + ","):
        raise argparse.ArgumentTypeError(f"'{text}' is not a list of small, large and numbers from 100")
    return text.split(",")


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
    add("--sizes", type=sizes, default="small,large", help="small, large or numbers of elements")
    add("--seed", type=int, default=1, help="from which the shapes are drawn")
    add("--threads", type=positive, default=1, help="on the CPU")
    add("--peers", type=names(PEERS["cpu"]), help="by default all that the device has")
    add("--reuse", type=Path, metavar="FILE", help="time only Sinter, and take the peers' times from these results")
    add("--rounds", type=positive, default=3, help="the fastest counts")
    add("--again", type=int, default=60, metavar="N", help="time up to N of the worst cases a second time")
    add("--top", type=positive, default=60, metavar="N", help="how many cases to print")
    add("--by-floor", action="store_true", help="rank by the ratio to the floor")
    add("--ways", action="store_true", help="also print every way's time, or why it has none")
    add("--json", type=Path, metavar="FILE", help="where the results go; build/bench/wide-DEVICE.json by default")
    add("--report", type=Path, metavar="FILE", help="time nothing, and report these saved results")
    add("--programs", type=Path, metavar="DIR", default=ROOT / "build/bench", help="where libsweep.so is")
    return parser


def measure(args: argparse.Namespace, cases: list[table.Case]) -> Sweep:
    sweep = Sweep(args.device, args.seed, processor(), reuses_peers=bool(args.reuse))
    sweep.results = [Result(case.name, args.threads) for case in cases]
    peers = tuple(peer for peer in PEERS[args.device] if peer in (args.peers or [peer]) and not args.reuse)
    if args.reuse:
        saved = Sweep.load(args.reuse)
        times = {(each.name, each.threads): each.peers for each in saved.results if saved.seed == args.seed}
        for result in sweep.results:
            result.seconds = times.get((result.name, result.threads), {})
    programs = args.programs.resolve()
    libraries = tuple(native.compile_calls(programs, cases))
    setting = SweepSetting("sweep", args.device, args.threads, programs, args.seed, peers, libraries)
    # On the GPU, compiling takes longer than timing.
    workers = 1 if args.device == "cpu" else min(len(os.sched_getaffinity(0)), 1 + len(cases) // 8, 14)
    with contextlib.closing(Session(sweep, [setting] * workers, args.rounds)) as session:
        with contextlib.suppress(KeyboardInterrupt):
            session.run(0 if args.reuse else args.again)
    sweep.save(args.json or programs / f"wide-{args.device}.json")
    return sweep


def main() -> int:
    parser = command_line()
    args = parser.parse_intermixed_args()
    stop_on_time_limit()
    cases = [case for case in table.cases(args.device, args.sizes, args.seed) if args.cases.search(case.name)]
    if not cases:
        parser.error("no case has such a name; --list gives them all")
    if args.list:
        print("\n".join(f"{case.name:44} {case.formula}" for case in cases))
        return 0
    try:
        sweep = Sweep.load(args.report) if args.report else measure(args, cases)
    except (OSError, WorkerError) as error:
        parser.error(str(error))
    sweep.results = [each for each in sweep.results if args.cases.search(each.name)]
    if args.ways:
        for each in sweep.results:
            print(each.name, {key: round(seconds * 1e6, 2) for key, seconds in each.seconds.items()})
            print("".join(f"    {key}: {fault[:150]!r}\n" for key, fault in each.faults.items()), end="")
    print(report.ranking(sweep, args.top, args.by_floor))
    return int(any(each.failures for each in sweep.results))


if __name__ == "__main__":
    sys.exit(main())
