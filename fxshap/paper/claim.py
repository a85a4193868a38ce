"""One statement of the paper, beside what fxshap computes for it."""

from typing import Any, NamedTuple


class Claim(NamedTuple):
    """`source` names the place in the paper. The claim holds if the two values are equal.

    Values are numbers, text or Booleans, or tuples, lists and sets of these.
    """

    source: str
    statement: str
    claimed: Any
    computed: Any

    @property
    def holds(self) -> bool:
        return bool(self.claimed == self.computed)
