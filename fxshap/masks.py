"""Sets of features as integers: bit i stands for the feature at position i."""

from collections.abc import Iterable


def mask_of(positions: Iterable[int]) -> int:
    mask = 0
    for position in positions:
        mask |= 1 << position
    return mask


def members(mask: int) -> list[int]:
    """The positions in the set, ascending."""
    return [position for position, bit in enumerate(bin(mask)[:1:-1]) if bit == "1"]
