"""Sets of features as integers: bit i stands for the feature at position i."""

from collections.abc import Iterable


def mask_of(positions: Iterable[int]) -> int:
    mask = 0
    for position in positions:
        mask |= 1 << position
    return mask


def members(mask: int) -> list[int]:
    """The positions in the set, ascending."""
    if mask.bit_count() * 8 < mask.bit_length():
        found = []
        while mask:
            found.append(mask.bit_length() - 1)
            mask ^= 1 << found[-1]
        return found[::-1]
    return [position for position, bit in enumerate(bin(mask)[:1:-1]) if bit == "1"]
