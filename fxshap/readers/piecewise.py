"""Piecewise models from Python values, and from `.pieces` text.

The text has a line for each feature, and then a line for each piece. An indented line goes on
from the one before, and `#` starts a comment:

    dose in [0, 2]
    form in {tablet, syrup}
    dose^2 / 2   if dose <= 1 and form == tablet
    dose - 1/2   otherwise
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from fxshap.domains import BOOLEAN, Domain, Interval, finite
from fxshap.errors import InputError, LimitError
from fxshap.models.gates import Gates
from fxshap.models.piecewise import MAX_PIECES, Piece, Piecewise, checked
from fxshap.readers.formula import condition, polynomial
from fxshap.readers.syntax import is_plain_name
from fxshap.space import Space, feature_names
from fxshap.values import Value, number_in, rational

_QUOTED = r"""`(?:[^`]|``)*+`|"[^"]*"|'[^']*'"""
_LABEL = re.compile(r"""\s*("[^"]*"|'[^']*')\s*""")
_MARK = re.compile(rf"{_QUOTED}|(#|(?<![\w.])(?:if|otherwise)(?![\w.]))")
_FEATURE = re.compile(rf"({_QUOTED}|\S+)\s+in\s*(\[.*\]|\{{.*\}})\s*", re.DOTALL)
_ITEM = re.compile(rf"\s*((?:{_QUOTED}|[^,])*+)(?:,|$)")


def piecewise(pieces: Iterable[tuple[Any, Any]], domains: Mapping[str, Any]) -> Piecewise:
    """A model from `(polynomial, condition)` pairs, as text or SymPy. The first true one wins.

    A tuple `(low, high)` in `domains` is a range of reals, and a list holds a feature's values.
    In place of polynomials, all pieces may give labels.
    """
    if not isinstance(domains, Mapping) or not domains:
        raise InputError("`domains` must map each feature to (low, high), or to a list of values")
    if isinstance(pieces, str | Mapping) or not isinstance(pieces, Iterable):
        raise InputError("`pieces` must be a list of (polynomial, condition) pairs")
    space = Space(feature_names(domains), tuple(_domain(str(n), d) for n, d in domains.items()))
    pairs = list(pieces)
    return _model(space, pairs, [f"piece {number + 1}" for number in range(len(pairs))])


def read_pieces(text: str) -> Piecewise:
    names, domains, pairs, places = [], [], [], []
    for number, line in _statements(text):
        mark = next((match for match in _MARK.finditer(line) if match[1]), None)
        with _at(f"line {number}"):
            if mark and (mark[1] == "if" or not line[mark.end() :].strip()):
                test = line[mark.end() :] if mark[1] == "if" else "true"
                pairs.append((line[: mark.start()].strip(), test.strip()))
                places.append(f"line {number}")
            elif feature := _FEATURE.fullmatch(line):
                names.append(_unquoted(feature[1]))
                domains.append(_written_domain(names[-1], feature[2]))
            else:
                raise InputError(
                    "expected `name in [low, high]`, `name in {a, b}`, `value if condition` or "
                    "`value otherwise`"
                )
    if not names:
        raise InputError("no feature is declared; start with a line such as `x in [0, 1]`")
    return _model(Space(tuple(names), tuple(domains)), pairs, places)


def _model(space: Space, pairs: Sequence[Any], places: Sequence[str]) -> Piecewise:
    if not pairs:
        raise InputError("a piecewise model needs at least one piece")
    if len(pairs) > MAX_PIECES:
        raise LimitError(
            f"{len(pairs):,} pieces are past the limit of {MAX_PIECES:,}; join those of equal value"
        )
    for pair, place in zip(pairs, places, strict=True):
        if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
            raise InputError(f"{place} must be a (polynomial, condition) pair, not {pair!r}")
    # A bare word among polynomials is a misspelt feature, so labels must be all there is.
    labels = [_label(value, space) for value, _ in pairs]
    bare_words_are_labels = len(pairs) > 1 and None not in labels
    gates, conditions = Gates(), []
    pieces: list[Piece] = []
    for (value, test), label, place in zip(pairs, labels, places, strict=True):
        with _at(f"{place}, value"):
            is_label = label is not None and (bare_words_are_labels or _LABEL.fullmatch(value))
            pieces.append(str(label) if is_label else polynomial(value, space))
        with _at(f"{place}, condition"):
            is_rest = test == "otherwise" and "otherwise" not in space.positions
            conditions.append(condition("true" if is_rest else test, space, gates).root)
    return checked(space, gates, conditions, pieces)


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        message = str(error).removeprefix("line 1, ")
        raise InputError(f"{place}: {message}") from None


def _label(value: Any, space: Space) -> str | None:
    if not isinstance(value, str):
        return None
    if quoted := _LABEL.fullmatch(value):
        return quoted[1][1:-1]
    words = value.split()
    is_text = words and all(is_plain_name(w) and w not in space.positions for w in words)
    return value.strip() if is_text else None


def _domain(name: str, given: Any) -> Domain:
    ends = given if isinstance(given, tuple) and len(given) == 2 else ()
    if ends and not any(isinstance(end, str) and number_in(end.strip()) is None for end in ends):
        return Interval(*(rational(end, f"each end of the range of {name!r}") for end in ends))
    domain = finite(name, given)
    return BOOLEAN if domain == BOOLEAN else domain


def _statements(text: str) -> list[tuple[int, str]]:
    """Each statement without comments, and the line where it starts."""
    statements: list[tuple[int, list[str]]] = []
    margin = 0
    for number, line in enumerate(text.splitlines(), start=1):
        comment = next((match for match in _MARK.finditer(line) if match[1] == "#"), None)
        line = line[: comment.start()] if comment else line
        if not line.strip():
            continue
        indent = len(line) - len(line.lstrip())
        if not statements or indent <= margin:
            statements.append((number, []))
            margin = indent
        statements[-1][1].append(line.strip())
    return [(number, " ".join(lines)) for number, lines in statements]


def _written_domain(name: str, text: str) -> Domain:
    items = [item.strip() for item in _ITEM.findall(text[1:-1])[:-1]]
    if text.startswith("{"):
        return _domain(name, list(map(_written_value, items)))
    if len(items) != 2:
        raise InputError(f"a range is [low, high]; list the values of {name!r} in braces")
    return Interval(*(rational(end, f"each end of the range of {name!r}") for end in items))


def _written_value(text: str) -> Value:
    if not text:
        raise InputError("a value is missing between two commas")
    number = number_in(text)
    if number is None:
        return _unquoted(text)
    return int(number) if number.denominator == 1 else number


def _unquoted(text: str) -> str:
    if not re.fullmatch(_QUOTED, text):
        return text
    return text[1:-1].replace("``", "`") if text[0] == "`" else text[1:-1]
