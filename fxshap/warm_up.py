"""Loading the kernels for tree ensembles, which cannot be interrupted, before any clock runs."""

from functools import cache

import numpy as np

from fxshap.models.cells import Cells
from fxshap.models.decision import Decision
from fxshap.models.ensemble import Ensemble
from fxshap.models.inputs import Numbers
from fxshap.models.trees import Trees
from fxshap.space import Space


@cache
def warm_up(background: bool, score: bool, single: bool) -> None:
    """Audit three stumps as the real model will be. The third needs a proof of irrelevance."""
    from fxshap.explainer import explain

    stumps = Trees(
        roots=np.array([0, 3, 6]),
        output=np.zeros(3),
        feature=np.array([0, -1, -1, 1, -1, -1, 2, -1, -1]),
        left=np.array([1, -1, -1, 4, -1, -1, 7, -1, -1]),
        right=np.array([2, -1, -1, 5, -1, -1, 8, -1, -1]),
        cut=np.zeros(9),
        missing_left=np.zeros(9),
        set_at=np.full(9, -1),
        sets=np.zeros(0),
        cover=np.array([2, 1, 1] * 3),
        values=np.array([[0], [-2], [4], [0], [-2], [4], [0], [0], [1]]),
    )
    cells = Cells(Space.boolean(["x", "y", "z"]), [Numbers()] * 3, [np.array([0.5])] * 3)
    model = Ensemble(cells, stumps, np.zeros(1), Decision((0, 1), single=single))
    name, output = "background" if background else "uniform", "score" if score else "class"
    explain(model, [1] * 3, data=[[0] * 3], distribution=name, output=output).audit()
