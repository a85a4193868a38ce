"""`fxshap surface`: draw a model of two features."""

import click

from fxshap.cli.options import Setup, problem_options
from fxshap.cli.output import Output, output_options
from fxshap.errors import InputError
from fxshap.report.saving import PICTURES
from fxshap.report.text import prediction_text


@click.command()
@problem_options
@click.option("--solid", is_flag=True, help="Draw a 3D surface, not a heat map.")
@output_options(*PICTURES)
def command(setup: Setup, output: Output, solid: bool) -> None:
    """Draw a model of two features, with the instance marked.

    \b
    Example:
      fxshap surface examples/lipschitz.pieces --instance 1,1 --solid -o surface.png
    """
    from fxshap.plot import surface
    from fxshap.plot.style import figure_bytes

    if (suffix := output.format) not in PICTURES:
        raise InputError(f"name the picture with -o, ending in .{', .'.join(PICTURES)}")
    problem = setup.problem
    picture = figure_bytes(surface(problem, solid=solid).figure, suffix)
    record = {"instance": problem.instance, "prediction": problem.prediction}
    output.emit(prediction_text(problem.prediction), record, False, **{suffix: lambda: picture})
