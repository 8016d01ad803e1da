"""The benchmark's command line."""

import argparse
import contextlib
import re
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from bench import report, suite
from bench.measure import Options, Session
from bench.options import names, positive, processor, stop_on_time_limit
from bench.results import Results
from bench.suite import Case
from bench.worker import OURS, PEERS, ROOT

VARIANTS = ("macros", "formula", "plan", "unfused", "launch", "pass", "blas", "blas+pass", "memcpy")
EXAMPLES = """examples:
  ./run bench cpu                                   every CPU target, with the peers
  ./run bench cuda --sinter-only                    the suite and the floors, without peers
  ./run bench cpu --rows softmax --sizes 256,4096x17 --peers eigen,torch
  ./run bench --report build/bench/cpu.json --docs  put a saved run into docs/performance-cpu.md
  ./run bench wide --help                           the sweep over every operation, dtype and layout
"""


def sizes(text: str) -> list[suite.Sizes]:
    if not all(re.fullmatch(r"[1-9]\d*(x[1-9]\d*){0,2}", size) for size in text.split(",")):
        raise argparse.ArgumentTypeError(f"'{text}' is not a list of N, MxN or MxNxK")
    return [tuple(map(int, size.split("x"))) for size in text.split(",")]


def command_line() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="./run bench",
        description="Times Sinter beside its peers and the hardware's floors. Lists are separated by commas.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("device", nargs="?", choices=list(PEERS), default="cpu", help="cpu by default")
    add("--groups", type=names(suite.GROUPS), help=f"of {', '.join(suite.GROUPS)}; by default those with targets")
    add("--rows", type=names(suite.ROWS), help=f"only these of {', '.join(suite.ROWS)}")
    add("--sizes", type=sizes, help="N, MxN, or for products MxNxK, in place of the groups")
    add("--dtypes", type=names(suite.DTYPE_BYTES), help="only these of f32, f16, bf16, f64; f32 with --sizes")
    add("--threads", type=positive, help="on the CPU; by default 1 for sides up to 256, and else 2")
    add("--peers", type=names(dict.fromkeys(PEERS["cpu"] + PEERS["cuda"])), help="by default all that the device has")
    add("--sinter-only", action="store_true", help="no peers, and by default only the suite")
    add("--variants", type=names(VARIANTS), default=[], help=f"only these of {', '.join(VARIANTS)}")
    add("--rounds", type=positive, help="15 on the CPU, 5 on the GPU")
    add("--min", action="store_true", help="report the fastest round, not the median: for a busy machine")
    add("--json", type=Path, metavar="FILE", help="where the results go; build/bench/DEVICE.json by default")
    add("--report", type=Path, metavar="FILE", help="time nothing, and report these saved results")
    add("--docs", action="store_true", help="also put the tables into docs/performance-DEVICE.md")
    add("--programs", type=Path, metavar="DIR", default=ROOT / "build/bench", help="where sinter-bench is")
    return parser


def sized_cases(args: argparse.Namespace) -> list[Case]:
    cases = []
    for size in args.sizes:
        for name in args.rows or (["dense"] if len(size) == 3 else suite.FUSED + suite.MATRIX_VECTOR):
            if len(size) == 1 or (len(size) == 3) == suite.ROWS[name].is_product:
                cases += [suite.case(args.device, name, size, dtype) for dtype in args.dtypes or ["f32"]]
    cases = [case for case in cases if all(size > 0 for name in case.row.axes for size in case.shape(name))]
    cases = [case for case in cases if not case.row.is_program]
    cases = [case for case in cases if case.name != "packed" or case.sizes[0] == case.sizes[1]]
    return [replace(case, with_peers=case.name not in ("copy", "packed")) for case in cases]


def selected_groups(args: argparse.Namespace) -> dict[str, list[Case]]:
    if args.sizes:
        groups = {"sizes": sized_cases(args)}
    else:
        wanted = args.groups or (["suite"] if args.sinter_only else suite.DEFAULT_GROUPS[args.device])
        groups = {name: suite.GROUPS[name](args.device) for name in wanted}
    for name, cases in groups.items():
        kept = [case for case in cases if case.name in (args.rows or suite.ROWS)]
        kept = [case for case in kept if case.dtype in (args.dtypes or suite.DTYPE_BYTES)]
        if args.device == "cpu" and args.threads:
            kept = [replace(case, threads=args.threads) for case in kept]
        groups[name] = list(dict.fromkeys(kept))
    wants_growth = not (args.rows or args.dtypes)
    return {name: cases for name, cases in groups.items() if cases or (name == "growth" and wants_growth)}


def measure(args: argparse.Namespace, groups: dict[str, list[Case]]) -> Results:
    peers = [] if args.sinter_only else [peer for peer in PEERS[args.device] if peer in (args.peers or [peer])]
    rounds = args.rounds or (15 if args.device == "cpu" else 5)
    options = Options(args.device, [*OURS, *peers], args.variants, rounds, args.programs.resolve())
    results = Results(args.device, "min" if args.min else "median", {"host": processor()})
    path = args.json or args.programs / f"{args.device}.json"
    results.save(path)
    with (
        tempfile.TemporaryDirectory(prefix="sinter-bench-") as folder,
        contextlib.closing(Session(options, results, Path(folder))) as session,
    ):
        try:
            for name, cases in groups.items():
                if name == "first":
                    session.first_calls(cases)
                elif name == "growth":
                    session.growth()
                else:
                    session.run(cases, lambda: results.save(path))
        except KeyboardInterrupt:
            results.failures.append(("sinter", "the run", "interrupted"))
        results.save(path)
        session.progress(f"the results are in {path}")
    return results


def main() -> int:
    parser = command_line()
    args = parser.parse_args()
    stop_on_time_limit()
    groups = selected_groups(args)
    if not groups:
        parser.error("no case fits these rows, sizes and dtypes")
    try:
        results = Results.load(args.report) if args.report else measure(args, groups)
    except (OSError, ValueError, KeyError, TypeError) as error:
        if not (args.report or isinstance(error, OSError)):
            raise
        parser.error(f"cannot use the results file: {error}")
    print(report.markdown(results), end="")
    if args.docs:
        report.update_page(ROOT / f"docs/performance-{results.device}.md", results)
    failed = [contender for contender, _, _ in results.failures] + [timing.contender for _, timing in results.wrong()]
    return int(any(contender in OURS for contender in failed))


if __name__ == "__main__":
    sys.exit(main())
