"""An incremental PySAT solver that obeys the deadline and Ctrl-C, and survives both."""

from collections.abc import Iterable, Sequence

from pysat.solvers import Minisat22

from fxshap import deadline

_QUICK_PROPAGATIONS = 100_000


class Solver:
    """MiniSat, because it checks its budget and interruptions at every conflict.

    With `expect_interrupt`, PySAT leaves Ctrl-C to Python instead of jumping out of the search.
    """

    def __init__(self) -> None:
        self._clauses: list[Sequence[int]] = []
        self._solver: Minisat22 | None = None

    def _ready(self) -> Minisat22:
        if self._solver is None:
            self._solver, self._loaded = Minisat22(), 0
        while self._loaded < len(self._clauses):
            deadline.check()
            batch = self._clauses[self._loaded : self._loaded + 10_000]
            for clause in batch:
                self._solver.add_clause(clause)
            self._loaded += len(batch)
        return self._solver

    def add(self, clauses: Iterable[Sequence[int]]) -> None:
        self._clauses += clauses

    def prefer(self, literals: Sequence[int]) -> None:
        self._ready().set_phases(literals)

    def solve(self, assumptions: Sequence[int] = ()) -> bool:
        deadline.check()
        solver = self._ready()
        solver.prop_budget(_QUICK_PROPAGATIONS)
        answer = solver.solve_limited(assumptions, expect_interrupt=True)
        if answer is None:
            solver.prop_budget(-1)
            self._solver = None  # an abandoned search keeps this one
            answer = deadline.detached(
                lambda: solver.solve_limited(assumptions, expect_interrupt=True), solver.interrupt
            )
            self._solver = solver
        return bool(answer)

    def model(self) -> list[int]:
        """The literal of each variable, up to the last that the solver has seen."""
        return self._ready().get_model()

    def core(self) -> list[int]:
        return self._ready().get_core() or []
