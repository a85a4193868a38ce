"""Loading the kernels for tree ensembles, which cannot be interrupted, before any clock runs."""

from functools import cache

import numpy as np

from fxshap.domains import BOOLEAN
from fxshap.models.cells import Cells
from fxshap.models.decision import Decision
from fxshap.models.ensemble import Ensemble
from fxshap.models.inputs import Numbers
from fxshap.models.trees import Trees
from fxshap.space import Space


@cache
def warm_up(background: bool, score: bool, single: bool) -> None:
    """Audit a model of two stumps, in the same way as the real one will be."""
    from fxshap.explainer import explain

    stumps = Trees(
        roots=np.array([0, 3]),
        output=np.zeros(2),
        feature=np.array([0, -1, -1] * 2),
        left=np.array([1, -1, -1, 4, -1, -1]),
        right=np.array([2, -1, -1, 5, -1, -1]),
        cut=np.zeros(6),
        missing_left=np.zeros(6),
        set_at=np.full(6, -1),
        sets=np.zeros(0),
        cover=np.array([2, 1, 1] * 2),
        values=np.array([[0], [-1], [1]] * 2),
    )
    cells = Cells(Space(("x",), (BOOLEAN,)), [Numbers()], [np.array([0.5])])
    model = Ensemble(cells, stumps, np.zeros(1), Decision((0, 1), single=single))
    name, output = "background" if background else "uniform", "score" if score else "class"
    explain(model, [1], data=[[0]], distribution=name, output=output).audit()
