"""Exact SHAP by knowledge compilation: structured formulas, random 3-CNFs and forests' classes.

    python benchmarks/compilation.py [structured] [random] [forests] [counter] [refusals]

Each cell is one wall-clock run on one thread, from a model that has just been built, so it includes
the choice of a route, the compilation and the counting. The kernels are loaded beforehand.
Structured formulas have their features and their parts shuffled. Every result is checked for
efficiency: the scores and the base must add up to the prediction exactly.
"""

import random
import sys

import measure  # isort: skip
import numpy as np
from sklearn.ensemble import RandomForestClassifier

import fxshap as fx

TIMEOUT = 60


def names(count, letter="x"):
    return [f"{letter}{i}" for i in range(count)]


def joined(operator, parts, draw):
    parts = [f"({part})" for part in parts]
    return f" {operator} ".join(draw.sample(parts, len(parts)))


def clause(variables, draw):
    """One that holds at all ones, so that the formula can be satisfied."""
    first, *others = variables
    return " | ".join([first, *(draw.choice(["", "~"]) + name for name in others)])


def banded(n, draw):
    x = names(n)
    bands = [x[i : i + 8] for i in range(n - 7) for _ in range(2)]
    return joined("&", [clause(draw.sample(band, 3), draw) for band in bands], draw)


def grid(n, draw, width=6):
    x = names(n)
    edges = [(i, i + 1) for i in range(n - 1) if (i + 1) % width]
    edges += [(i, i + width) for i in range(n - width)]
    return joined("&", [f"{x[i]} | {x[j]}" for i, j in edges], draw)


def comparator(n, draw):
    """a > b, as a disjunction over the first place at which they differ."""
    pairs = list(zip(names(n // 2, "a"), names(n // 2, "b"), strict=True))
    terms = [
        joined("&", [f"{a} & ~{b}", *(f"~({c} ^ {d})" for c, d in pairs[:i])], draw)
        for i, (a, b) in enumerate(pairs)
    ]
    return joined("|", terms, draw)


def adder(n, draw):
    """The sum bits of a ripple-carry adder equal c."""
    bits = [[fx.formula(name) for name in names(n // 3, letter)] for letter in "abc"]
    carry, checks = fx.formula("carry"), []
    for a, b, c in zip(*bits, strict=True):
        checks.append(~(a ^ b ^ carry ^ c))
        carry = a & b | carry & (a ^ b)
    model, *others = draw.sample(checks, len(checks))
    for check in others:
        model &= check
    return model


def multiplexer(n, draw):
    selectors = names((n - 1).bit_length(), "s")
    terms = [
        " & ".join([f"d{i}", *("~" * (i >> k & 1) + s for k, s in enumerate(selectors))])
        for i in range(n - len(selectors))
    ]
    return joined("|", terms, draw)


def blocks(n, draw):
    """Half of some disjoint blocks hold."""
    parts = [f"(a{i} & b{i} | ~a{i} & c{i} | b{i} & d{i})" for i in range(n // 4)]
    return f"atleast({n // 8}, {', '.join(draw.sample(parts, len(parts)))})"


def disjoint_cnfs(n, draw):
    """One of some CNFs on disjoint features holds."""
    groups = [names(10, f"x{i}_") for i in range(n // 10)]
    cnfs = [[clause(draw.sample(group, 3), draw) for _ in range(30)] for group in groups]
    return joined("|", [joined("&", cnf, draw) for cnf in cnfs], draw)


def threshold(n, draw):
    weights = [draw.randint(1, 4) for _ in range(n)]
    terms = [f"{weight} * {name}" for weight, name in zip(weights, names(n), strict=True)]
    return f"{' + '.join(terms)} >= {sum(weights) // 2}"


def tree(n, draw):
    """Clauses along the edges of a binary tree."""
    x = names(n)
    return joined("&", [clause([x[i], x[(i - 1) // 2]], draw) for i in range(1, n)], draw)


def colouring(n, draw):
    """Neighbours on a ladder differ in their colour."""
    x, colours = names(n), ["red", "green", "blue"]
    edges = [(i, j) for i in range(n) for j in (i + 2, i | 1) if i < j < n]
    parts = [f"~({x[i]} == '{c}' & {x[j]} == '{c}')" for i, j in edges for c in colours]
    return fx.formula(joined("&", parts, draw), dict.fromkeys(draw.sample(x, n), colours))


FAMILIES = [banded, grid, tree, comparator, adder, multiplexer, blocks, disjoint_cnfs, threshold]


def shuffled(family, n, seed=0):
    draw = random.Random(seed)
    model = family(n, draw)
    if isinstance(model, str):
        features = fx.formula(model).features
        return fx.formula(model, draw.sample(features, len(features)))
    return model


def random_cnf(n, ratio, seed):
    draw = random.Random(seed)
    clauses = [draw.sample(range(1, n + 1), 3) for _ in range(round(n * ratio))]
    return fx.cnf([[v * draw.choice((1, -1)) for v in variables] for variables in clauses], n)


def forest(labels, n=30, trees=51, depth=4):
    draw = np.random.default_rng(0)
    X = draw.integers(2, size=(2000, n))
    signal = {
        "a few features": X[:, 0] * X[:, 1] + X[:, 2] * X[:, 3] + draw.normal(size=len(X)) / 3,
        "a weighted sum": X @ draw.normal(size=n),
        "a majority": X.sum(axis=1) + draw.normal(size=len(X)) / 4,
        "pure noise": draw.normal(size=len(X)),
    }[labels]
    y = (signal > np.median(signal)).astype(int)
    return RandomForestClassifier(trees, max_depth=depth, random_state=0).fit(X, y), X


def timed(model, row=None, query="shap", **options):
    row = [1] * len(model.features) if row is None else row
    problem = fx.explain(model, row, timeout=TIMEOUT, **options)

    def run():
        try:
            result = getattr(problem, query)()
        except fx.Undecided as error:
            outcome.append(f"{type(error).__name__} after ")
            return
        if query == "audit" and not result.complete:
            outcome.append("undecided after ")
            return
        scores = problem.shap()
        assert sum(scores.values()) + scores.base == problem.prediction

    outcome = []
    seconds = measure.seconds(run)
    return "".join(outcome) + measure.duration(seconds)


def forest_class(fitted, X, **options):
    domains = {f"x{i + 1}": [0, 1] for i in range(X.shape[1])}
    return timed(fitted, X[0], output="class", domains=domains, **options)


def structured():
    def line(family):
        ones, zeros = shuffled(family, 400), shuffled(family, 400)
        draw = random.Random(1)
        row = [draw.randint(0, 1) for _ in zeros.features]
        cells = timed(shuffled(family, 400)), timed(ones, None, "audit"), timed(zeros, row, "audit")
        return family.__name__, *cells

    header = ["family", "SHAP", "audit of all ones", "audit of a random point"]
    measure.print_table("Shuffled formulas of 400 features", header, map(line, FAMILIES))


def random_cnfs():
    sizes = [(80, 4), (100, 4), (100, 4.25), (150, 4.25), (100, 3.5), (80, 3), (60, 2)]
    lines = ([n, r, *(timed(random_cnf(n, r, seed)) for seed in range(3))] for n, r in sizes)
    header = ["variables", "ratio", "seed 0", "seed 1", "seed 2"]
    measure.print_table("Exact SHAP of random 3-CNFs", header, lines)


def forests():
    def line(labels):
        fitted, X = forest(labels)
        uniform = forest_class(fitted, X, distribution="uniform")
        return labels, uniform, forest_class(fitted, X, data=X[:500])

    measure.print_table(
        "Exact SHAP of the class of 51 depth-4 trees on 30 binary features",
        ["labels come from", "uniform", "500 background rows"],
        map(line, ["a few features", "a weighted sum", "a majority", "pure noise"]),
    )


def counter():
    def line(n):
        others = ", ".join(f"~{name}" for name in names(n - 1))
        model = fx.formula(f"y & exactly(1, {others})")
        floats = measure.seconds(lambda: fx.Explainer(model).shap_values([1] * n))
        return n, timed(fx.formula(f"y & exactly(1, {others})")), measure.duration(floats)

    header = ["features", "exact", "floats"]
    measure.print_table("SHAP of y and exactly one zero", header, map(line, [300, 1000, 2000]))


def refusals():
    cases = {
        "3-CNF, 200 variables, ratio 3": lambda: timed(random_cnf(200, 3, 0)),
        "100 depth-6 trees, 60 binary features": lambda: forest_class(
            *forest("a majority", 60, 100, 6), distribution="uniform"
        ),
    }
    lines = ([name, case()] for name, case in cases.items())
    measure.print_table("What is too large", ["input", "outcome"], lines)


SECTIONS = {
    "structured": structured,
    "random": random_cnfs,
    "forests": forests,
    "counter": counter,
    "refusals": refusals,
}

if __name__ == "__main__":
    timed(random_cnf(70, 3.5, 0))
    forest_class(*forest("a majority", 16), distribution="uniform")
    for section in sys.argv[1:] or SECTIONS:
        SECTIONS[section]()
