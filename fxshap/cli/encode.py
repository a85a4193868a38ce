import json
import sys
from pathlib import Path
from typing import Any

import click

from fxshap.cli import arguments
from fxshap.cli.options import Setup, export_options
from fxshap.cli.output import Output, check_destination
from fxshap.errors import InputError
from fxshap.models.circuit import Combinable
from fxshap.report.records import json_text
from fxshap.values import printable

_BY_SUFFIX = {
    ".cnf": "dimacs",
    ".dimacs": "dimacs",
    ".smt2": "smtlib",
    ".formula": "formula",
    ".json": "json",
    ".dot": "graph",
    ".gv": "graph",
}
_FORMATS = ("dimacs", "smtlib", "formula", "json", "graph", "diagram")


@click.command()
@export_options
@click.option(
    "--to",
    type=click.Choice(_FORMATS, case_sensitive=False),
    help="Default: by the suffix of -o; else dimacs for a Boolean model and smtlib for others.",
)
@click.option("--target", metavar="CLASS", help="The class whose points satisfy the DIMACS.")
@click.option("--json", "as_json", is_flag=True, help="Give JSON; alone, the same as --to json.")
@click.option("-o", "--out", type=click.Path(path_type=Path), metavar="FILE", help="Write a file.")
def command(
    setup: Setup, to: str | None, target: str | None, as_json: bool, out: Path | None
) -> None:
    """Write a model as DIMACS, SMT-LIB, a formula, JSON or a graph.

    The graph is the circuit and the diagram is the decision diagram, both in Graphviz's language.

    \b
    Examples:
      fxshap encode "a & (b | ~c)" --to dimacs
      fxshap encode model.json -o model.smt2
      fxshap encode table.csv --to diagram -o diagram.dot
    """
    if out is not None:
        check_destination(out)
    model = setup.model
    usual = "dimacs" if isinstance(model, Combinable) and model.classes == (0, 1) else "smtlib"
    to = to or ("json" if as_json else _BY_SUFFIX.get(out.suffix.lower() if out else "", usual))
    if target is not None and to != "dimacs":
        raise InputError("--target belongs to --to dimacs")
    record: dict[str, Any] = {"format": to, "features": model.features}
    if to == "json":
        text = model.to_json()
    elif to == "smtlib":
        text = model.to_smt()
    elif to == "dimacs":
        cnf = model.to_cnf(None if target is None else arguments.target(model, target))
        text, record["variables"] = cnf.to_dimacs(), cnf.variables
    elif not isinstance(model, Combinable):
        raise InputError(f"a {model.kind} model has no {to}; use smtlib or json")
    else:
        text = model.to_formula() if to == "formula" else _dot(model.to_networkx(to == "diagram"))
    if as_json and to != "json":
        text = json_text(record | {"text": text})
    if out is not None:
        Output(as_json, out).write(text)
    elif sys.stdout.isatty():
        click.echo("\n".join(map(printable, text.split("\n"))), nl=False)
    else:
        click.echo(text.encode(), nl=False)


def _dot(graph: Any) -> str:
    def label(text: object) -> str:
        return "label=" + json.dumps(printable(str(text)).replace("&", "&amp;"), ensure_ascii=False)

    lines = [f'  "{node}" [{label(data["label"])}];' for node, data in graph.nodes(data=True)]
    for source, end, data in graph.edges(data=True):
        text = data.get("label", data.get("weight", ""))
        if graph.nodes[end].get("op") == "ite":
            text = ("if", "then", "else")[data["argument"]]
        negated = ", arrowhead=odot" if data.get("negated") else ""
        lines.append(f'  "{source}" -> "{end}" [{label(text)}{negated}];')
    return "\n".join(["digraph model {", *lines, "}\n"])
