"""Labelled rows and scores are matched by their labels."""

from collections import namedtuple

import pandas as pd
import pytest

import fxshap as fx

EXPLAINER = fx.Explainer(fx.formula("a & (b | ~c)"))
ROWS = pd.DataFrame([[1, 1, 0], [0, 1, 1], [1, 0, 1]], columns=list("abc"))
SCORES = pd.DataFrame(EXPLAINER.shap_values(ROWS), columns=list("abc"))


def test_named_tuples():
    for index in (False, True):
        rows = list(ROWS[list("cab")].itertuples(index=index))
        assert EXPLAINER.explain(rows[0]).instance == {"a": 1, "b": 1, "c": 0}
        assert (EXPLAINER.shap_values(rows) == SCORES).all(axis=None)
    with pytest.raises(fx.InputError, match="no value for 'c'"):
        EXPLAINER.explain(namedtuple("Row", "b a d")(1, 1, 0))
    row = next(ROWS.set_axis(["net pay", "c", "b"], axis=1).itertuples(index=False))
    assert fx.explain(fx.formula("`net pay` & b & c"), row).point == (1, 0, 1)


@pytest.mark.parametrize(
    ("rows", "scores"),
    [
        (ROWS, SCORES.iloc[::-1, ::-1]),
        (ROWS.set_axis(list("pqr")), SCORES.set_axis(list("pqr")).iloc[[1, 2, 0]]),
        (ROWS.set_axis([7, 3, 9]), SCORES),
        (ROWS, SCORES.set_axis([7, 3, 9])),
        (ROWS.set_axis([4, 4, 1]), SCORES.set_axis([4, 4, 1])),
        (ROWS, SCORES.iloc[:, ::-1].to_dict("records")),
        (ROWS, list(SCORES.iloc[:, ::-1].itertuples())),
        (ROWS[:1], SCORES.iloc[0, ::-1]),
    ],
)
def test_scores_meet_their_rows(rows, scores):
    assert EXPLAINER.audit(rows, scores).deviation.max() == 0


@pytest.mark.parametrize(
    ("ours", "theirs"), [([2, 0, 1], [0, 1, 2]), ([5, 6, 7], [6, 7, 8]), ([4, 4, 1], [1, 4, 4])]
)
def test_indexes_that_leave_the_order_in_doubt(ours, theirs):
    with pytest.raises(fx.InputError, match="different indexes"):
        EXPLAINER.audit(ROWS.set_axis(ours), SCORES.set_axis(theirs))
