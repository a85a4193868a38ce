"""Each reader against its library's own predict."""

import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, linear_model, preprocessing, tree
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC
from trained_models import edge_points, encoded, library_predict, mixed_data, numeric_data
from xgboost import XGBClassifier, XGBRegressor

from fxshap.domains import Finite, Floats
from fxshap.errors import InputError
from fxshap.readers.fitted import read

pytestmark = pytest.mark.filterwarnings("ignore")

SMALL = {"n_estimators": 6, "max_depth": 3, "random_state": 0}
XGB = SMALL | {"n_jobs": 1, "enable_categorical": True}
LGBM = SMALL | {"n_jobs": 1, "verbose": -1, "min_child_samples": 3, "min_data_per_group": 3}
HIST = {"max_iter": 6, "max_depth": 3, "min_samples_leaf": 3}
FOREST = {"n_estimators": 6, "random_state": 0}

BOOSTERS = [
    ("HistGradientBoosting", ensemble, HIST),
    ("XGB", xgboost, XGB),
    ("XGB", xgboost, XGB | {"missing": 0}),
    ("XGB", xgboost, XGB | {"booster": "dart", "rate_drop": 0.5}),
    ("XGBRF", xgboost, XGB),
    ("LGBM", lightgbm, LGBM),
    ("LGBM", lightgbm, LGBM | {"zero_as_missing": True}),
    ("LGBM", lightgbm, LGBM | {"use_missing": False}),
    ("LGBM", lightgbm, LGBM | {"boosting_type": "dart"}),
    ("LGBM", lightgbm, LGBM | {"boosting_type": "rf", "subsample": 0.5, "subsample_freq": 1}),
]
OTHERS = [
    ("DecisionTree", tree, {}),
    ("ExtraTree", tree, {"random_state": 0}),
    ("RandomForest", ensemble, FOREST),
    ("ExtraTrees", ensemble, FOREST | {"min_samples_leaf": 2}),
    ("GradientBoosting", ensemble, SMALL),
    ("XGB", xgboost, SMALL | {"tree_method": "exact", "gamma": 3, "max_depth": 6}),
]


def make(family, library, options, classes):
    return getattr(library, family + ("Classifier" if classes else "Regressor"))(**options)


def assert_faithful(estimator, X, exact=True):
    """On the data and on the edges of cells, by every route, and after pickling."""
    model = read(estimator, X)
    model = model.narrowed({}, model.space.rows(X))
    points = [model.space.point(point) for point in edge_points(model)]
    if "float32" in map(str, getattr(X, "dtypes", [getattr(X, "dtype", "")])):
        points = list(model.space.rows(X))
        expected = estimator.predict(X).tolist()
    else:
        points += model.space.rows(X)
        expected = library_predict(estimator, points, X)
    expected = expected if exact or model.classes else pytest.approx(expected, abs=1e-9)
    assert model.predict(points).tolist() == expected
    assert list(map(model.evaluate, points)) == model.predict(points).tolist() == expected
    assert pickle.loads(pickle.dumps(model)).predict(points).tolist() == expected
    return model


@pytest.mark.parametrize("classes", [2, 3, None])
@pytest.mark.parametrize(("family", "library", "options"), BOOSTERS + OTHERS)
def test_numeric_features(family, library, options, classes):
    for levels, missing in [(None, 0), (4, 0 if family == "GradientBoosting" else 0.1)]:
        X, y = numeric_data(classes=classes, missing=missing, levels=levels)
        assert_faithful(make(family, library, options, classes).fit(X, y), X)


@pytest.mark.parametrize("classes", [2, None])
@pytest.mark.parametrize(("family", "library", "options"), BOOSTERS)
def test_native_categories(family, library, options, classes):
    X, y = mixed_data(classes, missing=0.1, categorical=True)
    estimator = make(family, library, options, classes).fit(X, y)
    model = assert_faithful(estimator, X)
    assert model.features == list(X.columns)
    assert model.space.domains[1].values[:4] == ("Bern", "Lyon", "Oslo", "Riga")
    assert model.space.domains[3] == Finite((False, True))
    unseen = [(pay, "Zug", 40, True) for pay in range(1000, 5000, 100)]
    if library is xgboost:
        with pytest.raises(xgboost.core.XGBoostError, match="not in the training set"):
            library_predict(estimator, unseen, X)
        with pytest.raises(InputError, match="'Zug' is not one of"):
            model.predict(unseen)
    else:
        assert model.predict(unseen).tolist() == library_predict(estimator, unseen, X)


@pytest.mark.parametrize(
    "fit",
    [
        lambda X, y: XGBRegressor(**XGB, feature_types=["c", "q", "c"]).fit(X, y),
        lambda X, y: LGBMRegressor(**LGBM).fit(X, y, categorical_feature=[0, 2]),
        lambda X, y: ensemble.HistGradientBoostingRegressor(**HIST, categorical_features=[2]).fit(
            X, y
        ),
    ],
)
def test_category_codes(fit):
    X, y = numeric_data(3, None, rows=600, levels=40, missing=0.05)
    estimator = fit(X, y)
    model = assert_faithful(estimator, X)
    points = [(5, 5, code) for code in (-3, -1, 39, 40, 41, 64, 1000)]
    assert model.predict(points).tolist() == library_predict(estimator, points, X)


@pytest.mark.parametrize(
    "estimator",
    [
        *(
            XGBRegressor(**XGB, objective=name)
            for name in (
                "count:poisson",
                "reg:logistic",
                "reg:gamma",
                "reg:tweedie",
                "reg:absoluteerror",
                "binary:logitraw",
            )
        ),
        *(
            LGBMRegressor(**LGBM, objective=name)
            for name in ("poisson", "cross_entropy", "quantile")
        ),
        LGBMRegressor(**LGBM, reg_sqrt=True),
        LGBMRegressor(**LGBM, objective=lambda y, p: (p - y, np.ones(len(y)))),
        LGBMRegressor(**LGBM | {"min_child_samples": 500}),
        ensemble.HistGradientBoostingRegressor(**HIST, loss="poisson"),
        ensemble.GradientBoostingRegressor(**SMALL, loss="huber", init="zero"),
    ],
)
def test_regression_links(estimator):
    X, y = numeric_data(classes=None)
    assert_faithful(estimator.fit(X, 1 / (1 + np.exp(-y))), X)


@pytest.mark.parametrize(
    ("estimator", "classes"),
    [
        *((XGBClassifier(**XGB, objective=f"binary:{name}"), 2) for name in ("hinge", "logitraw")),
        (XGBClassifier(**XGB, objective="multi:softmax"), 3),
        (LGBMClassifier(**LGBM, sigmoid=0.3), 2),
        (ensemble.GradientBoostingClassifier(**SMALL, loss="exponential"), 2),
        (ensemble.RandomForestClassifier(**FOREST), 1),
        (GridSearchCV(tree.DecisionTreeClassifier(), {"max_depth": [1, 2]}, cv=2), 2),
    ],
)
def test_other_classifiers(estimator, classes):
    X, y = numeric_data(classes=classes)
    assert_faithful(estimator.fit(X, y), X)


@pytest.mark.parametrize("labels", [["no", "yes"], [False, True], [-1, 5], ["c", "a", "b"]])
@pytest.mark.parametrize(
    "estimator",
    [
        LGBMClassifier(**LGBM),
        ensemble.RandomForestClassifier(**FOREST),
        linear_model.LogisticRegression(),
    ],
)
def test_labels_are_the_users(estimator, labels):
    X, y = numeric_data(classes=len(labels))
    model = assert_faithful(estimator.fit(X, np.array(labels)[y]), X)
    assert model.classes == tuple(sorted(labels))
    assert {type(label) for label in model.classes} == {type(labels[0])}


@pytest.mark.parametrize("classes", [2, 3])
def test_early_stopping(classes):
    X, y = numeric_data(classes=classes)
    held = [(X[150:], y[150:])]
    options = {"n_estimators": 200, "learning_rate": 0.9, "early_stopping_rounds": 3}
    xgb = XGBClassifier(**XGB | options).fit(X[:150], y[:150], eval_set=held, verbose=False)
    lgbm = LGBMClassifier(**LGBM | options).fit(X[:150], y[:150], eval_set=held)
    per_round = 1 if classes == 2 else classes
    assert len(assert_faithful(xgb, X).trees.roots) == (xgb.best_iteration + 1) * per_round
    assert len(read(xgb.get_booster()).trees.roots) == (xgb.best_iteration + 4) * per_round
    assert len(assert_faithful(lgbm, X).trees.roots) == lgbm.best_iteration_ * per_round


@pytest.mark.parametrize("classes", [2, 3, None])
@pytest.mark.parametrize(("family", "library", "options"), BOOSTERS[1:2] + BOOSTERS[3:6])
def test_bare_boosters(family, library, options, classes):
    X, y = mixed_data(classes, missing=0.1, categorical=True)
    estimator = make(family, library, options, classes).fit(X, y)
    booster = estimator.get_booster() if library is xgboost else estimator.booster_
    table = xgboost.DMatrix(X, enable_categorical=True) if library is xgboost else X
    expected = estimator.predict(X) if classes else booster.predict(table)
    assert read(booster, X).predict(X).tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("estimator", "winner"),
    [
        (tree.DecisionTreeClassifier(), 0),
        (ensemble.RandomForestClassifier(4, bootstrap=False), 0),
        (ensemble.GradientBoostingClassifier(**SMALL), 1),
        (ensemble.HistGradientBoostingClassifier(**HIST), 0),
        (XGBClassifier(**XGB), 0),
        (LGBMClassifier(**LGBM), 0),
        (linear_model.LogisticRegression(), 0),
    ],
)
def test_exact_ties(estimator, winner):
    X, y = np.tile([[0.0], [0.0], [1.0], [1.0]], (8, 1)), np.tile([0, 1], 16)
    assert assert_faithful(estimator.fit(X, y), X).evaluate((0.0,)) == winner


@pytest.mark.parametrize("margin", [8e-8, 8.95e-8, 9e-8, 1.2e-7, 2e-7])
def test_xgboost_rounds_its_probability(margin):
    X, y = numeric_data()
    estimator = XGBClassifier(**XGB | {"learning_rate": 0}).fit(X, y)
    expected = estimator.predict(X[:1], base_margin=[margin])
    assert read(estimator).decide(np.float32([[margin]]).astype(float)) == expected


def test_xgboost_rounds_its_softmax():
    X, y = numeric_data(classes=3, rows=3000)
    estimator = XGBClassifier(**XGB | {"learning_rate": 0}).fit(X, y)
    margins = (np.random.default_rng(0).integers(-9, 9, (3000, 3)) * 1e-8).astype(np.float32)
    expected = estimator.predict(X, base_margin=margins)
    assert (expected != margins.argmax(axis=1)).any()
    assert (read(estimator).decide(margins.astype(float)) == expected).all()


def test_scores_are_what_shap_explains():
    X, y = numeric_data(classes=3)
    for estimator, scores in [
        (ensemble.RandomForestClassifier(**SMALL), lambda e: e.predict_proba(X)),
        (XGBClassifier(**XGB), lambda e: e.predict(X, output_margin=True)),
        (linear_model.LogisticRegression(), lambda e: e.decision_function(X)),
    ]:
        model = read(estimator.fit(X, y))
        assert model.scores(model.space.rows(X), 1) == pytest.approx(scores(estimator)[:, 1])


NUMBER_STEPS = [
    None,
    "passthrough",
    preprocessing.MinMaxScaler(clip=True),
    make_pipeline(preprocessing.RobustScaler(), SimpleImputer(strategy="median")),
    make_pipeline(SimpleImputer(strategy="constant"), preprocessing.MaxAbsScaler()),
    make_pipeline(SimpleImputer(), preprocessing.Binarizer(threshold=40)),
]
LABEL_STEPS = [
    None,
    OneHotEncoder(drop="first", sparse_output=False),
    OneHotEncoder(min_frequency=0.15, handle_unknown="infrequent_if_exist", drop="first"),
    OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1),
    OrdinalEncoder(max_categories=3, encoded_missing_value=9),
    make_pipeline(SimpleImputer(strategy="most_frequent", add_indicator=True), OneHotEncoder()),
]


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(("numbers", "labels"), list(zip(NUMBER_STEPS, LABEL_STEPS, strict=True)))
@pytest.mark.parametrize(
    "final", [ensemble.RandomForestRegressor(**FOREST), XGBRegressor(**XGB), LGBMRegressor(**LGBM)]
)
def test_pipelines(final, numbers, labels, dtype):
    X, y = mixed_data(None, missing=0.1)
    X = X.astype({"net pay": dtype, "age": dtype})
    model = assert_faithful(encoded(final, numbers, labels).fit(X, y), X)
    assert model.features == list(X.columns)


@pytest.mark.parametrize(
    "final", [XGBRegressor(**XGB), LGBMRegressor(**LGBM), tree.DecisionTreeRegressor()]
)
@pytest.mark.parametrize("scaled", [False, True])
def test_sparse_pipelines(final, scaled):
    X, y = mixed_data(None)
    X["age"] -= 40
    pipeline = encoded(final, "passthrough", sparse_threshold=1.0)
    pipeline.steps[1:1] = [("scale", StandardScaler(with_mean=False))] * scaled
    assert pipeline.fit(X, y)[0].sparse_output_
    assert_faithful(pipeline, X)


@pytest.mark.parametrize("options", [{}, {"zero_as_missing": True}])
@pytest.mark.parametrize("sparse_threshold", [0.0, 1.0])
def test_lightgbm_splits_next_to_zero(options, sparse_threshold):
    X, _ = mixed_data()
    X["age"] = X.age % 7 - 3
    final = LGBMRegressor(**LGBM | options)
    pipeline = encoded(final, "passthrough", sparse_threshold=sparse_threshold)
    assert_faithful(pipeline.fit(X, np.sign(X.age)), X)
    assert "-1.0000000180025095e-35" in final.booster_.model_to_string()


@pytest.mark.parametrize(
    "final",
    [XGBRegressor(**XGB), LGBMRegressor(**LGBM), ensemble.HistGradientBoostingRegressor(**HIST)],
)
def test_categories_pass_through_a_pipeline(final):
    X, y = mixed_data(None, missing=0.1, categorical=True)
    scaler = make_column_transformer((StandardScaler(), ["age"]), remainder="passthrough")
    assert_faithful(make_pipeline(scaler.set_output(transform="pandas"), final).fit(X, y), X)


def test_selected_and_dropped_columns_stay_features():
    X, y = numeric_data()
    pipeline = make_pipeline("passthrough", SelectKBest(k=2), tree.DecisionTreeClassifier())
    assert len(assert_faithful(pipeline.fit(X, y), X).features) == 4
    X, y = mixed_data()
    picker = make_column_transformer((StandardScaler(), ["age"]))
    pipeline = make_pipeline(picker, tree.DecisionTreeClassifier()).fit(X, y)
    assert assert_faithful(pipeline, X).features == list(X.columns)
    assert read(pipeline).predict(X).tolist() == pipeline.predict(X).tolist()


@pytest.mark.parametrize(
    ("final", "classes"),
    [
        (linear_model.LogisticRegression(), 2),
        (linear_model.LogisticRegression(), 3),
        (linear_model.RidgeClassifier(), 2),
        (linear_model.SGDClassifier(random_state=0), 3),
        (LinearSVC(), 2),
        (LinearDiscriminantAnalysis(), 3),
        (linear_model.LinearRegression(), None),
        (linear_model.Lasso(0.1), None),
        (linear_model.BayesianRidge(), None),
        (linear_model.PoissonRegressor(), None),
    ],
)
def test_linear_models(final, classes):
    X, y = mixed_data(classes, missing=0.1)
    assert assert_faithful(encoded(final).fit(X, abs(y)), X, exact=False).kind == "linear"


def test_categories_of_other_types():
    X, y = mixed_data(categorical=True)
    small = X.assign(age=(X.age // 10 + 200).astype("uint8").astype("category"))
    assert read(estimator := XGBClassifier(**XGB).fit(small, y)).space.domains[2].values[0] == 201
    assert (read(estimator).predict(small) == estimator.predict(small)).all()
    flags = X.astype({"member": "category"})
    assert_faithful(LGBMClassifier(**LGBM).fit(flags, y), flags)
    X, y = mixed_data()
    codes = make_column_transformer((OrdinalEncoder(), ["city"]), remainder="passthrough")
    final = ensemble.HistGradientBoostingClassifier(**HIST, categorical_features=[0])
    assert_faithful(make_pipeline(codes, final).fit(X, y), X)


def test_names():
    X, y = mixed_data(categorical=True)
    estimator = LGBMClassifier(**LGBM).fit(X, y)
    assert read(estimator).features[0] == "net_pay"
    assert read(estimator, X.iloc[0]).features == list(X.columns)
    assert (read(estimator, X).predict(X[X.columns[::-1]]) == estimator.predict(X)).all()
    X, y = numeric_data(2)
    estimator = tree.DecisionTreeClassifier().fit(X, y)
    assert read(estimator).features == read(estimator, {"x2": 0, "x1": 0}).features == ["x1", "x2"]
    assert read(estimator, pd.DataFrame(X, columns=["a", "b"])).features == ["a", "b"]


def test_categories_that_the_library_does_not_record_come_from_data():
    X, y = mixed_data(categorical=True)
    accented = X.assign(city=X.city.cat.rename_categories({"Bern": "Zürich"}))
    ordered = X.assign(city=X.city.cat.as_ordered())
    for estimator, table in [(XGBClassifier(**XGB), accented), (LGBMClassifier(**LGBM), ordered)]:
        assert_faithful(estimator.fit(table, y), table)
        with pytest.raises(InputError, match="as `data`"):
            read(estimator)


class Inverted(tree.DecisionTreeClassifier):
    def predict(self, X):
        return 1 - super().predict(X)


@pytest.mark.parametrize(
    ("estimator", "named"),
    [
        (SVC(), "SVC.*model.predict as a black box"),
        (Inverted(), "Inverted"),
        (ensemble.AdaBoostClassifier(n_estimators=2), "AdaBoostClassifier"),
        (
            ensemble.GradientBoostingClassifier(**SMALL, init=linear_model.LogisticRegression()),
            "init=",
        ),
        (XGBClassifier(booster="gblinear", n_estimators=2), "gblinear"),
        (XGBClassifier(**XGB, multi_strategy="multi_output_tree"), "multi_output_tree"),
        (LGBMClassifier(**LGBM, linear_tree=True), "linear_tree"),
        (LGBMClassifier(**LGBM, objective="multiclassova"), "multiclassova"),
        (make_pipeline(preprocessing.PolynomialFeatures(), LinearSVC()), "PolynomialFeatures"),
        (
            make_pipeline(preprocessing.FunctionTransformer(np.abs), LinearSVC()),
            "FunctionTransformer",
        ),
        (make_pipeline(preprocessing.MinMaxScaler(clip=True), LinearSVC()), "clipping"),
        (make_pipeline(SimpleImputer(missing_values=0), LinearSVC()), "missing_values=0"),
        (make_pipeline(StandardScaler(), OneHotEncoder(), LinearSVC()), "read as a category"),
    ],
)
def test_unsupported_models_are_refused_by_name(estimator, named):
    with pytest.raises(InputError, match=named):
        read(estimator.fit(*numeric_data(classes=3, levels=4)))


def test_other_refusals():
    X, y = numeric_data()
    for estimator in (tree.DecisionTreeClassifier(), linear_model.Ridge(), XGBRegressor(**XGB)):
        with pytest.raises(InputError, match="not fitted"):
            read(estimator)
        with pytest.raises(InputError, match="more than one target"):
            read(estimator.fit(X, np.c_[y, y]))
    for thing in (
        object(),
        StandardScaler().fit(X),
        tree.DecisionTreeClassifier,
        xgboost.Booster(),
    ):
        with pytest.raises(InputError):
            read(thing)


def test_the_self_check_catches_a_misreading(monkeypatch):
    estimator = XGBClassifier(**XGB).fit(*numeric_data())
    monkeypatch.setattr("fxshap.readers.fitted.trees.through_float32", lambda limits: limits)
    with pytest.raises(InputError, match="disagrees with its own predict"):
        read(estimator)


@pytest.mark.parametrize("copies", [1, 50])
@pytest.mark.parametrize(
    ("estimator", "value", "message"),
    [
        (ensemble.GradientBoostingClassifier(**SMALL), np.nan, "refuses a missing"),
        (linear_model.LogisticRegression(), np.nan, "refuses a missing"),
        (tree.DecisionTreeClassifier(), 3.5e38, "overflows"),
        (tree.DecisionTreeClassifier(), -3.5e38, "overflows"),
        (make_pipeline(OneHotEncoder(), tree.DecisionTreeClassifier()), 7, "not one of"),
    ],
)
def test_what_predict_refuses_is_refused(estimator, value, message, copies):
    estimator.fit(*numeric_data(2, levels=3))
    rows = np.array([[1, 1]] * (copies - 1) + [[1, value]])
    with pytest.raises(ValueError):
        estimator.predict(rows)
    with pytest.raises(InputError, match=f"'x2'.*({message})"):
        read(estimator).predict(rows)


def test_narrowed_domains():
    X, y = mixed_data(missing=0.1)
    model = read(encoded(tree.DecisionTreeClassifier()).fit(X, y), X)
    data = model.space.rows(X.assign(city=X.city.replace("Riga", "Graz")))
    narrow = model.narrowed({"net pay": (0, 9000), "age": range(18, 70)}, data)
    pay, city, age, _ = narrow.space.domains
    assert (pay, age.values) == (Floats(0, 9000, True), tuple(range(18, 70)))
    assert city.values[-1] == "Graz"
    assert pd.isna(city.values[-2])
    assert (narrow.predict(X) == model.predict(X)).all()
    for count in (1, 50):
        with pytest.raises(InputError, match=r"'age': 17\.5 is not one of"):
            narrow.predict([(1, "Bern", 17.5, True)] * count)
    for bad in (
        {"city": (0, 1)},
        {"age": ["old"]},
        {"age": (3, 1)},
        {"age": (0, None)},
        {"x": [1]},
    ):
        with pytest.raises(InputError):
            model.narrowed(bad, None)
