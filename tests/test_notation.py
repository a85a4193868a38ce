"""Text that could be read in two ways gets the usual reading, or an error."""

import itertools
from fractions import Fraction

import pytest

import fxshap as fx

DOMAINS = {"x": (-2, 2), "y": (-2, 2), "n": range(4), "size": ["S", "L"], "on": [0, 1]}


def holds(condition, name, values):
    model = fx.piecewise([("1", condition), ("0", "otherwise")], DOMAINS)
    row = {"x": 0, "y": 1, "n": 0, "size": "S", "on": 0}
    return model.predict([row | {name: value} for value in values]).tolist()


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("x in [0, 1]", [0, 1, 1, 1, 0]),
        ("not x in [-2, 1/2]", [0, 0, 0, 1, 1]),
        ("x + y in [1, 2]", [0, 1, 1, 1, 0]),
        ("band := [0, 1]; x in band", [0, 1, 1, 1, 0]),
        ("x in {0, 1}", [0, 1, 0, 1, 0]),
        ("x in {1}", [0, 0, 0, 1, 0]),
        ("[x > 0] & atleast(1, [x < 1, on])", [0, 0, 1, 0, 0]),
        ("x<-1", [1, 0, 0, 0, 0]),
        ("x <- 1", [1, 0, 0, 0, 0]),
        ("x<-y", [1, 0, 0, 0, 0]),
    ],
)
def test_conditions(condition, expected):
    assert holds(condition, "x", [-2, 0, 0.5, 1, 1.5]) == expected


def test_a_range_means_the_same_in_declarations_conditions_and_constraints(tmp_path):
    (path := tmp_path / "band.pieces").write_text("x in [0, 2]\n1 if x in [0, 1]\n0 otherwise")
    model = fx.load(path)
    assert fx.explain(model, [0.5]).expected([]) == Fraction(1, 2)
    assert fx.explain(model, [0.5], constraints="x in [0, 1]").axp() == set()
    assert holds("n in [0, 2]", "n", range(4)) == [1, 1, 1, 0]


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        *((f"x in {text}", "braces") for text in ("(0, 1)", "[0, 1, 2]", "[1]", "[0, y]")),
        ("size in [S, L]", "braces"),
        ("size in [0, 1]", "has labels"),
        ("x in [1, 0]", "empty"),
        ("x in (0, 1]", "unexpected"),
        ("on<-x>0", "no arrow"),
        ("x > 0 <- y > 0", "no arrow"),
    ],
)
def test_doubtful_conditions(condition, message):
    with pytest.raises(fx.InputError, match=message):
        holds(condition, "x", [0])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *(
            (text, "leave out `f =`")
            for text in ("f = a & b", "f = ~a", "f = 2*a + b >= 2", "t := a | b; f = (t & c)")
        ),
        *((text, "no arrow") for text in ("a <- b", "a<-b", "(a | c) <- b")),
    ],
)
def test_doubtful_formulas(text, message):
    with pytest.raises(fx.InputError, match=message):
        fx.formula(text)


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("a = b", lambda a, b: a == b),
        ("a = 0 & b", lambda a, b: not a and b),
        ("a = b & c = 0", lambda a, b, c: a == b and not c),
        ("a = b | a", lambda a, b: a == b or a),
        ("a == b & c", lambda a, b, c: a == b and c),
        ("features(a, b, c); a = b & c", lambda a, b, c: a == b and c),
        ("a - 2 < -b", lambda a, b: a + b < 2),
    ],
)
def test_comparisons_stay_comparisons(text, meaning):
    model = fx.formula(text)
    points = list(itertools.product((0, 1), repeat=len(model.features)))
    assert model.predict(points).tolist() == [meaning(*point) for point in points]
