"""Formal explanations of trained models, beside PyXAI.

    python3.12 -m venv .venv-pyxai && .venv-pyxai/bin/pip install pyxai
    python benchmarks/explanations.py --pyxai .venv-pyxai/bin/python [forests] [queries] [hard]

Both environments need the same scikit-learn. Models are fitted with `random_state=0`, and a time is
the median over rows drawn with --seed, on one thread, from a warm explainer. PyXAI gets the same
forest and rows. It explains a majority vote in terms of split conditions, so its answers are only
timed. A row that takes it more than `PATIENCE` seconds counts as that long.

The other peers do not install from a package index. `RECORDED` has their times on another machine,
and `THERE` has PyXAI's on it. The former are scaled by how PyXAI's times here compare.
"""

import argparse
import math
import pickle
import re
import statistics
import subprocess
from functools import cache
from pathlib import Path

from measure import duration, print_table, ratio, seconds

# isort: split
import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn import datasets
from sklearn.ensemble import RandomForestClassifier
from xgboost import XGBClassifier

import fxshap as fx

ROWS, PATIENCE = 9, 5
THERE = {("cancer", 4): 0.089, ("cancer", 6): 0.272, ("wine", 4): 0.297, ("digits", 4): 1.05}
RECORDED = [
    ("axp", "cancer", "forest", 100, 4, 0.089, "PyXAI"),
    ("axp", "cancer", "forest", 100, 6, 0.209, "RFxpl"),
    ("axp", "wine", "forest", 100, 4, 0.010, "VoTE"),
    ("axp", "digits", "forest", 100, 4, 0.802, "RFxpl"),
    ("axp", "cancer", "XGBoost", 50, 4, 0.0008, "VoTE"),
    ("axp", "digits", "XGBoost", 50, 4, 4.028, "XReason"),
    ("cxp", "cancer", "forest", 100, 4, 0.051, "RFxpl"),
    ("smallest_axp", "cancer", "XGBoost", 50, 4, 3.322, "XReason"),
    ("smallest_axp", "cancer", "forest", 100, 4, None, "none within 20 s"),
    ("relevant", "cancer", "forest", 100, 4, 6.697, "fmpRF"),
]


@cache
def data(name):
    """Rows, labels and domains. "N reals", "N bits" and "N categories" are synthetic."""
    count, _, kind = name.partition(" ")
    if not kind:
        X, y = getattr(datasets, f"load_{name.replace('cancer', 'breast_cancer')}")(return_X_y=True)
        return X, (y > np.median(y)).astype(int) if name == "diabetes" else y, None
    X, y = datasets.make_classification(
        2000, int(count), n_informative=int(count) // 3, random_state=0
    )
    if kind == "categories":
        codes = np.random.default_rng(0).permutation(4)[np.digitize(X, [-1, 0, 1])]
        return pd.DataFrame(codes).add_prefix("c").astype("category"), y, None
    if kind == "bits":
        return (X > 0).astype(int), y, {f"x{i + 1}": [0, 1] for i in range(int(count))}
    return X, y, None


@cache
def fitted(name, kind, trees, depth):
    options = {"n_estimators": trees, "max_depth": depth, "random_state": 0, "n_jobs": 1}
    models = {
        "forest": lambda: RandomForestClassifier(**options),
        "XGBoost": lambda: XGBClassifier(**options, enable_categorical=True),
        "LightGBM": lambda: LGBMClassifier(**options, verbose=-1),
    }
    return models[kind]().fit(*data(name)[:2])


def rows_of(name):
    X = np.asarray(data(name)[0])
    return X[np.random.default_rng(OPTIONS.seed).choice(len(X), ROWS, replace=False)].tolist()


def ours(query, name, *shape, timeout=20, count=ROWS):
    """Each row's seconds, or infinity after a time-out."""
    explainer = fx.Explainer(fitted(name, *shape), domains=data(name)[2], timeout=timeout)
    explainer.explain(np.asarray(data(name)[0])[0]).is_weak_axp([])

    def timed(row):
        try:
            return seconds(lambda: getattr(explainer.explain(row), query)())
        except fx.Timeout:
            return math.inf

    return list(map(timed, rows_of(name)[:count]))


@cache
def pyxai(name, *shape):
    job = pickle.dumps((fitted(name, *shape), rows_of(name), PATIENCE))
    line = [OPTIONS.pyxai, Path(__file__).with_name("pyxai_peer.py")]
    printed = subprocess.check_output(line, input=job).decode()
    return list(map(float, re.search("^seconds:(.*)", printed, re.M)[1].split()))


def title(name, kind, trees, depth):
    return f"{name}, {kind} {trees} x {depth or 'unpruned'}"


def forests():
    leads = []

    def line(*case):
        theirs = pyxai(*case)
        slow, fast = map(statistics.median, (theirs, ours("axp", *case, count=len(theirs))))
        leads.append(slow / fast)
        return title(*case), duration(fast), duration(slow), ratio(slow, fast)

    names = ["iris", "wine", "cancer", "diabetes", "digits", "20 reals"]
    lines = (
        line(name, "forest", *size) for name in names for size in [(20, 3), (100, 4), (100, 6)]
    )
    print_table("One AXp of a forest", ["Model", "fxshap", "PyXAI", "Lead"], lines)
    mean = statistics.geometric_mean(leads)
    print(f"\nLead: {mean:.0f}x in geometric mean, and at least {min(leads):.0f}x.")


def queries():
    scale = statistics.geometric_mean(
        statistics.median(pyxai(name, "forest", 100, depth)) / there
        for (name, depth), there in THERE.items()
    )

    def line(query, *rest):
        *case, recorded, peer = rest
        times = ours(query, *case)
        fast, slow = statistics.median(times), recorded and recorded * scale
        lead = ratio(slow, fast) if slow else "-"
        return (
            query,
            title(*case),
            duration(fast),
            times.count(math.inf),
            duration(slow),
            peer,
            lead,
        )

    header = ["Query", "Model", "fxshap", "Rows past 20 s", "Peer, scaled", "Peer", "Lead"]
    print_table(f"Recorded peers, times {scale:.2f}", header, (line(*case) for case in RECORDED))


def hard():
    cases = [
        *(("axp", name, "forest", 100, None) for name in ("cancer", "digits", "20 reals")),
        ("axp", "100 reals", "XGBoost", 500, 6),
        ("axp", "100 reals", "LightGBM", 500, -1),
        *(
            ("relevant", f"{count} bits", *shape)
            for count in (30, 60)
            for shape in [("forest", 50, 4), ("forest", 100, 6), ("XGBoost", 50, 4)]
        ),
        *(("relevant", f"{count} categories", "XGBoost", 50, 4) for count in (30, 60)),
    ]

    def line(query, *case):
        times = ours(query, *case, timeout=10)
        finished = [time for time in times if time < math.inf]
        summary = statistics.median(times), max(finished, default=None)
        return query, title(*case), *map(duration, summary), len(times) - len(finished)

    header = ["Query", "Model", "Median", "Slowest", f"Of {ROWS} rows, past 10 s"]
    print_table("Hard cases", header, (line(*case) for case in cases))


if __name__ == "__main__":
    SECTIONS = {"forests": forests, "queries": queries, "hard": hard}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sections", nargs="*", default=list(SECTIONS))
    parser.add_argument("--pyxai", default=".venv-pyxai/bin/python", help="PyXAI's Python")
    parser.add_argument("--seed", type=int, default=0, help="of the rows")
    OPTIONS = parser.parse_args()
    for section in OPTIONS.sections:
        SECTIONS[section]()
