"""Print the data-set study of docs/experiments.md, and draw docs/images/study.png."""

import itertools

import matplotlib.pyplot as plt
from manual import print_table, save_figure
from sklearn import datasets

from fxshap.experiments import fit, study
from fxshap.experiments.studies import MEASURES
from fxshap.issues import NAMES

DATA = ["iris", "wine", "breast_cancer", "digits", "diabetes"]
KINDS = ["tree", "forest", "booster"]
MOST_ROWS, SECONDS = 50, 3


def studied(name, kind):
    frame = getattr(datasets, f"load_{name}")(as_frame=True).frame
    delta = round(frame.target.std() / 2) if name == "diabetes" else None
    made = fit(kind, frame, regression=delta is not None)
    rows = made.test.sample(frac=1, random_state=0).head(MOST_ROWS)
    options = {"data": made.train, "delta": delta, "timeout": SECONDS}
    return study(made.model, rows, shap=True, progress=True, **options)


def line(result):
    rows, cells = result.rows(), []
    for measure in MEASURES:
        ours, theirs = (shares[measure].yes for shares in result.shares.values())
        cells.append(ours if ours == theirs else f"{ours} / {theirs}")
    undecided = rows[[*MEASURES, *(f"shap {measure}" for measure in MEASURES)]].isna().any(axis=1)
    return len(rows), f"{rows.irrelevant.mean():.1f}", *cells, undecided.sum()


for kind in KINDS:  # compiling the kernels must not take a counted row's time
    studied("wine", kind)
results = {pair: studied(*pair) for pair in itertools.product(DATA, KINDS)}
header = ["Data", "Model", "Rows", "Irrelevant", *NAMES, "Top 3", "Undecided"]
print_table(header, ([*pair, *line(result)] for pair, result in results.items()))

figure, panels = plt.subplots(1, 3, figsize=(10, 3), sharey=True, layout="constrained")
for ax, kind in zip(panels, KINDS, strict=True):
    results["breast_cancer", kind].plot(ax).set_title(kind)
    ax.label_outer()
    if kind != "forest":
        ax.get_legend().remove()
save_figure(figure, "study.png")
