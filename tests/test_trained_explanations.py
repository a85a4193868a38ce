"""Explanations of tree ensembles against brute force over each library's own predict."""

from fractions import Fraction

import contract
import numpy as np
import pytest
import z3
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, tree
from trained_models import edge_points, encoded, mixed_data, numeric_data, truth
from xgboost import XGBClassifier, XGBRegressor

import fxshap as fx
from fxshap.encodings.ensemble import Encoding
from fxshap.models.trees import leaves_reached
from fxshap.readers.fitted import read
from fxshap.sample import Similarity

pytestmark = pytest.mark.filterwarnings("ignore")

SMALL = {"n_estimators": 4, "max_depth": 2, "random_state": 0}
XGB = SMALL | {"n_jobs": 1, "enable_categorical": True, "learning_rate": 0.8}
LGBM = SMALL | {"n_jobs": 1, "verbose": -1, "learning_rate": 0.8, "min_data_per_group": 3}
HIST = {"max_iter": 4, "max_depth": 2, "learning_rate": 0.8}
ORACLES = ("auto", "smt")


def check(estimator, X, rows=3, delta=None, **options):
    """On rows of the data, one with a gap if there is any, and on points at the edges of cells."""
    explainers = [
        fx.Explainer(estimator, data=X, delta=delta, oracle=o, **options) for o in ORACLES
    ]
    model = explainers[0].model
    data = model.space.rows(X)
    gappy = np.argsort(~np.isnan(data.matrix).any(axis=1), kind="stable")[0]
    for point in [data.point(gappy), *edge_points(model, rows - 1)]:
        problems = [explainer.explain(point) for explainer in explainers]
        known = truth(estimator, problems[0], X, delta or 0)
        for problem in problems:
            contract.check_logic(problem, known)
        contract.check_verify(problems[0], known)


@pytest.mark.parametrize(
    ("estimator", "classes"),
    [
        (tree.DecisionTreeClassifier(random_state=0), 3),
        (ensemble.RandomForestClassifier(4, random_state=0), 2),
        (ensemble.RandomForestClassifier(**SMALL), 3),
        (ensemble.RandomForestRegressor(**SMALL), None),
        (ensemble.HistGradientBoostingClassifier(**HIST), 3),
        (ensemble.HistGradientBoostingRegressor(**HIST, loss="poisson"), None),
        (XGBClassifier(**XGB), 2),
        (XGBClassifier(**XGB, missing=1), 3),
        (XGBRegressor(**XGB, booster="dart", rate_drop=0.5), None),
        (LGBMClassifier(**LGBM, zero_as_missing=True), 2),
        (LGBMClassifier(**LGBM, boosting_type="rf", subsample=0.5, subsample_freq=1), 3),
        (LGBMRegressor(**LGBM, objective="poisson"), None),
    ],
)
def test_numeric_features(estimator, classes):
    X, y = numeric_data(3, classes, levels=4, missing=0.08)
    check(estimator.fit(X, abs(y)), X, delta=None if classes else 1.0)


@pytest.mark.parametrize(
    "estimator",
    [
        ensemble.ExtraTreesClassifier(2, max_leaf_nodes=9, random_state=0),
        ensemble.RandomForestClassifier(2, random_state=0),
        ensemble.GradientBoostingClassifier(**SMALL),
        XGBClassifier(**XGB),
        LGBMClassifier(**LGBM, min_child_samples=1),
    ],
)
def test_exact_ties(estimator):
    """Where the first feature is 0, both classes occur equally often."""
    X = np.array([(a, b, c) for a in range(3) for b in range(2) for c in range(2)] * 4, float)
    y = np.where(X[:, 0] == 0, np.arange(48) // 12 % 2, X[:, 0] - 1).astype(int)
    check(estimator.fit(X, y), X, rows=5)


@pytest.mark.parametrize(
    "estimator", [ensemble.RandomForestRegressor(**SMALL), XGBRegressor(**XGB)]
)
def test_delta_exactly_at_another_output(estimator):
    X, y = numeric_data(3, None, levels=3)
    outputs = estimator.fit(X, y).predict(X).tolist()
    gap = sorted({abs(output - outputs[0]) for output in outputs})[2]
    for delta in (0.0, np.nextafter(gap, 0), gap):
        check(estimator, X, rows=1, delta=float(delta))


@pytest.mark.parametrize(
    "estimator",
    [XGBClassifier(**XGB), LGBMClassifier(**LGBM), ensemble.HistGradientBoostingClassifier(**HIST)],
)
def test_native_categories(estimator):
    X, y = mixed_data(missing=0.1, categorical=True)
    check(estimator.fit(X, y), X)


@pytest.mark.parametrize(
    "final", [ensemble.RandomForestClassifier(**SMALL), LGBMClassifier(**LGBM)]
)
def test_pipelines_with_string_labels_and_narrowed_domains(final):
    X, y = mixed_data(missing=0.1)
    pipeline = encoded(final).fit(X, np.array(["refused", "granted"])[y])
    check(pipeline, X, domains={"net pay": (0, 6000), "age": range(18, 70)}, rows=2)


@pytest.mark.parametrize("oracle", ORACLES)
@pytest.mark.parametrize("row", [(3000, "Graz", 40, True), (None, None, 30, False)])
def test_a_rows_unseen_label_or_gap_is_one_more_value(row, oracle):
    X, y = mixed_data(categorical=True)
    estimator = LGBMClassifier(**LGBM).fit(X, y)
    problem = fx.explain(estimator, row, data=X, oracle=oracle)
    contract.check_logic(problem, truth(estimator, problem, X))


def test_the_sat_oracle_on_finite_domains():
    X, y = numeric_data(3, levels=3)
    estimator, domains = XGBClassifier(**XGB).fit(X, y), {f"x{n}": range(3) for n in (1, 2, 3)}
    problem = fx.explain(estimator, X[0], oracle="sat", domains=domains)
    contract.check_logic(problem, truth(estimator, problem, X))


def test_constraints_are_in_the_users_units():
    X, y = mixed_data()
    pipeline = encoded(XGBClassifier(**XGB)).fit(X, y)
    problem = fx.explain(pipeline, (3000, "Oslo", 60, False), data=X, constraints="age >= 45")
    contract.check_logic(problem, truth(pipeline, problem, X, allowed=lambda p: p[2] >= 45))


@pytest.mark.parametrize("classes", [2, 3, None])
def test_saving_and_the_export(classes, tmp_path):
    X, y = mixed_data(classes, missing=0.1, categorical=True)
    model = read((LGBMClassifier if classes else LGBMRegressor)(**LGBM).fit(X, y), X)
    contract.check_model(model, X, tmp_path)
    encoding = Encoding(model)
    for point in model.space.rows(X.dropna()[:8]):
        solver = z3.Solver()
        fixed = "".join(f"(assert {encoding.equals(*pair)})" for pair in enumerate(point))
        solver.from_string(f"{model.to_smt()}{fixed}(declare-const y Real)(assert (= y output))")
        assert solver.check() == z3.sat
        assert float(solver.model()[z3.Real("y")].as_fraction()) == pytest.approx(
            model.evaluate(point)
        )


@pytest.mark.parametrize(
    "estimator", [XGBRegressor(n_estimators=40), ensemble.RandomForestRegressor(20)]
)
def test_slack_bounds_the_librarys_rounding(estimator):
    X, y = numeric_data(classes=None)
    model = read(estimator.fit(X, y))
    cells = model.cells.of_rows(model.space.rows(X))
    leaves = model.trees.values[leaves_reached(model.trees, model.cells.counts, cells), 0]
    exact = [sum(map(Fraction, [*model.base, *row])) for row in leaves.T]
    error = max(
        abs(Fraction(raw) - total) for raw, total in zip(model.raw(cells)[:, 0], exact, strict=True)
    )
    assert 0 < error <= model.slack < 1000 * error


def test_pure_forests_add_exactly():
    assert read(ensemble.RandomForestClassifier(10).fit(*numeric_data())).slack == 0


@pytest.mark.parametrize("objective", ["reg:squarederror", "count:poisson", "reg:logistic"])
@pytest.mark.parametrize("delta", [0.0, 0.1, 5.0])
def test_accepted_sums_are_exactly_the_similar_ones(objective, delta):
    X, y = numeric_data()
    decision = read(XGBRegressor(**XGB, objective=objective).fit(X, y)).decision
    similar = Similarity(decision.value(0.25), delta)
    for end, outward in zip(decision.accepted(similar), (-np.inf, np.inf), strict=True):
        assert similar(decision.value(end))
        assert end == outward or not similar(decision.value(np.nextafter(end, outward)))


def test_values_in_cells():
    X, y = mixed_data()
    model = read(encoded(XGBClassifier(n_estimators=5)).fit(X, y), X)
    cells = model.narrowed({"net pay": (2000, 4000)}, None).cells
    allowed = np.flatnonzero(cells.allowed[: cells.counts[0]]).tolist()
    assert 2 < len(allowed) < cells.counts[0] - 1
    for own in (2000.0, 3000.0, 4000.0):
        for cell in set(allowed) - {cells.of_value(0, own)}:
            nearest, readable = cells.nearest(0, cell, own), cells.readable(0, cell, own)
            assert cells.of_value(0, nearest) == cells.of_value(0, readable) == cell
            assert cells.of_value(0, np.nextafter(nearest, own)) != cell
            assert len(repr(readable)) < 9
    region = cells.region(0, allowed, 3000.0)
    assert (region.low, region.high, region.missing) == (2000, 4000, False)
