"""`fxshap census`: count the issues over all Boolean functions of n features."""

from typing import Any

import click

from fxshap.cli.output import Output, output_options
from fxshap.cli.runs import percent, run_options
from fxshap.issues import NAMES
from fxshap.report.records import csv_text, record
from fxshap.report.text import paragraphs, table


@click.command()
@click.argument("n", type=int)
@click.option(
    "--arithmetic",
    default="exact",
    metavar="NAME",
    help="float64 or float32 sums the scores in floats, and shows how the counts move.",
)
@run_options
@output_options("csv")
def command(n: int, arithmetic: str, run: dict[str, Any], output: Output) -> None:
    """Count the Boolean functions of N <= 5 features that have each issue.

    \b
    Examples:
      fxshap census 4
      fxshap census 4 --arithmetic float64
      fxshap census 5 -o census.csv
    """
    from fxshap.experiments import census

    result = census(n, arithmetic=arithmetic, **run)
    heading = f"All {result.total:,} non-constant functions of n = {n}, with {arithmetic} scores"
    columns = {}
    for unit, total in ("functions", result.total), ("instances", result.total_instances):
        counts = getattr(result, unit)
        columns[unit] = [f"{counts[i]:,}" for i in NAMES]
        columns[f"of all {unit}"] = [percent(counts[i] / total) for i in NAMES]
    parts = [heading, _by_issue(columns)]
    if arithmetic != "exact":
        exact, moves = census(n), {}
        for unit in "functions", "instances":
            ours, true = getattr(result, unit), getattr(exact, unit)
            moves[unit] = [f"{ours[i] - true[i]:+,}" for i in NAMES]
        parts += ["Difference from the exact counts", _by_issue(moves)]
    by_class = {
        f"{unit}, class {predicted}": [f"{counts[i]:,}" for i in NAMES]
        for predicted, both in enumerate(result.by_class)
        for unit, counts in both._asdict().items()
    }
    parts += ["By predicted class", _by_issue(by_class)]
    examples = [
        {
            "issue": issue,
            "class": c,
            "instance": "".join(map(str, e.instance)),
            "formula": e.formula,
        }
        for issue, both in result.examples.items()
        for c, e in both.items()
    ]
    if examples:
        parts += [f"Examples, with the instance in the order x1 to x{n}"]
        parts += [table(list(examples[0]), (list(e.values()) for e in examples))]

    def as_csv() -> str:
        frame = result.to_frame().reset_index()
        return csv_text([frame.columns, *frame.itertuples(index=False)])

    output.emit(paragraphs(*parts), record(result) | {"examples": examples}, csv=as_csv)


def _by_issue(columns: dict[str, list[str]]) -> str:
    lines = zip(NAMES, *columns.values(), strict=True)
    return table(["issue", *columns], lines, range(1, len(columns) + 1))
