"""`fxshap sample`: estimate how often each issue occurs among random functions."""

import re
from collections.abc import Iterator
from typing import Any

import click

from fxshap.cli.output import Output, output_options
from fxshap.cli.runs import percent, run_options
from fxshap.errors import InputError
from fxshap.issues import NAMES
from fxshap.report.records import csv_text
from fxshap.report.saving import PICTURES, picture_files
from fxshap.report.text import paragraphs, table

_SIZES = re.compile(r"\s*([0-9]{1,9})(?::([0-9]{1,9})(?::([1-9][0-9]{0,8}))?)?\s*")


@click.command()
@click.argument("kind")
@click.option("-n", "sizes", required=True, help="Numbers of features: 8,16 or 4:20 or 4:20:2.")
@click.option("--samples", type=int, default=1000, show_default=True, help="Draws for each n.")
@click.option("--seed", type=int, default=0, metavar="N", help="The seed of the draws.")
@click.option(
    "--unit",
    default="instances",
    metavar="NAME",
    help="instances (default), or functions with the issue at any instance.",
)
@click.option("--confidence", type=float, default=0.95, show_default=True, help="Of the intervals.")
@click.option("--density", type=float, help="table: the chance of a 1. Default: 0.5.")
@click.option("-k", type=int, help="cnf, dnf, monotone: literals in a clause or term. Default: 3.")
@click.option("--ratio", type=float, help="cnf, dnf, monotone: how many per feature. Default: 1.")
@click.option("--weight", type=int, help="threshold: the largest weight. Default: 10.")
@click.option("--depth", type=int, help="tree: its depth. Default: 6.")
@click.option("--timeout", type=float, metavar="SECONDS", help="The limit for each audit.")
@run_options
@output_options("csv", *PICTURES)
def command(kind: str, sizes: str, run: dict[str, Any], output: Output, **options: Any) -> None:
    """Estimate how often each issue occurs among random functions.

    KIND is table, cnf, dnf, monotone, threshold or tree.

    \b
    Examples:
      fxshap sample table -n 4:12 --density 0.25 -o frequency.png
      fxshap sample cnf -n 10,20,40 --ratio 2 --jobs 2 --store cnf.jsonl
    """
    from fxshap.experiments import sample

    given = {name: value for name, value in options.items() if value is not None}
    result = sample(kind, _sizes(sizes), **given, **run)
    plan = result.plan
    found = [(n, issue, share) for n, row in result.shares.items() for issue, share in row.items()]
    lines = [
        [n if issue == NAMES[0] else "", issue, *s[:3], *map(percent, s[3:])]
        for n, issue, s in found
    ]
    header = ["n", "issue", *found[0][2]._fields]
    heading = (
        f"Share of {plan.unit} with each issue: {result.description}, seed {plan.seed}, "
        f"{100 * result.confidence:g}% intervals"
    )
    frequencies = [{"n": n, "issue": issue} | share._asdict() for n, issue, share in found]
    output.emit(
        paragraphs(heading, table(header, lines, {0, *range(2, len(header))})),
        {"plan": plan, "confidence": result.confidence, "frequencies": frequencies},
        undecided=any(share.undecided for _, _, share in found),
        csv=lambda: csv_text([header, *(line.values() for line in frequencies)]),
        **picture_files(result.plot),
    )


def _sizes(text: str) -> Iterator[int]:
    for item in text.split(","):
        if not (match := _SIZES.fullmatch(item)):
            raise InputError(f"-n expects numbers such as 8,16 or 4:20 or 4:20:2, not {text!r}")
        yield from range(int(match[1]), int(match[2] or match[1]) + 1, int(match[3] or 1))
