"""Tree SHAP beside shap, shapiq, woodelf-explainer and XGBoost's `pred_contribs`, on one thread.

Needs: pip install '.[all]' shapiq woodelf-explainer

The models have 100 trees, fitted on 3,000 synthetic rows of 30 features. Every tool uses the whole
background. Times are CPU times in a warm process: imports and compilation are not counted.

- "Next row": one more row, from an explainer that exists already; each call has a new row.
- "One row" and "1000 rows": from the fitted estimator to the scores, so set-up is counted.

A time marked ~ is extrapolated, to keep the run short: for shap and shapiq from the set-up and a
smaller batch, and for woodelf from every tenth tree. woodelf keeps nothing between calls, so it is
left out of "next row". The run fails if a peer's scores differ from ours by more than `TOLERANCES`.
XGBoost starts from the margin 0, because shapiq adds any other to the leaves in float32.
"""

import argparse
import copy
import statistics
import time
import warnings

import measure
import numpy as np
import pandas as pd
import shap
import shapiq
import xgboost
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from woodelf import WoodelfExplainer

import fxshap as fx

BATCH, BUDGET = 1000, 0.25
JOBS = ("Next row", "One row, with set-up", f"{BATCH} rows, with set-up")
TOLERANCES = {"shapiq": 1e-12, "shap": 1e-5, "XGBoost": 1e-5, "woodelf": 1e-4}


class Extrapolated(float):
    pass


def set_up_ours(model, data):
    return fx.Explainer(model, data=data).shap_values


def set_up_shap(model, data):
    masker = None if data is None else shap.maskers.Independent(data, len(data))
    explainer = shap.TreeExplainer(model, masker)

    def explain(rows):
        scores = explainer.shap_values(rows, check_additivity=False)
        return scores[:, :, 1] if scores.ndim == 3 else scores

    return explain


def set_up_shapiq(model, data):
    mode = "pathdependent" if data is None else "interventional"
    explainer = shapiq.TreeExplainer(model, mode=mode, reference_dataset=data, backend="shapiq")
    return lambda rows: explainer.explain_X(rows) if len(rows) > 1 else explainer.explain(rows[0])


def set_up_xgboost(model, _):
    booster = model.get_booster()
    return lambda rows: booster.predict(xgboost.DMatrix(rows, nthread=1), pred_contribs=True)[
        :, :-1
    ]


def run_woodelf(model, data, rows):
    explainer = WoodelfExplainer(model, None if data is None else pd.DataFrame(data))
    scores = explainer.shap_values(pd.DataFrame(rows), verbose=False)
    return -scores if isinstance(model, RandomForestClassifier) else scores  # it explains class 0


def timed(work, repeats=5):
    """The median time of some calls, within the budget, and the last result."""
    times = []
    while len(times) < repeats and sum(times) < BUDGET:
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return statistics.median(times), result


def time_tool(set_up, model, data, rows, may_extrapolate=True):
    """The time of each job, and the first row's scores."""

    def first_row():
        explain = set_up(model, data)
        return explain, explain(rows[:1])

    first, (explain, scores) = timed(first_row)
    others = iter(rows[1:, None])
    following = timed(lambda: explain(next(others)), 50)[0]
    count = int(BUDGET / following)
    if count >= BATCH or not may_extrapolate:
        batch = timed(lambda: set_up(model, data)(rows))[0]
    else:
        each = timed(lambda: explain(rows[:count]), 1)[0] / count if count > 1 else following
        batch = Extrapolated(first + each * (BATCH - 1))
    if isinstance(scores, shapiq.InteractionValues):
        scores = [[scores[(feature,)] for feature in range(rows.shape[1])]]
    return (following, first, batch), scores[0]


def time_woodelf(model, data, rows):
    if isinstance(model, RandomForestClassifier):
        tenth = copy.copy(model)
        tenth.estimators_, tenth.n_estimators = model.estimators_[::10], model.n_estimators // 10
    else:
        tenth = model.get_booster()[::10]
    times, scores = [None], None
    for some in rows[:1], rows:
        seconds = Extrapolated(10 * timed(lambda: run_woodelf(tenth, data, some), 1)[0])  # noqa: B023
        if seconds < 2 * BUDGET:
            seconds, (scores, *_) = timed(lambda: run_woodelf(model, data, some), 1)  # noqa: B023
        times.append(seconds)
    return times, scores


def compare(model, data, rows):
    """Each tool's times, and its scores if it computed them all."""
    results = {
        "fxshap": time_tool(set_up_ours, model, data, rows, may_extrapolate=False),
        "shap": time_tool(set_up_shap, model, data, rows),
        "shapiq": time_tool(set_up_shapiq, model, data, rows),
        "woodelf": time_woodelf(model, data, rows),
    }
    if data is None and isinstance(model, xgboost.XGBClassifier):
        results["XGBoost"] = time_tool(set_up_xgboost, model, data, rows, may_extrapolate=False)
    return results


def time_exact(model, data, rows):
    explainer, others = fx.Explainer(model, data=data), iter(rows)
    first = timed(lambda: explainer.explain(next(others)).shap(), 1)[0]
    return first, timed(lambda: explainer.explain(next(others)).shap())[0]


def shown(seconds):
    return "~" * isinstance(seconds, Extrapolated) + measure.duration(seconds)


def print_job(number, results):
    tools, lines, ratios = ["fxshap", "shap", "shapiq", "woodelf", "XGBoost"], [], []
    for case, by_tool in results.items():
        times = [by_tool[tool][0][number] if tool in by_tool else None for tool in tools]
        fastest = min(filter(None, times[1:]))
        ratios.append(fastest / times[0])
        lines.append([*case, *map(shown, times), measure.ratio(fastest, times[0])])
    measure.print_table(JOBS[number], ["Model", "Background", *tools, "Lead"], lines)
    print(
        f"\nLead on the fastest peer: {statistics.geometric_mean(ratios):.1f}x (geometric mean), "
        f"and 2x or more in {sum(r >= 2 for r in ratios)} of {len(ratios)} cells "
        f"(least: {min(ratios):.2f}x)."
    )


def print_agreement(results):
    gaps = {tool: [] for tool in TOLERANCES}
    for by_tool in results.values():
        for tool, found in gaps.items():
            if tool in by_tool and by_tool[tool][1] is not None:
                found.append(np.abs(by_tool[tool][1] - by_tool["fxshap"][1]).max())
    largest = {tool: max(found) for tool, found in gaps.items() if found}
    lines = [[tool, len(gaps[tool]), f"{gap:.1e}"] for tool, gap in largest.items()]
    measure.print_table("Agreement on one row", ["Peer", "Cells", "Largest difference"], lines)
    if wrong := [tool for tool, gap in largest.items() if not gap <= TOLERANCES[tool]]:
        raise SystemExit(f"our scores differ from those of {', '.join(wrong)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--depths", type=int, nargs="+", default=[4, 6, 8, 12])
    parser.add_argument("--backgrounds", type=int, nargs="+", default=[0, 100, 1000, 10_000])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    X, y = make_classification(
        3000 + BATCH + max(options.backgrounds), 30, n_informative=15, random_state=0
    )
    X = X.astype(np.float32).astype(float)  # so that no tool's own rounding changes a path
    rows, training = X[-BATCH:], (X[:3000], y[:3000])
    models = {}
    for depth in options.depths:
        forest = RandomForestClassifier(max_depth=depth, random_state=0)
        booster = xgboost.XGBClassifier(max_depth=depth, base_score=0.5, n_jobs=1)
        models[f"forest, depth {depth}"] = forest.fit(*training)
        models[f"XGBoost, depth {depth}"] = booster.fit(*training)
    for data in None, X[:10]:  # every tool loads and compiles what it needs
        compare(xgboost.XGBClassifier(n_estimators=10, max_depth=2).fit(*training), data, rows)
    results, exact = {}, []
    for name, model in models.items():
        for size in options.backgrounds:
            case, data = (name, f"{size:,}" if size else "path"), X[:size] if size else None
            results[case] = compare(model, data, rows)
            if name.endswith("depth 6"):
                exact.append([*case, *map(shown, time_exact(model, data, rows))])
    for number in range(len(JOBS)):
        print_job(number, results)
    measure.print_table("Exact rationals", ["Model", "Background", "First row", "Next row"], exact)
    print_agreement(results)


if __name__ == "__main__":
    main()
