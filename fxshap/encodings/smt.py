"""What the SMT encodings of all kinds share: the features' variables, and SMT-LIB terms.

Encodings are SMT-LIB text, which Z3 parses far faster than its Python API builds terms, and which
is the export as it stands. Each kind's module here subclasses `SmtEncoding` as `Encoding`.
"""

import json
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from fxshap import deadline
from fxshap.domains import BOOLEAN, FEW_VALUES, Domain, Finite, Floats, Interval
from fxshap.models.base import Model
from fxshap.models.gates import Algebra, Atom, Gates, Is
from fxshap.sample import Sample, Similarity
from fxshap.space import Point
from fxshap.values import MISSING, Value, is_number, rational, show

_SAFE_NAME = re.compile(r"[\w .+-]*", re.ASCII)


def real(number: Fraction | float) -> str:
    """The exact value of a number; for a float, its binary value."""
    numerator, denominator = number.as_integer_ratio()
    text = f"{show(Fraction(abs(numerator)))}.0"
    if denominator != 1:
        text = f"(/ {text} {show(Fraction(denominator))}.0)"
    return f"(- {text})" if numerator < 0 else text


def joined(operator: str, terms: Iterable[str]) -> str:
    """`and`, `or`, `+` or `*` of any number of terms."""
    terms = list(terms)
    if len(terms) > 1:
        return f"({operator} {' '.join(terms)})"
    return terms[0] if terms else {"and": "true", "or": "false", "+": "0.0", "*": "1.0"}[operator]


def runs(flags: np.ndarray) -> list[list[int]]:
    """The start and the end, exclusive, of each run of true entries."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).tolist()


def _integer(number: int) -> str:
    return str(number) if number >= 0 else f"(- {-number})"


def _may_be_missing(domain: Domain) -> bool:
    return domain.may_lack_number if isinstance(domain, Finite) else isinstance(domain, Floats)


class SmtEncoding(ABC):
    """A model as SMT-LIB commands, and the terms that an oracle asks about.

    A Boolean feature is a `Bool`, another finite one the `Int` code of its value, and a real one a
    `Real`. Outside an open domain the code is -1 for an unseen label and -2 for a missing value.
    A `Floats` feature also has a `Bool` that says it is missing.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self.portable = False  # whether to keep to standard SMT-LIB, without Z3's extensions
        self.space = model.space
        # The prefix keeps a user's name from meaning anything to the solver.
        self.symbols = [
            f"|x.{name}|" if _SAFE_NAME.fullmatch(name) else f"|x#{position + 1}|"
            for position, name in enumerate(self.space.names)
        ]

    @abstractmethod
    def definitions(self) -> Iterator[str]:
        """Commands that define `output`, and whatever `differs` refers to."""

    @abstractmethod
    def differs(self, similar: Similarity) -> str:
        """A term that holds wherever the output is not similar.

        It may hold at a few more points, if `exclude` can rule those out: the oracle replays each.
        """

    def differs_where(self, sample: Sample, fixed: int) -> str | None:
        """An easier `differs`, for the points that keep the sample's fixed features."""
        return None

    def clearly_differs(self, similar: Similarity) -> str | None:
        """A stronger `differs`, whose points stay dissimilar when they are rounded to floats."""
        return None

    def exclude(self, point: Point) -> str | None:
        """A term that is false at this point, and only at points with the same output."""
        return None

    def script(self) -> str:
        return "\n".join([*self._declarations(), *self.definitions()]) + "\n"

    def export(self) -> str:
        """The script for others to read, with a legend and each feature kept in its domain."""
        self.portable = True
        legend = []
        for position, domain in enumerate(self.space.domains):
            line = f"; {self.symbols[position]} is {json.dumps(self.space.names[position])}"
            if isinstance(domain, Finite) and domain != BOOLEAN:
                line += f", coded from 0 as {json.dumps([show(v) for v in domain.values])}"
            legend.append(line + "\n")
        bounds = [f"(assert {term})\n" for term in self._domain_terms() if term != "true"]
        return "".join([*legend, "(set-logic ALL)\n", self.script(), *bounds])

    def within_domains(self, sample: Sample) -> str:
        """Every feature is in its domain, or has the sample's value."""
        return joined(
            "and",
            (
                f"(or {term} {self.equals(position, value)})"
                for position, (term, value) in enumerate(
                    zip(self._domain_terms(), sample.point, strict=True)
                )
                if term != "true"
            ),
        )

    def sort(self, position: int) -> str:
        domain = self.space.domains[position]
        return "Bool" if domain == BOOLEAN else "Int" if isinstance(domain, Finite) else "Real"

    def is_missing(self, position: int) -> str:
        if isinstance(self.space.domains[position], Floats):
            return f"missing{position + 1}"
        return self.equals(position, MISSING)

    def equals(self, position: int, value: Value) -> str:
        domain, symbol = self.space.domains[position], self.symbols[position]
        if domain == BOOLEAN:
            return symbol if value else f"(not {symbol})"
        if isinstance(domain, Finite):
            outside = "(- 2)" if value is MISSING else "(- 1)"
            return f"(= {symbol} {domain.codes.get(value, outside)})"
        if isinstance(domain, Interval):
            return f"(= {symbol} {real(value)})"
        if value is MISSING:
            return self.is_missing(position)
        return f"(and (not {self.is_missing(position)}) (= {symbol} {real(value)}))"

    def among(self, position: int, values: Collection[Value]) -> str:
        if len(values) <= FEW_VALUES:
            return joined("or", sorted(self.equals(position, value) for value in values))
        domain = self.space.domains[position]
        assert isinstance(domain, Finite)
        flags = np.zeros(len(domain.values) + 2, bool)
        codes = np.fromiter(map(domain.encode, deadline.checked(values)), float)
        flags[np.nan_to_num(codes, nan=-2).astype(int) + 2] = True
        return self.coded(position, flags)

    def coded(self, position: int, flags: np.ndarray) -> str:
        """An `Int` feature's code is flagged. The flags start at the code -2."""
        spans = (
            f"(<= {_integer(start - 2)} {self.symbols[position]} {_integer(end - 3)})"
            for start, end in deadline.checked(runs(flags))
        )
        return joined("or", spans)

    def number(self, position: int) -> str:
        """A numeric feature's value as a `Real`."""
        domain = self.space.domains[position]
        if not isinstance(domain, Finite):
            return self.symbols[position]
        floats = self.model.trained or any(isinstance(d, Floats) for d in self.space.domains)
        exact = Fraction if floats else rational
        # A circuit here stands for a trained model's constraints.
        if (floats or self.model.kind == "circuit") and (even := domain.as_range):
            code = f"(to_real {self.symbols[position]})"
            line = f"(+ {real(even.start)} (* {real(even.step)} {code}))"
            return f"(ite (<= 0 {self.symbols[position]} {len(even) - 1}) {line} 0.0)"
        cases = (
            f"(ite {self.equals(position, value)} {real(exact(value))} 0.0)"
            for value in deadline.checked(domain.values)
            if is_number(value) and value
        )
        return joined("+", cases)

    def gates(self, gates: Gates, roots: Sequence[int], prefix: str) -> tuple[list[str], list[str]]:
        """Commands that define the gates under names with this prefix, and the roots' terms."""
        terms = _GateTerms(self, prefix)
        return terms.commands, gates.fold(roots, terms)

    def decode(self, position: int, solved: Any, sample: Sample) -> Value:
        """The user's value for a solver's: a bool, an int, a `Fraction` or `MISSING`."""
        domain = self.space.domains[position]
        if isinstance(domain, Finite):
            return domain.values[solved] if solved >= 0 else sample.point[position]
        if isinstance(domain, Interval) or solved is MISSING:
            return solved
        # Rounding up keeps every test "x <= t" on a float t as the solver decided it.
        nearest = float(solved)
        return nearest if nearest >= solved else math.nextafter(nearest, math.inf)

    def _declarations(self) -> Iterator[str]:
        for position, domain in enumerate(self.space.domains):
            yield f"(declare-const {self.symbols[position]} {self.sort(position)})"
            if isinstance(domain, Floats):
                yield f"(declare-const {self.is_missing(position)} Bool)"

    def _domain_terms(self) -> Iterator[str]:
        for position, domain in enumerate(self.space.domains):
            symbol, terms = self.symbols[position], []
            if not isinstance(domain, Finite):
                terms += [f"(>= {symbol} {real(domain.low)})"] if domain.low > -math.inf else []
                terms += [f"(<= {symbol} {real(domain.high)})"] if domain.high < math.inf else []
            elif domain != BOOLEAN:
                terms += [f"(>= {symbol} 0)", f"(< {symbol} {len(domain.values)})"]
            if isinstance(domain, Floats) and not domain.missing:
                terms.append(f"(not {self.is_missing(position)})")
            yield joined("and", terms)


class _GateTerms(Algebra[str]):
    """Each gate gets a constant of its own, so that no term nests deeply."""

    true = "true"

    def __init__(self, encoding: SmtEncoding, prefix: str) -> None:
        self.encoding, self.prefix = encoding, prefix
        self.commands: list[str] = []

    def _named(self, term: str) -> str:
        name = f"{self.prefix}{len(self.commands) + 1}"
        self.commands.append(f"(declare-const {name} Bool) (assert (= {name} {term}))")
        return name

    def atom(self, atom: Atom) -> str:
        encoding, positions = self.encoding, self.encoding.space.positions
        if isinstance(atom, Is):
            return encoding.among(positions[atom.feature], atom.values)
        terms, present = [], []
        for name, weight in atom.terms:
            terms.append(f"(* {real(weight)} {encoding.number(positions[name])})")
            if _may_be_missing(encoding.space.domains[positions[name]]):
                present.append(f"(not {encoding.is_missing(positions[name])})")
        comparison = f"({'<' if atom.strict else '<='} {joined('+', terms)} {real(atom.bound)})"
        return self._named(joined("and", [*present, comparison]))

    def negate(self, item: str) -> str:
        return f"(not {item})"

    def all_of(self, items: Sequence[str]) -> str:
        return self._named(joined("and", items))

    def xor(self, first: str, second: str) -> str:
        return self._named(f"(xor {first} {second})")

    def ite(self, condition: str, then: str, otherwise: str) -> str:
        return self._named(f"(ite {condition} {then} {otherwise})")

    def at_least(self, bound: int, weights: Sequence[int], items: Sequence[str]) -> str:
        if not self.encoding.portable and sum(weights) < 2**31:
            numbers = " ".join(map(str, [bound, *weights]))
            return self._named(f"((_ pbge {numbers}) {' '.join(items)})")
        terms = (f"(ite {item} {weight} 0)" for weight, item in zip(weights, items, strict=True))
        return self._named(f"(>= {joined('+', terms)} {bound})")
