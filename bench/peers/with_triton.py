"""tanh(A @ B + c) as one Triton kernel that multiplies f32 as six products of bf16 planes, at f32's accuracy."""

import functools

import triton
import triton.language as tl
from triton.language.extra import libdevice

from bench.peers.peer import Arrays, Runner, Variant
from bench.peers.with_torch import Eager
from bench.suite import Case

# Rows, columns and depth of a tile, then warps and pipeline stages. Each is timed, and the best counts.
TILES = [
    (128, 128, 32, 8, 3),
    (128, 128, 64, 8, 3),
    (128, 128, 32, 4, 3),
    (128, 256, 32, 8, 3),
    (128, 64, 32, 4, 4),
    (64, 128, 32, 4, 4),
]


@triton.jit  # type: ignore[untyped-decorator]
def dense(d, a, b, c, m, n, k, ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN201
    # Neighbouring programs take a band of 8 tile rows, column by column, and so share operands in L2.
    band_tiles = 8 * (n // COLUMNS)
    first_row = tl.program_id(0) // band_tiles * 8
    band_rows = tl.minimum(m // ROWS - first_row, 8)
    within = tl.program_id(0) % band_tiles
    rows = (first_row + within % band_rows) * ROWS + tl.arange(0, ROWS)
    columns = within // band_rows * COLUMNS + tl.arange(0, COLUMNS)

    depths = tl.arange(0, DEPTH)
    a_tile = a + rows[:, None] * k + depths[None, :]
    b_tile = b + depths[:, None] * n + columns[None, :]
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for _ in range(0, k, DEPTH):
        total = tl.dot(tl.load(a_tile), tl.load(b_tile), total, input_precision="bf16x6")
        a_tile += DEPTH
        b_tile += DEPTH * n
    tl.store(d + rows[:, None] * n + columns[None, :], libdevice.tanh(total + tl.load(c + columns)[None, :]))


class Triton(Eager):
    version = triton.__version__

    def variants(self, case: Case) -> dict[str, Variant]:
        """The kernel has no masks to slow it, so it takes only sizes that its tiles divide."""
        if case.name != "dense" or case.dtype != "f32":
            return {}
        tiles = [tile for tile in TILES if all(size % side == 0 for size, side in zip(case.sizes, tile, strict=False))]
        return {"x".join(map(str, tile)): functools.partial(self.launches, case, tile) for tile in tiles}

    def launches(self, case: Case, tile: tuple[int, ...], arrays: Arrays) -> Runner:
        (m, n, _), (rows, columns, depth, warps, stages) = case.sizes, tile
        launch = dense[(m // rows * (n // columns),)]
        arguments = [*(arrays[name] for name in "dABc"), *case.sizes, rows, columns, depth]

        def run(calls: int) -> None:
            for _ in range(calls):
                launch(*arguments, num_warps=warps, num_stages=stages)
            self.wait()

        return run
