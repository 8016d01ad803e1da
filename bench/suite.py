"""What is timed: the rows, each a formula and its operands, and the groups of cases that give them sizes and dtypes.

A row's spellings in Sinter's macros and in Eigen are in native/rows.c and native/eigen.cpp. The oracle and the other
peers are derived from the formula, except that the sparse rows are spelled out for each peer.
"""

import ast
import itertools
import math
import random
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

DTYPE_BYTES = {"f32": 4, "f16": 2, "bf16": 2, "f64": 8}

# An operand's name gives its storage. S is CSR, E is CSR without values, and P and Q are packed and symmetric.
SPARSE_OPERANDS, PACKED_OPERANDS = ("S", "E"), ("P", "Q")
ENTRIES = 32  # in a sparse row, on average

Sizes = tuple[int, ...]  # m and n, and for a matrix product k


@dataclass(frozen=True)
class Row:
    name: str
    formula: str
    shapes: str  # of every operand, results too, over the sizes m, n and k
    builtin: str = ""  # the formula in PyTorch's specialised functions
    # Inputs are standard normal, but for these factors and the operands that are made positive.
    scales: dict[str, Callable[[Sizes], float]] = field(default_factory=dict)
    positive: str = ""
    # The oracle works a stretch of m at a time. That is the results' first axis, unless they are sums over it.
    is_summed: bool = False
    # The rows of a square case are this many times shorter than its side.
    narrowing: int = 1
    law: str = ""  # of a sparse operand's row lengths: "uniform", "power" or "grid"
    is_program: bool = False  # a step of one of the examples, whose own code is what Sinter runs

    @property
    def kind(self) -> str:
        """The name without the law."""
        return self.name.removesuffix("_power")

    @property
    def sparse_operand(self) -> str:
        return next(name for name in self.axes if name in SPARSE_OPERANDS)

    @property
    def axes(self) -> dict[str, list[str]]:
        """Each operand's axes, as a size, a size less a number, or a number."""
        return {name: axes.split(",") if axes else [] for name, axes in re.findall(r"(\w)\[(.*?)\]", self.shapes)}

    @property
    def results(self) -> list[str]:
        return [name for name in re.findall(r"\b(\w) [-+]?= ", self.formula) if name in self.axes]

    @property
    def inputs(self) -> list[str]:
        read: set[str] = set()
        written: set[str] = set()
        for statement in ast.parse(self.formula).body:
            names = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
            updates = isinstance(statement, ast.AugAssign)
            read |= {name.id for name in names if updates or isinstance(name.ctx, ast.Load)} - written
            written |= {name.id for name in names if isinstance(name.ctx, ast.Store)}
        return [name for name in self.axes if name in read]

    @property
    def is_product(self) -> bool:
        return "k" in self.shapes


def _dense(name: str, a: str, b: str, shapes: str) -> Row:
    return Row(
        name,
        f"d = tanh({a} @ {b} + c)",
        f"d[m,n] {shapes} c[n]",
        builtin=f"d = torch.addmm(c, {a}, {b}).tanh_()",
        scales={"B": _unsaturated},
    )


def _unsaturated(sizes: Sizes) -> float:
    """Keeps a product near 1 in size, where tanh hides no error."""
    return 1 / math.sqrt(sizes[-1])


_FUSED_ROWS = [
    Row("axpby", "d = 2.5*x + 0.5*y + 1", "d[m,n] x[m,n] y[m,n]"),
    Row("bias_gelu", "d = gelu_tanh(x + b)", "d[m,n] x[m,n] b[n]"),
    Row("transpose", "d = x + y.T", "d[m,n] x[m,n] y[n,m]"),
    Row("stencil", "d = 0.25*(u[:-2,1:-1] + u[2:,1:-1] + u[1:-1,:-2] + u[1:-1,2:])", "d[m-2,n-2] u[m,n]"),
    Row(
        "adam",
        "m = 0.9*m + 0.1*g; v = 0.999*v + 0.001*g*g; w -= 0.001*m/(sqrt(abs(v)) + 1e-8)",
        "w[m,n] m[m,n] v[m,n] g[m,n]",
        builtin="m.lerp_(g, 0.1); v.mul_(0.999).addcmul_(g, g, value=0.001); "
        "w.addcdiv_(m, v.abs().sqrt_().add_(1e-8), value=-0.001)",
        positive="v",
    ),
    Row(
        "lstm",
        "c = sigmoid(z[:,1])*c + sigmoid(z[:,0])*tanh(z[:,2]); h = sigmoid(z[:,3])*tanh(c)",
        "c[m,n] h[m,n] z[m,4,n]",
        narrowing=2,
    ),
    Row(
        "softmax",
        "e = exp(x - max(x, axis=1, keepdims=True)); d = e / sum(e, axis=1, keepdims=True)",
        "d[m,n] x[m,n]",
        builtin="d = torch.softmax(x, 1)",
    ),
    Row(
        "layernorm",
        "s = x + r; t = s - mean(s, axis=1, keepdims=True); d = t*rsqrt(mean(t*t, axis=1, keepdims=True) + 1e-5)*g + b",
        "d[m,n] x[m,n] r[m,n] g[n] b[n]",
        builtin="d = torch.layer_norm(x + r, g.shape, g, b, 1e-5)",
    ),
    Row(
        "sqdist",
        "d = sum((x - y)**2)",
        "d[] x[m,n] y[m,n]",
        builtin="d = torch.nn.functional.mse_loss(x, y, reduction='sum')",
        scales={"x": lambda _: 1 / 128, "y": lambda _: 1 / 128},  # the sum has to fit f16
        is_summed=True,
    ),
    Row("colsum", "d = sum(g*(1 - y*y), axis=0)", "d[n] g[m,n] y[m,n]", is_summed=True),
]
_BLAS_ROWS = [
    Row(
        "gemv",
        "d = tanh(W @ x + c)",
        "d[m] W[m,n] x[n] c[m]",
        builtin="d = torch.addmv(c, W, x).tanh_()",
        scales={"x": _unsaturated},
    ),
    Row("ger", "W -= 0.01*outer(x, y)", "W[m,n] x[m] y[n]", builtin="W.addr_(x, y, alpha=-0.01)"),
]
_OTHER_ROWS = [
    _dense("dense", "A", "B", "A[m,k] B[k,n]"),
    _dense("dense_tn", "A.T", "B", "A[k,m] B[k,n]"),
    _dense("dense_nt", "A", "B.T", "A[m,k] B[n,k]"),
    Row("copy", "d = x", "d[m,n] x[m,n]"),
]
_UNIFORM_ROWS = [
    Row("spmm", "d = tanh(S @ W + c)", "d[m,n] S[m,k] W[k,n] c[n]", scales={"W": lambda _: 1 / 8}),
    Row("spmm_pattern", "d = tanh(E @ W + c)", "d[m,n] E[m,k] W[k,n] c[n]", scales={"W": lambda _: 1 / 8}),
    Row("spmv", "d = S @ x", "d[m] S[m,n] x[n]"),
    Row("sampled", "S = 0.5*S + 2*(A @ B)", "S[m,n] A[m,k] B[k,n]", scales={"B": _unsaturated}),
    Row("sampled_nt", "S = 0.5*S + 2*(A @ B.T)", "S[m,n] A[m,k] B[n,k]", scales={"B": _unsaturated}),
    Row("backward", "W -= 0.01*(E.T @ g)", "W[k,n] E[m,k] g[m,n]"),
]
_SPARSE_ROWS = [
    replace(row, name=row.name + ending, law=law)
    for row in _UNIFORM_ROWS
    for law, ending in (("uniform", ""), ("power", "_power"))
]
_PACKED_ROWS = [
    Row("packed", "P = 0.5*P + 0.25*Q", "P[m,n] Q[m,n]"),
    Row("unpacked", "W = 0.5*W + 0.25*A", "W[m,n] A[m,n]"),
]

# The network of examples/network.h. Its weights are parts of one vector.
BATCH, INPUTS, HIDDEN, CLASSES = 128, 784, 256, 10
_B1, _W2, _B2, _WEIGHTS = itertools.accumulate([INPUTS * HIDDEN, HIDDEN, HIDDEN * CLASSES, CLASSES])


def _layers(vector: str, names: str) -> str:
    first, second = f"{vector}[:{_B1}].reshape({INPUTS}, -1)", f"{vector}[{_W2}:{_B2}].reshape({HIDDEN}, -1)"
    return f"{names} = {first}, {vector}[{_B1}:{_W2}], {second}, {vector}[{_B2}:]; "


_PROGRAM_ROWS = [
    Row(
        "train",
        _layers("w", "W1, b1, W2, b2") + "h = relu(X @ W1 + b1); "
        "e = (softmax(h @ W2 + b2, 1) - Y) / len(X); dh = (e @ W2.T) * (h > 0); "
        "dw = concatenate([(X.T @ dh).ravel(), sum(dh, axis=0), (h.T @ e).ravel(), sum(e, axis=0)]); "
        "t += 1; m = 0.9*m + 0.1*dw; v = 0.999*v + 0.001*dw*dw; "
        "w -= 0.001/(1 - 0.9**t) * m / (sqrt(v) * rsqrt(1 - 0.999**t) + 1e-8)",
        f"w[{_WEIGHTS}] m[{_WEIGHTS}] v[{_WEIGHTS}] g[{_WEIGHTS}] t[] X[m,n] Y[m,{CLASSES}]",
        builtin="dw = torch.empty_like(w); "
        + _layers("w", "W1, b1, W2, b2")
        + _layers("dw", "dW1, db1, dW2, db2")
        + "h = torch.addmm(b1, X, W1).relu_(); e = torch.addmm(b2, h, W2).softmax(1).sub_(Y).div_(len(X)); "
        "dh = torch.ops.aten.threshold_backward(e @ W2.T, h, 0); "
        "torch.mm(X.T, dh, out=dW1); torch.sum(dh, 0, out=db1); torch.mm(h.T, e, out=dW2); torch.sum(e, 0, out=db2); "
        "t += 1; torch._fused_adam_([w], [dw], [m], [v], [], [t], lr=0.001, beta1=0.9, beta2=0.999, "
        "weight_decay=0.0, eps=1e-8, amsgrad=False, maximize=False)",
        scales={"w": _unsaturated, "m": lambda _: 1e-2, "v": lambda _: 1e-4},
        positive="v",
        is_program=True,
    ),
    # u is the residual's product with its preconditioned self.
    Row(
        "cg",
        "q = S @ p; alpha = u / (p @ q); x += alpha*p; r -= alpha*q; z = d*r; rz = r @ z; p = z + rz/u*p; u = rz",
        "x[m] r[m] p[m] u[] S[m,n] d[m]",
        builtin="q = S @ p; alpha = u / p.dot(q); x.addcmul_(alpha, p); r.addcmul_(alpha, q, value=-1); "
        "z = d*r; rz = r.dot(z); torch.addcmul(z, rz/u, p, out=p); u = rz",
        law="grid",
        is_program=True,
    ),
]

ROWS = {row.name: row for row in _FUSED_ROWS + _BLAS_ROWS + _OTHER_ROWS + _SPARSE_ROWS + _PACKED_ROWS + _PROGRAM_ROWS}
FUSED = [row.name for row in _FUSED_ROWS]
ELEMENTWISE = FUSED[:4]
MATRIX_VECTOR = [row.name for row in _BLAS_ROWS]


@dataclass(frozen=True)
class Case:
    name: str  # the row's
    dtype: str
    sizes: Sizes
    threads: int  # 0 on the GPU
    # What a group leaves out, to save time.
    with_peers: bool = field(default=True, compare=False)
    with_all_variants: bool = field(default=True, compare=False)

    @property
    def row(self) -> Row:
        return ROWS[self.name]

    def size(self, axis: str) -> int:
        named = dict(zip("mnk", self.sizes, strict=False))
        size, _, less = axis.partition("-")
        return (named[size] if size in named else int(size)) - int(less or 0)

    def shape(self, operand: str) -> Sizes:
        return tuple(self.size(axis) for axis in self.row.axes[operand])

    def stored_shape(self, operand: str) -> Sizes:
        """That of the operand's values in memory. A sparse one has about this many."""
        shape = self.shape(operand)
        if operand in SPARSE_OPERANDS:
            return (shape[0] * min(ENTRIES, shape[1]),)
        return (shape[0] * (shape[0] + 1) // 2,) if operand in PACKED_OPERANDS else shape

    @property
    def bytes_moved(self) -> int:
        """Each input read once and each result written once."""
        operands = self.row.inputs + self.row.results
        return sum(math.prod(self.stored_shape(name)) for name in operands) * DTYPE_BYTES[self.dtype]

    @property
    def label(self) -> str:
        return f"{self.name} {self.dtype} {'x'.join(map(str, self.sizes))}"


SIDES = {"cuda": (64, 1024, 8192), "cpu": (16, 256, 4096)}
DENSE_SIZES = {
    "cuda": [(64, 64, 64), (1024, 1024, 1024), (4096, 4096, 4096), (16384, 1024, 128)],
    "cpu": [(16, 16, 16), (256, 256, 256), (1024, 1024, 1024), (2048, 2048, 32)],
}
ROW_LENGTHS = (3, 17, 1000, 50257, 1_000_003)
PAST_CACHE = 1 << 25  # elements: 128 MB of f32 an operand
SPARSE_HEIGHT, SPARSE_WIDTH, DENSE_WIDTH = 65536, 50000, 256
PACKED_SIDE = 8192
RAGGED, ROUND = (3001, 2050, 1537), (3072, 2048, 1536)


def case(device: str, name: str, sizes: Sizes, dtype: str = "f32") -> Case:
    """One size stands for a square or a cube. The CPU has one thread for sides up to 256, and else two."""
    row = ROWS[name]
    if len(sizes) == 1:
        sizes = sizes * 3 if row.is_product else (sizes[0], sizes[0] // row.narrowing)
    return Case(name, dtype, sizes, 0 if device == "cuda" else 1 if max(sizes) <= 256 else 2)


def suite(device: str) -> list[Case]:
    squares = [case(device, name, (side,)) for side in SIDES[device] for name in FUSED + MATRIX_VECTOR]
    products = [
        case(device, "dense", sizes, dtype) for dtype in ("f32", "bf16", "f64") for sizes in DENSE_SIZES[device]
    ]
    return [*squares, copy(device), *products]


def copy(device: str) -> Case:
    return replace(case(device, "copy", SIDES[device][-1:]), with_peers=False, with_all_variants=False)


def lengths(device: str) -> list[Case]:
    return [
        replace(case(device, name, (PAST_CACHE // length // ROWS[name].narrowing, length)), with_all_variants=False)
        for length in ROW_LENGTHS
        for name in FUSED
    ]


def dtypes(device: str) -> list[Case]:
    """128 MB an operand."""
    return [
        replace(case(device, name, (side,), dtype), with_all_variants=False)
        for dtype, side in (("f16", 8192), ("bf16", 8192), ("f64", 4096))
        for name in FUSED
    ]


def ragged(device: str) -> list[Case]:
    """Products to compare with the plain one of the ROUND size."""
    cases = [case(device, name, sizes) for name in ("dense", "dense_tn", "dense_nt") for sizes in (ROUND, RAGGED)]
    return [replace(each, with_peers=False, with_all_variants=False) for each in cases]


def products(device: str) -> list[Case]:
    cubes = [case(device, "dense", (side,)) for side in (2048, 8192)]
    halves = [case(device, "dense", sizes, "f16") for sizes in DENSE_SIZES[device][2:]]
    return [replace(each, with_all_variants=False) for each in cubes + halves] + ragged(device)


def random_products(device: str) -> list[Case]:
    """100 shapes whose sides are log-uniform from 1 to 8192, with the float dtypes in turn."""
    generator = random.Random(1)
    shapes = [tuple(round(8192 ** generator.random()) for _ in "mnk") for _ in range(100)]
    cases = [case(device, "dense", sizes, list(DTYPE_BYTES)[i % len(DTYPE_BYTES)]) for i, sizes in enumerate(shapes)]
    return [replace(each, with_peers=False, with_all_variants=False) for each in cases]


def sparse(device: str) -> list[Case]:
    """The sparse matrix has the same shape in every row."""
    cases = []
    for row in _SPARSE_ROWS:
        named = dict.fromkeys("mnk" if row.is_product else "mn", DENSE_WIDTH)
        named.update(zip(row.axes[row.sparse_operand], (SPARSE_HEIGHT, SPARSE_WIDTH), strict=True))
        cases.append(case(device, row.name, tuple(named.values())))
    cases += [replace(case(device, row.name, (PACKED_SIDE,)), with_peers=False) for row in _PACKED_ROWS]
    return [replace(each, with_all_variants=False) for each in cases]


def programs(device: str) -> list[Case]:
    """The solver's matrices are those of grids of 32x32 and 512x512."""
    cases = [case(device, "train", (BATCH, INPUTS)), *(case(device, "cg", (side**2,), "f64") for side in (32, 512))]
    return [replace(each, with_all_variants=False) for each in cases]


def first_calls(device: str) -> list[Case]:
    return [case(device, name, (SIDES[device][1],)) for name in FUSED]


GROUPS: dict[str, Callable[[str], list[Case]]] = {
    "suite": suite,
    "first": first_calls,
    "products": products,
    "lengths": lengths,
    "dtypes": dtypes,
    "random": random_products,
    "sparse": sparse,
    "programs": programs,
    "growth": lambda _: [],  # a program of its own measures it
}
DEFAULT_GROUPS = {"cuda": list(GROUPS), "cpu": ["suite", "random", "sparse", "programs", "growth"]}
