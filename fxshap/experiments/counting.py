"""The census: exact counts of the issues over all non-constant Boolean functions of n features.

No symmetry of the inputs or the output changes an issue, so one function stands for its whole
class. Half of a class has the output negated, which swaps the predicted classes. Rounding respects
no symmetry, so a census with floating-point scores visits every function.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from fxshap.errors import InputError, LimitError, VerificationError, listed
from fxshap.experiments import small, symmetry
from fxshap.experiments.runs import Record, run, whole
from fxshap.explainer import Explainer, explain
from fxshap.files import FilePath
from fxshap.issues import NAMES
from fxshap.problem import Problem
from fxshap.readers.formula import formula
from fxshap.readers.tables import table
from fxshap.space import numbered

MAX_CENSUS_FEATURES = 5
MAX_FLOAT_CENSUS_FEATURES = 4
ARITHMETICS = ("exact", "float64", "float32")
_AT_ONCE = 1 << 12


class Counts(NamedTuple):
    """By issue: the functions that have it at some instance, and the (function, instance) pairs."""

    functions: dict[str, int]
    instances: dict[str, int]


@dataclass(frozen=True)
class Example:
    """Bit x of `table` is the function's value at the point whose feature i + 1 is bit i of x."""

    table: int
    instance: tuple[int, ...]

    @cached_property
    def formula(self) -> str:
        """The function as a disjunction of prime implicants."""
        shape = (2,) * len(self.instance)
        left = small.outputs(len(shape), np.array([self.table])).reshape(shape, order="F")
        explainer, terms = Explainer(table(left)), []
        while left.any():
            point = explainer.model.space.by_name(np.argwhere(left)[0].tolist())
            axp = explainer.explain(point).smallest_axp()
            left[tuple(v if name in axp else slice(None) for name, v in point.items())] = 0
            terms.append(" & ".join(name if point[name] else f"~{name}" for name in axp))
        return " | ".join(terms)

    def problem(self) -> Problem:
        return explain(formula(self.formula, numbered(len(self.instance))), self.instance)


@dataclass(frozen=True)
class Census:
    """`total` functions, in `classes` groups of which one function each was examined.

    `by_class[c]` counts only the instances that are predicted `c`, and `examples[issue][c]` is one.
    """

    n: int
    arithmetic: str
    total: int
    classes: int
    functions: dict[str, int]
    instances: dict[str, int]
    by_class: tuple[Counts, ...]
    examples: dict[str, dict[int, Example]]

    @property
    def total_instances(self) -> int:
        return self.total << self.n

    def to_frame(self) -> Any:
        """A line for each issue."""
        import pandas

        columns = {"functions": self.functions, "instances": self.instances}
        for predicted, counts in enumerate(self.by_class):
            columns |= {f"{unit} {predicted}": row for unit, row in counts._asdict().items()}
        return pandas.DataFrame(columns).rename_axis("issue")


def census(
    n: int,
    *,
    arithmetic: str = "exact",
    n_jobs: int = 1,
    path: FilePath | None = None,
    progress: bool = False,
) -> Census:
    """Count the functions of n features, and the instances, that have each issue.

    With the `arithmetic` "float64" or "float32", scores are floats, and are compared as they are.
    """
    n = whole("n", n, 1)
    if arithmetic not in ARITHMETICS:
        raise InputError(f"arithmetic must be one of {listed(ARITHMETICS)}, not {arithmetic!r}")
    exact = arithmetic == "exact"
    if n > (most := MAX_CENSUS_FEATURES if exact else MAX_FLOAT_CENSUS_FEATURES):
        raise LimitError(
            f"the limit of a census with {arithmetic} scores is n = {most}; for more features, "
            "estimate the frequencies with `sample`"
        )
    if exact:
        uppers = symmetry.upper_halves(n)
        work, count = partial(_count_classes, n, uppers), len(uppers)
    else:
        work, count = partial(_count_functions, n, arithmetic), -(-(1 << (1 << n)) // _AT_ONCE)
    parameters = {"n": n, "arithmetic": arithmetic}
    records = run("census", parameters, work, count, n_jobs=n_jobs, path=path, progress=progress)
    result = _summary(n, arithmetic, records)
    if result.total != (1 << (1 << n)) - 2:
        raise VerificationError(f"the classes hold {result.total:,} functions, which is not all")
    return result


def _count_classes(n: int, uppers: list[int], item: int) -> Record:
    tables, sizes = symmetry.classes(n, uppers[item])
    tables, sizes = tables[tables > 0], sizes[tables > 0]
    flags = np.empty((1 << n, len(tables)), np.uint8)
    for start in range(0, len(tables), _AT_ONCE):
        flags[:, start : start + _AT_ONCE] = small.issue_flags(n, tables[start : start + _AT_ONCE])
    both = np.concatenate([tables, tables ^ (1 << (1 << n)) - 1])
    return {"classes": len(tables)} | _tally(n, both, np.tile(sizes // 2, 2), np.tile(flags, 2))


def _count_functions(n: int, arithmetic: str, item: int) -> Record:
    tables = np.arange(max(1, item * _AT_ONCE), min((item + 1) * _AT_ONCE, (1 << (1 << n)) - 1))
    flags = small.issue_flags(n, tables, arithmetic)
    return {"classes": len(tables)} | _tally(n, tables, np.ones_like(tables), flags)


def _tally(n: int, tables: np.ndarray, weights: np.ndarray, flags: np.ndarray) -> Record:
    """The counts, and as an example the first of the functions with the fewest ones."""
    record: Record = {"total": int(weights.sum())}
    ones = small.outputs(n, tables) == 1
    for bit, issue in enumerate(NAMES):
        occurs = flags & 1 << bit > 0
        record[f"{issue} functions"] = int(weights @ occurs.any(axis=0))
        for predicted, found in enumerate((occurs & ~ones, occurs & ones)):
            counts, example = found.sum(axis=0), None
            if len(having := np.flatnonzero(counts)):
                column = having[np.bitwise_count(tables[having]).argmin()]
                example = [int(tables[column]), int(found[:, column].argmax())]
            record[f"{issue} functions {predicted}"] = int(weights[having].sum())
            record[f"{issue} instances {predicted}"] = int(weights @ counts)
            record[f"{issue} example {predicted}"] = example
    return record


def _summary(n: int, arithmetic: str, records: list[Record]) -> Census:
    def by_issue(column: str) -> dict[str, int]:
        return {issue: sum(record[f"{issue} {column}"] for record in records) for issue in NAMES}

    by_class = tuple(Counts(by_issue(f"functions {c}"), by_issue(f"instances {c}")) for c in (0, 1))
    examples: dict[str, dict[int, Example]] = {}
    for issue in NAMES:
        for predicted in 0, 1:
            if found := [e for record in records if (e := record[f"{issue} example {predicted}"])]:
                function, v = min(found, key=lambda example: example[0].bit_count())
                instance = tuple(v >> i & 1 for i in range(n))
                examples.setdefault(issue, {})[predicted] = Example(function, instance)
    return Census(
        n,
        arithmetic,
        sum(record["total"] for record in records),
        sum(record["classes"] for record in records),
        by_issue("functions"),
        {issue: sum(counts.instances[issue] for counts in by_class) for issue in NAMES},
        by_class,
        examples,
    )
