from collections.abc import Iterator
from itertools import repeat
from typing import Any

import click
import numpy as np

from fxshap.audit import Audit
from fxshap.cli.options import Setup, explainer_options, scores_options
from fxshap.cli.output import UNDECIDED, Output, output_options, progress
from fxshap.errors import InputError
from fxshap.explainer import Explainer
from fxshap.readers.spreadsheet.rows import RowFile, batches
from fxshap.report.lines import rows_json
from fxshap.report.records import json_text
from fxshap.report.saving import FORMATS, ROW_WRITERS, tally_files
from fxshap.report.tally import Tally
from fxshap.report.text import tally_text

_CELLS_AT_ONCE = 100_000


@click.command()
@explainer_options
@click.argument("path", metavar="ROWS")
@scores_options
@click.option("-j", "--jobs", type=int, default=1, metavar="N", help="Workers; -1 for all cores.")
@output_options(*FORMATS)
def command(
    setup: Setup, output: Output, path: str, scores: str | None, tolerance: float | None, jobs: int
) -> None:
    """Audit the SHAP scores of every row of a CSV file.

    MODEL is a model file, or a formula in quotes. ROWS has a column for each feature. The text is
    a summary; JSON and CSV have every row. The timeout is for each row.

    \b
    Examples:
      fxshap audit "a & (b | ~c)" rows.csv
      fxshap audit model.json test.csv --data train.csv -o report.html
      fxshap audit model.json test.csv --scores their_scores.csv -o findings.csv
    """
    if not jobs:
        raise InputError("--jobs must be a number of workers, or -1 for all cores")
    setup.rows = path
    explainer = setup.explainer
    rows = setup.row_file(path, explainer.model.space)
    given = None if scores is None else setup.score_file(scores)
    # Reading ahead costs little, and finds a bad last line before hours of work.
    count = sum(1 for _ in rows.checked(explainer.engines.admit))
    if given is not None and (scored := sum(1 for _ in given)) != count:
        raise InputError(f"{scores} has {scored:,} rows, but {path} has {count:,}")
    audits = progress(_audits(explainer, rows, given, tolerance, jobs), "Auditing", count)
    tally = Tally(explainer.features)
    if output.format in ROW_WRITERS:
        output.write(ROW_WRITERS[output.format](audits, tally))
    elif output.as_json and output.format is None:
        for part in rows_json(audits, tally):
            click.echo(part, nl=False)
    else:
        for audit in audits:
            tally.add(audit)
        if output.format is not None:
            title = f"{setup.title} on {click.format_filename(path, shorten=True)}"
            output.write(tally_files(tally, title, explainer.explain)[output.format]())
    if not output.as_json:
        click.echo(tally_text(tally))
    elif output.format is not None:
        click.echo(json_text({"summary": tally.record()}), nl=False)
    if tally.open or tally.notes:
        raise click.exceptions.Exit(UNDECIDED)


def _audits(
    explainer: Explainer, rows: RowFile, scores: RowFile | None, tolerance: float | None, jobs: int
) -> Iterator[Audit]:
    size = max(64, _CELLS_AT_ONCE // max(len(rows.space), 10))
    given: Iterator[Any] = repeat(None) if scores is None else map(np.array, batches(scores, size))
    for points, numbers in zip(batches(rows, size), given, strict=False):
        yield from explainer.audits(rows.space.rows_of(points), numbers, jobs, tolerance)
