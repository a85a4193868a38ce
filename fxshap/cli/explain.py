from typing import Any

import click

from fxshap.cli import arguments
from fxshap.cli.options import Setup, problem_options, scores_options
from fxshap.cli.output import Output, output_options
from fxshap.errors import InputError
from fxshap.report import text
from fxshap.report.case import (
    EXPLANATIONS_LISTED,
    RANKED_FEATURES,
    Case,
    Questions,
    answers,
    full_audit,
)
from fxshap.report.saving import FORMATS, PICTURES, case_files
from fxshap.space import Space
from fxshap.values import rational


@click.command()
@problem_options
@click.option("--order", metavar="NAMES", help="Features wanted in the explanations, best first.")
@click.option("--smallest", is_flag=True, help="Find explanations of the fewest features.")
@click.option("--costs", metavar="NAME=C,...", help="Find the cheapest; other features cost 1.")
@click.option("--widen", is_flag=True, help="Widen the rule to the largest ranges that hold.")
@click.option("--with", "holding", metavar="NAME", help="Find an AXp that holds this feature.")
@click.option("--all", "every", is_flag=True, help="List all AXps and all CXps.")
@click.option(
    "--limit",
    type=click.IntRange(1, 10**9),
    default=EXPLANATIONS_LISTED,
    metavar="N",
    help=f"The most that --all lists. Default: {EXPLANATIONS_LISTED}.",
)
@click.option(
    "--adversarial",
    "norm",
    type=click.Choice(["0", "1", "2", "inf"]),
    help="Find a closest adversarial example under this norm.",
)
@click.option("--fixed", metavar="NAMES", help="Features that the example must leave alone.")
@click.option("--epsilon", metavar="NUMBER", help="The farthest that the example may be.")
@click.option("--verify", is_flag=True, help="Prove the explanations again with another oracle.")
@click.option(
    "--rankings/--no-rankings",
    default=None,
    help=f"nuSHAP and FFA. Default: up to {RANKED_FEATURES} features, and for pages or plots.",
)
@click.option("--no-audit", is_flag=True, help="Leave out relevancy, SHAP and the issues.")
@scores_options
@output_options(*FORMATS)
def command(
    setup: Setup,
    output: Output,
    rankings: bool | None,
    no_audit: bool,
    scores: str | None,
    tolerance: float | None,
    **asked: Any,
) -> None:
    """Explain one prediction, and audit its SHAP scores.

    MODEL is a model file, or a formula in quotes.

    \b
    Examples:
      fxshap explain "a & (b | ~c)" --instance 1,1,0
      fxshap explain "a & (b | ~c)" -i a=1,b=1,c=0 --all --json
      fxshap explain model.json --data rows.csv --row 3 --widen -o report.html
    """
    if no_audit and (scores or output.format in ("csv", *PICTURES)):
        raise InputError("--scores, CSV files and pictures need the audit; drop --no-audit")
    questions = _questions(setup.model.space, **asked)
    given = None if scores is None else setup.score_file(scores).point(setup.row or 0)
    problem = setup.problem
    problem.sample  # noqa: B018 - a missing delta is an error before anything is printed
    case = Case(problem.instance, problem.prediction)
    output.show(text.prediction_text(problem.prediction))
    for answer in answers(problem, questions):
        case.answers.append(answer)
        output.show("\n" + text.answer_text(answer))
    if not no_audit:
        if rankings is None and output.format in ("html", *PICTURES):
            rankings = True
        case.audit = full_audit(problem, given, tolerance, rankings)
        output.show("\n" + text.audit_body(case.audit))
    title = setup.title + ("" if setup.row is None else f", row {setup.row}")
    output.finish(text.case_text(case), case.record(), not case.complete, **case_files(case, title))


def _questions(
    space: Space, order: str | None, costs: str | None, fixed: str | None, norm: Any, **others: Any
) -> Questions:
    if norm is None and (fixed or others["epsilon"]):
        raise InputError("--fixed and --epsilon belong to --adversarial")
    if order and (costs or others["smallest"]) and not others["widen"]:
        raise InputError("--order does not steer a smallest explanation; use --costs")
    wanted, kept = (list(map(space.own_name, arguments.items(t or ""))) for t in (order, fixed))
    others["holding"] = others["holding"] and space.own_name(others["holding"])
    space.mask([*wanted, *kept, *filter(None, [others["holding"]])])  # refuses unknown names
    prices = arguments.pairs(space, arguments.items(costs or ""), "--costs")
    for what, number in [
        ("--epsilon", others["epsilon"] or 0),
        *(("--costs", c) for c in prices.values()),
    ]:
        if rational(number, what) < 0:
            raise InputError(f"{what} must not be negative")
    return Questions(
        order=wanted or None,
        costs=prices or None,
        fixed=kept,
        norm=norm if norm in (None, "inf") else int(norm),
        **others,
    )
