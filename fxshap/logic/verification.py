"""Checking an explanation from its definition, with no trust in the search that found it."""

from collections.abc import Callable

from fxshap.errors import VerificationError
from fxshap.masks import members
from fxshap.oracles.base import Oracle, Proof
from fxshap.space import Space


def verify(
    oracle: Oracle, space: Space, features: int, abductive: bool, shows: Callable[[int], bool]
) -> None:
    """`shows` may settle that a fixed set does not suffice, by replaying a point on the model."""

    def is_weak(chosen: int) -> bool:
        fixed = chosen if abductive else space.everything & ~chosen
        return (not shows(fixed) and isinstance(oracle.check(fixed), Proof)) == abductive

    if not is_weak(features):
        verb = (
            "fixing these features does not force" if abductive else "these features cannot change"
        )
        raise VerificationError(f"{verb} the prediction")
    for position in members(features):
        if is_weak(features & ~(1 << position)):
            raise VerificationError(f"not minimal: {space.names[position]!r} is not needed")
