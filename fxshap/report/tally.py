"""A summary of many rows' audits, in memory that does not grow with the rows."""

import heapq
import random
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fxshap.audit import Audit
from fxshap.errors import InputError
from fxshap.issues import MEANINGS, NAMES
from fxshap.report import findings
from fxshap.scores import Scores

CELLS = (
    "relevant",
    "irrelevant",
    "undecided",
    "relevant, yet scores zero (I3)",
    "irrelevant, yet has a score (I1)",
    "irrelevant, yet has the largest score (I5)",
)
"""How a feature can stand in a row. The map holds positions in this list."""

RELEVANT, IRRELEVANT, UNDECIDED, UNSCORED, SCORED, TOP = range(len(CELLS))

MAP_ROWS = 640
ROWS_KEPT = 100


class Standing(NamedTuple):
    """In how many rows a feature is relevant, and in how many it shows each issue."""

    name: str
    position: int
    relevant: int
    I1: int
    I3: int
    I5: int


class Tally:
    """Counts cover every row. The `map` has one out of each `stride` rows in turn."""

    def __init__(self, features: Sequence[str]) -> None:
        self.features = list(features)
        self._positions = {name: position for position, name in enumerate(features)}
        self.rows = self.misled = self.open = 0
        self.issues: Counter[str] = Counter()
        self.undecided: Counter[str] = Counter()
        self.stride, self._lots = 1, random.Random(0)
        self.map: list[np.ndarray] = []
        self._first: Scores | None = None
        self._one_target = True
        self.given = False
        self.deviation: float | None = None
        self.notes: dict[str, None] = {}
        self._counts = np.zeros((len(features), len(CELLS)), np.int64)
        self._gravest: list[tuple[tuple[bool, ...], int, Audit]] = []

    @staticmethod
    def of(audits: Any) -> "Tally":
        """From `Explainer.audits`, or from the DataFrame of `Explainer.audit`."""
        if isinstance(audits, Tally):
            return audits
        tally = None
        if {"witnesses", "relevant", *NAMES} <= set(getattr(audits, "columns", ())):
            for line, unknown in zip(
                audits.itertuples(), audits[list(NAMES)].isna().to_numpy(), strict=True
            ):
                names = audits.attrs.get("features") or (
                    line.relevant + line.irrelevant + line.undecided
                )
                tally = tally or Tally(names)
                tally.given = "deviation" in audits.columns
                open_issues = [issue for issue, gap in zip(NAMES, unknown, strict=True) if gap]
                tally._count(line, line.witnesses, open_issues)
            return _required(tally)
        for audit in audits if isinstance(audits, Iterable) else [audits]:
            if not isinstance(audit, Audit):
                raise InputError("expected the result of Explainer.audit or Explainer.audits")
            tally = tally or Tally(list(audit.instance))
            tally.add(audit)
        return _required(tally)

    def add(self, audit: Audit) -> None:
        if audit.scores is not None:
            self._first = self._first or audit.scores
            self._one_target &= audit.scores.target == self._first.target
            self.given = audit.scores.method == "given"
        if audit.exact_scores is not None:
            self.deviation = max(self.deviation or 0, audit.deviation or 0)
        if audit.notes and len(self.notes) < 5:
            self.notes |= dict.fromkeys(audit.notes)
        gravity = tuple([issue in audit.issues for issue in findings.GRAVEST_FIRST])
        push = heapq.heappush if len(self._gravest) < ROWS_KEPT else heapq.heappushpop
        push(self._gravest, (gravity, -self.rows, audit))
        self._count(audit, audit.issues, audit.undecided_issues)

    def _count(self, row: Any, issues: Mapping[str, Any], undecided: Sequence[str]) -> None:
        cells = [RELEVANT] * len(self.features)
        for cell, names in (
            (IRRELEVANT, row.irrelevant),
            (UNDECIDED, row.undecided),
            (UNSCORED, issues.get("I3", ())),
            (SCORED, issues.get("I1", ())),
            (TOP, issues.get("I5", ())),
        ):
            for name in names:
                cells[self._positions[name]] = cell
        column = np.array(cells, np.uint8)
        self._counts[np.arange(len(column)), column] += 1
        self._sample(column)
        self.rows += 1
        self.misled += bool(issues)
        self.open += bool(undecided or row.undecided)
        self.issues.update(list(issues))
        self.undecided.update(undecided)

    def _sample(self, column: np.ndarray) -> None:
        """Lots are drawn, since a fixed step would fall in with a truth table's own rhythm."""
        if self.rows == MAP_ROWS * self.stride:
            pairs = zip(self.map[::2], self.map[1::2], strict=True)
            self.map, self.stride = list(map(self._lots.choice, pairs)), 2 * self.stride
        earlier = self.rows % self.stride
        if not earlier:
            self.map.append(column)
        elif self._lots.random() * (earlier + 1) < 1:
            self.map[-1] = column

    def gravest(self, most: int = ROWS_KEPT) -> list[tuple[int, Audit]]:
        """Row numbers with their audits, those with the gravest issues first."""
        return [(-row, audit) for _, row, audit in heapq.nlargest(most, self._gravest)]

    def standings(self) -> list[Standing]:
        """The features, those most often misjudged first."""
        found = [
            Standing(name, i, n[RELEVANT] + n[UNSCORED], n[SCORED] + n[TOP], n[UNSCORED], n[TOP])
            for i, (name, n) in enumerate(zip(self.features, self._counts.tolist(), strict=True))
        ]
        return sorted(found, key=lambda one: (-one.I1 - one.I3, -one.I5, -one.relevant))

    def share(self, count: int) -> str:
        """A percentage that is 0 or 100 only for none or all."""
        text = f"{count / self.rows:.1%}"
        if 0 < count < self.rows and text in ("0.0%", "100.0%"):
            return "<0.1%" if text == "0.0%" else ">99.9%"
        return text.replace(".0%", "%")

    def verdict(self) -> str:
        subject, s = ("The given scores", "") if self.given else ("SHAP", "s")
        rows = findings.counted(self.rows, "row")
        rest = f" {self.open:,} of {rows} could not be fully decided." if self.open else ""
        if not self.misled:
            agrees = f"{subject} agree{s} with the explanations on all of {rows}."
            return f"No issue is proved.{rest}" if self.open else agrees
        worst = next(issue for issue in findings.GRAVEST_FIRST if self.issues[issue])
        return (
            f"{subject} mislead{s} on {self.misled:,} of {rows} ({self.share(self.misled)}). "
            f"On {self.issues[worst]:,}, {MEANINGS[worst]}.{rest}"
        )

    @property
    def scores(self) -> str | None:
        """What the scores are."""
        if self._first is None:
            return None
        if self._one_target:
            return self._first.description
        return f"{replace(self._first, target=None).description}, for each row's predicted class"

    def remarks(self) -> list[str]:
        lines = [] if self.scores is None else [f"Scores: {self.scores}."]
        if self.deviation is not None:
            lines.append(f"They differ from ours by at most {self.deviation:.3g}.")
        return lines + [f"Undecided: {note}." for note in self.notes]

    def record(self) -> dict[str, Any]:
        return {
            "rows": self.rows,
            "rows_with_issues": self.misled,
            "rows_undecided": self.open,
            "issues": {issue: self.issues[issue] for issue in NAMES},
            "undecided_issues": {issue: self.undecided[issue] for issue in NAMES},
            "features": {
                one.name: {"relevant": one.relevant, "I1": one.I1, "I3": one.I3, "I5": one.I5}
                for one in self.standings()
            },
            "scores": self.scores,
            "deviation": self.deviation,
            "notes": list(self.notes),
        }


def _required(tally: Tally | None) -> Tally:
    if tally is None:
        raise InputError("there are no rows to report on")
    return tally
