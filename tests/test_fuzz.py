"""Damaged files give a working model or one of our errors, never another exception."""

import os
import random
import re

import pytest
from command import run

import fxshap as fx

ROUNDS = 5 * int(os.environ.get("FXSHAP_EXAMPLES", "40"))
FORMULA = "features(a, b, c); t := ite(a, b, ~c); t ^ atleast(2, a, b, c) -> (2*a + b >= 2) or c"
SAMPLES = {
    "model.formula": FORMULA,
    "model.cnf": "c note\np cnf 3 2\n1 -2 0\n2 3 0\n%\n0\n",
    "c2d.nnf": "nnf 5 4 2\nL 1\nL -1\nL 2\nA 2 1 2\nO 1 2 0 3\n",
    "d4.nnf": "o 1 0\nt 2 0\n1 2 1 0\n1 2 -1 2 0\n",
    "table.csv": 'Title\nid;a;b;y\n1;0;"x";1,5\n2;0;z;2\n3;1;x;2\n4;1;z;1.234,5\n',
    "circuit.json": fx.formula(FORMULA).to_json(),
    "table.json": fx.table([[0, 1, 2], [1, 0.5, "x"]]).to_json(),
}
PIECES = [*'-019.,;"()[]{}~&\n\t\0é', "", "null", "true", "1e999", "9" * 30, "NaN", "[]", "1/0"]


def damaged(text, lots):
    tokens = re.findall(r"\w+|\W", text)
    for _ in range(lots.randint(1, 3)):
        start = lots.randrange(len(tokens))
        tokens[start : start + lots.choice([0, 1, 1, 1, 4])] = [
            lots.choice(lots.choice([PIECES, tokens]))
        ]
    return "".join(tokens)


@pytest.mark.parametrize("name", SAMPLES)
def test_damaged_models(name, tmp_path):
    lots, path, loaded = random.Random(name), tmp_path / name, 0
    for _ in range(ROUNDS):
        path.write_text(damaged(SAMPLES[name], lots), encoding="utf-8")
        try:
            model = fx.load(path)
        except fx.Error:
            continue
        loaded += 1
        point = [model.space.values(position)[0] for position in range(len(model.space))]
        assert fx.explain(model, point).audit().complete
        model.save(tmp_path / "saved.json")
        assert fx.load(tmp_path / "saved.json").predict([point])[0] == model.predict([point])[0]
    assert loaded


def test_damaged_rows(tmp_path):
    lots, path, statuses = random.Random(0), tmp_path / "rows.csv", set()
    for _ in range(ROUNDS):
        path.write_text(damaged('id,a,b,c\n1,1,yes,0\n"2",0,0,1.0\n', lots), encoding="utf-8")
        statuses.add(run("audit", FORMULA, path).status)
    assert statuses == {0, 2}
