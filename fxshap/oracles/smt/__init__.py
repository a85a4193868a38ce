"""The oracle over the SMT encoding: one Z3 solver for the model, and the sample as assumptions.

Every point that Z3 gives is replayed on the model before it is believed. The first configuration is
Z3's usual incremental core. The other has its older simplex or, for polynomials, cylindrical
algebraic decomposition, afresh for each query.
"""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakKeyDictionary

import z3
from gmpy2 import mpq

from fxshap import deadline
from fxshap.domains import Domain, Finite, Floats
from fxshap.encodings.smt import SmtEncoding, real
from fxshap.errors import Undecided
from fxshap.geometry.polytope import Span
from fxshap.masks import mask_of, members
from fxshap.models.base import Model
from fxshap.models.circuit import Circuit
from fxshap.models.gates import Gates
from fxshap.models.piecewise import Piecewise
from fxshap.oracles.base import Closest, Counterexample, Geometry, Proof
from fxshap.oracles.smt.rounding import allowed_point
from fxshap.sample import Sample, Similarity
from fxshap.space import Point
from fxshap.values import MISSING, rational

if TYPE_CHECKING:
    from fxshap.oracles.smt.closest import Least, Ruler

_SPARE_TEXT = 1 << 18
_DIGITS = 40  # of a rational that stands in for an algebraic number

Ranges = Mapping[int, Span]
"""Where some numeric features must lie."""


class _Solution(NamedTuple):
    """`irrational` is the position of a value that had to be rounded."""

    point: Point
    irrational: int | None


class SmtSolver:
    """What all samples share. A term is assumed through a switch, a constant that implies it."""

    def __init__(self, model: Model, constraints: Circuit | None, other: bool = False) -> None:
        self.model, self.constraints, self.other = model, constraints, other
        self.encoding: SmtEncoding = model.engine("encodings").Encoding(model)
        self.curved = isinstance(model, Piecewise) and model.degree > 1
        self._solver: z3.Solver | None = None
        self._switches: dict[str, z3.BoolRef] = {}
        self._switched_text = 0  # the length of all their terms
        # Terms must outlive a solver that an abandoned thread may still be running.
        self._variables: WeakKeyDictionary[Any, list[Any]] = WeakKeyDictionary()

    def __call__(self, sample: Sample) -> "SmtOracle":
        return SmtOracle(sample, self)

    @cached_property
    def _script(self) -> str:
        spare = ["size", *(f"gap{position + 1}" for position in range(len(self.model.space)))]
        script = self.encoding.script() + "".join(f"(declare-const {x} Real)" for x in spare)
        if self.constraints is None:
            return script
        commands, (allowed,) = self.encoding.gates(
            self.constraints.gates, [self.constraints.root], "rule"
        )
        return "\n".join([script, *commands, f"(assert {allowed})"])

    def new_solver(self, context: z3.Context) -> z3.Solver:
        if self.other and self.curved:
            return z3.Tactic("qfnra-nlsat", context).solver()
        solver = z3.SimpleSolver(ctx=context)
        solver.set("relevancy", 0)
        if self.other:
            solver.set("arith.solver", 2)
        return solver

    def solve(self, terms: Sequence[str], sample: Sample) -> Point | list[int]:
        """A point where all the terms hold, or else the positions of some that cannot all hold."""
        found, pins = self._solve(terms, sample), []
        # Rounding all coordinates at once would leave a plane that the point has to lie in.
        while isinstance(found, _Solution) and found.irrational is not None:
            pins.append(self.encoding.equals(found.irrational, found.point[found.irrational]))
            pinned = self._solve([*terms, *pins], sample)
            found = found._replace(irrational=None) if isinstance(pinned, list) else pinned
        return found if isinstance(found, list) else found.point

    def _solve(self, terms: Sequence[str], sample: Sample) -> _Solution | list[int]:
        if self.other and self.curved:
            return self._solve_afresh(terms, sample)
        if self._switched_text > len(self._script) + _SPARE_TEXT:
            self._solver = None  # terms that are no longer assumed still slow it down
        fresh, script = self._solver is None, self._script
        solver, self._solver = self._solver or self.new_solver(z3.Context()), None
        switches = self._switches = {} if fresh else self._switches
        added = sum(len(term) for term in set(terms) if term not in switches)
        self._switched_text = added + (0 if fresh else self._switched_text)

        def work() -> _Solution | list[int]:
            commands = [script] if fresh else []
            for term in terms:
                if term not in switches:
                    name = f"switch{len(switches)}"
                    switches[term] = z3.Bool(name, solver.ctx)
                    commands.append(f"(declare-const {name} Bool) (assert (=> {name} {term}))")
            if fresh:
                solver.set("ctrl_c", False)  # Z3 would swallow it and answer "unknown"
            if commands:
                solver.from_string("\n".join(commands))
            deadline.check()
            assumed = (z3.Ast * len(terms))(*(switches[term].ast for term in terms))
            answer = z3.Z3_solver_check_assumptions(
                solver.ctx.ref(), solver.solver, len(terms), assumed
            )
            if answer == z3.Z3_L_TRUE:
                return self._point(solver, sample)
            if answer == z3.Z3_L_UNDEF:
                raise Undecided(f"Z3 could not decide the query ({solver.reason_unknown()})")
            core = {switch.ast.value for switch in solver.unsat_core()}
            return [n for n, term in enumerate(terms) if switches[term].ast.value in core]

        result = deadline.detached(work, solver.ctx.interrupt)
        self._solver = solver  # after any exception, the next query starts a new one
        return result

    def _solve_afresh(self, terms: Sequence[str], sample: Sample) -> _Solution | list[int]:
        """As assertions, the fixed values are substituted before any algebra is done."""
        solver, text = self.new_solver(z3.Context()), self._script_with(terms)

        def work() -> _Solution | list[int]:
            solver.set("ctrl_c", False)
            solver.from_string(text)
            deadline.check()
            if (answer := solver.check()) == z3.unknown:
                raise Undecided(f"Z3 could not decide the query ({solver.reason_unknown()})")
            return self._point(solver, sample) if answer == z3.sat else [*range(len(terms))]

        return deadline.detached(work, solver.ctx.interrupt)

    def minimise(
        self, terms: Sequence[str], objective: str, sample: Sample
    ) -> tuple[Fraction, Point] | None:
        """The infimum of a linear term where the others hold, and a point where they do."""
        solver = z3.Optimize(ctx=z3.Context())
        text = f"{self._script_with(terms)} (minimize {objective})"

        def work() -> tuple[Fraction, Point] | None:
            solver.set("ctrl_c", False)
            solver.from_string(text)
            deadline.check()
            if (answer := solver.check()) == z3.unknown:
                raise Undecided(f"Z3 could not decide the query ({solver.reason_unknown()})")
            if answer == z3.unsat:
                return None
            _, value, _ = z3.OptimizeObjective(solver, 0, False).upper_values()
            return Fraction(_python_value(value)), self._point(solver, sample).point

        return deadline.detached(work, solver.ctx.interrupt)

    def _script_with(self, terms: Sequence[str]) -> str:
        return "\n".join([self._script, *(f"(assert {term})" for term in terms)])

    def _point(self, solver: Any, sample: Sample) -> _Solution:
        if solver not in self._variables:
            self._variables[solver] = list(self._declared(solver.ctx))
        found, values, irrational = solver.model(), [], None
        for position, (variable, missing) in enumerate(self._variables[solver]):
            if missing is not None and z3.is_true(found.eval(missing)):
                solved = MISSING
            else:
                solved = _python_value(value := found.eval(variable, model_completion=True))
                irrational = position if isinstance(value, z3.AlgebraicNumRef) else irrational
            values.append(self.encoding.decode(position, solved, sample))
        return _Solution(tuple(values), irrational)

    def _declared(self, context: z3.Context) -> Iterator[tuple[z3.ExprRef, z3.BoolRef | None]]:
        """Each feature's variable, and its flag for a missing value."""
        encoding = self.encoding
        for i, domain in enumerate(self.model.space.domains):
            variable = getattr(z3, encoding.sort(i))(encoding.symbols[i][1:-1], context)
            yield (
                variable,
                z3.Bool(encoding.is_missing(i), context) if isinstance(domain, Floats) else None,
            )


def point_where(model: Model, gates: Gates, root: int) -> Point | None:
    """A point of the model's space at which a test holds, if there is one."""
    solver = SmtSolver(model, Circuit(model.space, gates, root))
    sample = corner(model)
    found = solver.solve([solver.encoding.within_domains(sample)], sample)
    return None if isinstance(found, list) else found


def corner(model: Model) -> Sample:
    """Some sample, for questions that concern no instance."""
    point = [d.values[0] if isinstance(d, Finite) else d.low for d in model.space.domains]
    return Sample(tuple(point), Similarity(None))


def _python_value(value: z3.ExprRef) -> Any:
    if isinstance(value, z3.BoolRef):
        return z3.is_true(value)
    if isinstance(value, z3.IntNumRef):
        return value.as_long()
    exact = value.approx(_DIGITS) if isinstance(value, z3.AlgebraicNumRef) else value
    return rational(mpq(exact.as_string()))  # Fraction refuses more than 4300 digits


class SmtOracle(Geometry):
    def __init__(self, sample: Sample, shared: SmtSolver) -> None:
        super().__init__(sample)
        self.shared, encoding = shared, shared.encoding
        self._question = [encoding.within_domains(sample)]
        self._clearly = encoding.clearly_differs(sample.similar)
        self._kept = [
            encoding.equals(position, value) for position, value in enumerate(sample.point)
        ]

    @cached_property
    def _differs(self) -> str:
        return self.shared.encoding.differs(self.sample.similar)

    def terms(self, fixed: int, differs: str | None = None) -> list[str]:
        """The question, with the fixed features first, and with any easier form of `differs`."""
        kept = (self._kept[position] for position in members(fixed))
        return [*kept, differs or self._differs, *self._question]

    def closest(self, fixed: int, norm: float, radius: Fraction | None) -> Closest | None:
        from fxshap.oracles.smt.closest import closest

        return closest(self, fixed, norm, radius)

    def least(self, fixed: int, ruler: "Ruler", limit: Fraction | None) -> "Least | None":
        from fxshap.oracles.smt.closest import least

        return least(self, fixed, ruler, limit)

    def widen(self, fixed: list[int]) -> dict[int, Domain]:
        from fxshap.oracles.smt.widening import widen

        return widen(self, fixed)

    def range_terms(self, ranges: Ranges) -> list[str]:
        terms = []
        for position, ((low, after), (high, closed)) in ranges.items():
            number = self.shared.encoding.number(position)
            terms.append(f"({'<' if after else '<='} {real(rational(low))} {number})")
            terms.append(f"({'<=' if closed else '<'} {number} {real(rational(high))})")
        return terms

    def check_within(
        self, fixed: int, ranges: Ranges, also: Sequence[str] = ()
    ) -> Proof | Counterexample:
        return self.check(fixed, [*also, *self.range_terms(ranges)])

    def check(self, fixed: int, also: Sequence[str] = ()) -> Proof | Counterexample:
        """`also` holds further terms that the point must satisfy."""
        positions = members(fixed)
        easier = self.shared.encoding.differs_where(self.sample, fixed)
        while True:
            terms = [*self.terms(fixed, easier), *also]
            found = allowed_point(self.shared, terms, self.sample)
            if isinstance(found, list) and easier:
                return Proof(fixed)
            if isinstance(found, list):
                return Proof(mask_of(positions[n] for n in found if n < len(positions)))
            if self._clearly is not None:
                safer = allowed_point(self.shared, [*terms, self._clearly], self.sample)
                found = found if isinstance(safer, list) else safer
            if self.replays(found):
                return self.counterexample(found)

    def replays(self, point: Point) -> bool:
        """Whether the model agrees that a solver's point is dissimilar. If not, it is ruled out."""
        model, rules = self.shared.model, self.shared.constraints
        if rules is not None and not rules.evaluate(point):
            raise Undecided("rounding took the solver's point out of the constraints")
        if not self.sample.similar(model.evaluate(point)):
            return True
        exclusion = self.shared.encoding.exclude(point)
        if exclusion is None or exclusion in self._question:
            raise Undecided("rounding took the solver's point back to a similar output")
        self._question.append(exclusion)
        return False
