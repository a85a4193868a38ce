"""What all plots share."""

import io
from typing import Any

from fxshap.errors import require
from fxshap.report.findings import COLOURS
from fxshap.values import printable

__all__ = ["COLOURS", "axes", "figure_bytes", "literal", "pyplot"]


def pyplot() -> Any:
    return require("matplotlib.pyplot", "plot")


def axes(ax: Any, width: float, height: float) -> Any:
    """The user's axes, or those of a new figure of this size in inches."""
    if ax is None:
        _, ax = pyplot().subplots(figsize=(width, height), layout="constrained")
    return ax


def literal(text: str, longest: int = 44) -> str:
    """A user's text as a label: shortened, and never read as mathematics."""
    text = printable(text)
    if len(text) > longest:
        text = f"{text[: longest // 2]}…{text[-(longest // 2 - 1) :]}"
    return text.replace("$", r"\$")


def figure_bytes(figure: Any, suffix: str) -> bytes:
    """The figure as png, svg or pdf, the same on every run. This closes it."""
    content = io.BytesIO()
    dates = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
    with pyplot().rc_context({"svg.hashsalt": "fxshap"}):
        figure.savefig(content, format=suffix, dpi=150, metadata=dates.get(suffix))
    pyplot().close(figure)
    return content.getvalue()
