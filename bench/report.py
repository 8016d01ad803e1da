"""A run's results as Markdown tables and a chart, for the terminal and for the manual."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path

from bench import chart, suite, targets
from bench.pages import number, replace_section, table
from bench.results import Results
from bench.suite import Case
from bench.targets import Target
from bench.worker import OURS

TITLES = {
    "host": "Host",
    "sinter": "Sinter",
    "floor": "Floors",
    "numpy": "NumPy",
    "numexpr": "numexpr",
    "torch": "PyTorch",
    "compile": "torch.compile",
    "graph": "CUDA graph",
    "jax": "JAX",
    "eigen": "Eigen",
    "triton": "Triton",
    "embedding_bag": "embedding_bag",
    "scipy": "SciPy",
    "cusparse": "cuSPARSE",
}
PEER_COLUMNS = [name for name in TITLES if name not in ("host", *OURS)]

Column = tuple[str, Callable[[Case], str]]


def _target_row(target: Target) -> list[str]:
    label, figure = target.worst
    count = len(target.measured)
    if target.misses:
        verdict = "missed" if target.is_mean or count == 1 else f"missed in {target.misses} of {count}"
    else:
        verdict = "met"
    if count < len(target.figures):
        verdict += f" ({len(target.figures) - count} not measured)"
    bound = f"{'≤' if target.is_ceiling else '≥'} {target.bound:g}"
    # More digits where three would hide on which side of the bound it is.
    worst = f"{figure:.5g}" if isinstance(figure, int) or number(figure) == number(target.bound) else number(figure)
    return [target.cases, target.measure, bound, worst, verdict, label if count > 1 else ""]


def _targets(results: Results) -> str:
    rows = [_target_row(target) for target in targets.targets(results) if target.measured]
    return table(["Cases", "Measure", "Target", "Figure", "Verdict", "Worst case"], rows, 6)


def _lead(results: Results, case: Case) -> float:
    return results.time(case, *PEER_COLUMNS) / results.time(case, "macros")


def _columns(results: Results) -> Iterator[Column]:
    def time(column: str) -> Callable[[Case], str]:
        return lambda case: number(results.time(case, column))

    def error(case: Case) -> str:
        ours = results.best(case, ["macros"])
        return f"{ours.error:.0e}" if ours and ours.error is not None else ""

    def is_past_cache(case: Case) -> bool:
        return not (case.row.is_product or case.row.law) and case.bytes_moved >= suite.PAST_CACHE

    yield "Row", lambda case: case.name
    yield "dtype", lambda case: case.dtype
    yield "Size", lambda case: "x".join(map(str, case.sizes))
    yield "Threads", lambda case: str(case.threads or "")
    for column in ("macros", "formula", "plan", "unfused", "launch", "memcpy", "blas"):
        yield column, time(column)
    yield "blas+pass", lambda case: number(results.blas_and_pass(case))
    for column in PEER_COLUMNS:
        yield TITLES[column], time(column)
    yield "Lead", lambda case: number(_lead(results, case))
    yield "GB/s", lambda case: number(results.bandwidth(case, "macros")) if is_past_cache(case) else ""
    yield "Error", error


def _times(results: Results, cases: list[Case]) -> str:
    columns = list(_columns(results))
    return table([title for title, _ in columns], [[cell(case) for _, cell in columns] for case in cases], 3)


def _sections(results: Results, all_shapes: bool) -> Iterator[tuple[str, str]]:
    yield "Targets", _targets(results)
    rest = list(results.timings)
    device = results.device
    shapes = suite.random_products(device)
    groups: list[tuple[str, Callable[[Case], bool]]] = [
        ("Random shapes" if all_shapes else "", set(shapes).__contains__),
        ("Whole programs", lambda case: case.row.is_program),
        ("Sparse and packed matrices", lambda case: bool(case.row.law) or case.name in ("packed", "unpacked")),
        ("Row lengths", set(suite.lengths(device)).__contains__),
        ("Other dtypes", set(suite.dtypes(device)).__contains__),
        ("Products", lambda case: case.row.is_product or case.name in suite.MATRIX_VECTOR),
        ("Fused formulas", lambda _: True),
    ]
    tables = []
    for title, belongs in groups:
        cases, rest = [case for case in rest if belongs(case)], [case for case in rest if not belongs(case)]
        if title and cases:
            tables.append((f"{title}, µs a call", _times(results, cases)))
    yield from reversed(tables)
    calls = [[call.row, number(call.compiling_ms), number(call.cached_ms)] for call in results.first_calls]
    yield "First calls, ms", table(["Row", "Compiling", "From the disk cache"], calls, 1)
    yield "Planning time and memory", results.growth
    yield "Failures and wrong results", "\n".join(_problems(results))


def _problems(results: Results) -> Iterator[str]:
    for case, timing in results.wrong():
        yield f"- {timing.contender}, {case.label}, {timing.variant}: the error is {timing.error:.1e}"
    for contender, what, message in dict.fromkeys(results.failures):
        yield f"- {contender}, {what}: {' '.join(message.split())[:200]}"


def markdown(results: Results, all_shapes: bool = True) -> str:
    about = [f"- {title}: {results.about[name]}" for name, title in TITLES.items() if results.about.get(name)]
    if not math.isnan(copy := targets.copy_bandwidth(results)):
        about.append(f"- Copy bandwidth: {number(copy)} GB/s, bytes read plus bytes written")
    sections = [f"### {title}\n\n{body}" for title, body in _sections(results, all_shapes) if body]
    return "\n\n".join(["\n".join(about), *sections]) + "\n"


def _chart(results: Results) -> str:
    """Leaves out the groups that only vary the suite's shapes and dtypes."""
    leads = {}
    for case in (case for group in ("suite", "programs", "sparse") for case in suite.GROUPS[group](results.device)):
        lead = _lead(results, case)
        sizes = f"n={case.sizes[0]}" if len(set(case.sizes)) == 1 else "x".join(map(str, case.sizes))
        words = [
            case.name,
            "" if case.dtype == "f32" else case.dtype,
            "" if case.row.law in ("uniform", "power") else sizes,
        ]
        if not math.isnan(lead):
            leads[" ".join(filter(None, words))] = lead
    device = "CPU" if results.device == "cpu" else "GPU"
    return chart.svg(f"The best peer's time over Sinter's, on the {device}. Above 1, Sinter is faster.", leads)


def update_page(page: Path, results: Results) -> None:
    """Replaces the page's figures, and the chart beside it."""
    picture = page.with_suffix(".svg")
    tables = f"![The Lead column of the tables below]({picture.name})\n\n{markdown(results, all_shapes=False)}"
    replace_section(page, results.device, tables)
    picture.write_text(_chart(results))
