"""Checking an explanation from its definition, with nothing taken from the search that found it."""

from fxshap.errors import VerificationError
from fxshap.masks import members
from fxshap.oracles.base import Oracle, Proof
from fxshap.space import Space


def verify(oracle: Oracle, space: Space, features: int, abductive: bool) -> None:
    def is_weak(chosen: int) -> bool:
        fixed = chosen if abductive else space.everything & ~chosen
        return isinstance(oracle.check(fixed), Proof) == abductive

    if not is_weak(features):
        verb = (
            "fixing these features does not force" if abductive else "these features cannot change"
        )
        raise VerificationError(f"{verb} the prediction")
    for position in members(features):
        if is_weak(features & ~(1 << position)):
            raise VerificationError(f"not minimal: {space.names[position]!r} is not needed")
