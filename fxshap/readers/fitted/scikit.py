"""scikit-learn's trees, forests, gradient boosting and linear models."""

import math
from typing import Any

import numpy as np

from fxshap.errors import InputError
from fxshap.models.decision import Decision
from fxshap.readers.fitted.columns import Column
from fxshap.readers.fitted.parts import Parts, Splits, bit_positions, unsupported
from fxshap.readers.fitted.pipeline import transformed
from fxshap.values import Value, plain

_LINEAR = """
    ARDRegression BayesianRidge ElasticNet ElasticNetCV GammaRegressor HuberRegressor Lars LarsCV
    Lasso LassoCV LassoLars LassoLarsCV LassoLarsIC LinearDiscriminantAnalysis LinearRegression
    LinearSVC LinearSVR LogisticRegression LogisticRegressionCV OrthogonalMatchingPursuit
    OrthogonalMatchingPursuitCV PassiveAggressiveClassifier PassiveAggressiveRegressor Perceptron
    PoissonRegressor QuantileRegressor Ridge RidgeCV RidgeClassifier RidgeClassifierCV
    SGDClassifier SGDRegressor TheilSenRegressor TweedieRegressor
"""


def read(estimator: Any, kind: str, sparse: bool) -> Parts:
    if kind not in READERS:
        raise unsupported(kind)
    if getattr(estimator, "n_outputs_", 1) > 1:
        raise unsupported(f"a {kind} with more than one target")
    parts = READERS[kind](estimator)
    if sparse:  # the estimators refuse NaN in a sparse matrix
        parts.prepare = _without_missing
    parts.predict = estimator.predict
    return parts


def _classes(estimator: Any) -> tuple[Value, ...] | None:
    return tuple(map(plain, estimator.classes_)) if hasattr(estimator, "classes_") else None


def _without_missing(columns: list[Column]) -> list[Column]:
    return [column.then("no missing") for column in columns]


def _splits(members: list[Any], output: np.ndarray, scale: float = 1.0) -> Splits:
    trees = [member.tree_ for member in members]
    if not trees or any(not 0 < tree.node_count <= tree.capacity for tree in trees):
        raise InputError("the model is damaged: it has no trees, or they have invalid sizes")

    def joined(name: str) -> np.ndarray:
        return np.concatenate([getattr(tree, name) for tree in trees])

    return Splits(
        sizes=np.array([tree.node_count for tree in trees]),
        output=output,
        column=joined("feature"),
        left=joined("children_left"),
        right=joined("children_right"),
        threshold=joined("threshold"),
        missing_left=joined("missing_go_to_left"),
        cover=joined("weighted_n_node_samples"),
        values=scale * joined("value")[:, 0],
    )


def _forest(estimator: Any) -> Parts:
    members, classes = list(getattr(estimator, "estimators_", [estimator])), _classes(estimator)
    splits = _splits(members, np.zeros(len(members), int))
    width = splits.values.shape[1]
    takes_missing = members[0]._support_missing_values(np.zeros((1, 1)))

    def scores(table: Any) -> np.ndarray:
        """The same as `predict_proba`, which spends most of its time in joblib."""
        options = {} if hasattr(estimator, "estimators_") else {"check_input": True}
        rows = estimator._validate_X_predict(table, **options)
        return np.sum([member.tree_.predict(rows) for member in members], axis=0) / len(members)

    return Parts(
        estimator.n_features_in_,
        splits,
        np.zeros(width),
        Decision(classes, width, divisor=len(members)),
        single=True,
        prepare=list if takes_missing else _without_missing,
        scores=scores,
    )


def _gradient_boosting(estimator: Any) -> Parts:
    start = estimator.init_
    is_constant = type(start).__name__ in ("str", "DummyRegressor", "DummyClassifier")
    if not is_constant or getattr(start, "strategy", None) in ("stratified", "uniform"):
        raise unsupported(f"gradient boosting with init={start!r}")
    rounds, width = estimator.estimators_.shape
    output, classes = np.tile(np.arange(width), rounds), _classes(estimator)
    return Parts(
        estimator.n_features_in_,
        _splits(list(estimator.estimators_.ravel()), output, estimator.learning_rate),
        estimator._raw_predict_init(np.zeros((1, estimator.n_features_in_), np.float32))[0],
        Decision(classes, width, threshold=math.nextafter(0, -1)),
        single=True,
        prepare=_without_missing,
        scores=estimator.decision_function if classes else estimator.predict,
    )


def _link(loss: Any) -> str:
    return "numpy exp" if type(loss.link).__name__ == "LogLink" else "identity"


def _histogram_boosting(estimator: Any) -> Parts:
    trees = [tree for one_round in estimator._predictors for tree in one_round]
    nodes = np.concatenate([tree.nodes for tree in trees])
    sizes, width = np.array([len(tree.nodes) for tree in trees]), estimator.n_trees_per_iteration_
    owner, is_leaf = np.repeat(np.arange(len(trees)), sizes), nodes["is_leaf"].astype(bool)
    members = {
        node: bit_positions(trees[owner[node]].raw_left_cat_bitsets[nodes["bitset_idx"][node]])
        for node in np.flatnonzero(nodes["is_categorical"].astype(bool) & ~is_leaf).tolist()
    }
    splits = Splits(
        sizes=sizes,
        output=np.arange(len(trees)) % width,
        column=nodes["feature_idx"],
        left=np.where(is_leaf, -1, nodes["left"].astype(int)),
        right=nodes["right"].astype(int),
        threshold=nodes["num_threshold"],
        missing_left=nodes["missing_go_to_left"],
        cover=nodes["count"],
        values=nodes["value"][:, None],
        members=members,
    )

    def prepare(columns: list[Column]) -> list[Column]:
        encoder = estimator._preprocessor
        return columns if encoder is None else transformed(encoder, columns, trusted=True)

    return Parts(
        estimator.n_features_in_,
        splits,
        estimator._baseline_prediction.ravel(),
        Decision(_classes(estimator), width, _link(estimator._loss)),
        prepare=prepare,
        scores=estimator._raw_predict,
    )


def _linear(estimator: Any) -> Parts:
    weights, classes = estimator.coef_, _classes(estimator)
    weights = np.atleast_2d(weights.toarray() if hasattr(weights, "toarray") else weights)
    binarizer = getattr(estimator, "_label_binarizer", None)
    if (not classes and len(weights) > 1) or "multilabel" in getattr(binarizer, "y_type_", ""):
        raise unsupported(f"a {type(estimator).__name__} with more than one target")
    link = _link(estimator._base_loss) if hasattr(estimator, "_base_loss") else "identity"
    scores = estimator.decision_function if classes else estimator.predict
    return Parts(
        weights.shape[1],
        weights.astype(float),
        np.zeros(len(weights)) + np.ravel(estimator.intercept_),
        Decision(classes, len(weights), link),
        prepare=_without_missing,
        scores=getattr(estimator, "_linear_predictor", scores),
    )


READERS = dict.fromkeys(_LINEAR.split(), _linear) | {
    family + task: reader
    for task in ("Classifier", "Regressor")
    for family, reader in [
        ("DecisionTree", _forest),
        ("ExtraTree", _forest),
        ("RandomForest", _forest),
        ("ExtraTrees", _forest),
        ("GradientBoosting", _gradient_boosting),
        ("HistGradientBoosting", _histogram_boosting),
    ]
}
