"""`fxshap compare`: Kernel SHAP, marginal and conditional scores side by side."""

import click

from fxshap.cli.options import Setup, problem_options
from fxshap.cli.output import Output, output_options
from fxshap.errors import InputError
from fxshap.report.records import csv_text
from fxshap.report.saving import PICTURES, picture_files


@click.command()
@problem_options
@output_options("csv", *PICTURES)
def command(setup: Setup, output: Output) -> None:
    """Put Kernel SHAP beside the exact marginal and conditional scores.

    Flags the features whose sign or rank differs. --distribution is conditional or gaussian.

    \b
    Example:
      fxshap compare model.json --data rows.csv --row 3 -o scores.png
    """
    from fxshap.comparison import compare

    if setup.data is None:
        raise InputError("a comparison needs --data")
    point, options = setup.point, dict(setup.options)
    options["distribution"] = options["distribution"] or "conditional"
    del options["constraints"], options["oracle"]  # they bear on logical queries alone
    result = compare(setup.model, point, **options)
    record = {"prediction": result.prediction, **result.columns}
    record |= {"flipped_signs": result.flipped_signs, "changed_ranks": result.changed_ranks}
    scores = result.to_dict()
    header = ["feature", *next(iter(scores.values()), ())]
    lines = [header, *([name, *line.values()] for name, line in scores.items())]
    output.emit(
        str(result), record, False, csv=lambda: csv_text(lines), **picture_files(result.plot)
    )
