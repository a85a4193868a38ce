"""CNF and DNF, from lists of integer literals or from DIMACS text."""

import re
from collections.abc import Iterable
from numbers import Integral
from typing import Any

from fxshap.errors import InputError
from fxshap.models.circuit import Circuit
from fxshap.models.gates import Gates
from fxshap.space import Space, check_width, numbered

INTEGER = re.compile(r"[+-]?[0-9]{1,18}")


def cnf(clauses: Any, n: int | None = None) -> Circuit:
    """The conjunction of clauses such as `[[1, -2], [3]]`, or of a PySAT `CNF`, over x1 to xn."""
    return _two_levels(clauses, n, 1)


def dnf(terms: Any, n: int | None = None) -> Circuit:
    """The disjunction of terms such as `[[1, -2], [3]]`, over x1 to xn."""
    return _two_levels(terms, n, -1)


def _two_levels(given: Any, n: int | None, sign: int) -> Circuit:
    if getattr(given, "atmosts", None):
        raise InputError("cardinality constraints are not clauses; write them with atmost(...)")
    groups = []
    for group in _items(getattr(given, "clauses", given)):
        groups.append(_items(group))
        for literal in groups[-1]:
            if not isinstance(literal, Integral) or isinstance(literal, bool) or literal == 0:
                raise InputError(f"a literal is a whole number other than 0, not {literal!r}")
    highest = int(max((abs(literal) for group in groups for literal in group), default=0))
    if n is None:
        n = max(highest, getattr(given, "nv", 0))
    if not isinstance(n, Integral) or n < highest:
        raise InputError(f"n is {n!r}, but must be a whole number of at least {highest}")
    space, gates = Space.boolean(numbered(int(n))), Gates()
    variables = [0, *map(gates.variable, space.names)]
    inner = [
        gates.any_of(sign * (variables[item] if item > 0 else -variables[-item]) for item in group)
        for group in groups
    ]
    return Circuit(space, gates, sign * gates.all_of(inner))


def _items(given: Any) -> list[Any]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise InputError(f"expected lists of literals, such as [[1, -2], [3]], but found {given!r}")
    return list(given)


def read_dimacs(text: str) -> Circuit:
    """Clauses may span or share lines, and comments may stand anywhere."""
    header: tuple[str, int, int] | None = None
    groups: list[list[int]] = [[]]
    for number, line in enumerate(text.splitlines(), start=1):
        words = line.lower().split()
        if not words or words[0].startswith("c"):
            continue
        if words[0].startswith("%"):
            break
        if words[0] == "p":
            if header is not None:
                raise InputError(f"line {number}: a second `p` line")
            header = _header(words, number)
            continue
        if header is None:
            raise InputError(f"line {number}: expected `p cnf VARIABLES CLAUSES` first")
        for word in words[: words.index("c")] if "c" in words else words:
            if not INTEGER.fullmatch(word):
                raise InputError(f"line {number}: {word[:20]!r} is not a literal")
            if abs(literal := int(word)) > header[1]:
                raise InputError(
                    f"line {number}: variable {abs(literal)} is past the declared {header[1]}"
                )
            if literal:
                groups[-1].append(literal)
            else:
                groups.append([])
    if header is None:
        raise InputError("there is no `p cnf VARIABLES CLAUSES` line")
    if not groups[-1]:  # the last clause may lack its 0
        groups.pop()
    if len(groups) != header[2]:
        raise InputError(
            f"line {number}: the file ends after {len(groups)} clauses, but declares {header[2]}"
        )
    return (cnf if header[0] == "cnf" else dnf)(groups, header[1])


def _header(words: list[str], number: int) -> tuple[str, int, int]:
    match = re.fullmatch(r"p (cnf|dnf) ([0-9]{1,18}) ([0-9]{1,18})( c\b.*)?", " ".join(words))
    if match is None:
        raise InputError(f"line {number}: expected `p cnf VARIABLES CLAUSES`")
    check_width(int(match[2]))
    return match[1], int(match[2]), int(match[3])
