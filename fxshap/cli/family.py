"""`fxshap family`: build a counterexample of any size, audit it, and write it out."""

from pathlib import Path
from typing import Any

import click

from fxshap.cli.output import Output, check_destination, note, output_options
from fxshap.errors import InputError
from fxshap.files import write_atomically
from fxshap.report.text import audit_text, paragraphs

_WRITERS: dict[str, Any] = {
    ".json": lambda model: model.to_json(),
    ".cnf": lambda model: model.to_cnf().to_dimacs(),
    ".dimacs": lambda model: model.to_cnf().to_dimacs(),
    ".smt2": lambda model: model.to_smt(),
    ".formula": lambda model: model.to_formula(),
}


@click.command()
@click.argument("issue")
@click.option("-n", "n", type=int, required=True, help="The number of features.")
@click.option("--seed", type=int, metavar="N", help="Draw a random member, not the canonical one.")
@click.option("--negate", is_flag=True, help="Negate the function (Proposition 6).")
@click.option(
    "--save",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="FILE",
    help=f"Write the function: {', '.join(_WRITERS)}. Repeatable.",
)
@click.option("--timeout", type=float, metavar="SECONDS", help="The limit for the audit.")
@output_options()
def command(
    issue: str,
    n: int,
    seed: int | None,
    negate: bool,
    save: tuple[Path, ...],
    timeout: float | None,
    output: Output,
) -> None:
    """Audit a function of n features that has an ISSUE, I1 to I6.

    I1 has members for any n >= 3, I3 for odd n >= 3, I4 for even n >= 4, and the others for any
    n >= 4. --save writes the function, and -o its audit.

    \b
    Examples:
      fxshap family I5 -n 100
      fxshap family I4 -n 20 --seed 7 --save member.json --save member.cnf
    """
    from fxshap import families

    for path in save:
        if path.suffix.lower() not in _WRITERS:
            raise InputError(f"--save {path}: the name must end in {', '.join(_WRITERS)}")
        if output.path is not None and path.resolve() == output.path.resolve():
            raise InputError(f"--save and -o both name {path}; give each its own file")
        check_destination(path)
    problem = families.generate(issue, n, seed, timeout=timeout)
    if negate:
        problem = families.proposition6(problem)
    for path in save:
        write_atomically(path, _WRITERS[path.suffix.lower()](problem.model))
        note(f"Wrote {path}")
    audit, issue = problem.audit(), issue.upper()
    which = "the canonical member" if seed is None else f"seed {seed}"
    heading = f"Family {issue}, n = {n}, {which}{', negated' if negate else ''}"
    instance = f"Instance: {''.join(map(str, problem.point))}"
    record = {"family": issue, "n": n, "seed": seed, "negated": negate, "audit": audit}
    text = paragraphs(f"{heading}\n{instance}", audit_text(audit))
    output.emit(text, record, undecided=not audit.complete)
