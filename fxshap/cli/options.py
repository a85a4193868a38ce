"""The options that name a model, its explainer and an instance. They reach a command as `setup`."""

import os
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, wraps
from typing import Any

import click

from fxshap.cli import arguments
from fxshap.cli.output import Command
from fxshap.domains import Finite, Floats
from fxshap.engines import OUTPUTS
from fxshap.errors import InputError, listed
from fxshap.explainer import Explainer
from fxshap.files import read_text
from fxshap.models.base import Model
from fxshap.oracles import CHOICES
from fxshap.problem import Problem
from fxshap.readers.spreadsheet.layout import Sheet
from fxshap.readers.spreadsheet.rows import RowFile, open_sheet, scores_space
from fxshap.shapley.distribution import NAMES
from fxshap.space import Point, Space
from fxshap.values import MISSING

_ANY_TEXT = Finite((MISSING,), open=True)


@dataclass
class Setup:
    """The options as typed. Each file is read when it is first needed."""

    source: str
    trust_pickle: bool = False
    data: str | None = None
    weights: str | None = None
    distribution: str | None = None
    probability: Sequence[str] = ()
    scored: str | None = None
    target: str | None = None
    delta: str | None = None
    domain: Sequence[str] = ()
    constraints: str | None = None
    oracle: str = "auto"
    timeout: float | None = None
    samples: int | None = None
    seed: int = 0
    decimal: str | None = None
    ignore: Sequence[str] = ()
    instance: str | None = None
    rows: str | None = None
    row: int | None = None
    _sheets: dict[str, Sheet] = field(default_factory=dict)

    @cached_property
    def model(self) -> Model:
        """A model that was fitted without feature names takes those of the CSV header."""
        model = arguments.read_model(self.source, self.trust_pickle, self._texts)
        path = self.data or self.rows
        if model.space.named or path is None:
            return model
        names = self.row_file(path, model.space).names
        return model if names is None else model.renamed(names)

    def _texts(self, names: Sequence[str]) -> dict[str, Sequence[str]]:
        """The columns of `--data` as text, for a model file that leaves their kinds open."""
        path, space = self.data or self.rows, Space(tuple(names), (_ANY_TEXT,) * len(names))
        if path is None or not os.path.isfile(path):  # a pipe is kept for the rows themselves
            return {}
        try:
            rows = list(RowFile(open_sheet(path, space, self.decimal), space))
        except InputError:  # said better once the features are known
            return {}
        return dict(zip(names, zip(*rows, strict=True), strict=True))

    def row_file(self, path: str, space: Space) -> RowFile:
        ignored = [*self.ignore, *([self.weights] if self.weights else [])]
        return RowFile(self._sheet(path, space), space, ignored)

    def _sheet(self, path: str, space: Space) -> Sheet:
        """Each file is opened once, since it may be a pipe."""
        if path not in self._sheets:
            self._sheets[path] = open_sheet(path, space, self.decimal)
        return self._sheets[path]

    def score_file(self, path: str) -> RowFile:
        return self.row_file(path, scores_space(self.model.space))

    @property
    def title(self) -> str:
        """The model's name in a report."""
        if arguments.is_file_name(self.source):
            return click.format_filename(self.source, shorten=True)
        return textwrap.shorten(self.source, 100)

    @cached_property
    def options(self) -> dict[str, Any]:
        """The keyword arguments of `Explainer`."""
        space, constraints = self.model.space, self.constraints
        if constraints is not None and arguments.is_file_name(constraints):
            constraints = constraints if constraints in space.positions else read_text(constraints)
        texts = arguments.pairs(space, self.domain, "--domain")
        domains, data = {name: arguments.domain(text) for name, text in texts.items()}, None
        if self.data is not None:
            data = (file := self.row_file(self.data, space)).rows()
            domains = {name: [False, True] for name in file.booleans()} | domains
        return {
            "data": data,
            "weights": self._row_weights(),
            "distribution": self._chosen_distribution(),
            "output": self.scored,
            "target": None if self.target is None else arguments.target(self.model, self.target),
            "delta": self.delta,
            "domains": domains,
            "constraints": constraints,
            "oracle": self.oracle,
            "timeout": self.timeout,
            "samples": self.samples,
            "seed": self.seed,
        }

    @cached_property
    def explainer(self) -> Explainer:
        return Explainer(self.model, **self.options)

    @cached_property
    def point(self) -> Point:
        """The instance, from `--instance` or from `--row`."""
        space, path = self.model.space, self.rows or self.data
        if (self.instance is None) == (self.row is None):
            raise InputError(
                f"give either --instance, with values for {listed(space.names)}, "
                "or --row with --data or --rows"
            )
        if self.instance is not None:
            return arguments.instance(space, self.instance)
        if path is None or self.row is None:
            raise InputError("--row needs a file to take it from: --data or --rows")
        return self.row_file(path, space).point(self.row)

    @cached_property
    def problem(self) -> Problem:
        point = self.point  # a slip in it shows before the data are read
        return self.explainer.explain(point)

    def _row_weights(self) -> list[float] | None:
        if self.weights is None:
            return None
        if self.data is None:
            raise InputError("--weights names a column of --data, which is not given")
        space = Space((self.weights,), (Floats(0),))
        column = RowFile(self._sheet(self.data, self.model.space), space)
        return [weight for (weight,) in column]

    def _chosen_distribution(self) -> Any:
        if not self.probability:
            return self.distribution
        if self.distribution is not None:
            raise InputError("give either --distribution or --probability, not both")
        space = self.model.space
        given = arguments.pairs(space, self.probability, "--probability")
        return {name: arguments.marginal(space, name, text) for name, text in given.items()}


def _one_of(choices: Sequence[str]) -> click.Choice[str]:
    return click.Choice(choices, case_sensitive=False)


_MODEL = [
    click.argument("source", metavar="MODEL"),
    click.option("--trust-pickle", is_flag=True, help="Open a pickle, which runs any code in it."),
]
_INSTANCE = [
    click.option("-i", "--instance", metavar="VALUES", help="As 1,1,0 or as a=1,b=1,c=0."),
    click.option(
        "--row",
        type=click.IntRange(0),
        metavar="N",
        help="Take this row of --rows, or else of --data. The first is 0.",
    ),
    click.option("--rows", metavar="CSV", help="Rows for --row that are not the background."),
]
_EXPLAINER = [
    click.option("--data", metavar="CSV", help="Rows that SHAP's distribution comes from."),
    click.option("--weights", metavar="COLUMN", help="The column of --data that weighs its rows."),
    click.option(
        "--distribution",
        type=_one_of(NAMES),
        metavar="NAME",
        help=f"{', '.join(NAMES)}. Default: background with --data, path for trees, else uniform.",
    ),
    click.option(
        "--probability",
        multiple=True,
        metavar="NAME=P",
        help="An independent feature's probabilities: a=1/4 or size=S:0.2,L:0.8. Repeatable.",
    ),
    click.option(
        "--output",
        "scored",
        type=_one_of(OUTPUTS),
        help="What SHAP explains. Default: score for trained models, else class.",
    ),
    click.option("--target", metavar="CLASS", help="The class that SHAP explains."),
    click.option("--delta", metavar="NUMBER", help="How far a regressor's output may move."),
    click.option(
        "--domain",
        multiple=True,
        metavar="NAME=VALUES",
        help="Narrow a feature: dose=0..2.5, age=18:99 (whole numbers) or size=S,M,L. Repeatable.",
    ),
    click.option(
        "--constraints", metavar="FORMULA", help="What every possible point obeys; text or a file."
    ),
    click.option("--oracle", type=_one_of(CHOICES), default="auto", help="The solver to use."),
    click.option("--timeout", type=float, metavar="SECONDS", help="The limit for each query."),
    click.option("--samples", type=int, metavar="N", help="Estimate SHAP from this many draws."),
    click.option("--seed", type=int, default=0, metavar="N", help="The seed of estimates."),
    click.option(
        "--decimal", type=click.Choice([".", ","]), help="The decimal mark of the CSV files."
    ),
    click.option(
        "--ignore", multiple=True, metavar="COLUMN", help="Leave out a CSV column. Repeatable."
    ),
]


def _gathering(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_setup(**given: Any) -> Any:
            ours = {name: given.pop(name) for name in names}
            return command(setup=Setup(**ours), **given)

        earlier = len(getattr(command, "__click_params__", ()))
        decorated: Any = with_setup
        for decorator in reversed(decorators):
            decorated = decorator(decorated)
        names = [parameter.name for parameter in decorated.__click_params__[earlier:]]
        return decorated

    return decorate


export_options = _gathering(
    *_MODEL,
    click.option("--data", metavar="CSV", help="Rows that show what a model file leaves open."),
)
"""For `setup.model` alone."""

explainer_options = _gathering(_MODEL[0], *_EXPLAINER, _MODEL[1])
"""MODEL and every option of `Explainer`, for `setup.explainer` and `setup.options`."""

problem_options = _gathering(_MODEL[0], *_INSTANCE, *_EXPLAINER, _MODEL[1])
"""Those, and an instance, for `setup.point` and `setup.problem`."""


def scores_options(command: Command) -> Command:
    """Pass `scores`, the file of another tool's scores, and `tolerance`."""
    scores = click.option("--scores", metavar="CSV", help="Judge these scores instead of ours.")
    tolerance = click.option(
        "--tolerance",
        type=click.FloatRange(0),
        metavar="NUMBER",
        help="Scores this close are equal. Default: 0 if exact, else 1e-6 of the largest.",
    )
    return scores(tolerance(command))
