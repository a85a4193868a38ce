"""Reports and plots say what the audit found, and users' text stays text in all of them."""

import csv
import itertools
import json
import sys
from fractions import Fraction
from html.parser import HTMLParser

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.colors import to_hex

import fxshap as fx
from fxshap.report import findings, save, tally
from fxshap.report.tally import Tally
from fxshap.report.text import table

I5 = fx.formula("x4 & exactly(1, ~x1, ~x2, ~x3)", ["x1", "x2", "x3", "x4"])
POINTS = list(itertools.product((0, 1), repeat=4))
AWKWARD = ["<script>alert(1)</script>", '=HYPERLINK("x")', "$\\frac{$ [red]", "\x1b[2J{{ 7*7 }}\n"]


@pytest.fixture(autouse=True)
def without_leftover_figures():
    yield
    plt.close("all")


@pytest.fixture
def awkward():
    labels = np.array(["@SUM(1)", "<img src=x>"])
    return fx.Explainer(fx.table(labels[I5.truth_table().astype(int)], AWKWARD))


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, text):
        self.text += text


def test_names_stay_text_in_pages(awkward, tmp_path):
    why = awkward.explain([1, 1, 1, 1])
    pages = [one._repr_html_() for one in (why, why.audit(), why.shap(), why.axp(), why.cxp())]
    for result in (why, why.audit(), awkward.audits(POINTS)):
        save(result, tmp_path / "page.html", title=AWKWARD[0])
        pages.append((tmp_path / "page.html").read_text(encoding="utf-8"))
    for page in map(Parsed, pages):
        assert not page.tags & {"script", "img"} and not page.attributes & {"src", "href"}
        assert any(name in page.text for name in AWKWARD) and "\x1b" not in page.text


def test_names_stay_text_in_csv_and_the_terminal(awkward, tmp_path):
    for result in (awkward.explain([1, 1, 1, 1]), list(awkward.audits(POINTS))):
        save(result, tmp_path / "found.csv")
        cells = {
            c for row in csv.reader((tmp_path / "found.csv").read_text().splitlines()) for c in row
        }
        assert any(cell.startswith("'=HYPERLINK") for cell in cells)
        assert not any(cell.startswith(("=", "@", "+")) for cell in cells)
        assert any(cell.startswith("-0.1") for cell in cells)
        save(result, tmp_path / "found.txt")
        text = (tmp_path / "found.txt").read_text()
        assert "\x1b" not in text and "\\x1b[2J{{ 7*7 }}\\n" in text


def test_names_survive_json_and_smtlib(awkward, tmp_path):
    import z3

    save(awkward.explain([1, 1, 1, 1]), tmp_path / "found.json")
    assert list(json.loads((tmp_path / "found.json").read_text())["instance"]) == AWKWARD
    hostile = fx.table([[0, 1], [1, 1]], ["a|) (assert false) (", "\n(assert false)"])
    solver = z3.Solver()
    solver.from_string(hostile.to_smt())
    assert solver.check() == z3.sat


@pytest.mark.parametrize("suffix", ["png", "svg", "pdf"])
def test_pictures_of_awkward_names_are_the_same_every_time(awkward, tmp_path, suffix):
    paths = [tmp_path / f"{n}.{suffix}" for n in range(2)]
    for path in paths:
        save(awkward.explain([1, 1, 1, 1]), path)
    assert paths[0].read_bytes() == paths[1].read_bytes()
    assert not plt.get_fignums()


def test_the_central_plot():
    _, mine = plt.subplots()
    ax = fx.plot.audit(fx.explain(I5, [1, 1, 1, 1]), mine)
    assert ax is mine
    assert ax.get_yticklabels()[0].get_text() == "x4 = 1"
    assert [bar.get_width() for bar in ax.patches] == [11 / 64, *[-23 / 192] * 3]
    colours = [findings.COLOURS[status] for status in ["irrelevant", *["necessary"] * 3]]
    assert [to_hex(bar.get_facecolor()) for bar in ax.patches] == colours
    assert ax.texts[0].get_text() == "I1 I2 I5"
    assert [bar.get_width() for bar in ax.figure.axes[1].patches] == [0, *[1 / 3] * 3]


def test_plots_of_a_frame_and_of_audits_agree():
    explainer = fx.Explainer(I5)
    frame = explainer.audit(POINTS)
    rates, cells = fx.plot.overview(frame)
    assert [bar.get_width() for bar in rates.patches] == [
        100 * frame[f"I{n}"].mean() for n in range(1, 7)
    ]
    again = fx.plot.feature_map(explainer.audits(POINTS))
    assert (cells.images[0].get_array() == again.images[0].get_array()).all()
    row = [label.get_text() for label in again.get_yticklabels()].index("x4")
    assert again.images[0].get_array()[row, 15] == tally.TOP


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(fx.MissingExtra, match=r"\[plot\]"):
        fx.plot.scores(fx.explain(I5, [1, 1, 1, 1]).shap())


def test_a_short_list_keeps_the_witnesses():
    model = fx.formula(" | ".join(f"a{n} & b{n}" for n in range(30)))
    audit = fx.explain(model, [1, 1] + [1, 0] * 29).audit()
    shown = findings.ranked(audit, 5)
    assert len(shown) == 5 and all(names[0] in shown for names in audit.issues.values())
    assert "and 20 more features" in str(audit)


def test_the_map_samples_evenly_while_counts_cover_all(monkeypatch):
    monkeypatch.setattr(tally, "MAP_ROWS", 32)
    audits = list(fx.Explainer(fx.formula("a | b")).audits([[1, 0], [0, 1]]))
    summary = Tally.of(audits * 500)
    assert (summary.rows, summary.stride, len(summary.map)) == (1000, 32, 32)
    assert len({column.tobytes() for column in summary.map}) == 2
    assert [one.relevant for one in summary.standings()] == [500, 500]
    assert (summary.share(999), summary.share(1000), summary.share(0)) == ("99.9%", "100%", "0%")


def test_a_notebook_shows_why_a_problem_has_no_audit():
    from sklearn.tree import DecisionTreeRegressor

    why = fx.explain(DecisionTreeRegressor().fit([[0], [1]], [0.0, 1.0]), [1])
    assert "delta" in why._repr_html_()


def test_wide_letters_keep_columns_aligned():
    assert table(["a", "b"], [["年齢", 1], ["x", 22]], [1]).splitlines()[2:] == [
        "年齢   1",
        "x     22",
    ]


def test_the_text_says_each_issue_once():
    audit = fx.families.tabular(1).audit()
    assert len(audit.issues) > 1
    for issue, sentence in audit.sentences().items():
        (line,) = [line for line in str(audit).splitlines() if sentence in line]
        assert issue in line


def test_a_regressor_is_not_said_to_have_a_class():
    assert "class" not in str(fx.families.lipschitz(1).audit())


def test_a_long_fraction_prints_as_a_decimal_and_stays_exact():
    outputs = [Fraction(1, 3), Fraction(2**60 + 1, 3 * 2**59), Fraction(1234567891, 10**9)]
    changes = [fx.explain(fx.table([0, output]), [0], delta=0).cxp() for output in outputs]
    printed = [str(change).split(" TO GET ")[1].split(" instead")[0] for change in changes]
    assert printed == ["1/3", "about 0.666666666666667", "1.234567891"]
    assert [change.outcome for change in changes] == outputs
