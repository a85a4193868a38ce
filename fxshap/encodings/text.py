"""Circuits as formula text. A gate that is used twice gets a name, so the text stays linear."""

from collections import Counter
from collections.abc import Sequence

from fxshap.errors import InputError
from fxshap.models.circuit import Circuit
from fxshap.models.gates import TRUE, Is
from fxshap.readers.syntax import is_plain_name

_LONGEST_INLINE = 80


def quoted(name: str) -> str:
    return name if is_plain_name(name) else "`" + name.replace("`", "``") + "`"


def formula_text(circuit: Circuit) -> str:
    if not circuit.space.is_boolean:
        raise InputError("formula text holds only Boolean features; use save()")
    gates, cone = circuit.gates, circuit.gates.cone([circuit.root])
    uses = Counter(abs(item) for number in cone for item in gates[number].inputs)
    prefix = "t"
    while any(name.startswith(prefix) for name in circuit.space.names):
        prefix += "_"
    lines = [f"features({', '.join(map(quoted, circuit.space.names))});"]
    texts = {TRUE: "true", -TRUE: "false"}
    for number in cone:
        op, inputs, data = gates[number]
        items = [texts[item] for item in inputs]
        text = quoted(data.feature) if isinstance(data, Is) else _gate_text(op, items, data)
        negation = f"~{text}"
        if op == "all_of":
            negation = f"({' | '.join(texts[-item] for item in inputs)})"
        if op != "atom" and (uses[number] > 1 or (uses[number] and len(text) > _LONGEST_INLINE)):
            name = f"{prefix}{len(lines)}"
            lines.append(f"{name} := {text};")
            text, negation = name, f"~{name}"
        texts[number], texts[-number] = text, negation
    return "\n".join([*lines, texts[circuit.root]]) + "\n"


def _gate_text(op: str, items: Sequence[str], data: tuple[int, tuple[int, ...]]) -> str:
    if op == "ite":
        return f"ite({', '.join(items)})"
    if op != "at_least":
        return f"({(' & ' if op == 'all_of' else ' ^ ').join(items)})"
    bound, weights = data
    if set(weights) == {1}:
        return f"atleast({bound}, {', '.join(items)})"
    terms = (f"{weight} * {item}" for weight, item in zip(weights, items, strict=True))
    return f"({' + '.join(terms)} >= {bound})"
