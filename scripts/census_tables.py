"""Print the census tables of docs/experiments.md."""

from manual import print_table

from fxshap.experiments import census
from fxshap.experiments.counting import ARITHMETICS
from fxshap.issues import NAMES


def lines(result):
    for unit, total in ("functions", result.total), ("instances", result.total_instances):
        shares = (f"{count / total:.3%}" for count in getattr(result, unit).values())
        yield result.n, f"{total:,} {unit}", *shares


results = [census(n) for n in (3, 4, 5)]
print_table(["n", "Of all", *NAMES], (line for result in results for line in lines(result)))

five = results[-1]
print_table(
    ["n = 5", "Functions", "Instances", "Functions, for one class"],
    (
        [i, *(f"{counts[i]:,}" for counts in (five.functions, five.instances, five.by_class[1][0]))]
        for i in NAMES
    ),
)

rounded = [census(4, arithmetic=arithmetic) for arithmetic in ARITHMETICS]
print_table(
    ["n = 4", "Scores", *NAMES],
    (
        [unit, result.arithmetic, *(f"{count:,}" for count in getattr(result, unit).values())]
        for unit in ("functions", "instances")
        for result in rounded
    ),
)
