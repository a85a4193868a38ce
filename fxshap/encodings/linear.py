"""A linear model as one exact sum per output: in SMT, or as threshold gates."""

import math
from collections.abc import Iterator
from fractions import Fraction

from fxshap import deadline
from fxshap.domains import BOOLEAN, Finite
from fxshap.encodings.smt import SmtEncoding, joined, real
from fxshap.encodings.trained import accepted_values, output_definition
from fxshap.models.circuit import Circuit
from fxshap.models.gates import Gates
from fxshap.models.inputs import Numbers
from fxshap.models.lattice import LARGEST
from fxshap.models.linear import Linear, Rival
from fxshap.sample import Similarity
from fxshap.space import Point
from fxshap.values import MISSING, fraction


def circuit(model: Linear, similar: Similarity) -> Circuit:
    """The circuit that holds where the output is similar. All domains must be finite."""
    space, gates = model.space, Gates()
    pairs = [
        (feature, value)
        for feature in range(len(space))
        for value in deadline.checked(space.values(feature))
    ]
    items = [gates.among(space, feature, [value]) for feature, value in deadline.checked(pairs)]
    terms = [list(map(fraction, model.contribution(*pair))) for pair in deadline.checked(pairs)]
    beaten = []
    for signs, bound, ties in model.rivals(similar):
        weights = [
            sum((sign * term[k] for k, sign in signs), Fraction())
            for term in deadline.checked(terms)
        ]
        need = fraction(bound) - sum(sign * Fraction(model.intercept[k]) for k, sign in signs)
        if ties:
            beaten.append(-gates.at_least(need, weights, items))
        else:
            beaten.append(gates.at_least(-need, [-weight for weight in weights], items))
    return Circuit(space, gates, gates.all_of(beaten))


class Encoding(SmtEncoding):
    model: Linear

    def definitions(self) -> Iterator[str]:
        model = self.model
        yield from accepted_values(self, model.inputs)
        for output, intercept in enumerate(model.intercept.tolist()):
            terms = [self._contribution(feature, output) for feature in range(len(self.space))]
            yield f"(define-fun raw{output} () Real {joined('+', [real(intercept), *terms])})"
        yield output_definition(model.decision)

    def differs(self, similar: Similarity) -> str:
        return joined("or", (self._wins(rival, 0) for rival in self.model.rivals(similar)))

    def clearly_differs(self, similar: Similarity) -> str:
        margin = self.model.slack(1.0) * 2**20
        return joined("or", (self._wins(rival, margin) for rival in self.model.rivals(similar)))

    def exclude(self, point: Point) -> str:
        """The reals that round up to this point."""
        terms = []
        for feature, value in enumerate(point):
            if isinstance(self.space.domains[feature], Finite) or value is MISSING:
                terms.append(self.equals(feature, value))
            else:
                symbol, below = self.symbols[feature], math.nextafter(value, -LARGEST)
                terms.append(f"(not {self.is_missing(feature)}) (<= {symbol} {real(value)})")
                terms += [f"(> {symbol} {real(below)})"] if below < value else []
        return f"(not (and true {' '.join(terms)}))"

    def _wins(self, rival: Rival, margin: float) -> str:
        total = joined("+", (f"raw{k}" if sign > 0 else f"(- raw{k})" for k, sign in rival.signs))
        bound = fraction(rival.bound) + Fraction(margin)
        return f"({'>=' if rival.ties else '>'} {total} {real(bound)})"

    def _contribution(self, feature: int, output: int) -> str:
        accepted, domain = self.model.inputs[feature], self.space.domains[feature]
        table = self.model.tables[feature][:, output].tolist()
        if isinstance(accepted, Numbers):
            term = f"(* {real(float(self.model.slopes[feature, output]))} {self.number(feature)})"
            if domain == BOOLEAN or not accepted.missing:
                return term
            return f"(ite {self.is_missing(feature)} {real(table[-1])} {term})"
        assert isinstance(domain, Finite)
        tests = [(self.equals(feature, value), accepted.place(value)) for value in domain.values]
        if domain.open:
            tests += [(f"(= {self.symbols[feature]} (- {code}))", code - 3) for code in (1, 2)]
        cases = (f"(ite {test} {real(table[place])} 0.0)" for test, place in tests if table[place])
        return joined("+", cases)
