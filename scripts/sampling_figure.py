"""Draw docs/images/sampling.png, and print each kind's shares at its largest n."""

import matplotlib.pyplot as plt
from manual import print_table, save_figure

from fxshap.experiments import sample
from fxshap.issues import NAMES

SAMPLES = 300
STRUCTURED = [4, 6, 8, 12, 16, 24, 32]
PANELS = [
    ("table", [4, 5, 6, 8, 10, 12, 14, 16, 20], {}),
    ("table", [4, 5, 6, 8, 10, 12, 14, 16, 20], {"density": 0.1}),
    ("cnf", STRUCTURED, {}),
    ("monotone", STRUCTURED, {}),
    ("threshold", STRUCTURED, {}),
    ("tree", STRUCTURED, {}),
]

figure, grid = plt.subplots(2, 3, figsize=(9, 5.2), sharey=True, layout="constrained")
lines = []
for ax, (kind, sizes, shape) in zip(grid.flat, PANELS, strict=True):
    result = sample(kind, sizes, SAMPLES, progress=True, **shape)
    result.plot(ax).get_legend().remove()
    shares = result.shares[sizes[-1]].values()
    lines.append([result.description, sizes[-1], *(f"{one.share:.1%}" for one in shares)])
for ax in grid[:, 1:].flat:
    ax.set_ylabel("")
figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False)
save_figure(figure, "sampling.png")
print_table(["Functions", "n", *NAMES], lines)
