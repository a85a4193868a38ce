"""The frequency of each issue among random functions, by exact audits of independent draws.

Each draw has a generator of its own, seeded by (seed, n, its number). So it is the same whatever
else the run holds, and whichever worker takes it.
"""

import itertools
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fxshap.errors import InputError, LimitError, Undecided, listed
from fxshap.experiments.random_functions import KINDS, checked_shape
from fxshap.experiments.runs import Record, records_frame, run, whole
from fxshap.experiments.shares import Share, share_of
from fxshap.explainer import Explainer, explain
from fxshap.files import FilePath
from fxshap.issues import NAMES
from fxshap.models.circuit import variable
from fxshap.problem import Problem
from fxshap.space import check_width
from fxshap.values import is_number

UNITS = ("instances", "functions")
MAX_DRAWS = 10**6
MAX_FEATURES_BY_FUNCTION = 12
_REDRAWS = 1000


@dataclass(frozen=True)
class Plan:
    """All that decides the draws. The sizes take turns, which keeps the time left honest."""

    kind: str
    n: list[int]
    samples: int
    seed: int
    unit: str
    timeout: float | None
    shape: dict[str, Any]

    def problem(self, n: int, number: int) -> Problem:
        """That draw: a function that is not constant, and a uniform instance."""
        random = np.random.default_rng([self.seed, n, number])
        for _ in range(_REDRAWS):
            model = KINDS[self.kind].draw(random, n, **self.shape)
            problem = explain(model, random.integers(2, size=n), timeout=self.timeout)
            if not problem.is_weak_axp([]):
                return problem
        raise InputError(
            f"{_REDRAWS} functions in a row were constant at n = {n}; change {listed(self.shape)}"
        )

    def record(self, item: int) -> Record:
        number, turn = divmod(item, len(self.n))
        record = {"n": self.n[turn], "sample": number}
        try:
            problem = self.problem(self.n[turn], number)
        except Undecided:
            return record | dict.fromkeys(NAMES)
        if self.unit == "functions":
            return record | _at_any_instance(problem)
        return record | {"prediction": problem.prediction} | problem.audit().verdicts()


def _at_any_instance(problem: Problem) -> dict[str, bool | None]:
    found: dict[str, bool | None] = dict.fromkeys(NAMES, False)
    for point in itertools.product((0, 1), repeat=len(problem.space)):
        here = Problem(problem.engines, point).audit().verdicts()
        found |= {i: here[i] for i in NAMES if here[i] is not False and not found[i]}
        if all(found.values()):
            break
    return found


@dataclass(frozen=True, repr=False)
class Sampling:
    """The draws of one `plan`, and their frequencies with intervals at `confidence`."""

    plan: Plan
    confidence: float
    records: list[Record]

    @cached_property
    def shares(self) -> dict[int, dict[str, Share]]:
        """By n, and then by issue."""
        sizes = self.plan.n
        return {
            n: {
                issue: share_of(
                    (r[issue] for r in self.records[turn :: len(sizes)]), self.confidence
                )
                for issue in NAMES
            }
            for turn, n in enumerate(sizes)
        }

    @property
    def description(self) -> str:
        shape = ", ".join(f"{name} {value:g}" for name, value in self.plan.shape.items())
        return f"{self.plan.kind} ({shape})"

    def to_frame(self) -> Any:
        """A line for each n and issue."""
        import pandas

        lines = [(n, issue, *s) for n, row in self.shares.items() for issue, s in row.items()]
        return pandas.DataFrame(lines, columns=["n", "issue", *Share._fields])

    def draws(self) -> Any:
        """A DataFrame with a line for each draw, as `load` gives it."""
        return records_frame(self.records)

    def plot(self, ax: Any = None) -> Any:
        """Each issue's frequency against n, with its interval."""
        from fxshap.experiments.plots import frequencies

        return frequencies(self, ax)

    def __repr__(self) -> str:
        return f"<fxshap sampling of {self.description}: {len(self.records):,} draws>"


def sample(
    kind: str,
    n: int | Iterable[int],
    samples: int = 1000,
    *,
    seed: int = 0,
    unit: str = "instances",
    confidence: float = 0.95,
    timeout: float | None = None,
    n_jobs: int = 1,
    path: FilePath | None = None,
    progress: bool = False,
    **shape: Any,
) -> Sampling:
    """Audit `samples` random functions of a kind for each n. `shape` holds the kind's parameters.

    Each function is audited at one random instance or, with `unit="functions"`, at all of them.
    `timeout` is for each audit.
    """
    sizes = set()
    for size in n if isinstance(n, Iterable) else [n]:
        sizes.add(whole("n", size, 1))
        check_width(size)
    if not sizes:
        raise InputError("n must hold at least one number of features")
    if unit not in UNITS:
        raise InputError(f"unit must be one of {listed(UNITS)}, not {unit!r}")
    if not (is_number(confidence) and 0 < confidence < 1):
        raise InputError(f"confidence must be a number between 0 and 1, not {confidence!r}")
    samples, seed = whole("samples", samples, 1), whole("seed", seed, 0)
    shape = checked_shape(kind, sorted(sizes), shape)
    timeout = Explainer(variable("x1"), timeout=timeout).engines.timeout  # checked there
    plan = Plan(kind, sorted(sizes), samples, seed, unit, timeout, shape)
    if unit == "functions" and max(sizes) > MAX_FEATURES_BY_FUNCTION:
        raise LimitError(
            f"the limit for auditing every instance is n = {MAX_FEATURES_BY_FUNCTION}; "
            "count instances instead"
        )
    if (count := samples * len(sizes)) > MAX_DRAWS:
        raise LimitError(f"the limit of one run is {MAX_DRAWS:,} draws; use several seeds")
    parameters = asdict(plan)
    parameters |= {"functions": parameters.pop("kind")} | parameters.pop("shape")
    records = run(
        "sample", parameters, plan.record, count, n_jobs=n_jobs, path=path, progress=progress
    )
    return Sampling(plan, float(confidence), records)
