"""What the SMT encodings of ensembles and linear models share."""

import json
from collections.abc import Iterator, Sequence

from fxshap.domains import Floats
from fxshap.encodings.smt import SmtEncoding, joined, real
from fxshap.models.decision import Decision
from fxshap.models.inputs import Input, Numbers
from fxshap.values import show


def accepted_values(encoding: SmtEncoding, inputs: Sequence[Input]) -> Iterator[str]:
    """Keep each real feature to the numbers that the library takes without overflow."""
    for feature, (domain, accepted) in enumerate(zip(encoding.space.domains, inputs, strict=True)):
        if isinstance(domain, Floats) and isinstance(accepted, Numbers):
            symbol = encoding.symbols[feature]
            yield f"(assert (<= {real(accepted.low)} {symbol} {real(accepted.high)}))"


def output_definition(decision: Decision) -> str:
    """`output`, from the exact sums raw0, raw1, ...: a class's position, or a regressor's score."""
    if decision.classes is None:
        note = "" if decision.link == "identity" else f"; before the link: {decision.link}\n"
        return f"{note}(define-fun output () Real (/ raw0 {real(decision.divisor)}))"
    note = f"; output is coded from 0 as {json.dumps(list(map(show, decision.classes)))}\n"
    if decision.is_margin:
        return f"{note}(define-fun output () Int (ite (> raw0 {real(decision.threshold)}) 1 0))"
    cases = []
    for own in range(1, decision.width):
        others = (other for other in range(decision.width) if other != own)
        beats = (f"({'>' if other < own else '>='} raw{own} raw{other})" for other in others)
        cases.append(f"(ite {joined('and', beats)} {own} 0)")
    return f"{note}(define-fun output () Int (+ 0 0 {' '.join(cases)}))"
