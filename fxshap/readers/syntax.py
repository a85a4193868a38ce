"""The grammar of formulas, conditions and polynomials, parsed by the shunting-yard method.

The result is a flat list of terms, each after its arguments, so that nothing recurses.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fxshap.errors import InputError, LimitError
from fxshap.values import number_in

MAX_FORMULA_CHARACTERS = 20_000_000

_TOKEN = re.compile(
    r"""(?P<skip>\s+|\#[^\n]*)
      | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?(?!\w))
      | (?P<word>[^\W\d][\w.]*)
      | `(?P<name>(?:[^`]|``)*+)`
      | (?P<label>"[^"\n]*"|'[^'\n]*')
      | (?P<sign><->|<=>|->|=>|<=|>=|==|!=|:=|\*\*|&&|\|\||[-+*/^&|~!<>=(){}\[\],;]
               | [¬∧\u2228⊕→↔≤≥≠])""",
    re.VERBOSE,
)
_POWER = re.compile(r"\s*([2-9]|1[0-9])")  # after ^, since nobody means "xor 2"
_SPELLINGS = {
    "and": "&", "&&": "&", "or": "|", "||": "|", "xor": "^", "!": "~", "implies": "->", "=>": "->",
    "iff": "<->", "<=>": "<->", "=": "==", "not": "not", "in": "in",
    "¬": "~", "∧": "&", "\N{LOGICAL OR}": "|", "⊕": "^", "→": "->", "↔": "<->", "≤": "<=",
    "≥": ">=", "≠": "!=",
}  # fmt: skip
_CONSTANTS = {"true": 1, "false": 0}
_CLOSERS = {"(": ")", "[": "]", "{": "}"}

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_INFIX = {"<->": 1, "->": 2, "|": 3, "^": 4, "&": 5, "in": 7, "+": 8, "-": 8, "*": 9, "/": 9}
_INFIX |= {"**": 11} | dict.fromkeys(COMPARISONS, 7)
_CONNECTIVES = ("<->", "->", "|", "^", "&")
_PREFIX = {"not": 6, "~": 10, "-": 10, "+": 10}
_RIGHT_FIRST = ("->", "**")
_ANY_LENGTH = ("&", "|", "+")


@dataclass
class Term:
    """An operator, `call`, `list`, `name`, `number` or `label`; `args` are earlier terms.

    The `value` of a list is its opening bracket.
    """

    op: str
    args: list[int] = field(default_factory=list)
    value: Any = None
    offset: int = 0


class Parsed(NamedTuple):
    terms: list[Term]
    root: int
    declared: list[str] | None = None
    text: str = ""
    heading: Term | None = None
    """The `f` of a formula that starts like the definition `f = a & b`."""

    def fault(self, term: Term, message: str) -> InputError:
        return _fault(self.text, term.offset, message) if self.text else InputError(message)


class _Token(NamedTuple):
    kind: str
    value: Any
    offset: int


class _Pending(NamedTuple):
    """An operator, or with strength 0 an open bracket, whose arguments start at `first`."""

    strength: int
    token: _Token
    first: int
    function: str | None = None


def is_plain_name(name: str) -> bool:
    """Whether a name can be written without backticks."""
    token = _TOKEN.fullmatch(name)
    reserved = name.lower() in _SPELLINGS or name.lower() in _CONSTANTS
    return token is not None and token.lastgroup == "word" and not reserved


def parse(text: str, caret_is_power: bool = False) -> Parsed:
    """Parse `features(a, b); name := expression; expression`, where only the last is needed."""
    if len(text) > MAX_FORMULA_CHARACTERS:
        raise LimitError(f"a formula may have at most {MAX_FORMULA_CHARACTERS:,} characters")
    statements: list[list[_Token]] = [[]]
    for token in _tokens(text, caret_is_power):
        if token.kind == ";":
            statements.append([])
        else:
            statements[-1].append(token)
    statements = [statement for statement in statements if statement]
    if not statements:
        raise InputError("the formula is empty")
    parser, declared = _Parser(text), None
    for tokens in statements[:-1]:
        if len(tokens) > 2 and tokens[0].kind == "name" and tokens[1].kind == ":=":
            parser.define(tokens[0], tokens[2:])
        elif tokens is statements[0] and tokens[0][:2] == ("name", "features"):
            declared = parser.declaration(tokens)
        else:
            raise _fault(text, tokens[0].offset, "only the last statement may lack `name :=`")
    root, heading = parser.expression(statements[-1]), None
    if _looks_defined(statements[-1]):
        heading = parser.terms[parser.names[statements[-1][0].value]]
    is_new = heading is not None and heading.offset == statements[-1][0].offset
    return Parsed(parser.terms, root, declared, text, heading if is_new else None)


def _looks_defined(tokens: list[_Token]) -> bool:
    """Whether `name = ...` starts a definition, and not tests as in `a = b` or `a = 1 & b`."""
    if len(tokens) < 4 or tokens[0].kind != "name" or tokens[1][:2] != ("==", "="):
        return False
    first, after, *_ = rest = tokens[2:]
    is_one_of_several = first.kind == "number" or any(token.kind == "==" for token in rest)
    is_test = is_one_of_several and after.kind in _CONNECTIVES
    return not is_test and all(token[:2] != tokens[0][:2] for token in rest)


def _fault(text: str, offset: int, message: str) -> InputError:
    line, column = text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset)
    return InputError(f"line {line}, column {column}: {message}")


def _tokens(text: str, caret_is_power: bool) -> Iterator[_Token]:
    offset = 0
    while offset < len(text):
        match = _TOKEN.match(text, offset)
        if match is None:
            raise _fault(text, offset, f"cannot read {text[offset : offset + 12]!r}")
        kind, word = match.lastgroup, match[0]
        if kind == "number":
            if (number := number_in(word)) is None:
                raise _fault(text, offset, "this number is too large")
            yield _Token("number", number, offset)
        elif kind == "name":
            yield _Token("name", word[1:-1].replace("``", "`"), offset)
        elif kind == "label":
            yield _Token("label", word[1:-1], offset)
        elif word.lower() in _CONSTANTS:
            yield _Token("number", _CONSTANTS[word.lower()], offset)
        elif kind == "word" and word.lower() not in _SPELLINGS:
            yield _Token("name", word, offset)
        elif word == "^" and (caret_is_power or _POWER.match(text, match.end())):
            yield _Token("**", word, offset)
        elif kind != "skip":
            yield _Token(_SPELLINGS.get(word.lower(), word), word, offset)
        offset = match.end()


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.terms: list[Term] = []
        self.names: dict[str, int] = {}
        self.operands: list[int] = []
        self.pending: list[_Pending] = []

    def define(self, name: _Token, tokens: list[_Token]) -> None:
        root = self.expression(tokens)
        if name.value in self.names:
            raise _fault(self.text, name.offset, f"the name {name.value!r} is already in use")
        self.names[name.value] = root

    def declaration(self, tokens: list[_Token]) -> list[str]:
        call = self.terms[self.expression(tokens)]
        if call.op != "call" or any(self.terms[arg].op != "name" for arg in call.args):
            raise _fault(self.text, call.offset, "expected features(a, b, ...)")
        self.terms.pop()
        return [self.terms[arg].value for arg in call.args]

    def expression(self, tokens: list[_Token]) -> int:
        wants_operand, function = True, None
        for index, token in enumerate(tokens):
            kind = token.kind
            if not wants_operand:
                wants_operand = self._after_operand(token)
            elif kind == "name" and index + 1 < len(tokens) and tokens[index + 1].kind == "(":
                function = token.value
            elif kind in _CLOSERS:
                self.pending.append(_Pending(0, token, len(self.operands), function))
                function = None
            elif kind in _PREFIX:
                self.pending.append(_Pending(_PREFIX[kind], token, len(self.operands)))
            elif (
                kind == ")"
                and index
                and tokens[index - 1].kind == "("
                and self.pending[-1].function
            ):
                wants_operand = self._after_operand(token)
            else:
                self._push_operand(token)
                wants_operand = False
        if wants_operand:
            raise _fault(self.text, tokens[-1].offset, f"nothing follows {tokens[-1].value!r}")
        self._reduce(1)
        if self.pending:
            bracket = self.pending[-1].token
            raise _fault(self.text, bracket.offset, f"this {bracket.value!r} is never closed")
        return self.operands.pop()

    def _push_operand(self, token: _Token) -> None:
        if token.kind not in ("name", "number", "label"):
            message = f"expected a feature, a number or '(' but found {token.value!r}"
            raise _fault(self.text, token.offset, message)
        if token.kind != "name" or token.value not in self.names:
            self.operands.append(self._add(Term(token.kind, [], token.value, token.offset)))
            if token.kind == "name":
                self.names[token.value] = self.operands[-1]
        else:
            self.operands.append(self.names[token.value])

    def _after_operand(self, token: _Token) -> bool:
        """Take an operator, a comma or a closing bracket. Says whether an operand must follow."""
        if token.kind in _INFIX:
            self._infix(token)
            return True
        if token.kind != "," and token.kind not in _CLOSERS.values():
            shown = token.value if token.kind != "number" else str(token.value)
            raise _fault(self.text, token.offset, f"expected an operator before {shown!r}")
        self._reduce(1)
        if not self.pending or token.kind not in (",", _CLOSERS[self.pending[-1].token.kind]):
            raise _fault(self.text, token.offset, f"unexpected {token.value!r}")
        if token.kind != ",":
            bracket = self.pending.pop()
            if bracket.function is not None:
                self._apply("call", bracket, bracket.function)
            elif len(self.operands) - bracket.first > 1 or (
                self.pending and self.pending[-1].token.kind == "in"
            ):
                self._apply("list", bracket, bracket.token.kind)
        return token.kind == ","

    def _infix(self, token: _Token) -> None:
        if token.kind == "-":  # a - b is a + (-b), so that a long sum is one term
            self._infix(token._replace(kind="+"))
            self.pending.append(_Pending(_INFIX["*"], token, len(self.operands)))
            return
        strength = _INFIX[token.kind]
        self._reduce(strength + 1)
        previous = self.pending[-1].token.kind if self.pending else None
        if previous == token.kind and token.kind in _ANY_LENGTH:
            return
        if previous in COMPARISONS and token.kind in COMPARISONS:  # a < b < c is a < b and b < c
            middle = self.operands[-1]
            self._reduce(strength)
            self.pending.append(
                _Pending(strength, token._replace(kind="&"), len(self.operands) - 1)
            )
            self.operands.append(middle)
        elif token.kind not in _RIGHT_FIRST:
            self._reduce(strength)
        self.pending.append(_Pending(strength, token, len(self.operands) - 1))

    def _reduce(self, weakest: int) -> None:
        while self.pending and self.pending[-1].strength >= weakest:
            operator = self.pending.pop()
            self._apply("~" if operator.token.kind == "not" else operator.token.kind, operator)

    def _apply(self, op: str, pending: _Pending, value: Any = None) -> None:
        term = Term(op, self.operands[pending.first :], value, pending.token.offset)
        self.operands[pending.first :] = [self._add(term)]

    def _add(self, term: Term) -> int:
        self.terms.append(term)
        return len(self.terms) - 1
