"""A Boolean problem over larger domains, with the same explanations, scores and issues.

Each feature's domain is cut into a lower half, which stands for 0, and an upper half. Both are
equally likely, so every expected value is kept, and a free feature still reaches both.
"""

from fractions import Fraction
from numbers import Integral
from typing import Any

from fxshap.domains import Finite, Interval
from fxshap.errors import InputError
from fxshap.explainer import explain
from fxshap.models.circuit import Combinable
from fxshap.models.gates import TRUE, Atom, Below, Gates
from fxshap.models.piecewise import Piecewise
from fxshap.models.polynomial import Polynomial
from fxshap.problem import Problem
from fxshap.readers.piecewise import piecewise
from fxshap.space import Space


def lift(problem: Problem, domain: Any = (0, 1), **options: Any) -> Problem:
    """`domain` is a range `(low, high)` of reals, a list of values, or how many values there are.

    An odd number of values has no equal halves, so the distribution is then a custom one that
    gives each half the probability 1/2. Further options are those of `Explainer`.
    """
    model = getattr(problem, "model", None)
    if not isinstance(model, Combinable) or not model.space.is_boolean:
        raise InputError("only the problem of a Boolean model can be lifted")
    if problem.engines.constraints is not None or problem.engines.distribution.name != "uniform":
        raise InputError("only a problem with uniform features and no constraints can be lifted")
    circuit, names, gates = model.as_circuit(), model.space.names, Gates()
    given = range(int(domain)) if isinstance(domain, Integral) else domain
    (values,) = piecewise([(0, "true")], {"each feature": given}).space.domains
    space = Space(names, (values,) * len(names))
    if isinstance(values, Interval):
        quarter = (values.high - values.low) / 4

        def upper(atom: Atom) -> int:
            terms = ((atom.features[0], Fraction(1)),)
            return -gates.atom(Below(terms, values.low + 2 * quarter, True))

        root = circuit.rewritten(space, gates, upper).root
        lifted = Piecewise(space, gates, [root, TRUE], [Polynomial.constant(n) for n in (1, 0)])
        point = [values.low + (3 if bit else 1) * quarter for bit in problem.point]
        return explain(lifted, point, **options)
    assert isinstance(values, Finite)
    middle = len(values.values) // 2
    halves = values.values[:middle], values.values[middle:]
    if not middle:
        raise InputError("a lifted feature needs at least two values")
    if len(halves[0]) != len(halves[1]) and options.get("data") is None:
        chances = [Fraction(1, 2 * len(half)) for half in halves for _ in half]
        options.setdefault("distribution", dict.fromkeys(names, chances))
    finite = circuit.rewritten(
        space, gates, lambda atom: gates.among(space, space.position(atom.features[0]), halves[1])
    )
    return explain(finite, [values.values[-1 if bit else 0] for bit in problem.point], **options)
