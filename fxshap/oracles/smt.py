"""The oracle over the SMT encoding: one Z3 solver for the model, and the sample as assumptions.

Every point that Z3 gives is replayed on the model before it is believed.
"""

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any

import z3

from fxshap import deadline
from fxshap.domains import Floats
from fxshap.encodings.smt import SmtEncoding
from fxshap.errors import Undecided
from fxshap.masks import mask_of, members
from fxshap.models.base import Model
from fxshap.models.circuit import Circuit
from fxshap.oracles.base import Counterexample, Oracle, Proof
from fxshap.sample import Sample
from fxshap.space import Point
from fxshap.values import MISSING

_DIGITS = 60  # of a rational that stands in for an algebraic number


class SmtSolver:
    """What all samples share. A term is asked about through a switch, a constant that implies it."""

    def __init__(self, model: Model, constraints: Circuit | None, other: bool = False) -> None:
        self.model, self.constraints, self.other = model, constraints, other
        self.encoding: SmtEncoding = model.engine("encodings").Encoding(model)
        self._solver: z3.Solver | None = None
        self._switches: dict[str, z3.BoolRef] = {}

    def __call__(self, sample: Sample) -> "SmtOracle":
        return SmtOracle(sample, self)

    @cached_property
    def _script(self) -> str:
        script = self.encoding.script()
        if self.constraints is None:
            return script
        commands, (allowed,) = self.encoding.gates(
            self.constraints.gates, [self.constraints.root], "rule"
        )
        return "\n".join([script, *commands, f"(assert {allowed})"])

    def new_solver(self, context: z3.Context) -> z3.Solver:
        solver = z3.SimpleSolver(ctx=context)
        if self.other:
            solver.set("arith.solver", 2)
        return solver

    def solve(self, terms: Sequence[str], sample: Sample) -> Point | list[int]:
        """A point where all the terms hold, or else the positions of some that cannot all hold."""
        fresh, script = self._solver is None, self._script
        solver, self._solver = self._solver or self.new_solver(z3.Context()), None
        switches = self._switches = {} if fresh else self._switches

        def work() -> Point | list[int]:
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
                return self._point(solver.model(), sample)
            if answer == z3.Z3_L_UNDEF:
                raise Undecided(f"Z3 could not decide the query ({solver.reason_unknown()})")
            core = {switch.ast.value for switch in solver.unsat_core()}
            return [n for n, term in enumerate(terms) if switches[term].ast.value in core]

        result = deadline.detached(work, solver.ctx.interrupt)
        self._solver = solver  # after any exception, the next query starts a new one
        return result

    def _point(self, found: z3.ModelRef, sample: Sample) -> Point:
        values, encoding = [], self.encoding
        for position, domain in enumerate(self.model.space.domains):
            flag = isinstance(domain, Floats) and z3.Bool(encoding.is_missing(position), found.ctx)
            if flag is not False and z3.is_true(found.eval(flag)):
                solved = MISSING
            else:
                variable = getattr(z3, encoding.sort(position))(
                    encoding.symbols[position][1:-1], found.ctx
                )
                solved = _python_value(found.eval(variable, model_completion=True))
            values.append(encoding.decode(position, solved, sample))
        return tuple(values)


def _python_value(value: z3.ExprRef) -> Any:
    if isinstance(value, z3.BoolRef):
        return z3.is_true(value)
    if isinstance(value, z3.IntNumRef):
        return value.as_long()
    return Fraction((value.approx(_DIGITS) if z3.is_algebraic_value(value) else value).as_string())


class SmtOracle(Oracle):
    def __init__(self, sample: Sample, shared: SmtSolver) -> None:
        super().__init__(sample)
        self.shared, encoding = shared, shared.encoding
        self._question = [encoding.differs(sample.similar), encoding.within_domains(sample)]
        self._clearly = encoding.clearly_differs(sample.similar)
        self._kept = [
            encoding.equals(position, value) for position, value in enumerate(sample.point)
        ]

    def check(self, fixed: int, also: Sequence[str] = ()) -> Proof | Counterexample:
        """`also` holds further terms that the point must satisfy."""
        positions = members(fixed)
        while True:
            terms = [*(self._kept[position] for position in positions), *self._question, *also]
            found = self.shared.solve(terms, self.sample)
            if isinstance(found, list):
                return Proof(mask_of(positions[n] for n in found if n < len(positions)))
            if self._clearly is not None:
                safer = self.shared.solve([*terms, self._clearly], self.sample)
                found = found if isinstance(safer, list) else safer
            model, rules = self.shared.model, self.shared.constraints
            if rules is not None and not rules.evaluate(found):
                raise Undecided("rounding took the solver's point out of the constraints")
            if not self.sample.similar(model.evaluate(found)):
                return self.counterexample(found)
            exclusion = self.shared.encoding.exclude(found)
            if exclusion is None or exclusion in self._question:
                raise Undecided("rounding took the solver's point back to a similar output")
            self._question.append(exclusion)
