"""Leaving an ensemble's relevancy to one search, which small models would never get to."""

from contextlib import contextmanager
from itertools import repeat

import pytest


def _idle(*_):
    return repeat(None)


_PROBING = {"turns.Turns.search": _idle}
_COMPILED = {"probing.Probing.search": _idle, "_FIRST_TURNS": 0}
_BRANCHING = _COMPILED | {"turns.anneal": _idle}
_SEARCHES = {
    "probing": _PROBING,
    "probing among fewer cells": _PROBING | {"_FIRST_TURNS": 0, "probing._WORK_PER_TURN": 0},
    "probing without gains": _PROBING | {"probing._GAIN_NODES": 0},
    "branching": _BRANCHING,
    "branching among all cells": _BRANCHING | {"_NARROWINGS_PER_TURN": 0},
    "branching in small turns": _BRANCHING | {"turns._WORK_PER_TURN": 1, "turns._FIRST_CHANGES": 1},
    "branching without some gains": _BRANCHING | {"turns._GAIN_NODES": 1000},
    "branching without the goal": _BRANCHING | {"conditions._MOST_NODES": 0},
    "branching without bounds": _BRANCHING | {"conditions._MOST_NODES": 0, "turns._GAIN_NODES": 0},
    "annealing": _COMPILED
    | {"turns.Turns._exhaust": lambda *_: [None] * 60, "turns._WORK_PER_TURN": 1 << 16},
}
EXHAUSTIVE = [name for name in _SEARCHES if name != "annealing"]


@contextmanager
def only(search):
    with pytest.MonkeyPatch.context() as changes:
        changes.setattr("fxshap.logic.relevancy._steer", lambda *_: None)
        for name, value in _SEARCHES[search].items():
            changes.setattr(f"fxshap.oracles.ensemble.pivots.{name}", value)
        yield
