"""The tables and pictures of the manual."""

from environment import ROOT

from fxshap.plot.style import figure_bytes


def print_table(header, lines):
    """As Markdown, a line at a time."""
    print("|", " | ".join(header), "|")
    print("|---" * len(header) + "|")
    for line in lines:
        print("|", " | ".join(map(str, line)), "|", flush=True)
    print()


def save_figure(figure, name):
    (ROOT / "docs/images" / name).write_bytes(figure_bytes(figure, "png"))
