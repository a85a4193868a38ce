"""Boolean classifiers: exact SHAP of a table beside shapiq, batch audits, and a cold command.

Needs: pip install shapiq

Our time runs from the array to exact fractions. shapiq's `ExactComputer` gets every value of the
game for free, as a lookup, so only its own work is timed. The two must agree to 1e-12. A batch
audit builds the explainer and the DataFrame too. Times are medians of up to five runs.
"""

import itertools
import statistics

from measure import command, duration, median_seconds, print_table, ratio

# isort: split
import numpy as np
import shapiq

import fxshap as fx


def lookup_game(table, row):
    """The expected output for each Boolean row that says which features are fixed."""
    game = table.astype(float)
    for axis, value in enumerate(row):
        game = np.stack([game.mean(axis), game.take(value, axis)], axis)
    return lambda coalitions: game[tuple(coalitions.T.astype(int))]


def table_line(n):
    random = np.random.default_rng(n)
    table, row = random.integers(2, size=(2,) * n), random.integers(2, size=n)
    game, scores = lookup_game(table, row), {}

    def ours():
        scores["ours"] = list(fx.explain(fx.table(table), row).shap().values())

    def theirs():
        values = shapiq.ExactComputer(game, n_players=n)("SV", order=1)
        scores["theirs"] = [values[(feature,)] for feature in range(n)]

    fast, slow = median_seconds(ours), median_seconds(theirs)
    np.testing.assert_allclose(np.array(scores["ours"], float), scores["theirs"], atol=1e-12)
    return n, duration(fast), duration(slow), ratio(slow, fast)


def batch_line(name, model):
    rows = np.array(list(itertools.product((0, 1), repeat=10)))
    return name, duration(median_seconds(lambda: fx.Explainer(model).audit(rows)) / len(rows))


def main():
    header = ["n", "fxshap", "shapiq", "Lead"]
    print_table("Exact SHAP of a random table", header, map(table_line, [10, 14, 16, 18]))
    models = {
        "random table": fx.table(np.random.default_rng(0).integers(2, size=(2,) * 10)),
        "formula": fx.formula("ite(a, b ^ c, atleast(2, d, e, f)) & (g | h & ~i) | j & ~a"),
    }
    lines = itertools.starmap(batch_line, models.items())
    print_table("Batch audit of 10 features", ["Model", "One instance"], lines)
    cold = statistics.median(command("explain", "a & (b | ~c)", "-i", "1,1,0")[0] for _ in range(7))
    print_table("From a cold process", ["Command", "Time"], [["fxshap explain", duration(cold)]])


if __name__ == "__main__":
    main()
