"""Grows a program from a seed. The model evaluates each step as it is drawn, and steps that it rejects are dropped."""

import ast
import math
import re
from collections.abc import Callable
from dataclasses import dataclass

from .dtypes import NAMES, SPELLINGS
from .expressions import Steps
from .model import Expectation
from .program import Program
from .values import Unspecified, Value, tensor

REJECTIONS = (ValueError, Unspecified)
COMPOUND = ("+=", "+=", "+=", "-=", "-=", "*=", "*=", "/=", "//=", "%=", "**=", "&=", "|=", "^=")


@dataclass
class Piece:
    text: str
    value: Value


def substitute(template: str, x: Piece, y: Piece) -> str:
    return "(" + re.sub(r"\b_[xy]\b", lambda name: (x if name[0] == "_x" else y).text, template) + ")"


class Generator(Steps):
    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.statements: list[ast.stmt] = []
        self.names = [self.tensor(self.shape())]  # the tensors and temporaries that statements start from
        self.earlier: list[str] = []  # expressions of earlier statements
        self.mistake: tuple[str, str] | None = None  # an expression that NumPy refuses in this statement, and why
        steps = {self.binary: 7, self.unary: 3, self.reduction: 3, self.view: 3, self.product: 2, self.gather: 1.2}
        steps |= {self.join: 1.2, self.pooling: 0.6, self.long_sum: 0.05 * (self.budget < 1000)}
        # Each program favours some kinds of step.
        self.weights = {step: weight * self.random.choice((0.2, 1, 3)) for step, weight in steps.items()}

    def piece(self, text: str) -> Piece:
        return Piece(text, self.model.evaluate(ast.parse(text, mode="eval").body))

    def step(self, draw: Callable[[Value], str], x: Piece, y: Piece) -> Piece:
        template = draw(x.value)
        self.model.temporaries.update(_x=x.value, _y=y.value)
        try:
            value = self.piece(template).value
        except ValueError as refusal:
            self.mistake = substitute(template, x, y), str(refusal)
            raise
        self.check_size(tensor(value).shape)
        return Piece(substitute(template, x, y), value)

    def is_dull(self, value: Value) -> bool:
        """Whether so little is known of it, or so much is NaN, that what follows would prove little."""
        low = value.span.low
        blank = value.span.unknown() if not value.span.exact else False
        return bool(low.size) and bool(((low != low) | blank).sum() > 0.4 * low.size)

    def expression(self, start: str) -> Piece:
        pieces = [self.piece(self.random.choice(self.names)), self.piece(start)]
        if self.earlier and self.chance(0.3):
            pieces.insert(1 + self.chance(0.5), self.piece(self.random.choice(self.earlier)))
        length = self.random.choice((0, 1, 1, 1, 2, 2, 3, 3, 4, 5, 7, 12 if self.budget < 10_000 else 2))
        for draw in self.random.choices(list(self.weights), list(self.weights.values()), k=length):
            x = pieces[-1] if self.chance(0.85) else self.random.choice(pieces)
            try:
                piece = self.step(draw, x, self.random.choice(pieces))
            except REJECTIONS:
                continue
            if len(piece.text) < 1500 and (not self.is_dull(piece.value) or self.chance(0.15)):
                pieces.append(piece)
        self.earlier.append(self.random.choice(pieces).text)
        return pieces[-1]

    def add_statement(self, target: str, sign: str, source: Piece) -> None:
        statement = ast.parse(f"{target} {sign} {source.text}").body[0]
        assert isinstance(statement, ast.Assign | ast.AugAssign)
        # A temporary that is written in part may change its dtype first, so then the value is not yet known.
        known = target.isidentifier() or not re.search(r"\bt\d", target)
        self.model.substitutes = {statement.value: source.value} if known else {}
        self.model.execute(statement)
        self.statements.append(statement)

    def sign(self) -> str:
        return "=" if self.chance(0.55) else self.random.choice(COMPOUND)

    def set_temporary(self, source: Piece) -> None:
        old = [name for name in self.names if name.startswith("t")]
        if old and self.chance(0.3):
            self.add_statement(self.random.choice(old), self.sign(), source)
            return
        if self.chance(0.05):
            source = self.piece(f"zeros({source.value.shape}, {self.random.choice([None, *SPELLINGS.values()])})")
        self.add_statement(f"t{len(self.statements)}", "=", source)
        self.names += [f"t{len(self.statements) - 1}"] * 2

    def set_new_tensor(self, source: Piece) -> None:
        dtype = source.value.dtype if source.value.dtype in NAMES and self.chance(0.8) else ""
        shape = source.value.shape if self.chance(0.9) else (self.random.randint(1, 3), *source.value.shape)
        name = self.tensor(shape, dtype, shares=0.3)
        self.add_statement(name, "=" if self.chance(0.5) else self.sign(), source)
        self.names.append(name)

    def target(self, name: str) -> Piece:
        target = self.piece(name)
        for _ in range(self.random.choice((0, 0, 1, 1, 1, 2))):
            target = self.step(self.writable_view, target, target)
        if target.value.shape and self.chance(0.35):
            target = self.step(lambda x: f"_x[{self.subscript(x.shape, gathers=True)}]", target, target)
        return target

    def fitted(self, source: Piece, target: Piece) -> Piece:
        """Something made of the source that broadcasts to the target."""
        shape, count = target.value.shape, math.prod(source.value.shape)
        if source.value.shape == shape[len(shape) - len(source.value.shape) :]:
            return source
        if count >= math.prod(shape) and self.chance(0.7):
            start = self.random.choice((0, count - math.prod(shape)))
            template = f"ravel(_x)[{start}:{start + math.prod(shape)}].reshape({shape})"
        else:
            other = self.tensor(shape, target.value.dtype if target.value.dtype in NAMES else "", shares=0.5)
            template = self.random.choice((f"{other} + sum(_x)", f"{other} - max(_x)", other, "flip(_y)"))
        return self.step(lambda _: template, source, target)

    def update(self) -> None:
        """Writes part of a tensor or temporary, from a value that may well read it."""
        name = self.random.choice(self.names)
        target = self.target(name)
        start = self.random.choice((name, target.text, f"flip({target.text})", self.random.choice(self.names)))
        source = self.fitted(self.expression(start), target)
        text = ast.unparse(ast.parse(target.text))
        # Python cannot assign to a call.
        self.add_statement(f"{text}[...]" if text.endswith(")") else text, self.sign(), source)

    def statement(self, last: bool) -> None:
        choice = self.random.random()
        if choice < 0.3:
            self.update()
            return
        source = self.expression(self.random.choice((self.names[-1], self.random.choice(self.names))))
        if choice < 0.6 and not last:
            self.set_temporary(source)
        elif choice < 0.8:
            self.set_new_tensor(source)
        else:
            self.add_statement(f"r{len(self.statements)}", "=", source)

    def program(self) -> tuple[Program, Expectation]:
        count = self.random.choice((1, 1, 1, 2, 2, 3, 3, 4, 6)) if self.budget < 1_000_000 else 1
        while len(self.statements) < count:
            self.mistake = None
            try:
                self.statement(last=len(self.statements) == count - 1)
            except REJECTIONS:
                if self.chance(0.1):
                    self.names.append(self.tensor(self.shape()))
        for name in sorted(name for name in self.model.unread if name.startswith("t")):
            self.add_statement(f"r{len(self.statements)}", "=", self.piece(name))
        return self.finish()

    def finish(self) -> tuple[Program, Expectation]:
        refusal = ""
        if self.mistake and self.chance(0.1) and not re.search(r"\bt\d", self.mistake[0]):
            self.statements.append(ast.parse(f"r = {self.mistake[0]}").body[0])
            refusal = self.mistake[1]
        # Unparsing drops every bracket that precedence makes needless.
        text = "; ".join(map(ast.unparse, self.statements))
        threads = self.random.choice((1, 2, 3, 5)) if self.budget > 10_000 else 1
        fence = self.random.choice((0, 0, 0, 0, 0, 1, 1, -1))
        program = Program(text, self.model.operands, threads, self.chance(0.94), self.chance(0.06), fence)
        program = program.without_unused()
        self.model.buffers = {name: x for name, x in self.model.buffers.items() if name in program.operands}
        return program, Expectation(self.model, refusal)


def generate(seed: int) -> tuple[Program, Expectation]:
    return Generator(seed).program()
