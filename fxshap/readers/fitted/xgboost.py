"""XGBoost's estimators, boosters and saved files, all through its documented model schema.

Reading a file needs no XGBoost, whose import alone takes longer than an explanation.
"""

import json
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from fxshap.domains import MAX_VALUES
from fxshap.errors import InputError, LimitError
from fxshap.models.decision import Decision
from fxshap.models.lattice import c_float32, through_float32
from fxshap.readers.fitted import ubjson
from fxshap.readers.fitted.parts import Parts, Splits, unsupported, with_categories
from fxshap.space import check_width
from fxshap.values import Value, plain

_ESTIMATORS = ("XGBClassifier", "XGBRegressor", "XGBRFClassifier", "XGBRFRegressor", "XGBRanker")
_LINKS = {
    objective: link
    for link, objectives in {
        "identity": "reg:squarederror reg:linear reg:squaredlogerror reg:pseudohubererror "
        "reg:absoluteerror reg:quantileerror rank:pairwise rank:ndcg rank:map binary:logitraw "
        "binary:hinge multi:softmax",
        "sigmoid": "binary:logistic reg:logistic",
        "softmax": "multi:softprob",
        "exp": "count:poisson reg:gamma reg:tweedie survival:cox survival:aft",
    }.items()
    for objective in objectives.split()
}
_LABEL_DTYPES = dict(enumerate(["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"], start=9))
_VERSIONS = range(1, 4)
_FIELDS = {"name", "gbtree", "model", "weight_drop", "cats", "gbtree_model_param"}
_FIELDS |= {"iteration_indptr", "tree_info", "trees"}


def read(estimator: Any, kind: str, data: Any, sparse: bool) -> Parts:
    """With `sparse`, the columns come as a sparse matrix, whose zeros count as missing."""
    import xgboost

    if kind != "Booster" and kind not in _ESTIMATORS:
        raise unsupported(kind)
    booster = estimator if kind == "Booster" else estimator.get_booster()
    task = None if kind == "Booster" else "classifier" if "Classifier" in kind else "regressor"
    try:
        saved = bytes(booster.save_raw("ubj"))
    except xgboost.core.XGBoostError:
        raise InputError("this Booster is not fitted yet") from None
    parts = _parts(ubjson.loads(saved), task, data)
    assert isinstance(parts.learned, Splits)
    if task:
        blank = np.float32(plain(estimator.missing))
        below, high = through_float32(np.array([np.nextafter(blank, -np.inf), blank], float))
        blanks = [(np.nextafter(below, np.inf), high)] if np.isfinite(blank) else []
        parts.learned.blanks = blanks + [(0.0, 0.0)] * sparse
        parts.scores = lambda table: estimator.predict(table, output_margin=True)
        parts.predict = estimator.predict
        return parts

    def predict(table: Any, margin: bool = False) -> np.ndarray:
        matrix = xgboost.DMatrix(table, enable_categorical=True)
        result = booster.predict(matrix, output_margin=margin)
        if margin or parts.decision.classes is None:
            return result
        if result.ndim == 2:
            return result.argmax(axis=1)
        return result > 0.5 if parts.decision.is_margin else result

    parts.scores, parts.predict = lambda table: predict(table, True), predict
    return parts


def read_document(document: dict[str, Any], data: Any) -> Parts:
    """A saved file. One that an estimator saved is read as that estimator would read it."""
    if document["version"][0] not in _VERSIONS:
        raise unsupported(f"a file of XGBoost {document['version'][0]}")
    saved_by = document["learner"]["attributes"].get("scikit_learn")
    task = None
    if saved_by is not None:
        task = "classifier" if "classifier" in saved_by.lower() else "regressor"
    return _parts(document, task, data)


def _parts(document: dict[str, Any], task: str | None, data: Any) -> Parts:
    """`task` is `None` for a bare booster, which predicts with all of its trees."""
    learner = document["learner"]
    booster, settings = learner["gradient_booster"], learner["learner_model_param"]
    if booster["name"] not in ("gbtree", "dart"):
        raise unsupported(f"XGBoost's booster {booster['name']!r}")
    if int(settings.get("num_target", 1)) > 1:
        raise unsupported("an XGBoost model with more than one target")
    model, width = booster.get("gbtree", booster)["model"], int(settings["num_feature"])
    check_width(width)
    if unknown := sorted({*booster, *model} - _FIELDS):  # a file has no predict to check against
        raise unsupported(f"an XGBoost model with the field {unknown[0]!r}")
    objective = learner["objective"]["name"]
    decision = _decision(objective, int(settings["num_class"]), task)
    base = _base(settings["base_score"], objective, decision.width)
    count = len(model["trees"])
    if task and "best_iteration" in learner["attributes"]:
        rounds = int(learner["attributes"]["best_iteration"]) + 1
        per_round = decision.width * int(model["gbtree_model_param"].get("num_parallel_tree", 1))
        count = (
            model["iteration_indptr"][rounds] if "iteration_indptr" in model else rounds * per_round
        )
    splits = _splits(model["trees"][:count], np.array(model["tree_info"][:count], int))
    if "weight_drop" in (holder := model if "weight_drop" in model else booster):
        weights = np.repeat(np.array(holder["weight_drop"][:count], np.float32), splits.sizes)
        # Before XGBoost 3.3, an estimator passes each tree's value through the base.
        if task and booster["name"] == "dart":
            splits.values = (splits.values + np.float32(base[0])) - np.float32(base[0])
        splits.values = splits.values * weights[:, None]
    types = learner.get("feature_types", [])
    names = learner.get("feature_names") or None
    labels = _labels(model.get("cats", {}).get("enc", []), names, data)
    codes = _codes(splits, [index for index, kind in enumerate(types) if kind == "c"])
    return Parts(
        width,
        splits,
        base,
        decision,
        names,
        single=True,
        prepare=lambda columns: with_categories(columns, labels, codes, None),
        booleans=[index for index, kind in enumerate(types) if kind == "i"],
        categories=labels,
    )


def _decision(objective: str, classes: int, task: str | None) -> Decision:
    if objective not in _LINKS:
        raise unsupported(f"XGBoost's objective {objective!r}")
    if classes > MAX_VALUES:
        raise LimitError(f"{classes:,} classes are past the limit of {MAX_VALUES:,}")
    link = _LINKS[objective]
    if objective.startswith("multi:"):
        if task == "regressor" or (task and classes == 2 and link == "softmax"):
            raise unsupported(f"{objective!r} in an estimator whose predict gives several columns")
        return Decision(tuple(range(classes)), classes, link, single=True)
    if objective == "binary:hinge":
        return Decision((0, 1), single=True)
    regressor = Decision(None, link=link, single=True)
    if task == "classifier" or (not task and objective == "binary:logistic"):
        return regressor.with_classes((0, 1), lambda value: value > 0.5)
    return regressor


def _base(text: str, objective: str, width: int) -> np.ndarray:
    """The margin that sums start from. XGBoost stores it as a prediction."""
    scores = np.array(json.loads(text), np.float32).ravel()
    if _LINKS[objective] == "sigmoid":
        scores = np.clip(scores, np.float32(1e-6), 1 - np.float32(1e-6))
        scores = -np.array(list(map(c_float32("logf"), (1 / scores - 1).tolist())))
    elif _LINKS[objective] == "exp":
        scores = np.array(list(map(c_float32("logf"), scores.tolist())))
    return np.zeros(width) + scores


def _splits(trees: list[dict[str, Any]], output: np.ndarray) -> Splits:
    """XGBoost tests x < t, and sends a category set's members right, so those are mirrored."""
    if not trees:
        raise InputError("the XGBoost model has no trees")
    if any(int(tree["tree_param"].get("size_leaf_vector", 1)) > 1 for tree in trees):
        raise unsupported("XGBoost's multi_strategy='multi_output_tree'")

    def joined(name: str, kind: type) -> np.ndarray:
        return np.concatenate([tree[name] for tree in trees]).astype(kind)

    sizes = np.array([len(tree["left_children"]) for tree in trees])
    members = {}
    for root, tree in zip((np.cumsum(sizes) - sizes).tolist(), trees, strict=True):
        fields = (tree.get(f"categories_{name}", ()) for name in ("nodes", "segments", "sizes"))
        for node, start, size in zip(*fields, strict=True):
            members[root + int(node)] = tuple(map(int, tree["categories"][start : start + size]))
    mirrored = np.isin(np.arange(sizes.sum()), list(members))
    left, right = joined("left_children", int), joined("right_children", int)
    conditions = joined("split_conditions", np.float32)
    return Splits(
        sizes=sizes,
        output=output,
        column=joined("split_indices", int),
        left=np.where(mirrored, right, left),
        right=np.where(mirrored, left, right),
        threshold=np.nextafter(conditions, np.float32(-np.inf)).astype(float),
        missing_left=joined("default_left", bool) ^ mirrored,
        cover=joined("sum_hessian", np.float32),
        values=conditions[:, None],
        members=members,
    )


def _codes(splits: Splits, categorical: list[int]) -> dict[int, list[int]]:
    """The codes up to the largest in any split, and one more for those that are in none."""
    largest = dict.fromkeys(categorical, 0)
    for node, codes in splits.members.items():
        if splits.left[node] >= 0:
            column = int(splits.column[node])
            largest[column] = max(largest.get(column, 0), *codes, 0)
    if sum(largest.values()) > MAX_VALUES:
        raise LimitError(f"the model's category codes are past the limit of {MAX_VALUES:,}")
    return {column: list(range(code + 2)) for column, code in largest.items()}


def _labels(stored: list[dict[str, Any]], names: Any, data: Any) -> dict[int, list[Value]]:
    labels: dict[int, list[Value]] = {}
    for column, entry in enumerate(stored):
        if "offsets" not in entry:
            dtype = _LABEL_DTYPES[entry["type"]]
            labels[column] = list(np.array(entry["values"]).astype(dtype))
        elif len(entry["offsets"]):
            text = np.array(entry["values"]).astype(np.uint8).tobytes()
            offsets = list(map(int, entry["offsets"]))
            if text.isascii():
                labels[column] = [text[start:end].decode() for start, end in pairwise(offsets)]
            else:
                labels[column] = _labels_from_data(text, offsets, names and names[column], data)
    return labels


def _labels_from_data(text: bytes, offsets: list[int], name: str, data: Any) -> list[Value]:
    """XGBoost 3.2 counts characters but stores bytes, which garbles labels beyond ASCII."""
    kinds = dict(
        zip(map(str, getattr(data, "columns", ())), getattr(data, "dtypes", ()), strict=False)
    )
    labels = list(map(str, getattr(kinds.get(name), "categories", ())))
    lengths = ([0, *accumulate(map(len, form))] for form in (labels, map(str.encode, labels)))
    if offsets not in lengths or not "".join(labels).encode().startswith(text):
        raise InputError(
            f"XGBoost does not store the non-ASCII categories of {name!r} faithfully; "
            f"pass the training DataFrame as `data`, to Explainer or to fx.load"
        )
    return list(labels)
