"""LightGBM's estimators, boosters and saved files, all through its text format."""

import json
from dataclasses import replace
from typing import Any

import numpy as np

from fxshap.errors import InputError
from fxshap.models.decision import Decision
from fxshap.readers.fitted.parts import Parts, Splits, bit_positions, unsupported, with_categories
from fxshap.readers.fitted.placement import placed
from fxshap.values import MISSING, Value, plain

_ZERO = float(np.float32(1e-35))  # LightGBM reads anything this small as 0, unless it is sparse
_CATEGORICAL, _DEFAULT_LEFT = 1, 2
_ZERO_IS_MISSING = 1
_LINKS = {
    objective: link
    for link, objectives in {
        "identity": "regression regression_l1 huber fair quantile mape "
        "lambdarank rank_xendcg custom",
        "exp": "poisson gamma tweedie",
        "sigmoid": "binary cross_entropy",
        "softmax": "multiclass",
    }.items()
    for objective in objectives.split()
}


def read(estimator: Any, kind: str, data: Any, sparse: bool) -> Parts:
    if kind not in ("Booster", "LGBMClassifier", "LGBMRegressor", "LGBMRanker"):
        raise unsupported(kind)
    booster = estimator if kind == "Booster" else estimator.booster_
    task = None if kind == "Booster" else "classifier" if "Classifier" in kind else "regressor"
    parts = read_text(booster.model_to_string(), task, data, sparse)
    if task == "classifier":
        parts.decision = replace(parts.decision, classes=tuple(map(plain, estimator.classes_)))

    def predict(table: Any) -> np.ndarray:
        result = estimator.predict(table)
        if task or parts.decision.classes is None:
            return result
        return result.argmax(axis=1) if result.ndim == 2 else result > 1 - result

    parts.scores = lambda table: estimator.predict(table, raw_score=True) / parts.decision.divisor
    parts.predict = predict
    return parts


def read_text(text: str, task: str | None = None, data: Any = None, sparse: bool = False) -> Parts:
    """`task` is `None` for a bare booster, whose objective says whether it has classes."""
    body, ended, tail = text.replace("\r\n", "\n").partition("\nend of trees")
    header, *trees = map(_fields, body.split("\nTree="))
    if not (ended and trees):
        raise InputError("the LightGBM model has no trees, or is cut short")
    if any(tree.get("is_linear", "0") != "0" for tree in trees):
        raise unsupported("LightGBM's linear_tree")
    width, names = int(header["num_tree_per_iteration"]), header["feature_names"].split(" ")
    if not 0 < width <= len(trees) or len(trees) % width:
        raise InputError("the model is damaged: its trees do not fill its rounds")
    divisor = len(trees) // width if "average_output" in header else 1
    infos = header["feature_infos"].split(" ")
    codes = {
        column: sorted({int(code) for code in info.split(":")} - {-1})
        for column, info in enumerate(infos)
        if info != "none" and not info.startswith("[")
    }
    splits = _splits(trees, width, sparse)
    for node, members in splits.members.items():  # training on from another model can add codes
        known = codes.setdefault(int(splits.column[node]), [])
        known += sorted(set(members).difference(known))
    unnamed = names == [f"Column_{index}" for index in range(len(names))]
    labels, presumed = _labels(tail, names, infos, codes, data)
    return Parts(
        len(names),
        splits,
        np.zeros(width),
        _decision(header.get("objective", "custom"), width, divisor, task),
        None if unnamed else _users_names(names, data),
        prepare=lambda columns: with_categories(columns, labels, codes, MISSING, presumed),
        categories=labels,
    )


def _fields(block: str) -> dict[str, str]:
    return dict(line.partition("=")[::2] for line in block.split("\n"))


def _decision(objective: str, width: int, divisor: int, task: str | None) -> Decision:
    name, *options = objective.split(" ")
    if name not in _LINKS or (task == "classifier" and name == "custom"):
        raise unsupported(f"LightGBM's objective {name!r}")
    link = "square" if "sqrt" in options else _LINKS[name]
    if link == "softmax" and task != "regressor":
        return Decision(tuple(range(width)), width, link, divisor)
    if width > 1:
        raise unsupported("a LightGBM regressor with several outputs")
    slope = float(dict(option.partition(":")[::2] for option in options).get("sigmoid", 1))
    if task == "classifier" or (not task and name == "binary"):
        return Decision(None, 1, link, divisor, slope=slope).with_classes(
            (0, 1), lambda p: p > 1 - p
        )
    return Decision(None, 1, link, divisor, slope=slope)


def _splits(trees: list[dict[str, str]], width: int, sparse: bool) -> Splits:
    """LightGBM numbers a tree's inner nodes from 0 and its leaves from -1 down."""

    def joined(name: str, kind: type, among: list[dict[str, str]] = trees) -> np.ndarray:
        return np.array(" ".join(tree.get(name, "") for tree in among).split(), kind)

    leaves = joined("num_leaves", int)
    values = joined("leaf_value", float)
    if leaves.min() < 1 or leaves.max() > len(values) or leaves.sum() != len(values):
        raise InputError("the model is damaged: its trees have invalid sizes")
    sizes, grown = 2 * leaves - 1, [tree for tree in trees if int(tree["num_leaves"]) > 1]
    owner = np.repeat(np.arange(len(trees)), leaves - 1)
    inner = np.arange(len(owner)) + (np.cumsum(leaves) - leaves)[owner]
    is_leaf = np.ones(sizes.sum(), bool)
    is_leaf[inner] = False

    def per_node(at_inner: np.ndarray, at_leaves: Any) -> np.ndarray:
        result = np.empty(len(is_leaf), np.result_type(at_inner, at_leaves))
        result[inner], result[is_leaf] = at_inner.reshape(len(inner)), at_leaves
        return result

    def children(name: str) -> np.ndarray:
        child = joined(name, int)
        return per_node(np.where(child < 0, leaves[owner] - 1 + ~child, child), -1)

    threshold, flags = joined("threshold", float), joined("decision_type", int)
    categorical, missing = flags & _CATEGORICAL > 0, flags >> 2 & 3
    members = {}
    for split in np.flatnonzero(categorical).tolist():
        tree, index = trees[owner[split]], int(threshold[split])
        start, end = map(int, tree["cat_boundaries"].split()[index : index + 2])
        words = np.array(tree["cat_threshold"].split()[start:end], np.uint32)
        members[int(inner[split])] = bit_positions(words)
    missing_left = np.where(missing > 0, flags & _DEFAULT_LEFT > 0, threshold >= 0) & ~categorical
    tiny = (np.abs(threshold) <= _ZERO) & (not sparse)
    threshold[tiny] = np.where(threshold[tiny] >= 0, _ZERO, np.nextafter(-_ZERO, -1))
    leaf_cover = np.ones(len(values))
    leaf_cover[np.repeat(leaves > 1, leaves)] = joined("leaf_count", float, grown)
    return Splits(
        sizes=sizes,
        output=np.arange(len(trees)) % width,
        column=per_node(joined("split_feature", int), -1),
        left=children("left_child"),
        right=children("right_child"),
        threshold=per_node(threshold, 0.0),
        missing_left=per_node(missing_left, False),
        cover=per_node(joined("internal_count", float, grown), leaf_cover),
        values=per_node(np.zeros(len(inner)), values)[:, None],
        members=members,
        blanks=[(-_ZERO, _ZERO)],
        blankable=per_node((missing == _ZERO_IS_MISSING) & ~categorical, False),
    )


def _users_names(names: list[str], data: Any) -> list[str]:
    """LightGBM writes an underscore for each space."""
    originals = {str(name).replace(" ", "_"): str(name) for name in getattr(data, "columns", ())}
    return [originals.get(name, name) for name in names]


def _labels(
    tail: str, names: list[str], infos: list[str], codes: dict[int, list[int]], data: Any
) -> tuple[dict[int, list[Value]], list[int]]:
    """The labels of each pandas categorical by column, and the columns that are presumed."""
    _, found, stored = tail.rpartition("\npandas_categorical:")
    if not (found and (lists := json.loads(stored))):
        return {}, []
    named = tail.partition("\n[categorical_feature: ")[2].partition("]")[0].split(",")
    declared = sorted({*codes, *(int(column) for column in named if column.isdecimal())})
    ranges = [info[1:-1].split(":") if info.startswith("[") else [] for info in infos]
    recorded = [{*map(float, ends), *codes.get(c, [])} for c, ends in enumerate(ranges)]
    columns, presumed = placed(lists, names, recorded, declared, data)
    return dict(zip(columns, lists, strict=True)), presumed
