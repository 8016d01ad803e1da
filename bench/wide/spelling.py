"""A formula as Python source for each way to run it. A formula is one statement, whose result is `d`."""

import ast

OPERATORS = {
    ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide", ast.FloorDiv: "floor_divide",
    ast.Mod: "remainder", ast.Pow: "pow", ast.MatMult: "matmul", ast.USub: "negative", ast.Invert: "bitwise_not",
    ast.BitAnd: "bitwise_and", ast.BitOr: "bitwise_or", ast.BitXor: "bitwise_xor", ast.Lt: "less",
    ast.LtE: "less_equal", ast.Gt: "greater", ast.GtE: "greater_equal", ast.Eq: "equal", ast.NotEq: "not_equal",
}  # fmt: skip


def operation(node: ast.expr) -> tuple[ast.AST, list[ast.expr]] | None:
    """An operator and its operands."""
    if isinstance(node, ast.BinOp):
        return node.op, [node.left, node.right]
    if isinstance(node, ast.UnaryOp):
        return node.op, [node.operand]
    if isinstance(node, ast.Compare):
        return node.ops[0], [node.left, node.comparators[0]]
    return None


def _as_call(node: ast.expr) -> ast.expr:
    if found := operation(node):
        return ast.Call(ast.Name(OPERATORS[type(found[0])]), found[1], [])
    return node


def _parse(formula: str) -> ast.stmt:
    (statement,) = ast.parse(formula).body
    return statement


def _whole_value(statement: ast.stmt) -> ast.expr | None:
    """The e of `d = e`."""
    is_whole = isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Name)
    return statement.value if isinstance(statement, ast.Assign) and is_whole else None


def _scatter_add(statement: ast.stmt) -> tuple[str, str] | None:
    """The i and e of `d[i] += e`, in which repeated indices add up."""
    if isinstance(statement, ast.AugAssign) and isinstance(statement.target, ast.Subscript):
        return ast.unparse(statement.target.slice), ast.unparse(statement.value)
    return None


def _loop(names: list[str], lines: list[str], result: str) -> list[str]:
    body = [f"        {line}" for line in lines]
    return [f"def run(calls, {', '.join(names)}):", "    for _ in range(calls):", *body, f"    return {result}"]


def eager(formula: str, names: list[str]) -> dict[str, list[str]]:
    """Functions that run it `calls` times in NumPy or PyTorch, by how the result is stored.

    "new" keeps the array that the library made, "copy" copies that to d, and "out" passes d to the last operation.
    """
    statement = _parse(formula)
    value = _whole_value(statement)
    if value is None:
        scatter = _scatter_add(statement)
        line = f"add_at(d, {scatter[0]}, {scatter[1]})" if scatter else formula
        return {"update": _loop(names, [line], "d")}
    # Dropping the last result first lets the next have the same memory.
    ways = {
        "new": _loop(names, ["result = None", f"result = {ast.unparse(value)}"], "result"),
        "copy": _loop(names, [f"assign(d, {ast.unparse(value)})"], "d"),
    }
    call = _as_call(value)
    if isinstance(call, ast.Call) and "out=" not in formula:
        call.keywords.append(ast.keyword("out", ast.Name("d")))
        ways["out"] = _loop(names, [ast.unparse(call)], "d")
    return ways


def _part_assigned(statement: ast.stmt) -> tuple[str, str] | None:
    """The `d[i]` and e of `d[i] = e`."""
    if isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Subscript):
        return ast.unparse(statement.targets[0]), ast.unparse(statement.value)
    return None


def functional(formula: str, names: list[str]) -> list[str]:
    """For JAX: a function that gives the new d."""
    statement = _parse(formula)
    if part := _part_assigned(statement):
        formula = f"d = d.at{part[0].removeprefix('d')}.set({part[1]})"
    elif scatter := _scatter_add(statement):
        formula = f"d = d.at[{scatter[0]}].add({scatter[1]})"
    return [f"def step({', '.join(names)}):", f"    {formula}", "    return stored(d)"]


def reference(formula: str, names: list[str]) -> list[str]:
    """For PyTorch: a function that gives the new d, whatever overlaps."""
    statement = _parse(formula)
    if part := _part_assigned(statement):
        formula = f"{part[0]} = ({part[1]}).clone()"
    elif scatter := _scatter_add(statement):
        formula = f"d.index_add_(0, {scatter[0]}, d.new_zeros(len({scatter[0]}), *d.shape[1:]) + ({scatter[1]}))"
    elif value := _whole_value(statement):
        formula = f"d = {ast.unparse(_as_call(value))}"
    return [f"def reference({', '.join(names)}):", f"    {formula}", "    return d"]
