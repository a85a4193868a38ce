"""Small fitted models, and brute force over the libraries' own `predict`."""

import itertools
import warnings

import brute
import numpy as np
import pandas as pd

from fxshap.domains import Finite


def numeric_data(features=4, classes=2, rows=200, seed=0, missing=0.0, levels=None):
    """`classes=None` gives a regression target. With `levels`, the values are small integers."""
    random = np.random.default_rng(seed)
    shape = (rows, features)
    X = random.normal(size=shape) if levels is None else random.integers(levels, size=shape) * 1.0
    y = X @ random.normal(size=features) + X[:, 0] * X[:, -1] + random.normal(size=rows) / 2
    X[random.random(shape) < missing] = np.nan
    return X, _target(y, classes)


def mixed_data(classes=2, rows=300, seed=0, missing=0.0, categorical=False):
    """A DataFrame with a float, a text, an integer and a Boolean column."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "net pay": random.normal(3000, 800, rows).round(2),
            "city": random.choice(["Bern", "Lyon", "Oslo", "Riga"], rows, p=[0.4, 0.3, 0.25, 0.05]),
            "age": random.integers(18, 70, rows),
            "member": random.random(rows) < 0.5,
        }
    )
    y = X["net pay"] / 800 + 2 * X.city.isin(["Lyon", "Riga"]) - X.age / 20 + X.member
    y = y.to_numpy() + random.normal(size=rows) / 2
    for name in ("net pay", "city"):
        X[name] = X[name].mask(random.random(rows) < missing)
    return X.astype({"city": "category"}) if categorical else X, _target(y, classes)


def _target(y, classes):
    return y if classes is None else np.argsort(np.argsort(y)) * classes // len(y)


def edge_values(model, feature):
    """A domain's listed values, both sides of each threshold, or steps along a linear range."""
    domain = model.space.domains[feature]
    if isinstance(domain, Finite):
        return list(domain.values)
    if model.kind == "ensemble":
        bounds = model.cells.bounds[feature]
        values = [*bounds.tolist(), *np.nextafter(bounds, np.inf).tolist()] or [0.0]
    else:
        ends = np.nan_to_num([domain.low, domain.high], neginf=-3, posinf=3)
        values = np.linspace(*ends, 5).tolist()
    values = sorted({min(max(value, domain.low), domain.high) for value in values})
    return values + [np.nan] * domain.missing


def grid(model):
    """Points that cover every cell of a small model."""
    return list(itertools.product(*(edge_values(model, f) for f in range(len(model.space)))))


def as_input(points, like):
    """Points as the kind of table that an estimator was fitted on."""
    if not isinstance(like, pd.DataFrame):
        return np.array(points, object if like.dtype.kind in "OU" else float)
    table = pd.DataFrame(list(points), columns=like.columns)
    for name, kind in like.dtypes.items():
        if isinstance(kind, pd.CategoricalDtype):
            unseen = [
                label for label in table[name].dropna().unique() if label not in kind.categories
            ]
            table[name] = pd.Categorical(table[name], [*kind.categories, *unseen])
        elif kind.kind == "O":
            table[name] = table[name].astype(object)
    return table


def library_predict(estimator, points, like):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return np.ravel(estimator.predict(as_input(points, like))).tolist()


def encoded(estimator, numbers=None, labels=None, **options):
    """A pipeline for `mixed_data`."""
    from sklearn.compose import ColumnTransformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    numbers = numbers or make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    labels = labels or OneHotEncoder(handle_unknown="ignore")
    blocks = [("numbers", numbers, ["net pay", "age"]), ("labels", labels, ["city"])]
    return make_pipeline(ColumnTransformer(blocks, remainder="passthrough", **options), estimator)


def edge_points(model, count=400, seed=0):
    """Random points of the grid, for models whose whole grid is too large."""
    random = np.random.default_rng(seed)
    choices = [edge_values(model, feature) for feature in range(len(model.space))]
    columns = [[values[i] for i in random.integers(len(values), size=count)] for values in choices]
    return list(zip(*columns, strict=True))


def truth(estimator, problem, like, delta=0, allowed=None):
    """A `brute.Brute` over the estimator's own predict, on `edge_values` and the instance."""
    model, domains = problem.model, {}
    for feature, (name, own) in enumerate(problem.instance.items()):
        values = edge_values(model, feature)
        domains[name] = values + [own] * (not any(brute.same(own, value) for value in values))
    points = list(itertools.product(*domains.values()))
    known = dict(zip(points, library_predict(estimator, points, like), strict=True))

    def predict(point):
        return known[point] if point in known else library_predict(estimator, [point], like)[0]

    return brute.Brute(predict, domains, problem.point, delta, allowed)
