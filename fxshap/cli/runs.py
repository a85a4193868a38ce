"""The options of a long run. They reach a command as `run`, keywords for an experiment."""

import sys
from functools import wraps
from pathlib import Path
from typing import Any

import click

from fxshap.cli.output import Command
from fxshap.errors import InputError


def run_options(command: Command) -> Command:
    @click.option("-j", "--jobs", type=int, default=1, help="Workers; -1 for all cores.")
    @click.option("--store", metavar="FILE", help="Keep results here as they come, and resume.")
    @click.option(
        "--progress/--no-progress", default=None, help="Show a bar. Default: on a terminal."
    )
    @wraps(command)
    def with_run(jobs: int, store: str | None, progress: bool | None, **others: Any) -> Any:
        out = click.get_current_context().params.get("out")
        if out is not None and store is not None and out.resolve() == Path(store).resolve():
            raise InputError(f"--store and -o both name {out}; give each its own file")
        shown = sys.stderr.isatty() if progress is None else progress
        return command(run={"n_jobs": jobs, "path": store, "progress": shown}, **others)

    return with_run


def percent(share: float | None) -> str:
    """One decimal, or as many more as it takes not to round to none or all."""
    if share is None:
        return "-"
    digits = 1
    while 0 < share < 1 and round(100 * share, digits) in (0, 100):
        digits += 1
    return f"{share:.{digits}%}"
