"""The paper's regression models for other parameters, and the commands that show them."""

import math
from fractions import Fraction
from unittest.mock import patch

import pytest
from command import done, refused, run
from hypothesis import given, settings
from hypothesis import strategies as st

import fxshap as fx
from fxshap import families


def test_every_claim_holds():
    found = done("paper", "--json").json
    sources = {name.strip() for claim in found["claims"] for name in claim["source"].split(",")}
    wanted = {f"{kind} {n}" for kind in ("Example", "Proposition") for n in range(1, 11)}
    assert found["holds"] and sources >= wanted | {f"Table {n}" for n in (1, 2, 3, 5)}


def test_a_mismatch_fails_the_command():
    with (
        patch("fxshap.paper.boolean.claims", return_value=[]),
        patch("fxshap.paper.regression.discontinuous", families.lipschitz),
    ):
        result = run("paper")
    assert result.status == 1 and "MISMATCH  Table 5" in result.out


@settings(max_examples=10)
@given(st.fractions(-20, 20, max_denominator=50).filter(bool), st.integers(0, 3))
def test_any_alpha(alpha, order):
    smooth, smoothest = families.smooth(alpha, order), families.smooth(alpha)
    for problem in families.tabular(alpha), families.lipschitz(alpha), smooth, smoothest:
        assert problem.shap() == {"x1": 0, "x2": alpha}
        assert problem.relevant() == {"x1"}
    assert (
        order <= smooth.model.differentiability() < smoothest.model.differentiability() == math.inf
    )


@pytest.mark.parametrize("domain", [3, ["a", "b", "c", "d"], (-1, Fraction(1, 3))])
@pytest.mark.parametrize("issue", ["I4", "I5", "I6"])
def test_lifting_keeps_scores_and_explanations(issue, domain):
    member = families.generate(issue, 6, seed=2)
    lifted = families.lift(member, domain)
    assert lifted.shap() == member.shap()
    assert set(lifted.axps()) == set(member.axps())


def test_the_surface_shows_the_model_and_the_instance():
    ax = fx.plot.surface(families.discontinuous())
    heights = ax.collections[0].get_array()
    assert (heights[0, 0], heights[-1, 0], heights[0, -1]) == (-2.5, 2.5, 1.5)
    assert ax.lines[0].get_xydata().tolist() == [[1, 1]]
    labelled = fx.function(
        lambda a, b: "yes" if a == "p" and b else "no", {"a": ["p", "q"], "b": [0, 2]}
    )
    ax = fx.plot.surface(fx.explain(labelled, ["q", 2]), solid=True)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["p", "q"]


def test_piecewise_files(tmp_path):
    text = "# dose\nx in [0, 2]\nform in {pill, 'a b'}\n"
    text += "x^2 / 2 if x <= 1\n  and form == pill\n0.1 otherwise"
    (path := tmp_path / "model.pieces").write_text(text)
    done("encode", path, "-o", tmp_path / "model.json")
    for model in fx.load(path), fx.load(tmp_path / "model.json"):
        assert model.predict([[1, "pill"], [1, "a b"]]).tolist() == [0.5, Fraction(1, 10)]
    done("surface", path, "-i", "1,pill", "-o", tmp_path / "map.png")
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")
    path.write_text("x in [0, 2]\nx if x < 1\n1 if x > 1")
    assert "no condition holds at x = 1" in refused("explain", path, "-i", "0")
    path.write_text("x in [0, 2]\n\nx * y otherwise")
    assert "line 3" in refused("explain", path, "-i", "0")
