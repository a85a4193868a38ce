"""`fxshap study`: how often the scores of one model mislead on a data set."""

from typing import Any

import click

from fxshap.cli.options import Setup, explainer_options
from fxshap.cli.output import Output, output_options
from fxshap.cli.runs import percent, run_options
from fxshap.errors import InputError
from fxshap.report.findings import counted
from fxshap.report.records import csv_text
from fxshap.report.saving import PICTURES, picture_files
from fxshap.report.text import paragraph, paragraphs, table
from fxshap.values import from_json


@click.command()
@explainer_options
@click.argument("rows_file", metavar="CSV")
@click.option("--fit", is_flag=True, help="MODEL is a kind of model, to be fitted to CSV.")
@click.option("--label", metavar="COLUMN", help="With --fit: what to predict. Default: the last.")
@click.option("--trees", type=int, help="With --fit: how many trees. Default: 50.")
@click.option("--depth", type=int, help="With --fit: their depth. Default: 4.")
@click.option("--test", type=float, help="With --fit: the share held out to study. Default: 0.25.")
@click.option("--top", type=int, default=3, show_default=True, help="How many scores are the top.")
@click.option("--worst", type=click.IntRange(0), default=5, help="How many rows to list.")
@click.option(
    "--shap/--no-shap", default=None, help="Judge the shap package too. Default: if possible."
)
@run_options
@output_options("csv", *PICTURES)
def command(
    setup: Setup,
    rows_file: str,
    fit: bool,
    top: int,
    worst: int,
    shap: bool | None,
    run: dict[str, Any],
    output: Output,
    **fitting: Any,
) -> None:
    """Count the rows of CSV on which exact SHAP, and the shap package, mislead.

    With --fit, MODEL is tree, forest, booster, xgboost or lightgbm. Some rows are held out and
    studied; the others train it, and are SHAP's background. --delta makes it a regressor.
    Each row gets 10 seconds, unless --timeout says otherwise.

    \b
    Examples:
      fxshap study model.json rows.csv --data train.csv
      fxshap study --fit forest loans.csv --label granted --jobs 2 --store loans.jsonl
    """
    from fxshap.experiments import study

    fitting = {name: value for name, value in fitting.items() if value is not None}
    if fit:
        model, rows, options, about = _fitted(setup, rows_file, fitting)
    elif fitting:
        raise InputError(f"--{next(iter(fitting))} goes with --fit")
    else:
        model, options, about = setup.model, setup.options, []
        rows = setup.row_file(rows_file, model.space).rows()
    options = {name: value for name, value in options.items() if value is not None}
    result = study(model, rows, top=top, shap=shap, **options, **run)
    about += [f"{counted(len(rows), 'row')}; fxshap: {result.description}"]
    about += [f"shap: its {result.shap_method}"] if result.shap_method else []
    worst_rows = {whose: result.worst(worst, whose) for whose in result.shares}
    parts = [paragraph(about), _shares_table(result)]
    for whose, lines in worst_rows.items():
        parts += [f"Worst rows for {whose}'s scores", _worst_table(lines)] if lines else []
    summary = {"rows": len(rows), "scores": result.description, "shap_method": result.shap_method}
    output.emit(
        paragraphs(*parts),
        summary | {"top": top, "shares": result.shares, "worst": worst_rows},
        undecided=any(s.undecided for row in result.shares.values() for s in row.values()),
        csv=lambda: csv_text([result.records[0], *(r.values() for r in result.records)]),
        **picture_files(result.plot),
    )


def _fitted(setup: Setup, path: str, settings: dict[str, Any]) -> tuple[Any, Any, Any, list[str]]:
    """The estimator, the rows held out, the explainer's options, and lines about the fit."""
    from fxshap.experiments import fitting
    from fxshap.readers.fitted import read

    frame = fitting.read_frame(path, setup.decimal, setup.ignore)
    regression = setup.delta is not None
    made = fitting.fit(setup.source, frame, regression=regression, seed=setup.seed, **settings)
    setup.model = read(made.model, made.train)  # the other options name its features and classes
    options = setup.options | ({"data": made.train} if setup.data is None else {})
    quality = f"{'R²' if regression else 'accuracy'} {made.score:.3f} on the rows held out"
    about = [f"Fitted {setup.source} to {counted(len(made.train), 'row')}: {quality}"]
    if made.labels is not None and made.labels != list(range(len(made.labels))):
        about += ["Classes: " + ", ".join(f"{n} is {name}" for n, name in enumerate(made.labels))]
    return made.model, made.test, options, about


def _shares_table(result: Any) -> str:
    header, lines = [""], {name: [name] for name in result.shares["fxshap"]}
    lines["in top"] = [f"irrelevant in top {result.top}"]
    for whose, shares in result.shares.items():
        header += [whose, "share", "undecided"]
        for name, share in shares.items():
            lines[name] += [share.yes, percent(share.share), share.undecided]
    return table(header, lines.values(), range(1, len(header)))


def _worst_table(rows: list[dict[str, Any]]) -> str:
    header = ["row", "prediction", "irrelevant feature", "its rank", "irrelevant weight", "issues"]
    lines = [
        [
            r["row"],
            from_json(r["prediction"]),
            r["feature"],
            r["rank"],
            percent(r["weight"]),
            " ".join(r["issues"]),
        ]
        for r in rows
    ]
    return table(header, lines, {0, 3, 4})
