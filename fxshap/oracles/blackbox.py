"""A black box's oracle is that of its table, which exists only over finite domains."""

from fxshap.models.blackbox import Blackbox
from fxshap.models.circuit import Circuit
from fxshap.oracles import table
from fxshap.oracles.base import OracleMaker


def build(model: Blackbox, constraints: Circuit | None) -> OracleMaker:
    return table.build(model.table, constraints)
