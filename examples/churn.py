"""Lease churn from two features that say the same thing: where Kernel SHAP's sign is wrong.

An office's rate of reported problems is the square of its occupancy, so either feature gives away
the other, and conditioning credits each with half of the prediction's gap from the mean. Kernel
SHAP mixes the values of different offices instead, and asks the model about some that cannot exist.

    python examples/churn.py [churn.png]
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import fxshap as fx


def churn(offices):
    """Tenants leave a building that is empty or crowded, and one with many problems."""
    balance = 2 * offices.occupancy - offices.problems - 0.9
    return 0.05 + 0.8 * balance**2 + 0.12 * offices.problems


def offices(occupancy):
    return pd.DataFrame({"occupancy": occupancy, "problems": occupancy**2})


def draw(data, office, result):
    figure, (left, right) = plt.subplots(
        1, 2, figsize=(12, 4.4), width_ratios=(4, 5), layout="constrained"
    )
    x, y = np.meshgrid(*[np.linspace(0, 1, 101)] * 2)
    heights = churn(pd.DataFrame({"occupancy": x.ravel(), "problems": y.ravel()}))
    shades = left.contourf(
        x, y, heights.to_numpy().reshape(x.shape), np.linspace(0, 1, 11), cmap="Blues", extend="max"
    )
    figure.colorbar(shades, label="churn")
    mixes = pd.concat([data.assign(**{name: value}) for name, value in office.items()])
    left.plot(mixes.occupancy, mixes.problems, "x", color="#d55e00", label="Kernel SHAP's mixes")
    left.plot(data.occupancy, data.problems, "k.", label="real offices")
    left.plot(*office, "k*", markersize=15, label="the one explained")
    left.set(xlabel="occupancy", ylabel="problems")
    left.legend(loc="upper left")
    result.plot(right)
    return figure


def main(path="churn.png"):
    data = offices(np.repeat(np.arange(4, 21) / 20, 4))
    office = offices(np.array([0.8])).iloc[0]
    result = fx.compare(churn, office, data)
    print(result)
    half = (result.prediction - float(result.conditional.base)) / 2
    print(f"\nHalf of the gap between the prediction and the mean is {half:.4g}.")
    draw(data, office, result).savefig(path, dpi=110)
    print(f"Wrote {path}")
    return result


if __name__ == "__main__":
    main(*sys.argv[1:])
