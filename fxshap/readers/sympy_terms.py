"""SymPy expressions as the terms that formula text is parsed into."""

from typing import Any

from fxshap.errors import InputError
from fxshap.readers.syntax import Parsed, Term
from fxshap.values import rational

_OPERATORS = {
    "And": "&", "Or": "|", "Xor": "^", "Not": "~", "Implies": "->", "Add": "+", "Mul": "*",
    "Pow": "**", "Equality": "==", "Unequality": "!=", "StrictLessThan": "<", "LessThan": "<=",
    "StrictGreaterThan": ">", "GreaterThan": ">=",
}  # fmt: skip


def terms_of(expression: Any) -> Parsed:
    import sympy

    if not isinstance(expression, sympy.Basic):
        raise InputError(f"expected text or a SymPy expression, not {type(expression).__name__}")
    terms: list[Term] = []
    numbers: dict[int, int] = {}  # by identity, as SymPy compares by recursion
    stack = [(expression, False)]
    while stack:
        node, ready = stack.pop()
        if id(node) in numbers:
            continue
        if ready:
            _append(terms, node, [numbers[id(arg)] for arg in node.args])
            numbers[id(node)] = len(terms) - 1
        else:
            stack += [(node, True), *((arg, False) for arg in reversed(node.args))]
    return Parsed(terms, len(terms) - 1)


def _append(terms: list[Term], node: Any, args: list[int]) -> None:
    kind = type(node).__name__
    if kind in _OPERATORS:
        terms.append(Term(_OPERATORS[kind], args))
    elif node.is_Symbol:
        terms.append(Term("name", value=node.name))
    elif kind in ("BooleanTrue", "BooleanFalse"):
        terms.append(Term("number", value=int(bool(node))))
    elif node.is_Rational or node.is_Float:
        terms.append(Term("number", value=rational(node if node.is_Rational else float(node))))
    elif kind == "ITE":
        terms.append(Term("call", args, "ite"))
    elif kind == "Equivalent":
        start = len(terms)
        terms += [Term("<->", [args[0], other]) for other in args[1:]]
        terms.append(Term("&", list(range(start, len(terms)))))
    else:
        raise InputError(f"SymPy's {kind} is not supported")
