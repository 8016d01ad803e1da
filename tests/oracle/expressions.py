"""Draws the next step of an expression, as text in which `_x` and `_y` stand for earlier ones."""

import math

from . import elementwise
from .dtypes import NAMES, SPELLINGS, is_float
from .operands import Operands
from .program import Shape
from .values import Value

ARITHMETIC = ("+", "+", "+", "-", "-", "*", "*", "*", "/")
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
REDUCTIONS = ("sum", "sum", "sum", "sum", "mean", "max", "max", "min", "prod", "any", "all", "argmax", "argmin")
COMPOSITES = ("var", "std", "logsumexp", "softmax", "log_softmax")
UNARY = [name for name in elementwise.FLOAT if name not in ("divide", "arctan2")]
SIMPLE = ("abs", "sign", "square", "relu", "negative", "isnan", "isfinite", *elementwise.ROUND)
NEED_POSITIVE = ("log", "log2", "log1p", "sqrt", "rsqrt")


class Steps(Operands):
    def axis(self, rank: int) -> str:
        return self.integer(-rank, rank - 1)

    def axes(self, rank: int) -> str:
        if rank < 2 or self.chance(0.7):
            return self.axis(rank)
        chosen = self.random.sample(range(rank), self.random.randint(self.chance(0.95), rank))
        return str(tuple(axis - rank * self.chance(0.3) for axis in chosen))

    def fitting(self, shape: Shape) -> Shape:
        """A shape that broadcasts to this one."""
        if self.chance(0.55):
            return shape
        return tuple(1 if self.chance(0.4) else size for size in shape[self.random.randint(0, len(shape)) // 2 :])

    def partner(self, x: Value) -> str:
        choice = self.random.random()
        if choice < 0.25:
            return self.number(x.dtype)
        if choice < 0.55:
            return "_y"
        shape = self.fitting(x.shape)
        if math.prod(shape) * 8 < self.budget and self.chance(0.4):
            size = self.size(self.budget / max(math.prod(x.shape), 1))
            shape = (size, *shape) if self.chance(0.5) else tuple(size if old == 1 else 1 for old in x.shape)
        if choice < 0.58:
            return self.random.choice(("index(_x)", f"index(_x, {self.axis(len(shape))})", f"ones({shape})"))
        if choice < 0.6 and shape:
            return f"arange(-3, {2 * shape[-1] - 3}, 2)"
        return self.tensor(shape, x.dtype if x.dtype in NAMES and self.chance(0.5) else "")

    def binary(self, x: Value) -> str:
        a, b = self.random.sample(("_x", self.partner(x)), 2)
        choice = self.random.random()
        if choice < 0.08:
            # Precedence alone groups these.
            symbols = (*ARITHMETIC, "//", "%", "**", *(() if is_float(x.dtype) else ("&", "|", "^") * 5))
            first, second = self.random.choice(symbols), self.random.choice((*symbols, "<", "=="))
            return f"{self.random.choice(('', '', '-'))}_x {first} {self.partner(x)} {second} {self.partner(x)}"
        if choice < 0.55:
            return f"{a} {self.random.choice(ARITHMETIC)} {b}"
        if choice < 0.63:
            return f"{a} {self.random.choice(COMPARISONS)} {b}"
        if choice < 0.71:
            return f"where({a} {self.random.choice(COMPARISONS)} {b}, {self.partner(x)}, {a})"
        if choice < 0.74:
            return self.random.choice((f"clip(_x, {self.partner(x)}, {self.partner(x)})", f"where({a}, {b}, _y)"))
        if choice < 0.8:
            return f"_x ** {self.written(self.random.choice((2, 2, 3, 4, 1, 0, 5, -1, -2, 0.5, -0.5, 1.5, 2.0)))}"
        forms = ["maximum({}, {})", "minimum({}, {})"] * 2 + ["{} // {}", "{} % {}", "abs({}) ** {}", "{} ** {}"]
        forms += ["arctan2({}, {})"] if is_float(x.dtype) else ["{} & {}", "{} | {}", "{} ^ {}", "~_x & {1}"]
        return self.random.choice(forms).format(a, b)

    def unary(self, _: Value) -> str:
        if self.chance(0.25):
            return f"_x.astype({SPELLINGS[self.random.choice(NAMES)]})"
        name = self.random.choice(SIMPLE if self.chance(0.5) else UNARY)
        return f"{name}(abs(_x) + 1)" if name in NEED_POSITIVE and self.chance(0.7) else f"{name}(_x)"

    def reduction(self, x: Value) -> str:
        name = self.random.choice(COMPOSITES if self.chance(0.25) else REDUCTIONS)
        options = [f"axis={self.axes(len(x.shape))}"] if x.shape and self.chance(0.85) else []
        if name in ("var", "std") and self.chance(0.3):
            options.append("ddof=1")
        if name.endswith("softmax") or self.chance(0.5):
            return f"_x.{name}({', '.join(options)})"
        reduced = f"{name}({', '.join(['_x', *options, 'keepdims=True'])})"
        return f"_x {self.random.choice(ARITHMETIC)} {reduced}" if self.chance(0.6) else reduced

    def slice(self, size: int) -> str:
        near = min(size, 3) if self.chance(0.7) else size + 1
        start = self.integer(0, near) if self.chance(0.4) else ""
        stop = self.integer(-near, -1) if self.chance(0.4) else ""
        step = self.random.choice((1, 1, 1, 1, 1, -1, -1, 2, 2, -2, 3, 7))
        return f"{start}:{stop}:{step}" if step > 0 else f"{stop}:{start}:{step}"

    def subscript(self, shape: Shape, gathers: bool) -> str:
        picked = self.random.sample(range(len(shape)), min(len(shape), self.random.choice((1, 1, 1, 2, 3)) * gathers))
        rest = math.prod(size for axis, size in enumerate(shape) if axis not in picked)
        count = self.size(self.random.uniform(0.1, 1) * self.budget / max(rest, 1))
        picks = self.random.choice(((count,), (count,), (count,), (count // 3 + 1, 3), (), (count // 2, 1, 2)))
        items = []
        for axis, size in enumerate(shape):
            if axis in picked:
                computed = size and self.chance(0.15)
                indices = self.indices(self.fitting(picks), size)
                items.append(f"({indices}.astype(int64) * 3 + 1) % {size}" if computed else indices)
            elif self.chance(0.15):
                items.append(self.integer(-size, size - 1))
            else:
                items.append(self.slice(size) if self.chance(0.4 if gathers else 0.7) else ":")
        first = self.random.randint(0, len(items))
        if self.chance(0.25):
            items[first : first + self.random.randint(0, 2)] = ["..."]
        if self.chance(0.12):
            items.insert(first, "None")
        return ", ".join(items) or "()"

    def writable_view(self, x: Value) -> str:
        rank = len(x.shape)
        if not rank or self.chance(0.5):
            return f"_x[{self.subscript(x.shape, gathers=False)}]"
        forms = ["_x.T", f"transpose(_x, {tuple(self.random.sample(range(rank), rank))})", "flip(_x)"]
        forms += [f"flip(_x, {self.axes(rank)})", f"expand_dims(_x, {self.axis(rank + 1)})"]
        if rank > 1:
            pair = ", ".join(map(str, self.random.sample(range(rank), 2)))
            forms += ["_x.mT", f"swapaxes(_x, {pair})", f"diagonal(_x, {self.random.randint(-2, 2)}, {pair})"]
        return self.random.choice(forms)

    def reshaped(self, shape: Shape) -> Shape:
        if self.chance(0.3) or 0 in shape:
            return tuple(self.random.sample(shape, len(shape)))
        rest, sizes = math.prod(shape), []
        for _ in range(self.random.randint(0, 3)):
            sizes.append(math.gcd(rest, self.random.choice((2, 3, 4, 6, 8, 35, 64, *shape))))
            rest //= sizes[-1]
        sizes.insert(self.random.randint(0, len(sizes)), self.random.choice((rest, -1)))
        return tuple(sizes)

    def view(self, x: Value) -> str:
        choice = self.random.random()
        if choice < 0.6 or not x.shape:
            return self.writable_view(x)
        if choice < 0.8:
            return f"_x.reshape({self.reshaped(x.shape)})"
        if choice < 0.85:
            return self.random.choice(("ravel(_x)", f"broadcast_to(_x, {(self.random.randint(1, 5), *x.shape)})"))
        if choice < 0.9:
            axis = self.random.randrange(len(x.shape))
            before = ":, " * axis
            return f"_x[{before}1:] {self.random.choice(ARITHMETIC)} _x[{before}:-1]"
        windows = f"windows(_x, {self.axis(len(x.shape))}, {self.integer(1, 5)}, {self.integer(1, 3)})"
        return f"{self.random.choice(REDUCTIONS)}({windows}, -1)" if self.chance(0.7) else windows

    def gather(self, x: Value) -> str:
        if self.chance(0.75) or not x.shape:
            return f"_x[{self.subscript(x.shape, gathers=True)}]"
        axis = self.random.randrange(len(x.shape))
        if self.chance(0.3):
            return f"take(_x, {self.indices(self.shape(), math.prod(x.shape))})"
        return f"take(_x, {self.indices((self.size(x.shape[axis]),), x.shape[axis])}, axis={axis})"

    def join(self, x: Value) -> str:
        rank, choice = len(x.shape), self.random.random()
        if choice < 0.2 or not rank:
            parts = ["_x", self.tensor(x.shape), self.random.choice(("_y", "flip(_x)", "-_x"))]
            return f"stack(({', '.join(self.random.sample(parts, 2 + self.chance(0.3)))}), {self.axis(rank + 1)})"
        if choice < 0.6:
            widths = [(self.random.randint(0, 3), self.random.randint(0, 2)) for _ in x.shape]
            widths = [pair if self.chance(1.5 / rank) else (0, 0) for pair in widths]
            fill = self.random.choice(("", "", self.number(x.dtype), "sum(_y)"))
            return f"pad(_x, {tuple(widths)}{', constant_values=' * bool(fill)}{fill})"
        axis = self.random.randrange(rank)
        parts = ["_x"]
        for _ in range(self.random.choice((1, 1, 1, 2, 4))):
            size = self.random.choice((0, 1, 2, x.shape[axis], self.size(x.shape[axis] / 2)))
            other = self.tensor((*x.shape[:axis], size, *x.shape[axis + 1 :]))
            parts.insert(self.random.randint(0, len(parts)), other if self.chance(0.8) else "flip(_x)")
        return f"concatenate([{', '.join(parts)}], axis={axis - rank * self.chance(0.3)})"

    def product(self, x: Value) -> str:
        dtype = x.dtype if x.dtype in NAMES and self.chance(0.8) else ""
        on_left = self.chance(0.6) or not x.shape
        inner = (x.shape[-1:] if on_left else x.shape[-2:][:1]) or (1,)
        room = self.budget / max(math.prod(x.shape) / max(inner[0], 1), inner[0], 1)
        outer = self.random.choice((1, self.size(room), self.size(room), self.size(room**0.5)))
        if self.chance(0.12):
            forms = ("_x @ _y", "_x @ _x.mT", "_x.mT @ _x", "trace(_x)", f"outer(_x, {self.tensor((outer,), dtype)})")
            return self.random.choice(forms)
        shape = (*inner, outer) if on_left else (outer, *inner)
        if self.chance(0.25):
            shape = inner
        elif self.chance(0.3):
            shape = (*(self.fitting(x.shape[:-2]) or (self.random.randint(1, 4),)), *shape)
        other = self.tensor(shape, dtype)
        other = f"({self.number(x.dtype)} * {other})" if self.chance(0.15) else other
        a, b = ("_x", other) if on_left else (other, "_x")
        return f"dot({a}, {b})" if self.chance(0.05) else f"{a} @ {b}"

    def pooling(self, x: Value) -> str:
        kind, side = self.random.choice(("max", "max", "sum", "mean")), self.random.randint(2, 3)
        ky, kx = (side, side) if self.chance(0.6) else (self.random.randint(1, 6), self.random.randint(1, 6))
        stride = self.random.choice((1, 2, 2, 3, 4))
        pooled = f"{kind}_pool(_x, {ky}, {kx}, {stride})"
        if self.chance(0.6) or len(x.shape) < 2:
            return pooled
        sizes = (max((size - k) // stride + 1, 1) for size, k in zip(x.shape[-2:], (ky, kx), strict=True))
        return f"{kind}_unpool(_x, {pooled}, {self.tensor((*x.shape[:-2], *sizes))}, {ky}, {kx}, {stride})"

    def long_sum(self, x: Value) -> str:
        """It may have more operands than one kernel takes."""
        terms = [self.tensor(self.fitting(x.shape)) for _ in range(self.random.choice((10, 30, 80)))]
        return "_x" + "".join(f" {self.random.choice('++-*')} {term}" for term in terms)
