"""A model of two numeric features as a heat map or a surface, with the instance marked."""

import itertools
import math
from fractions import Fraction
from typing import Any

import numpy as np

from fxshap.domains import Finite
from fxshap.errors import InputError
from fxshap.plot.style import COLOURS, axes, literal, pyplot
from fxshap.problem import Problem
from fxshap.space import Space
from fxshap.values import Value, approximately, is_number, rational, show

_STEPS = 121
_MOST_TICKS = 12


def surface(problem: Problem, ax: Any = None, solid: bool = False) -> Any:
    """A heat map or, if `solid` or on 3D axes, a surface. Labels are drawn by their positions."""
    if not isinstance(problem, Problem) or len(problem.space) != 2:
        raise InputError("only the problem of a model with two features can be drawn as a surface")
    space, classes = problem.space, problem.model.classes
    values = [_grid(space, position) for position in range(2)]
    outputs = problem.model.outputs(space.rows_of(list(itertools.product(*values)))).tolist()
    labels = None if classes is None or all(map(is_number, classes)) else classes
    height = float if labels is None else labels.index
    heights = np.reshape(list(map(height, outputs)), list(map(len, values))).T
    x, y = ([_place(space, i, value) for value in values[i]] for i in range(2))
    own = [_place(space, i, value) for i, value in enumerate(problem.point)]
    if ax is None and solid:
        figure = pyplot().figure(figsize=(7, 5.5), layout="constrained")
        ax = figure.add_subplot(projection="3d", azim=-150)
    ax = axes(ax, 6.5, 5)
    if ax.name == "3d":
        ax.computed_zorder = False  # or the surface would hide the instance
        drawn = ax.plot_surface(*np.meshgrid(x, y), heights, cmap="viridis", linewidth=0)
        own.append(height(problem.prediction))
    else:
        drawn = ax.pcolormesh(x, y, heights, cmap="viridis", shading="nearest", rasterized=True)
    shown = problem.prediction
    text = f"the instance: {approximately(shown) if labels is None else literal(show(shown))}"
    look = {"color": COLOURS["irrelevant"], "markeredgecolor": "white", "markersize": 10}
    ax.plot(*own, "o", label=text, zorder=5, **look)
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), frameon=False)
    bar = ax.figure.colorbar(drawn, ax=ax, label="output", shrink=0.8, pad=0.08)
    if labels is not None:
        bar.set_ticks(range(len(labels)), labels=[literal(show(label)) for label in labels])
    for position, (axis, places) in enumerate([(ax.xaxis, x), (ax.yaxis, y)]):
        axis.set_label_text(literal(space.names[position]))
        if isinstance(space.domains[position], Finite):
            step = math.ceil(len(places) / _MOST_TICKS)
            axis.set_ticks(places[::step], [literal(show(v), 16) for v in values[position][::step]])
    return ax


def _grid(space: Space, position: int) -> list[Value]:
    domain = space.domains[position]
    if isinstance(domain, Finite):
        return list(domain.values)
    if math.isinf(domain.high - domain.low):
        raise InputError(f"{space.names[position]!r} has no bounds; give them in `domains`")
    low, high = rational(domain.low), rational(domain.high)
    return [low + (high - low) * Fraction(step, _STEPS - 1) for step in range(_STEPS)]


def _place(space: Space, position: int, value: Value) -> float:
    place = float(space.domains[position].encode(value))
    if place != place:
        raise InputError(f"{space.names[position]!r} is missing, so it has no place in the picture")
    return place
