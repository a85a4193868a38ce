"""What parsed text or a SymPy expression means: a circuit, a condition or a polynomial."""

import operator
import re
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Sequence
from fractions import Fraction
from functools import reduce
from typing import Any, NamedTuple

from fxshap.domains import BOOLEAN, Domain, Finite, Floats
from fxshap.errors import InputError, listed
from fxshap.models.circuit import Circuit, Combinable
from fxshap.models.gates import FALSE, TRUE, Below, Gates
from fxshap.models.polynomial import Polynomial
from fxshap.readers.syntax import COMPARISONS, Parsed, Term, parse
from fxshap.space import Space
from fxshap.values import Value, is_number, rational

_FUNCTIONS = ("ite", "atleast", "atmost", "exactly")
_SPACED_ARROW = re.compile(r"<-\s+[^\s0-9.]")
_LARGEST = Fraction(sys.float_info.max)
_FEW_TERMS = 16
"""Past this many values, Z3 is quicker on a feature's number than on a term for each value."""


def formula(text: Any, features: Iterable[str] | None = None) -> Circuit:
    """A Boolean classifier from formula text or a SymPy expression.

    Features are in order of first appearance, unless `features` lists them.
    """
    parsed = _parsed(text)
    if features is None:
        features = parsed.declared
    if features is None:
        if parsed.heading is not None:
            name = parsed.heading.value
            message = f"a formula takes no name, so leave out `{name} =`; to compare, write =="
            raise parsed.fault(parsed.heading, message)
        features = dict.fromkeys(term.value for term in parsed.terms if term.op == "name")
    return condition(parsed, Space.boolean(features))


def condition(text: Any, space: Space, gates: Gates | None = None, sums: bool = False) -> Circuit:
    """A test of the points of a space, added to `gates`. Comparisons must be linear.

    With `sums`, one that links long ranges stays arithmetic, which only an SMT solver takes.
    """
    meaning = _Meaning(_parsed(text), space, Gates() if gates is None else gates, sums)
    return Circuit(space, meaning.gates, meaning.result(meaning.truth))


def constraint(given: Any, space: Space, sums: bool) -> Circuit:
    """A condition, a Boolean model, or a list of those that must all hold."""
    gates = Gates()
    texts = [
        part.to_formula() if isinstance(part, Combinable) else part
        for part in (given if isinstance(given, list | tuple) else [given])
    ]
    parts = [condition(text, space, gates, sums).root for text in texts]
    return Circuit(space, gates, gates.all_of(parts))


def polynomial(text: Any, space: Space) -> Polynomial:
    """A polynomial in the numeric features of a space. Both `^` and `**` are powers."""
    meaning = _Meaning(_parsed(text, caret_is_power=True), space, Gates())
    result = meaning.result(meaning.number)
    if meaning.counted:
        raise InputError("a polynomial cannot hold a condition; make it a piece of its own")
    return result


def _parsed(text: Any, caret_is_power: bool = False) -> Parsed:
    if isinstance(text, Parsed):
        return text
    if isinstance(text, str):
        return parse(text, caret_is_power)
    if is_number(text):
        return Parsed([Term("number", value=rational(text))], 0)
    from fxshap.readers.sympy_terms import terms_of

    return terms_of(text)


class _Word(NamedTuple):
    """A name or a quoted label. Only its use shows whether it is a feature or a value."""

    text: str
    quoted: bool


class _List(NamedTuple):
    items: list[Any]
    bracket: str


class _Meaning:
    """Gives each term a value: a literal (int), a `Polynomial`, a `_Word` or a `_List`."""

    def __init__(self, parsed: Parsed, space: Space, gates: Gates, sums: bool = False) -> None:
        self.parsed, self.space, self.gates, self.sums = parsed, space, gates, sums
        self.counted: dict[str, int] = {}  # conditions that are used as numbers, by a made-up name

    def result(self, convert: Any) -> Any:
        values: list[Any] = []
        try:
            for term in self.parsed.terms:
                values.append(self._value(term, [values[arg] for arg in term.args]))
            term = self.parsed.terms[self.parsed.root]
            return convert(values[self.parsed.root])
        except InputError as error:
            raise self.parsed.fault(term, str(error)) from None

    def _value(self, term: Term, args: list[Any]) -> Any:
        op, gates = term.op, self.gates
        if op in ("name", "label"):
            if op == "name" and term.value in self.space.positions and self.space.is_boolean:
                return gates.variable(term.value)
            is_label = op == "label"
            return _Word(term.value if is_label else self.space.own_name(term.value), is_label)
        if op == "number":
            return Polynomial.constant(term.value)
        if op == "list":
            return _List(args, term.value)
        if op == "call":
            return self._call(term.value, args)
        if op == "in":
            return self._within(*args)
        if op == "<" and self._is_arrow(term.offset, args[0]):
            raise InputError("there is no arrow <-; write b -> a, or a < -b to compare")
        if op in COMPARISONS:
            return self._compare(op, *args)
        if op in ("+", "-", "*", "/", "**"):
            return _arithmetic(op, [self.number(arg) for arg in args])
        items = [self.truth(arg) for arg in args]
        if op in ("&", "|"):
            return gates.all_of(items) if op == "&" else gates.any_of(items)
        if op in ("^", "<->"):
            return reduce(gates.xor, items) * (1 if op == "^" else -1)
        return -items[0] if op == "~" else gates.any_of([-items[0], items[1]])

    def truth(self, value: Any) -> int:
        if isinstance(value, int):
            return value
        if isinstance(value, _Word):
            position = self._position(value)
            if not _is_boolean(self.space.domains[position]):
                raise InputError(f"{value.text!r} is not Boolean, so compare it with a value")
            return self.gates.among(self.space, position, set(self.space.values(position)) - {0})
        if isinstance(value, Polynomial) and not value.degree and value.offset in (0, 1):
            return TRUE if value.offset else FALSE
        raise InputError("expected something true or false; compare a number, as in a + b >= 1")

    def number(self, value: Any) -> Polynomial:
        if isinstance(value, _List):
            raise InputError("a list can only follow `in`")
        if isinstance(value, int):
            gate = self.gates[value]
            if value > 0 and gate.op == "atom" and self.space.is_boolean:
                return Polynomial.variable(gate.data.feature)
            self.counted[f"\0{value}"] = value
            return Polynomial.variable(f"\0{value}")
        if isinstance(value, _Word):
            domain = self.space.domains[self._position(value)]
            if isinstance(domain, Finite) and any(isinstance(v, str) for v in domain.values):
                raise InputError(f"{value.text!r} has labels, so test it with ==, != or in")
            return Polynomial.variable(value.text)
        return value

    def _position(self, word: _Word) -> int:
        if word.quoted:
            raise InputError(f"{word.text!r} is a label; put a feature's name in `backticks`")
        return self.space.position(word.text)

    def _call(self, name: str, args: list[Any]) -> int:
        function = name.lower().replace("_", "")
        if function not in _FUNCTIONS:
            raise InputError(f"unknown function {name!r}; there are {listed(_FUNCTIONS)}")
        if function == "ite":
            if len(args) != 3:
                raise InputError("ite takes a condition, a then and an else")
            return self.gates.ite(*map(self.truth, args))
        if not (args and isinstance(args[0], Polynomial)) or (count := _whole(args[0])) is None:
            raise InputError(f"{name} takes a whole number first, as in {name}(2, a, b, c)")
        listed_args = args[1].items if len(args) == 2 and isinstance(args[1], _List) else args[1:]
        items = [self.truth(arg) for arg in listed_args]
        if function == "exactly":
            return self.gates.exactly(count, items)
        if function == "atleast":
            return self.gates.at_least(count, [1] * len(items), items)
        return -self.gates.at_least(count + 1, [1] * len(items), items)

    def _within(self, value: Any, among: Any) -> int:
        items, bracket = among if isinstance(among, _List) else ([among], "{")
        if bracket == "{":
            return self.gates.any_of(self._compare("==", value, item) for item in items)
        are_numbers = all(isinstance(item, Polynomial) and not item.degree for item in items)
        if bracket != "[" or len(items) != 2 or not are_numbers:
            raise InputError(
                "after `in`, write values in braces, as {0, 1}, or a closed range of two numbers, "
                "as [0, 1]; any other range takes comparisons, as 0 < x < 1"
            )
        low, high = items
        if low.offset > high.offset:
            raise InputError(f"the range from {low.offset} to {high.offset} is empty")
        sides = [self._compare("<=", low, value), self._compare("<=", value, high)]
        return self.gates.all_of(sides)

    def _is_arrow(self, offset: int, left: Any) -> bool:
        """Whether a `<` starts a `<-` that is not plainly a comparison such as x<-1."""
        text = self.parsed.text
        if not text.startswith("<-", offset):
            return False
        if self._is_feature(left) and _is_boolean(self.space.domains[self._position(left)]):
            return True
        return isinstance(left, int) or bool(_SPACED_ARROW.match(text, offset))

    def _compare(self, op: str, left: Any, right: Any) -> int:
        if op in (">", ">="):
            op, left, right = op.replace(">", "<"), right, left
        if op in ("==", "!=") and (same := self._same_label(left, right)) is not None:
            return same if op == "==" else -same
        difference = self.number(left) - self.number(right)
        if difference.degree > 1:
            raise InputError("a comparison must be linear: it cannot multiply features")
        weights = {m[0][0]: weight for m, weight in difference.terms.items() if m}
        if op in ("<", "<=") or (len(weights) == 1 and self._all_finite(weights)):
            return self._linear(op, weights, -difference.offset)
        opposite = {name: -weight for name, weight in weights.items()}
        sides = [(weights, -difference.offset), (opposite, difference.offset)]
        equal = self.gates.all_of(self._linear("<=", *side) for side in sides)
        return equal if op == "==" else -equal

    def _same_label(self, left: Any, right: Any) -> int | None:
        """The test that a feature with labels equals a value or another feature, if this is one."""
        for word, other in (left, right), (right, left):
            if not self._is_feature(word):
                continue
            position = self.space.positions[word.text]
            domain = self.space.domains[position]
            if not isinstance(domain, Finite) or domain.numeric:
                continue
            if self._is_feature(other) and other.text not in domain.codes:
                second = self.space.positions[other.text]
                return self.gates.any_of(
                    self.gates.all_of(
                        self.gates.among(self.space, p, [v]) for p in (position, second)
                    )
                    for v in domain.values
                    if v in self.space.values(second)
                )
            if isinstance(other, _Word):
                label = Finite(domain.values).read(other.text)
                return self.gates.among(self.space, position, [label])
            if isinstance(other, Polynomial) and not other.degree:
                equal = [v for v in domain.values if is_number(v) and rational(v) == other.offset]
                return self.gates.among(self.space, position, equal)
        return None

    def _is_feature(self, value: Any) -> bool:
        return isinstance(value, _Word) and not value.quoted and value.text in self.space.positions

    def _all_finite(self, names: Iterable[str]) -> bool:
        space = self.space
        return all(
            name in self.counted or isinstance(space.domains[space.positions[name]], Finite)
            for name in names
        )

    def _linear(self, op: str, weights: dict[str, Fraction], bound: Fraction) -> int:
        """The test "weighted sum `op` bound". Over finite features it needs no real arithmetic."""
        gates, space = self.gates, self.space
        if not self._all_finite(weights) or self._links_ranges(weights):
            if any(name in self.counted for name in weights):
                raise InputError("a sum cannot mix conditions with real features")
            floats = any(isinstance(space.domains[space.position(n)], Floats) for n in weights)
            if floats and len(weights) == 1:  # in x <= 0.1, the user means the float 0.1
                (weight,) = weights.values()
                bound = weight * Fraction(float(max(-_LARGEST, min(bound / weight, _LARGEST))))
            return gates.atom(Below(tuple(sorted(weights.items())), bound, op == "<", floats))
        if len(weights) == 1:
            ((name, weight),) = weights.items()
            passing = _passing(self._numbers(name), op, weight, bound)
            if name not in self.counted:
                return gates.among(space, space.positions[name], passing)
            return gates.any_of(self._case(name, value) for value in passing)
        amounts, items, present = [], [], []
        for name, weight in weights.items():
            domain, numbers = self._listed(name), self._numbers(name)
            amounts += [weight * rational(number) for number in numbers if number]
            items += [self._case(name, number) for number in numbers if number]
            if domain.may_lack_number:
                present.append(gates.among(space, space.position(name), numbers))
        if op == "<":
            return gates.all_of([*present, -gates.at_least(bound, amounts, items)])
        return gates.all_of([*present, gates.at_least(-bound, [-a for a in amounts], items)])

    def _links_ranges(self, names: Collection[str]) -> bool:
        """Whether to keep a sum of finite features. Solvers read floats in binary, so not those."""
        if not self.sums or len(names) < 2 or not self.counted.keys().isdisjoint(names):
            return False
        lists = [self._numbers(name) for name in names]
        is_long = max(map(len, lists)) > _FEW_TERMS
        return is_long and all(set(map(type, numbers)) <= {int, bool} for numbers in lists)

    def _listed(self, name: str) -> Finite:
        """The domain of a finite feature or a counted condition."""
        domain = BOOLEAN if name in self.counted else self.space.domains[self.space.position(name)]
        assert isinstance(domain, Finite)
        return domain

    def _numbers(self, name: str) -> Sequence[Value]:
        domain = self._listed(name)
        return domain.values if domain.numeric else list(filter(is_number, domain.values))

    def _case(self, name: str, value: Value) -> int:
        if name in self.counted:
            return self.counted[name] if value else -self.counted[name]
        return self.gates.among(self.space, self.space.positions[name], [value])


def _passing(numbers: Sequence[Value], op: str, weight: Fraction, bound: Fraction) -> list[Value]:
    """The numbers for which `weight * number op bound` holds."""
    rising = sorted(numbers, reverse=weight < 0)
    start, end = (
        find(rising, bound, key=lambda number: weight * rational(number))
        for find in (bisect_left, bisect_right)
    )
    if op == "!=":
        return rising[:start] + rising[end:]
    return rising[start if op == "==" else 0 : start if op == "<" else end]


def _is_boolean(domain: Domain) -> bool:
    return isinstance(domain, Finite) and set(domain.values) <= {0, 1}


def _whole(number: Polynomial) -> int | None:
    return None if number.degree or number.offset.denominator > 1 else int(number.offset)


def _arithmetic(op: str, args: Sequence[Polynomial]) -> Polynomial:
    if op in ("+", "-"):
        return Polynomial.sum(args) if op == "+" else -args[0]
    if op == "*":
        return reduce(operator.mul, args)
    if op == "/":
        return args[0] * _inverse(args[1])
    if (exponent := _whole(args[1])) is None:
        raise InputError("a power must be a whole number")
    return (args[0] if exponent >= 0 else _inverse(args[0])) ** abs(exponent)


def _inverse(divisor: Polynomial) -> Polynomial:
    if divisor.degree or not divisor.offset:
        raise InputError("only a number other than zero can divide")
    return Polynomial.constant(1 / divisor.offset)
