"""How long a trained model takes to import, and one point to evaluate.

"Import" is `fx.Explainer(estimator)`, with its check against the library. "From a file" is
`fx.load` of an XGBoost JSON file in a fresh process, whose peak memory is that whole process's.
"""

import subprocess
import sys

import measure
import numpy as np
from lightgbm import LGBMClassifier
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRegressor

import fxshap as fx

LOAD = """
import pathlib, re, sys, time, fxshap
start = time.perf_counter()
nodes = len(fxshap.load(sys.argv[1]).trees.feature)
peak = re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]
print(nodes, time.perf_counter() - start, int(peak) // 1024)
"""


def import_line(name, estimator, X, y):
    model = fx.Explainer(estimator.fit(X, y)).model
    point = model.space.point(X[0])
    importing = measure.median_seconds(lambda: fx.Explainer(estimator))
    evaluating = measure.median_seconds(lambda: [model.evaluate(point) for _ in range(1000)], 9, 60)
    return name, len(model.trees.roots), measure.duration(importing), f"{evaluating * 1000:.1f} µs"


def file_line(trees, depth):
    random = np.random.default_rng(0)
    options = {
        "learning_rate": 0.02,
        "min_child_weight": 0,
        "reg_lambda": 0,
        "colsample_bytree": 0.4,
    }
    estimator = XGBRegressor(n_estimators=trees, max_depth=depth, **options)
    estimator.fit(random.normal(size=(8000, 20)), random.normal(size=8000))
    measure.RESULTS.mkdir(exist_ok=True)
    estimator.save_model(path := measure.RESULTS / "loading.json")
    nodes, seconds, peak = subprocess.check_output([sys.executable, "-c", LOAD, path]).split()
    return trees, depth, f"{int(nodes):,}", measure.duration(float(seconds)), f"{int(peak)} MB"


def main():
    cancer, digits = load_breast_cancer(return_X_y=True), load_digits(return_X_y=True)
    cases = [
        ("cancer, unpruned forest", RandomForestClassifier(random_state=0), *cancer),
        ("digits, unpruned forest", RandomForestClassifier(random_state=0), *digits),
        ("cancer, histogram boosting", HistGradientBoostingClassifier(), *cancer),
        ("cancer, XGBoost", XGBClassifier(), *cancer),
        ("cancer, scaler and XGBoost", make_pipeline(StandardScaler(), XGBClassifier()), *cancer),
        ("digits, XGBoost", XGBClassifier(), *digits),
        ("cancer, LightGBM", LGBMClassifier(verbose=-1), *cancer),
    ]
    header = ["Model", "Trees", "Import", "One point"]
    measure.print_table("From an estimator", header, (import_line(*case) for case in cases))
    header = ["Trees", "Depth", "Nodes", "Load", "Peak memory"]
    measure.print_table("From a file", header, (file_line(*size) for size in [(100, 6), (1000, 8)]))


if __name__ == "__main__":
    main()
