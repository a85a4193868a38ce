"""The value that a cell's text stands for, given the domain that it must lie in."""

import re
import unicodedata
from collections.abc import Callable
from fractions import Fraction

from fxshap.domains import Domain, Finite, Floats
from fxshap.errors import InputError
from fxshap.values import MISSING, Value, is_number, number_in, show

TRUTH = {"true": 1, "yes": 1, "y": 1, "t": 1, "false": 0, "no": 0, "n": 0, "f": 0}
ABSENT = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "missing", "?")

_AMBIGUOUS = re.compile(r"[+-]?[1-9][0-9]{0,2}([.,])[0-9]{3}")
_PLAIN = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_SPELLINGS = {
    mark: re.compile(
        rf"[+-]?([0-9]*|[1-9][0-9]{{0,2}}([{other} '])[0-9]{{3}}(\2[0-9]{{3}})*)"
        rf"([{mark}][0-9]*)?([eE][+-]?[0-9]+)?"
    )
    for mark, other in (".,", ",.")
}
_TYPOGRAPHY = str.maketrans("\u2212\u00a0\u202f\u2019", "-  '")

DecimalMark = Callable[[str], str | None]
"""Given the mark in a number such as 1,234, the file's decimal mark, if that is known."""


def decimal_mark(text: str) -> str | None:
    """The decimal mark that this text proves its file to have, if any."""
    text = text.strip().translate(_TYPOGRAPHY)
    marks = [mark for mark, spelling in _SPELLINGS.items() if spelling.fullmatch(text)]
    return marks[0] if len(marks) == 1 and any(map(str.isdigit, text)) else None


def number(text: str, file_mark: DecimalMark) -> Fraction | None:
    """The number in a stripped text, with either decimal mark and any grouping of thousands."""
    text = text.translate(_TYPOGRAPHY)
    if ambiguous := _AMBIGUOUS.fullmatch(text):
        mark = file_mark(ambiguous[1])
        if mark is None:
            whole = text.replace(ambiguous[1], "")
            raise InputError(
                f"{text!r} could be {whole} or a decimal; write {whole} or {text}0, or name "
                "the decimal mark with --decimal"
            )
    else:
        mark = decimal_mark(text) or "."
    if _SPELLINGS[mark].fullmatch(text):
        text = re.sub(f"[^{mark}0-9eE+-]", "", text).replace(",", ".")
    return number_in(text)


def caseless(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


def simplest(exact: Fraction) -> Value:
    """An int or a float where one prints as the same number."""
    if exact.denominator == 1:
        return int(exact)
    return float(exact) if abs(exact) < 1e300 and number_in(repr(float(exact))) == exact else exact


def reader(domain: Domain, file_mark: DecimalMark = lambda _: ".") -> Callable[[str], Value]:
    """A function from a cell to its value in the domain."""
    if isinstance(domain, Finite):
        return _finite_reader(domain, file_mark)

    def read(cell: str) -> Value:
        text = cell.strip()
        is_plain = isinstance(domain, Floats) and _PLAIN.fullmatch(text)
        if is_plain and (not _AMBIGUOUS.fullmatch(text) or file_mark(".") == "."):
            return domain.read(float(text))
        if text.lower() in ABSENT:
            return domain.read(MISSING)
        value = TRUTH.get(text.lower(), number(text, file_mark))
        if value is None:
            raise InputError(f"{text!r} is not a number")
        return domain.read(value)

    return read


def _finite_reader(domain: Finite, file_mark: DecimalMark) -> Callable[[str], Value]:
    labels = {value: value for value in domain.values if isinstance(value, str)}
    numeric = any(map(is_number, domain.values))
    # To a trained model, a label in another letter case is an unseen one.
    folded = {} if domain.open else {caseless(label): label for label in labels}
    if len(folded) < len(labels):
        folded = {}
    known = {show(v): v for v in domain.values if not _AMBIGUOUS.fullmatch(show(v))} | labels

    def read(cell: str) -> Value:
        if cell in known:
            return known[cell]
        text = cell.strip()
        if text in known or caseless(text) in folded:
            return known.get(text, folded.get(caseless(text)))
        if text.lower() in ABSENT:
            return domain.read(MISSING)
        value = TRUTH.get(text.lower(), number(text, file_mark)) if numeric else None
        if value is None:
            if domain.open and domain.numeric:
                raise InputError(f"{text!r} is not a number")
            return domain.read(text)
        return domain.read(value if value in domain.codes else simplest(Fraction(value)))

    return read
