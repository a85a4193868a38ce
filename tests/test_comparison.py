"""Kernel SHAP beside our scores: the call, the command and the churn example."""

import json
import runpy
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import shap
from click.testing import CliRunner

import fxshap as fx
from fxshap.cli import group
from fxshap.comparison import Comparison


def test_churn_example(tmp_path):
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "churn.py"))
    result = example["main"](tmp_path / "churn.png")
    half = (Fraction(result.prediction) - result.conditional.base) / 2
    assert result.conditional == {"occupancy": half, "problems": half}
    assert result.kernel == pytest.approx({n: float(v) for n, v in result.marginal.items()})
    assert result.marginal["occupancy"] * result.marginal["problems"] < 0
    assert len(result.flipped_signs) == 1
    assert result.changed_ranks == ["occupancy", "problems"]
    assert (tmp_path / "churn.png").read_bytes().startswith(b"\x89PNG")


def test_kernel_column_is_the_shap_package_s():
    X = np.random.default_rng(0).normal(size=(6, 13))

    def f(table):
        return np.tanh(table @ np.arange(13) / 20)

    np.random.seed(3)
    theirs = shap.KernelExplainer(f, X[1:]).shap_values(X[0], silent=True)
    before = np.random.get_state()[1].copy()
    ours = fx.compare(f, X[0], X[1:], seed=3, distribution="gaussian").kernel
    np.testing.assert_allclose(list(ours.values()), theirs, atol=1e-9)
    assert (np.random.get_state()[1] == before).all()


def test_differences_within_the_error_are_not_flagged():
    exact = fx.Scores({"a": Fraction(1), "b": Fraction(1, 2)}, 0, "background", "class", {})
    rough = replace(exact, by_name={"a": -0.1, "b": 0.3}, exact=False, error={"a": 0.2, "b": 0.2})
    unsure = Comparison(1, exact, exact, rough)
    assert unsure.flipped_signs == unsure.changed_ranks == []
    sure = Comparison(1, exact, exact, replace(rough, error={"a": 0.01, "b": 0.01}))
    assert (sure.flipped_signs, sure.changed_ranks) == (["a"], ["a", "b"])


def test_samples_serve_only_what_is_too_large():
    X = np.random.default_rng(0).integers(2, size=(20, 24))
    model = fx.formula(" ^ ".join(f"x{i}" for i in range(24)))
    with pytest.raises(fx.LimitError, match="samples"):
        fx.compare(model, X[0], X)
    result = fx.compare(model, X[0], X, samples=20)
    assert (result.marginal.exact, result.conditional.exact) == (True, False)


def test_command(tmp_path):
    (tmp_path / "rows.csv").write_text("a,b\n1,1\n0,0\n0,0\n")
    arguments = ["compare", "a | b & ~b", "--data", str(tmp_path / "rows.csv"), "--row", "0"]
    result = CliRunner().invoke(group, [*arguments, "--json"], catch_exceptions=False)
    assert json.loads(result.stdout)["changed_ranks"] == ["a", "b"]
    for suffix, content in ("csv", b"\nb,0,0,0.3333"), ("svg", b"<svg"):
        path = tmp_path / f"out.{suffix}"
        assert "0.3333" in CliRunner().invoke(group, [*arguments, "-o", str(path)]).stdout
        assert content in path.read_bytes()
