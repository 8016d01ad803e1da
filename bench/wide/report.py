"""A sweep's ranking, for the terminal."""

from bench.wide.results import INTERFACES, Result, Sweep


def _microseconds(seconds: float | None) -> str:
    return "-" if seconds is None else f"{seconds * 1e6:.{2 if seconds < 1e-4 else 0}f}"


def _line(result: Result) -> str:
    ours = "".join(f"{_microseconds(result.ours.get(interface)):>9}" for interface in INTERFACES)
    peer = f"{result.speedup():6.2f}" if result.peers else "     -"
    best = f"{_microseconds(result.seconds[result.best_peer]):>9} {result.best_peer:15}" if result.peers else " " * 25
    return f"{result.name:44}{peer}{result.of_floor:6.2f}{ours}{best} {result.shapes}"


def ranking(sweep: Sweep, count: int, by_floor: bool) -> str:
    timed = [each for each in sweep.results if each.ours]
    ranked = sorted(timed, key=lambda each: each.of_floor if by_floor or not each.peers else each.speedup())
    lines = [
        "Times are in microseconds. `peer` and `floor` are their times over Sinter's, so below 1 Sinter is slower.",
        f"{'case':44}  peer floor{''.join(f'{name:>9}' for name in INTERFACES)}     best peer",
        *map(_line, ranked[:count]),
    ]
    slower = sum(each.speedup() < 0.95 for each in sweep.compared)
    lines.append(f"{len(timed)} cases timed; {slower} below 0.95 of the best peer")
    lines += [f"FAILED {each.name} {key}: {fault}" for each in sweep.results for key, fault in each.failures.items()]
    return "\n".join(lines)
