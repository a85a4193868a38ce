"""A black box's encodings are those of its table, which exists only over finite domains."""

from fxshap.encodings import table
from fxshap.models.blackbox import Blackbox
from fxshap.models.circuit import Circuit
from fxshap.sample import Similarity


def circuit(model: Blackbox, similar: Similarity) -> Circuit:
    return table.circuit(model.table, similar)


class Encoding(table.Encoding):
    def __init__(self, model: Blackbox) -> None:
        super().__init__(model.table)
