"""A case as C source: its formula in Sinter's macros, and as a call of sn_formula and sn_prepare_formula."""

import ast
import re

from bench.wide import spelling
from bench.wide.cases import DTYPES, Case

OPERATORS = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div", ast.FloorDiv: "floordiv", ast.Mod: "mod",
    ast.Pow: "pow", ast.MatMult: "dot", ast.USub: "neg", ast.Invert: "not", ast.BitAnd: "and", ast.BitOr: "or",
    ast.BitXor: "xor", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge", ast.Eq: "eq", ast.NotEq: "ne",
}  # fmt: skip

# The macros that are not sn_NAME with the same arguments. A tuple becomes a list of arguments.
MACROS = {
    "broadcast_to": "sn_broadcast({0}, {1})",
    "concatenate": "sn_concatenate({1}, {0})",
    "reshape": "sn_reshape(sn_lazy({0}), {1})",
    "diagonal": "sn_diagonal(sn_lazy({0}))",
    "arange": "sn_arange(0, {0}, 1)",
    "crop": "sn_crop_at({0}, {1}, {2}, {3}, {4})",
    "uniform": "sn_uniform(sn_shaped({2}), {0}, {1})",
    "normal": "sn_normal(sn_shaped({2}), {0}, {1})",
    "uniform_between": "sn_uniform_between(sn_shaped({4}), {0}, {1}, {2}, {3})",
}
USER_OPS = {"leaky_relu": "sn_map", "swish": "sn_map", "hypotenuse": "sn_binary", "lerp": "sn_ternary"}  # of sweep.h


def _subscript(node: ast.Subscript) -> str:
    text, axis = _expression(node.value), 0
    indices = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    if all(isinstance(index, ast.Name | ast.Call) for index in indices):
        return f"sn_gather({text}, {', '.join(map(_expression, indices))})"
    for index in indices:
        if isinstance(index, ast.Slice):
            start, stop = (_expression(end) if end else "SN_END" for end in (index.lower, index.upper))
            if index.lower or index.upper or index.step:
                text = f"sn_slice({text}, {axis}, {start}, {stop}, {_expression(index.step) if index.step else 1})"
        elif isinstance(index, ast.Name):
            text = f"sn_take({text}, {index.id}, {axis})"
        elif ast.unparse(index) == "None":
            text = f"sn_expand_dims({text}, {axis})"
        else:
            text, axis = f"sn_select({text}, {axis}, {_expression(index)})", axis - 1
        axis += 1
    return text


def _call(node: ast.Call) -> str:
    name, first = ast.unparse(node.func), node.args[0]
    arguments = [_expression(each) for each in [*node.args, *(keyword.value for keyword in node.keywords)]]
    if name == "stack" and isinstance(first, ast.Tuple):
        parts = [f"sn_expand_dims({_expression(part)}, {arguments[1]})" for part in first.elts]
        return f"sn_concatenate({arguments[1]}, {', '.join(parts)})"
    if name == "pad":
        widths, text = ast.literal_eval(node.args[1]), arguments[0]
        for axis, (before, after) in enumerate(widths):
            text = f"sn_pad({text}, {axis}, {before}, {after}, 0)" if before or after else text
        return text
    if name in MACROS:
        return MACROS[name].format(*arguments)
    if name in USER_OPS:
        return f"{USER_OPS[name]}({name}, {', '.join(arguments)})"
    kind, _, rest = name.partition("_")
    if "pool" in rest:
        name = "pool_to" if rest == "pool" and len(arguments) > 4 else rest
        arguments.insert(0, f"SN_{kind.upper()}")
    return f"sn_{name}({', '.join(arguments)})"


def _expression(node: ast.expr) -> str:
    if isinstance(node, ast.Tuple):
        return ", ".join(map(_expression, node.elts))
    if not any(isinstance(each, ast.Name) for each in ast.walk(node)):
        return str(eval(ast.unparse(node)))
    if isinstance(node, ast.Name):
        return f"SN_{node.id.upper()}" if node.id in DTYPES else node.id
    if isinstance(node, ast.Attribute):
        return f"sn_transpose({_expression(node.value)})"
    if isinstance(node, ast.Subscript):
        return _subscript(node)
    if isinstance(node, ast.Call):
        return _call(node)
    found = spelling.operation(node)
    assert found
    return f"sn_{OPERATORS[type(found[0])]}({', '.join(map(_expression, found[1]))})"


def _statement(formula: str) -> str:
    (statement,) = ast.parse(formula).body
    if isinstance(statement, ast.Assign):
        return f"sn_assign({_expression(statement.targets[0])}, {_expression(statement.value)})"
    assert isinstance(statement, ast.AugAssign)
    target, value = _expression(statement.target), _expression(statement.value)
    return f"sn_{OPERATORS[type(statement.op)]}_assign({target}, {value})"


def functions(case: Case) -> dict[str, str]:
    """The body of a sweep_call for each interface that can say the case. "plan" prepares one."""
    if case.row.call:
        calls = {"macros": case.spell(case.row.call)}
    else:
        arguments = ", ".join([f'"{case.formula}"', *case.sinter_names, *(op for op in USER_OPS if op in case.formula)])
        calls = {
            "macros": _statement(case.formula),
            "formula": f"sn_formula({arguments})",
            "plan": f"sn_prepare_formula(&sweep_plan, {arguments})",
        }
    # Through a struct, each operand keeps its name and is not copied.
    fields = f"struct {{ sn_tensor {', '.join(case.sinter_names)}; }}"
    start = f"    {fields} *o = (void *)sweep_operands;\n"
    operand = re.compile(rf'"[^"]*"|\b({"|".join(case.sinter_names)})\b')
    return {
        interface: f"{start}    return {operand.sub(lambda found: 'o->' * bool(found[1]) + found[0], call)};\n"
        for interface, call in calls.items()
    }
