"""Makes a failing program smaller, one change at a time, for as long as it still fails."""

import ast
import copy
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from .model import run
from .program import Program, Tensor
from .values import Value

PLAIN = {
    "inside": "",
    "packed": "",
    "order": (),
    "steps": (),
    "gap": 0,
    "offset": 0,
    "fill": "grid",
    "seed": 0,
    "power": 0,
    "dtype": "f32",
}


class Replacer(ast.NodeTransformer):
    def __init__(self, old: ast.AST, new: ast.AST) -> None:
        self.old, self.new = old, new

    def visit(self, node: ast.AST) -> ast.AST:
        return self.new if node is self.old else self.generic_visit(node)


def with_statements(program: Program, statements: list[ast.stmt]) -> Program:
    return replace(program, text="; ".join(map(ast.unparse, statements)))


def with_node(program: Program, statements: list[ast.stmt], old: ast.AST, new: ast.AST) -> Program:
    copies, old = copy.deepcopy((statements, old))
    return with_statements(program, [Replacer(old, new).visit(statement) for statement in copies])  # type: ignore[misc]


def fewer_statements(program: Program) -> Iterator[Program]:
    statements = ast.parse(program.text).body
    for i in reversed(range(len(statements))):
        if len(statements) > 1:
            yield with_statements(program, statements[:i] + statements[i + 1 :])
    for i, statement in enumerate(statements):
        source = statement.value  # type: ignore[attr-defined]
        for part in (source, *parts_of(source)):
            yield with_statements(program, [*statements[:i], ast.parse(f"r = {ast.unparse(part)}").body[0]])


def parts_of(node: ast.AST) -> list[ast.expr]:
    """The largest expressions inside one that may stand for a tensor."""
    parts = []
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Tuple | ast.List | ast.keyword) or child is getattr(node, "func", None):
            parts += parts_of(child)
        elif isinstance(child, ast.expr) and not isinstance(child, ast.Slice | ast.Constant):
            parts.append(child)
    return parts


def simpler_expressions(program: Program) -> Iterator[Program]:
    """Puts a part of an expression in its place, or a new tensor like it."""
    statements = ast.parse(program.text).body
    fresh = f"v{max(map(int, re.findall(r'[0-9]+', ' '.join(program.operands))), default=0) + 1}"
    for i, statement in enumerate(statements):
        model = run(with_statements(program, statements[:i])).model
        nodes = parts_of(statement)
        for node in nodes:
            nodes += parts_of(node)
            for part in parts_of(node):
                yield with_node(program, statements, node, part)
            try:
                value = None if isinstance(node, ast.Name) else model.evaluate(node)
            except Exception:
                continue
            if isinstance(value, Value):
                tensor = Tensor("f32" if value.wide else value.dtype, value.shape)
                candidate = with_node(program, statements, node, ast.Name(fresh))
                yield replace(candidate, operands=program.operands | {fresh: tensor})


def plainer_operands(program: Program) -> Iterator[Program]:
    yield from (replace(program, threads=1), replace(program, fusion=True))
    yield from (replace(program, blas_only=False), replace(program, fence=0))
    for name, x in program.operands.items():
        if isinstance(x, Tensor):
            for field, value in PLAIN.items():
                plainer = replace(x, **{field: value})  # type: ignore[arg-type]
                yield replace(program, operands=program.operands | {name: plainer})


def smaller_sizes(program: Program) -> Iterator[Program]:
    """Changes a size in all the operands that have it."""
    tensors = {name: x for name, x in program.operands.items() if isinstance(x, Tensor)}
    for old in sorted({size for x in tensors.values() for size in x.shape if size > 1}, reverse=True):
        for new in sorted({1, 2, old // 2, old * 7 // 8, old - 1} - {old}):
            resized = {
                name: replace(
                    x, shape=tuple(new if s == old else s for s in x.shape), below=new if x.below == old else x.below
                )
                for name, x in tensors.items()
            }
            yield replace(program, operands=program.operands | resized)


def shrink(program: Program, fails: Callable[[Program], bool], seconds: float) -> Program:
    """`fails` is false for a program that makes no sense."""
    deadline = time.monotonic() + seconds
    tried = {repr(program)}

    def improve(changes: Callable[[Program], Iterator[Program]]) -> Program | None:
        for candidate in map(Program.without_unused, changes(program)):
            if time.monotonic() > deadline:
                break
            if repr(candidate) not in tried:
                tried.add(repr(candidate))
                if fails(candidate):
                    return candidate
        return None

    before = None
    while program is not before:
        before = program
        for changes in (fewer_statements, simpler_expressions, smaller_sizes, plainer_operands):
            while smaller := improve(changes):
                program = smaller
    return program
