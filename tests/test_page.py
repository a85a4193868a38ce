"""The pages as a browser lays them out."""

import json
import os
import re
import shutil
import subprocess
from html import escape

import numpy as np
import pytest

import fxshap as fx
from fxshap.report import save

BROWSER = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]

# A page forbids scripts, so one around it does the measuring.
MEASURE = """
<script>
function measure(frame) {
  const page = frame.contentDocument, all = (query) => [...page.querySelectorAll(query)];
  const height = page.documentElement.scrollHeight;
  all("details").forEach((folded) => (folded.open = true));
  document.body.textContent = JSON.stringify({
    height,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    verdict: all(".verdict")[0].innerText,
    rules: all(".rule").map((rule) => rule.innerText.trim()),
    bars: all(".features tr td:nth-child(4) i:first-child")
      .map((i) => i.getBoundingClientRect().width),
    strips: all(".map svg").map((strip) => strip.getBoundingClientRect().width),
    foreign: all("script, img").length,
  });
}
</script>
"""

pytestmark = pytest.mark.skipif(BROWSER is None, reason="needs Chromium on the PATH")


def laid_out(result, folder, width):
    save(result, folder / "page.html")
    page = escape((folder / "page.html").read_text(encoding="utf-8"))
    frame = f'<iframe width={width} height=600 onload="measure(this)" srcdoc="{page}"></iframe>'
    (folder / "outer.html").write_text(f'<meta charset="utf-8">{MEASURE}{frame}', encoding="utf-8")
    profile, address = f"--user-data-dir={folder / 'profile'}", (folder / "outer.html").as_uri()
    command = [BROWSER, *FLAGS, profile, "--dump-dom", address]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    return json.loads(re.search("<body>(.*)</body>", shown, re.DOTALL)[1])


def test_one_prediction_on_a_phone(tmp_path):
    names = ["x1", "x2", "<img src=x>" + "x" * 200, "x4"]
    model = fx.formula(f"x4 & exactly(1, ~x1, ~x2, ~`{names[2]}`)", names)
    page = laid_out(fx.explain(model, [1, 1, 1, 1]), tmp_path, 380)
    assert page["verdict"].startswith("SHAP misleads here: x4 has the largest")
    assert [rule.split()[0] for rule in page["rules"]] == ["IF", "CHANGE"]
    assert page["bars"][0] / page["bars"][1] == pytest.approx(33 / 23, rel=0.02)
    assert page["overflow"] == page["foreign"] == 0


def test_200_features_and_10_000_rows(tmp_path):
    model = fx.formula(" | ".join(f"a{n} & b{n}" for n in range(100)))
    rows = (np.random.default_rng(0).random((10, 200)) < 0.15).astype(int)
    page = laid_out(list(fx.Explainer(model).audits(rows)) * 1000, tmp_path, 1200)
    assert "of 10,000 rows" in page["verdict"]
    assert len(page["strips"]) == len(page["bars"]) == 200
    assert min(page["strips"]) > 500
    assert page["overflow"] == 0 and page["height"] < 4500
    assert (tmp_path / "page.html").stat().st_size < 2_000_000
