"""The overview's models: each kind at a small size, a usual one, and ten times that.

Everything is drawn from the seed. Each function gives a description, the model, rows, the
explainer's options, and a peer: a function that sets the shap package up and scores some rows.
"""

import numpy as np

import fxshap as fx

ROWS = 1000


def formula(random, size):
    n = (8, 40, 400)[size]
    terms = [(random.choice(6, 3, replace=False) + i) % n + 1 for i in range(0, n, 2)]
    model = fx.dnf([(term * random.choice([-1, 1], 3)).tolist() for term in terms], n)
    return f"{n} features", model, random.integers(2, size=(ROWS, n)), {}, None


def table(random, size):
    shape = ((2, 3, 4), (3,) * 8, (3,) * 10)[size]
    values, rows = random.integers(3, size=shape), random.integers(shape, size=(ROWS, len(shape)))

    def peer(shap, rows):
        points = np.indices(shape).reshape(len(shape), -1).T
        masker = shap.maskers.Independent(points, len(points))
        shap.ExactExplainer(lambda X: values[tuple(X.T.astype(int))], masker)(rows, silent=True)

    return f"{values.size:,} points", fx.table(values), rows, {}, peer if size < 2 else None


def piecewise(random, size):
    n = (2, 5, 50)[size]

    def polynomial():
        weights = random.integers(1, 6, size=(n, 2)) * random.choice([-1, 1], (n, 2))
        return " + ".join(
            f"{a}*x{i} + {b}*x{i}*x{i ^ 1 if i ^ 1 < n else i}" for i, (a, b) in enumerate(weights)
        )

    pieces = [(polynomial(), test) for test in ("x0 + x1 <= 1", "x1 >= 3/4", "true")]
    model = fx.piecewise(pieces, {f"x{i}": (0, 1) for i in range(n)})
    return f"{n} features", model, random.random((ROWS, n)).round(2), {"delta": n / 2}, None


def _training(random, n):
    from sklearn.datasets import make_classification

    seed = int(random.integers(2**31))
    return make_classification(2 * ROWS, n, n_informative=max(3, n // 3), random_state=seed)


def _trees(description, estimator, random, n):
    X, y = _training(random, n)
    estimator.fit(X[ROWS:], y[ROWS:])

    def peer(shap, rows):
        shap.TreeExplainer(estimator).shap_values(rows, check_additivity=False)

    return f"{description}, {n} features", estimator, X[:ROWS], {}, peer


def tree(random, size):
    from sklearn.tree import DecisionTreeClassifier

    depth, n = ((3, 6), (8, 20), (None, 200))[size]
    estimator = DecisionTreeClassifier(max_depth=depth, random_state=0)
    return _trees(f"depth {depth or 'unpruned'}", estimator, random, n)


def forest(random, size):
    from sklearn.ensemble import RandomForestClassifier

    trees, depth, n = ((10, 3, 6), (100, 5, 20), (1000, 5, 20))[size]
    estimator = RandomForestClassifier(trees, max_depth=depth, random_state=0)
    return _trees(f"{trees} x {depth}", estimator, random, n)


def booster(random, size):
    from xgboost import XGBClassifier

    trees, depth, n = ((10, 3, 6), (100, 4, 20), (1000, 4, 20))[size]
    estimator = XGBClassifier(n_estimators=trees, max_depth=depth, learning_rate=0.1, n_jobs=1)
    return _trees(f"{trees} x {depth}", estimator, random, n)


def linear(random, size):
    from sklearn.linear_model import LogisticRegression

    X, y = _training(random, n := (6, 30, 300)[size])
    X, estimator = X.clip(-4, 4)[:ROWS], LogisticRegression(max_iter=1000).fit(X, y)
    options = {"data": X, "domains": {f"x{i + 1}": (-4, 4) for i in range(n)}}

    def peer(shap, rows):
        shap.LinearExplainer(estimator, shap.maskers.Independent(X, len(X))).shap_values(rows)

    return f"{n} features", estimator, X, options, peer


def blackbox(random, size):
    n, count = ((5, 10), (10, 50), (10, 500))[size]
    X, weights = random.normal(size=(ROWS, n)), random.normal(size=(n, 4))

    def predict(rows):
        return np.tanh(rows @ weights).sum(axis=1)

    def peer(shap, rows):
        shap.ExactExplainer(predict, shap.maskers.Independent(X[-count:], count))(rows, silent=True)

    return f"{n} features, {count} background rows", predict, X, {"data": X[-count:]}, peer


KINDS = {
    f.__name__: f for f in (formula, table, piecewise, tree, forest, booster, linear, blackbox)
}
