"""`fxshap paper`: the paper's results, claimed beside computed."""

from typing import Any

import click

from fxshap.cli.output import Output, output_options
from fxshap.errors import VerificationError
from fxshap.explanations import brief
from fxshap.report.text import paragraphs, table


@click.command()
@output_options()
def command(output: Output) -> None:
    """Recompute the paper's results, and print claimed beside computed.

    Values are compared exactly. The exit status is 1 if any claim does not hold.

    \b
    Example:
      fxshap paper
    """
    from fxshap.paper import boolean, regression

    halves = {"Boolean classifiers": boolean.claims(), "Regression models": regression.claims()}
    parts, every = [], []
    for title, found in halves.items():
        every += (claims := list(found))
        lines = [
            ["ok" if c.holds else "MISMATCH", *c[:2], _text(c.claimed), _text(c.computed)]
            for c in claims
        ]
        parts += [title, table(["", "source", "statement", "claimed", "computed"], lines)]
    failed = sum(not claim.holds for claim in every)
    record = {"holds": not failed, "claims": [c._asdict() | {"holds": c.holds} for c in every]}
    output.emit(paragraphs(*parts, f"{len(every) - failed} of {len(every)} claims hold."), record)
    if failed:
        raise VerificationError(f"{failed} of the paper's claims differ from what was computed")


def _text(value: Any) -> str:
    if isinstance(value, set | frozenset):
        return "{" + ", ".join(sorted(map(_text, value))) + "}"
    if isinstance(value, list | tuple):
        return "(" + ", ".join(map(_text, value)) + ")"
    return brief(value)
