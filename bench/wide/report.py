"""A sweep's results as text: a ranking for the terminal, and tables for docs/performance.md."""

import re
import statistics
from collections.abc import Iterator
from pathlib import Path

from bench import pages
from bench.pages import number, table
from bench.targets import LEVEL
from bench.wide.causes import CAUSES
from bench.wide.results import INTERFACES, Result, Sweep

PEER_TITLES = {"numpy": "NumPy", "torch": "PyTorch", "jax": "JAX", "scipy": "SciPy"}


def _microseconds(seconds: float | None) -> str:
    return "-" if seconds is None else number(seconds * 1e6)


def _line(result: Result) -> str:
    name = result.name + (f" x{result.threads}" if result.threads > 1 else "")
    ratios = "".join(f"{ratio:6.2f}" if ratio else "     -" for ratio in (result.lead(), result.of_floor))
    ours = "".join(f"{_microseconds(result.ours.get(interface)):>9}" for interface in INTERFACES)
    peer = f"{_microseconds(result.seconds.get(result.best_peer)):>9} {result.best_peer:16}"
    return f"{name:44}{ratios}{ours}{peer} {result.shapes}"


def ranking(sweep: Sweep, count: int, by_floor: bool) -> str:
    timed = [each for each in sweep.results if each.ours]
    ranked = sorted(timed, key=lambda each: (each.of_floor if by_floor else each.lead()) or float("inf"))
    slower = sum(each.lead() < LEVEL for each in sweep.compared)
    lines = [
        "Times are in microseconds. `peer` and `floor` are their times over Sinter's, so below 1 Sinter is slower.",
        f"{'case':44}  peer floor{''.join(f'{name:>9}' for name in INTERFACES)}     best peer",
        *map(_line, ranked[:count]),
        f"{len(timed)} of {len(sweep.results)} cases timed; {slower} below {LEVEL} of the best peer",
        *(f"FAILED {each.name} {key}: {fault}" for each in sweep.results for key, fault in each.failures.items()),
    ]
    return "\n".join(lines)


def ways(sweep: Sweep) -> str:
    lines = []
    for each in sweep.results:
        lines += [each.name, *(f"    {key:20} {_microseconds(seconds)}" for key, seconds in each.seconds.items())]
        lines += [f"    {key:20} {' '.join(fault.split())[:96]}" for key, fault in each.faults.items()]
    return "\n".join(lines)


def _mean(ratios: list[float]) -> str:
    measured = [ratio for ratio in ratios if ratio]
    return f"{statistics.geometric_mean(measured):.2f}" if measured else ""


def _summary_row(title: str, results: list[Result]) -> list[str]:
    small, large = ([each for each in results if each.name.endswith(size)] for size in ("/small", "/large"))
    return [
        title,
        str(len(results)),
        *(_mean([each.lead() for each in sized]) for sized in (small, large)),
        f"{min(each.lead() for each in results):.2f}",
        str(sum(each.lead() < LEVEL for each in results)),
        _mean([each.of_floor for each in large]),
    ]


def _by_family(sweep: Sweep) -> str:
    compared = sweep.compared
    families = dict.fromkeys(each.family for each in sweep.results if each.lead())
    rows = [_summary_row(name, [each for each in compared if each.family == name]) for name in families]
    titles = ["Family", "Cases", "Lead, small", "Lead, large", "Worst", "Slower", "Of a copy's speed, large"]
    return table(titles, [*rows, _summary_row("**All**", compared)], 1)


def _by_interface(sweep: Sweep) -> str:
    rows = []
    for interface in INTERFACES:
        leads = [each.lead(interface) for each in sweep.compared if len(each.ours) == len(INTERFACES)]
        rows.append([interface, str(len(leads)), _mean(leads), str(sum(lead < LEVEL for lead in leads))])
    return table(["Interface", "Cases", "Lead", "Slower"], rows, 1)


def _peer_title(result: Result) -> str:
    library = result.best_peer.partition(":")[0]
    return PEER_TITLES.get(library, library)


def _worst(sweep: Sweep) -> str:
    rows = []
    for each in sweep.compared[:10]:
        cause = next((text for pattern, text in CAUSES[sweep.device].items() if re.search(pattern, each.name)), "")
        rows.append([each.name, _peer_title(each), cause, _microseconds(each.typical), f"{each.lead():.2f}"])
    return table(["The ten worst", "Best peer", "Cause", "Sinter, µs", "Lead"], rows, 3)


def _by_threads(sweep: Sweep) -> str:
    """Each cell is the gain over one thread, and the lead over the best peer on as many."""
    counts = sorted({each.threads for each in sweep.results})
    timed = {(each.name, each.threads): each for each in sweep.compared}

    def cells(name: str) -> Iterator[str]:
        alone = timed[name, counts[0]].typical
        for count in counts:
            if each := timed.get((name, count)):
                figure = f"{_microseconds(alone)} µs" if count == counts[0] else f"{alone / each.typical:.1f}×"  # noqa: RUF001
                yield f"{figure} ({each.lead():.2f})"
            else:
                yield ""

    names = [each.name for each in sweep.results if each.threads == counts[0] and each.lead()]
    return table(["Threads", *map(str, counts)], [[name.removesuffix("/large"), *cells(name)] for name in names], 1)


def markdown(sweep: Sweep) -> str:
    about = f"{sweep.host}; {sweep.versions}. Seed {sweep.seed}."
    tables = [_by_threads] if sweep.varies_threads else [_by_family, _by_interface, _worst]
    return "\n\n".join([about, *(each(sweep) for each in tables)]) + "\n"


def update_page(page: Path, sweep: Sweep) -> None:
    if not (sweep.is_standard and sweep.is_complete):
        raise ValueError("the manual takes only a whole run without failures, with the peers timed in it")
    pages.replace_section(page, "threads" if sweep.varies_threads else f"wide {sweep.device}", markdown(sweep))
