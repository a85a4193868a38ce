"""A tree ensemble in SMT: a constant for each node that says it is reached, and a bound on sums.

A rival wins only if the trees together lose at most so much against their best leaves. That is a
pseudo-Boolean constraint, which Z3 handles far faster than a sum of real terms. Leaf values are
rounded in the rival's favour, by the library's own rounding error too, so no dissimilar point is
missed; the few spurious ones are found by replay and excluded.
"""

import math
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from fxshap import deadline
from fxshap.domains import BOOLEAN, Finite
from fxshap.encodings.smt import SmtEncoding, joined, real, runs
from fxshap.encodings.trained import accepted_values, output_definition
from fxshap.masks import members
from fxshap.models.circuit import Circuit
from fxshap.models.ensemble import Ensemble
from fxshap.models.lattice import LARGEST
from fxshap.models.trees import goes_left, leaves_reached, tree_of_nodes
from fxshap.sample import Sample, Similarity
from fxshap.space import Point

_WEIGHT_BITS = 29  # Z3 takes weights of up to 31 bits


def circuit(model: Ensemble, similar: Similarity) -> Circuit:
    from fxshap.encodings.topdown import ensemble as ensemble_diagram  # it loads numba

    return ensemble_diagram.circuit(model, similar)


class Encoding(SmtEncoding):
    model: Ensemble

    def definitions(self) -> Iterator[str]:
        yield from accepted_values(self, self.model.inputs)
        yield from self._thresholds()
        yield from self._nodes()
        if self.portable:
            yield from self._sums()
            yield output_definition(self.model.decision)

    def differs(self, similar: Similarity) -> str:
        return self._differs(similar, {})

    def differs_where(self, sample: Sample, fixed: int) -> str:
        """Z3 would have to learn, tree by tree, which leaves the fixed features rule out."""
        trees, cells = self.model.trees, self.model.cells
        nodes = np.flatnonzero(np.isin(trees.feature, members(fixed)))
        tested = trees.feature[nodes]
        left = goes_left(
            trees, nodes, cells.of_point(sample.point)[tested], cells.counts[tested] - 1
        )
        children = trees.right[nodes] - left
        return self._differs(
            sample.similar, dict(zip(nodes.tolist(), children.tolist(), strict=True))
        )

    def _differs(self, similar: Similarity, taken: dict[int, int]) -> str:
        """`taken` has the child that is certain to follow some nodes."""
        decision = self.model.decision
        if decision.classes and not decision.is_margin:
            own, blur = decision.index(similar.prediction), decision.blur * decision.divisor
            others = (other for other in range(decision.width) if other != own)
            ways = [
                self._reaches({k: 1, own: -1}, -blur if k < own else 0, k < own, taken)
                for k in others
            ]
            return joined("or", ways)
        low, high = decision.accepted(similar)
        sides = [(sign, end) for sign, end in ((-1, -low), (1, high)) if end < math.inf]
        return joined("or", (self._reaches({0: sign}, end, False, taken) for sign, end in sides))

    def exclude(self, point: Point) -> str:
        cells = self.model.cells
        leaves = leaves_reached(self.model.trees, cells.counts, cells.of_point(point)[None])
        return f"(not {joined('and', (f'n{leaf}' for leaf in leaves.ravel().tolist()))})"

    def _thresholds(self) -> Iterator[str]:
        """`below{f}_{c}` says that a real feature is in its cell c or an earlier one."""
        for feature, bounds in enumerate(self.model.cells.bounds):
            if not isinstance(self.space.domains[feature], Finite):
                for cell, bound in enumerate(bounds.tolist()):
                    test = f"(<= {self.symbols[feature]} {real(bound)})"
                    yield f"(define-fun below{feature}_{cell} () Bool {test})"

    def _nodes(self) -> Iterator[str]:
        trees = self.model.trees
        yield from (f"(define-fun n{root} () Bool true)" for root in trees.roots.tolist())
        inner, names = np.flatnonzero(trees.feature >= 0), dict[tuple[int, ...], str]()
        fields = (trees.left, trees.feature, trees.cut, trees.missing_left, trees.set_at)
        for node, left, *test in zip(
            inner.tolist(), *(f[inner].tolist() for f in fields), strict=True
        ):
            deadline.check()
            if (key := tuple(test)) not in names:
                names[key] = f"test{len(names)}"
                yield _named(names[key], self._goes_left(node))
            for child, taken in ((left, names[key]), (left + 1, f"(not {names[key]})")):
                yield _named(f"n{child}", f"(and n{node} {taken})")

    def _goes_left(self, node: int) -> str:
        cells, trees = self.model.cells, self.model.trees
        feature = int(trees.feature[node])
        domain, last = self.space.domains[feature], int(cells.counts[feature]) - 1
        left = goes_left(trees, np.array(node), np.arange(last + 1), np.array(last))
        if domain == BOOLEAN:
            return self.among(feature, np.flatnonzero(left[cells.of_codes(feature)]).tolist())
        if isinstance(domain, Finite):
            return self.coded(feature, left[np.append([last, last - 1], cells.of_codes(feature))])
        spans = (
            joined(
                "and",
                [f"(not below{feature}_{start - 1})"] * (start > 0)
                + [f"below{feature}_{end - 1}"] * (end < last),
            )
            for start, end in runs(left[:-1])
        )
        missing = "true" if left[-1] else "false"
        return f"(ite {self.is_missing(feature)} {missing} {joined('or', spans)})"

    def _leaf_values(self, output: int) -> np.ndarray:
        """What each node adds to one output."""
        trees = self.model.trees
        column = output - trees.output[tree_of_nodes(trees)]
        inside = np.flatnonzero((column >= 0) & (column < trees.values.shape[1]))
        values = np.zeros(len(column))
        values[inside] = trees.values[inside, column[inside]]
        return values

    def _sums(self) -> Iterator[str]:
        for output, base in enumerate(self.model.base.tolist()):
            values = enumerate(self._leaf_values(output).tolist())
            terms = (f"(ite n{leaf} {real(value)} 0.0)" for leaf, value in values if value)
            yield f"(define-fun raw{output} () Real {joined('+', [real(base), *terms])})"

    def _reaches(
        self, signs: dict[int, int], bound: float, ties: bool, taken: dict[int, int]
    ) -> str:
        """Holds wherever the library's signed sum passes a bound, or with `ties`, reaches it."""
        trees = self.model.trees
        best, base, scale = self._rounded_up(signs)
        need = (Fraction(max(bound, -LARGEST)) - base) * Fraction(scale)
        losses, left = {}, trees.left.tolist()
        for node in np.flatnonzero(trees.feature >= 0)[::-1].tolist():
            deadline.check()
            first, second = best[left[node]], best[left[node] + 1]
            best[node] = best[taken[node]] if node in taken else max(first, second)
            if first != second and node not in taken:
                losses[f"n{left[node] + (second < first)}"] = abs(first - second)
        budget = sum(best[root] for root in trees.roots.tolist())
        budget -= math.ceil(need) if ties else math.floor(need) + 1
        if not 0 <= budget < min(sum(losses.values()), 2 << _WEIGHT_BITS):
            return "false" if budget < 0 else "true"
        return f"((_ pble {budget} {' '.join(map(str, losses.values()))}) {' '.join(losses)})"

    def _rounded_up(self, signs: dict[int, int]) -> tuple[list[int], Fraction, float]:
        """Upper bounds on the leaves, as integers once scaled, and on the base; and the scale."""
        deadline.check()
        model, trees = self.model, self.model.trees
        parts = np.array([sign * self._leaf_values(output) for output, sign in signs.items()])
        at_leaves = np.where(trees.feature < 0, parts, np.nan)
        tops = np.fmax.reduceat(at_leaves, trees.roots, 1)
        spans = tops - np.fmin.reduceat(at_leaves, trees.roots, 1)
        spread = max(spans.sum() + model.slack * len(trees.roots), model.grid)
        scale = 2.0 ** (_WEIGHT_BITS - math.frexp(spread)[1])
        base = sum((sign * Fraction(model.base[k]) for k, sign in signs.items()), Fraction())
        # A sum is inexact only if its base or one of its leaves is, so those carry the slack.
        inexact = model.off_grid(parts).any(axis=0)
        if model.off_grid(model.base).any():
            base, inexact = base + Fraction(model.slack), np.zeros_like(inexact)
        # Each tree counts from its top, which keeps the integers small.
        tops = np.ceil(tops * scale)
        best = np.nan_to_num(np.ceil(at_leaves * scale) - tops[:, tree_of_nodes(trees)]).sum(axis=0)
        best += inexact * math.ceil(model.slack * scale)
        base += sum(map(int, tops.ravel().tolist())) / Fraction(scale)
        return best.astype(np.int64).tolist(), base, scale


def _named(name: str, term: str) -> str:
    return f"(declare-const {name} Bool) (assert (= {name} {term}))"
