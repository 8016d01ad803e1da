#!/usr/bin/env python3
"""Runs listed and seeded random formulas through `sinter eval` and through NumPy, and compares the results."""

import argparse
import ast
import random
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

try:
    import numpy as np
except ImportError:
    sys.exit(77)  # Meson's status for a skipped test

Operands = dict[str, Any]
MOST_ELEMENTS = 20000
REFUSALS = (IndexError, ValueError)  # what NumPy raises for shapes, axes and indices that do not fit


def words(text: str) -> list[str]:
    return text.split()


NUMPY_NAMES = words(
    """sign sqrt square exp expm1 log log1p log2 sin cos tan arctan arctan2 sinh cosh tanh floor ceil round maximum
    minimum clip where isnan isfinite outer trace arange reshape transpose swapaxes flip pad concatenate stack sum prod
    mean var std max min argmax argmin any all take diagonal expand_dims broadcast_to ravel dot matmul size zeros ones
    inf nan pi newaxis float32 float64 int32 int64 uint8"""
)

# Over the operands of listed_operands.
LISTED = [
    "d = -x**2 + 2**-x - -x // 3 % 2",
    "d = x * 10**-3 + 2**-k + 7 // -2 + -7 % 3 + 1/4",
    "d = 0x1F + 0o17 + 0b11 + 1_000 + .5 + 5. + 1e-2 + 1_0.0_1E+1 + x",
    "d = i & 3 | i ^ 1 + ~i",
    "d = (x > 0) & ~(x >= 1) | (x != x)",
    "d = t[i, :, i]; e = t[:, i, i]; f = t[1, :, i]; g = t[:, 1, i]; h = t[..., i, None, i]",
    "d = t[:, i, ..., i]; e = t[i[:, None], i]; f = t[None, -1, ..., None, ::-2]",
    "d = t[k:, -k:, ::k]; e = t[k, k - 3]; f = t[(0, 1)]; g = t[()]; h = t[...]",
    "d = M[arange(len(i)), i] + M[arange(M.shape[0]), -i - 1] / M.size",
    "d = t.sum(axis=(0, 2), keepdims=True).T; e = t.reshape(3, -1).mean(1); f = t.transpose(2, 0, 1).mT",
    "d = var(t, axis=1, ddof=1); e = std(t, ddof=k); f = sum(t, axis=()); g = flip(t, ())",
    "d = pad(t, 1); e = pad(M, (1, 2), constant_values=7); f = pad(M + 1, ((0, 1), (2, 0)))",
    "d = concatenate([M, t[0]], axis=None); e = stack((x, 2*x), axis=-1); f = concatenate((M, M.T, M), 1)",
    "d = trace(t, 1, 1, 2); e = trace(M); f = diagonal(t, -1, 0, 2); g = take(t, i) + take(x, i, axis=0)",
    "d = clip(x, None, 0.5) + clip(x, 0, None) + clip(x, -1, 1); e = np.exp(x) * np.pi",
    "d = dot(M, M) @ i + matmul(t, M[0])[0, :3]; e = outer(M, x)",
    "d = reshape(x[:3], i.shape) + zeros((2, 1)) + ones(3, int32); e = (x * 3).astype(int32)",
    "M = M.T; M @= M; M **= 2; M //= 3; M %= 5",
    "x[1:] = x[:-1]; x[::-1] += x; M.T[0] *= 2; M[1, 1] /= 4",
    "u = 2*x; u[0] = 5; u += 1; x = 0; d = u + x",
    "u = x; u = sum(u); d = u; e = x / 2; e = e[1:] > 0; f = M; f[0] = 1",
    "M[arange(3), i] = x[:3]; t[:, arange(2), 0] -= 1",
    "d = (x +  # a comment\n     1) \\\n * 2\n\ne = d;",
]


def listed_operands(rng: np.random.Generator) -> Operands:
    shapes = {"x": (5,), "M": (3, 3), "t": (3, 4, 3)}
    return {name: rng.integers(-8, 9, shape) / 4 for name, shape in shapes.items()} | {"i": np.array([2, 0, 1]), "k": 2}


def names_in(text: str) -> set[str]:
    return {node.id for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Name)}


def scope_of(operands: Operands) -> Operands:
    copies = {name: value.copy() if isinstance(value, np.ndarray) else value for name, value in operands.items()}
    return {name: getattr(np, name) for name in NUMPY_NAMES} | {"np": np, "abs": abs} | copies


def run_numpy(text: str, operands: Operands) -> Operands:
    """The formula's results. Assigning to an operand means name[...] = value."""
    scope = scope_of(operands)
    assigned: set[str] = set()
    unread: set[str] = set()
    for statement in ast.parse(text).body:
        assert isinstance(statement, ast.Assign | ast.AugAssign)
        target = ast.unparse(statement.targets[0] if isinstance(statement, ast.Assign) else statement.target)
        name = target.split("[")[0].split(".")[0]
        source = ast.unparse(statement.value)
        if isinstance(statement, ast.AugAssign):
            source = ast.unparse(ast.BinOp(statement.target, statement.op, statement.value))
        value = np.array(eval(source, scope))
        if target == name and name not in operands:
            scope[name] = value
        else:
            exec(f"{target}{'[...]' if target == name else ''} = value", scope, {"value": value})
        assigned.add(name)
        unread = unread - names_in(source) | {name}
    return {name: scope[name] for name in assigned if name in operands or name in unread}


@dataclass
class Piece:
    text: str
    value: Any
    exact: bool  # free of rounding, so that a comparison or floor of it cannot go either way

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(np.shape(self.value))

    @property
    def kind(self) -> str:
        return str(np.asarray(self.value).dtype.kind)


class Generator:
    """Grows a formula from random pieces, keeping those that NumPy accepts."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.rng = np.random.default_rng(seed)
        self.sizes = [self.random.choice([0, 1, 2, 2, 3, 3, 4, 5, 7, 17, 33, 64, 130]) for _ in range(2)] + [1, 3]
        self.dtypes = self.random.choice([{"f": "f8", "i": "i8"}] * 2 + [{"f": "f4", "i": "i4"}]) | {"b": "?"}
        self.operands: Operands = {}
        self.pieces: list[Piece] = []
        self.refused: list[str] = []
        for _ in range(3):
            self.pieces.append(self.tensor(self.random.choice("fffib"), self.any_shape()))

    def any_shape(self) -> tuple[int, ...]:
        return tuple(self.random.choices(self.sizes, [4, 4, 1, 1], k=self.random.choice([0, 1, 2, 2, 2, 3, 3, 4])))[:4]

    def bind(self, value: Any) -> Piece:
        name = f"v{len(self.operands)}"
        self.operands[name] = value
        return Piece(name, value, exact=True)

    def tensor(self, kind: str, shape: tuple[int, ...]) -> Piece:
        shape = shape if np.prod(shape) <= MOST_ELEMENTS else shape[-2:]
        integers = self.rng.integers(-8, 9, shape)
        return self.bind(np.array({"f": integers / 4, "i": integers, "b": integers > 0}[kind], self.dtypes[kind]))

    def integer(self, low: int, high: int) -> str:
        value = self.random.randint(low, high)
        return self.bind(value).text if self.random.random() < 0.15 else str(value)

    def axis(self, x: Piece) -> str:
        rank = max(len(x.shape), 1)
        return self.integer(-rank, rank - 1)

    def partner(self, x: Piece) -> Piece:
        """Something that is likely to broadcast with x."""
        choice = self.random.random()
        if choice < 0.25:
            number = self.random.choice([2, 3, -1, 0.5, -1.25, 0])
            return self.bind(number) if choice < 0.08 else Piece(f"({number})", number, exact=True)
        if choice < 0.65:
            return self.random.choice(self.pieces)
        shape = tuple(self.random.choice([size, size, 1]) for size in x.shape[self.random.randint(0, 1) :])
        return self.tensor(self.random.choice("fi" + x.kind), shape)

    def index(self, x: Piece, unique: bool = False) -> str:
        items = []
        picked = self.random.choice([(2,), (3, 1), (1, 2), ()])
        for size in x.shape:
            choice = self.random.random()
            if choice < 0.2:
                items.append(self.integer(-size, max(size - 1, 0)))
            elif choice < 0.45 and size > 0 and not unique:
                items.append(self.bind(np.array(self.rng.integers(-size, size, picked))).text)
            else:
                start, stop = (self.random.choice(["", "", self.integer(-size - 1, size + 1)]) for _ in range(2))
                items.append(f"{start}:{stop}:{self.random.choice(['', '', '', '-1', '2', '-2', '3'])}")
        first = self.random.randint(0, len(items))
        if self.random.random() < 0.5:
            items[first : self.random.randint(first, len(items))] = ["..."]
        elif self.random.random() < 0.3:
            del items[first:]
        if self.random.random() < 0.25:
            items.insert(self.random.randint(0, len(items)), "None")
        return ", ".join(items) or "()"

    def arithmetic(self, x: Piece) -> tuple[str, bool]:
        y = self.partner(x)
        exact = x.exact and y.exact
        forms = ["{} + {}", "{} - {}", "{1} - {0}", "{} * {}", "maximum({}, {})", "minimum({}, {})"]
        if exact:
            forms += ["{} < {}", "{} >= {}", "{} == {}", "{} != {}", "where({0} > {1}, {0}, {1})"]
        if exact and "b" not in (x.kind, y.kind):
            forms += ["{} // (abs({}) + 1)", "{} % (-abs({}) - 1)", "clip({}, -1, abs({}))"]
        if "f" not in (x.kind, y.kind):
            forms += ["{} & {}", "{} | {}", "{} ^ ~{}"]
        if self.random.random() < 0.1 and y.kind != "b":
            return f"{x.text} / (1 + abs({y.text}))", False
        return self.random.choice(forms).format(x.text, y.text), exact

    def function(self, x: Piece) -> tuple[str, bool]:
        if x.kind == "b":
            return self.random.choice(["~{}", "{} * 2", "{}.astype(float64)"]).format(x.text), x.exact
        if self.random.random() < 0.5:
            steps = ["floor({})", "ceil({})", "round({})", "sign({})", "{}.astype(int64)"] if x.exact else []
            return self.random.choice(["-{}", "abs({})", "{}**2", "square({})", *steps]).format(x.text), x.exact
        forms = ["tanh({})", "exp(-abs({}))", "sqrt(1 + abs({}))", "log1p(abs({}))", "arctan({})", "sin(tanh({}))"]
        return self.random.choice(forms).format(x.text), False

    def reduction(self, x: Piece) -> tuple[str, bool]:
        name = self.random.choice(
            words("sum sum max min mean var") + (words("argmax argmin any all") if x.exact else [])
        )
        options = []
        if x.shape and self.random.random() < 0.8:
            several = not name.startswith("arg") and self.random.random() < 0.25
            options.append(f"axis=({self.axis(x)}, {self.axis(x)})" if several else f"axis={self.axis(x)}")
        if self.random.random() < 0.5:
            options.append("keepdims=True")
        return f"{name}({', '.join([x.text, *options])})", x.exact and name not in ("mean", "var")

    def view(self, x: Piece) -> tuple[str, bool]:
        if not x.shape or self.random.random() < 0.5:
            return f"{x.text}[{self.index(x)}]", x.exact
        shuffled = tuple(self.random.sample(x.shape, len(x.shape)))
        order = tuple(self.random.sample(range(len(x.shape)), len(x.shape)))
        widths = tuple((self.random.randint(0, 2), self.random.randint(0, 1)) for _ in x.shape)
        forms = [
            f"{x.text}.T",
            f"transpose({x.text}, {order})",
            f"reshape({x.text}, {shuffled})",
            f"{x.text}.reshape(-1, {x.shape[0]})",
            f"swapaxes({x.text}, {self.axis(x)}, {self.axis(x)})",
            f"flip({x.text}, {self.axis(x)})",
            f"pad({x.text}, {widths})",
            f"diagonal({x.text}, {self.integer(-1, 1)})",
            f"broadcast_to({x.text}, {(2, *x.shape)})",
            f"concatenate(({x.text}, flip({x.text})), axis={self.axis(x)})",
        ]
        return self.random.choice(forms), x.exact

    def product(self, x: Piece) -> tuple[str, bool]:
        inner = x.shape[-1:] or (1,)
        y = self.random.choice(self.pieces)
        if self.random.random() < 0.7:
            y = self.tensor(x.kind, self.random.choice([inner, (*inner, self.random.choice(self.sizes))]))
        return self.random.choice(["{} @ {}"] * 4 + ["outer({}, {})"]).format(x.text, y.text), x.exact and y.exact

    def grow(self) -> Piece:
        makers: list[Callable[[Piece], tuple[str, bool]]]
        makers = [self.arithmetic, self.function, self.reduction, self.view, self.product]
        while True:
            x = self.pieces[-1] if self.random.random() < 0.8 else self.random.choice(self.pieces)
            text, exact = self.random.choices(makers, [4, 2, 2, 4, 1])[0](x)
            try:
                value = eval(text, scope_of(self.operands) | {piece.text: piece.value for piece in self.pieces})
            except REFUSALS:
                self.refused.append(text)
                continue
            except TypeError:
                continue
            if np.size(value) <= MOST_ELEMENTS and np.ndim(value) <= 6 and np.all(np.abs(value) < 1e4):
                exact = exact and bool(np.all(np.asarray(value) * 64.0 % 1 == 0))  # so that float32 holds it
                self.pieces.append(Piece(f"({text})", value, exact))
                return self.pieces[-1]

    def update(self, value: Piece) -> str:
        """A statement that changes a float operand, from a value that may well read it."""
        tensors = [Piece(name, x, True) for name, x in self.operands.items() if np.ndim(x) and x.dtype.kind == "f"]
        x = self.random.choice(tensors or [self.tensor("f", (3,))])
        sign = self.random.choice(["=", "=", "+=", "-=", "*="])
        target = f"{x.text}[{self.index(x, unique=sign != '=')}]" if self.random.random() < 0.7 else x.text
        source = self.random.choice([f"flip({target})", f"{target} * 2", f"sum({x.text})", "1.5"])
        return f"{target} {sign} {source} + sum({value.text})"

    def formula(self) -> str:
        for _ in range(self.random.randint(1, 9)):
            self.grow()
        if self.refused and self.random.random() < 0.1:
            return f"d = {self.refused[0]}"
        statements = [f"d = {self.pieces[-1].text}"]
        if self.random.random() < 0.3:
            statements[0] = f"u = {self.pieces[-1].text}"
            self.pieces[-1].text = "u"
            self.grow()
            statements.append(f"d = {self.grow().text}")
        if self.random.random() < 0.3 and self.pieces[-1].exact:
            statements.insert(self.random.randint(1, len(statements)), self.update(self.pieces[0]))
        # Unparsing drops every bracket that precedence makes needless.
        return "; ".join(ast.unparse(ast.parse(statement)) for statement in statements)


def disagreement(tool: list[str], text: str, operands: Operands, folder: Path) -> str | None:
    used = {name: value for name, value in operands.items() if name in names_in(text)}
    arguments = []
    for name, value in used.items():
        if isinstance(value, np.ndarray):
            np.save(folder / f"{name}.npy", value)
        arguments.append(f"{name}={folder / name}.npy" if isinstance(value, np.ndarray) else f"{name}={value}")
    command = [*tool, text, *arguments, "--out", str(folder / "out")]
    done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=120)
    try:
        expected = run_numpy(text, used)
    except REFUSALS as refusal:
        return None if done.returncode in (1, 2) else f"status {done.returncode}, but NumPy says: {refusal}"
    if done.returncode != 0:
        return f"status {done.returncode}: {done.stderr}"

    written = {path.stem: np.load(path) for path in (folder / "out").iterdir()}
    if written.keys() != expected.keys():
        return f"the results are {sorted(written)}, not {sorted(expected)}"
    narrow = any(np.asarray(value).dtype == np.float32 for value in used.values())
    for name, want in expected.items():
        got = written[name]
        # Where integers meet float32, NumPy widens to float64 and Sinter does not.
        if got.shape != want.shape or not (
            got.dtype == want.dtype or (narrow and (got.dtype, want.dtype) == ("f4", "f8"))
        ):
            return f"{name} is {got.dtype}{got.shape}, not {want.dtype}{want.shape}"
        tolerance = 1e-4 if narrow else 1e-9
        if not np.allclose(got, want, rtol=tolerance, atol=tolerance, equal_nan=True):
            return f"{name} is\n{got}\nnot\n{want}"
    return None


def cases(first_seed: int, count: int) -> Iterator[tuple[str, str, Operands]]:
    for text in LISTED:
        yield "listed", text, listed_operands(np.random.default_rng(first_seed))
    for seed in range(first_seed, first_seed + count):
        generator = Generator(seed)
        yield f"seed {seed}", generator.formula(), generator.operands


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", help="the path of the sinter tool")
    parser.add_argument("--count", type=int, default=300, help="how many random formulas")
    parser.add_argument("--seed", type=int, default=0, help="the first formula's seed")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    if int(np.__version__.split(".")[0]) < 2:
        print("skipped: formulas follow NumPy 2")
        return 77
    warnings.simplefilter("ignore")

    failures = 0
    for label, text, operands in cases(options.seed, options.count):
        with tempfile.TemporaryDirectory() as folder:
            problem = disagreement([options.tool, "eval", "--device", options.device], text, operands, Path(folder))
        if problem:
            failures += 1
            shown = {name: value for name, value in operands.items() if name in names_in(text)}
            types = {name: f"{x.dtype}{x.shape}" if isinstance(x, np.ndarray) else x for name, x in shown.items()}
            print(f"{label}: {text}\n{types}\n{problem[:600]}\n", flush=True)
    print(f"{failures} of {len(LISTED) + options.count} formulas disagree with NumPy")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
