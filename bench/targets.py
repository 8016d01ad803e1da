"""Sinter's targets, each with the figure that a run gives it."""

import math
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from bench import suite
from bench.results import Results
from bench.suite import ELEMENTWISE, FUSED, MATRIX_VECTOR, Case

LEVEL = 0.95  # the speed against a rival that counts as level with it

RUN_TIME_PEERS = ("numpy", "numexpr", "torch", "compile", "jax")
CPU_PEERS = (*RUN_TIME_PEERS, "eigen")
ORDINARY_CALLS = ("torch", "compile", "jax")
GPU_PEERS = (*ORDINARY_CALLS, "graph")


@dataclass
class Target:
    cases: str
    measure: str
    bound: float
    figures: dict[str, float]  # by case; NaN where it was not measured
    is_ceiling: bool = False  # the figures should be at most the bound, not at least
    is_mean: bool = False  # the bound is on their geometric mean, not on each

    @property
    def measured(self) -> dict[str, float]:
        return {label: figure for label, figure in self.figures.items() if not math.isnan(figure)}

    @property
    def worst(self) -> tuple[str, float]:
        if self.is_mean:
            return "", statistics.geometric_mean(self.measured.values())
        return (max if self.is_ceiling else min)(self.measured.items(), key=lambda item: item[1])

    @property
    def misses(self) -> int:
        figures = [self.worst[1]] if self.is_mean else self.measured.values()
        return sum(figure > self.bound if self.is_ceiling else figure < self.bound for figure in figures)


class Figures:
    """Each method gives one figure for each of some cases. Sinter's time is that of a plain call through the macros."""

    def __init__(self, results: Results) -> None:
        self.results = results

    def squares(self, rows: list[str], *sides: int) -> list[Case]:
        return [suite.case(self.results.device, row, (side,)) for side in sides for row in rows]

    def dense(self, dtypes: str, *sizes: suite.Sizes) -> list[Case]:
        return [suite.case(self.results.device, "dense", each, dtype) for dtype in dtypes.split() for each in sizes]

    def of(self, cases: list[Case], figure: Callable[[Case, float], float]) -> dict[str, float]:
        return {case.label: figure(case, self.results.time(case, "macros")) for case in cases}

    def speedup(self, cases: list[Case], *columns: str) -> dict[str, float]:
        return self.of(cases, lambda case, ours: self.results.time(case, *columns) / ours)

    def slowdown(self, cases: list[Case], *columns: str) -> dict[str, float]:
        return self.of(cases, lambda case, ours: ours / self.results.time(case, *columns))

    def over_blas(self, cases: list[Case]) -> dict[str, float]:
        return self.of(cases, lambda case, ours: self.results.blas_and_pass(case) / ours)

    def sparse(self, *kinds: str) -> list[Case]:
        return [case for case in suite.sparse(self.results.device) if case.row.kind in kinds]

    def over_unpacked(self) -> dict[str, float]:
        unpacked = self.results.time(self.sparse("unpacked")[0], "macros")
        return self.of(self.sparse("packed"), lambda _, ours: unpacked / ours)

    def steps(self, cases: list[Case]) -> dict[str, float]:
        def figure(case: Case, _: float) -> float:
            ours = self.results.best(case, ["macros"])
            return math.nan if ours is None or ours.steps is None else ours.steps

        return self.of(cases, figure)

    def share_of_copy(self, cases: list[Case]) -> dict[str, float]:
        copy = copy_bandwidth(self.results)
        return self.of(cases, lambda case, _: 100 * self.results.bandwidth(case, "macros") / copy)

    def launch_overhead(self, cases: list[Case]) -> dict[str, float]:
        return self.of(cases, lambda case, ours: ours - self.results.time(case, "launch"))

    def first_call(self, rows: list[str], field: str) -> dict[str, float]:
        measured = {call.row: getattr(call, field) for call in self.results.first_calls}
        return {row: measured.get(row, math.nan) for row in rows}

    def share_of_round_rate(self) -> dict[str, float]:
        plain, *others = suite.ragged(self.results.device)
        rate = math.prod(plain.sizes) / self.results.time(plain, "macros")
        return self.of(others, lambda case, ours: 100 * math.prod(case.sizes) / ours / rate)


def copy_bandwidth(results: Results) -> float:
    """In GB/s, by the system's copy or Sinter's, whichever is faster."""
    return results.bandwidth(suite.copy(results.device), "memcpy", "macros")


def _gpu_fusion(f: Figures) -> Iterator[Target]:
    small, large = f.squares(FUSED, 64, 1024), f.squares(FUSED, 8192)
    yield Target("All ten rows, n=1024", "launches", 1, f.steps(f.squares(FUSED, 1024)), is_ceiling=True)
    for name, rows in (("Elementwise", ELEMENTWISE), ("All ten rows", FUSED)):
        yield Target(f"{name}, n=8192", "% of copy bandwidth", 95, f.share_of_copy(f.squares(rows, 8192)))
    yield Target("All ten rows, n=8192", "speed over the best peer", LEVEL, f.speedup(large, *GPU_PEERS))
    overheads = f.launch_overhead(f.squares(ELEMENTWISE, 64, 1024))
    yield Target("Elementwise, n=64, 1024", "µs over a bare launch", 0.5, overheads, is_ceiling=True)
    ordinary = f.speedup(small, *ORDINARY_CALLS)
    yield Target("All ten rows, n=64, 1024", "speed over the best ordinary call", 2, ordinary)
    yield Target("All ten rows, n=64, 1024", "the same, geometric mean", 5, ordinary, is_mean=True)
    yield Target("All ten rows, n=64, 1024", "speed over a CUDA-graph replay", LEVEL, f.speedup(small, "graph"))
    for measure, bound, field in (("ms, compiling", 60, "compiling_ms"), ("ms, from the disk cache", 2, "cached_ms")):
        yield Target("Elementwise, first call", measure, bound, f.first_call(ELEMENTWISE, field), is_ceiling=True)
    for name, cases in (("Odd row lengths", suite.lengths("cuda")), ("f16, bf16, f64", suite.dtypes("cuda"))):
        yield Target(name, "speed over the best peer", LEVEL, f.speedup(cases, *GPU_PEERS))


def _gpu_products(f: Figures) -> Iterator[Target]:
    over_blas, skinny = "speed over BLAS and a pass", (16384, 1024, 128)
    yield Target("dense, the suite", over_blas, LEVEL, f.over_blas(f.dense("f32 bf16 f64", *suite.DENSE_SIZES["cuda"])))
    cubes = f.dense("f32", (2048,), (4096,), (8192,))
    yield Target("dense f32, 2048³ to 8192³", over_blas, 3, f.over_blas(cubes))
    yield Target("dense f32, 4096³", over_blas, 3.3, f.over_blas(f.dense("f32", (4096,))))
    yield Target("dense f32, 2048³ to 8192³", "speed over Triton bf16x6", 2, f.speedup(cubes, "triton"))
    middling = f.speedup(f.dense("f32", (1024,), skinny), *GPU_PEERS)
    yield Target("dense f32, 1024³, 16384x1024x128", "speed over PyTorch and JAX", 2, middling)
    yield Target("dense f32, ragged, transposed", "% of a round size's rate", 80, f.share_of_round_rate())
    halves = f.slowdown(f.dense("bf16 f16", (4096,)), "blas")
    yield Target("dense bf16, f16, 4096³", "time over a bare GEMM's", 1.05, halves, is_ceiling=True)
    halves = f.speedup(f.dense("bf16 f16", skinny), *GPU_PEERS)
    yield Target("dense bf16, f16, 16384x1024x128", "speed over the best peer", 1.5, halves)
    small = f.dense("f32 bf16 f64", (64,)) + f.squares(MATRIX_VECTOR, 64)
    launches = f.steps(small + f.squares(MATRIX_VECTOR, 1024, 8192))
    yield Target("dense 64³, gemv, ger", "launches", 1, launches, is_ceiling=True)
    yield Target("dense, gemv, ger, n=64", "speed over the best ordinary call", 5, f.speedup(small, *ORDINARY_CALLS))
    yield Target(
        "gemv, ger, n=8192", "speed over the best peer", LEVEL, f.speedup(f.squares(MATRIX_VECTOR, 8192), *GPU_PEERS)
    )
    yield Target("dense, 100 random shapes", over_blas, LEVEL, f.over_blas(suite.random_products("cuda")))


def _cpu(f: Figures) -> Iterator[Target]:
    over_eigen, over_peers = "time over Eigen's", "speed over the best peer"
    yield Target("axpby, n=16", over_eigen, 10, f.slowdown(f.squares(["axpby"], 16), "eigen"), is_ceiling=True)
    for name, rows in (("Elementwise", ELEMENTWISE), ("All ten rows", FUSED)):
        cases = f.squares(rows, 256)
        speedups = f.speedup(cases, *RUN_TIME_PEERS)
        yield Target(f"{name}, n=256", "speed over the run-time peers, geometric mean", 2, speedups, is_mean=True)
        yield Target(f"{name}, n=256", over_eigen, 1.4, f.slowdown(cases, "eigen"), is_ceiling=True)
        yield Target(f"{name}, n=4096", over_peers, LEVEL, f.speedup(f.squares(rows, 4096), *CPU_PEERS))
    rowwise = f.speedup(f.squares(["softmax", "layernorm"], 4096), *CPU_PEERS)
    yield Target("softmax, layernorm, n=4096", over_peers, 1.5, rowwise)
    dense = f.over_blas(f.dense("f32 bf16 f64", *suite.DENSE_SIZES["cpu"]))
    yield Target("dense, the suite", "speed over BLAS and a pass", LEVEL, dense)
    yield Target("dense f32, 2048x2048x32", over_peers, 1.5, f.speedup(f.dense("f32", (2048, 2048, 32)), *CPU_PEERS))
    yield Target("dense f32, 256³, 1024³", over_peers, LEVEL, f.speedup(f.dense("f32", (256,), (1024,)), *CPU_PEERS))
    shapes = Figures(replace(f.results, statistic="min")).over_blas(suite.random_products("cpu"))
    yield Target("dense, 100 random shapes", "speed over BLAS and a pass, by best rounds", LEVEL, shapes)


def _sparse(f: Figures) -> Iterator[Target]:
    others = f.sparse("spmv", "sampled", "sampled_nt", "backward")
    if f.results.device == "cuda":
        for kind in ("spmm", "spmm_pattern"):
            yield Target(kind, "speed over cuSPARSE's product alone", 1, f.speedup(f.sparse(kind), "cusparse"))
        bags = f.speedup(f.sparse("spmm_pattern"), "embedding_bag")
        yield Target("spmm_pattern", "speed over embedding_bag", 3, bags)
        yield Target("spmv, sampled, backward", "speed over cuSPARSE", LEVEL, f.speedup(others, "cusparse"))
    else:
        cases = f.sparse("spmm", "spmm_pattern") + others
        yield Target("All sparse rows", "speed over SciPy", 2, f.speedup(cases, "scipy"))
        rivals = f.speedup(cases, "eigen", "torch", "embedding_bag")
        yield Target("All sparse rows", "speed over Eigen and PyTorch", 1, rivals)
    yield Target("packed", "speed over dense storage", 1.7, f.over_unpacked())


def _programs(f: Figures) -> Iterator[Target]:
    is_gpu = f.results.device == "cuda"
    for name in ("train", "cg"):
        cases = [case for case in suite.programs(f.results.device) if case.name == name]
        yield Target(name, "speed over the best ordinary call", 2 if is_gpu else 1.5, f.speedup(cases, *ORDINARY_CALLS))
        yield Target(name, "speed over a CUDA-graph replay", 1, f.speedup(cases, "graph"))


def targets(results: Results) -> list[Target]:
    figures = Figures(results)
    parts = (_gpu_fusion, _gpu_products, _sparse) if results.device == "cuda" else (_cpu, _sparse)
    return [target for part in (*parts, _programs) for target in part(figures)]
