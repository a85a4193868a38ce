"""A table of distinct records, which top-down compilers use for their nodes and their memos.

Records lie end to end in the int32 array `pool`, and a record's place there is its name. It holds
its length, a value, and its items. `pool[0]` is the first free place: a kernel writes items after
the header there, and then asks whether that draft is known. `table` hashes drafts to names.

A node's items are pairs of factors, whose products it sums. Names below the first record are the
registers of the constants and leaves, as in `Arithmetic`.
"""

import numpy as np

from fxshap import deadline
from fxshap.encodings.arithmetic import ONE, ZERO
from fxshap.jit import borrowing, kernel

HEADER = 2


class Store:
    def __init__(self, first: int = 1) -> None:
        self.first = first
        self.pool, self.table = np.array([first], np.int32), np.zeros(1, np.int32)
        self.reserve(1 << 12)

    def __len__(self) -> int:
        return int(self.pool[0])

    def reserve(self, room: int) -> None:
        if len(self) + room > len(self.pool):
            size = 1 << (len(self) + room).bit_length()
            pool, table = np.zeros(size, np.int32), np.zeros(size // 2, np.int32)
            pool[: len(self.pool)], record = self.pool, self.first
            while record < len(self):
                deadline.check()
                record = _rehash(pool, table, record, min(len(self), record + (1 << 21)))
            self.pool, self.table = pool, table

    def clear(self) -> None:
        self.pool[0], self.table[:] = self.first, 0

    def steps(self, root: int) -> tuple[np.ndarray, int]:
        """The steps of the nodes that the root reaches, and its register. This spends the nodes."""
        if root < self.first:
            return np.empty((0, 3), np.int32), root
        steps = deadline.detached(lambda: _steps(self.pool, self.first, root))
        return steps, int(steps[-1, 0])


@borrowing
def _slot(pool: np.ndarray, table: np.ndarray, record: int, length: int) -> int:
    """Where the table names an equal record, or else has the gap for it."""
    code = np.uint64(length)
    for item in range(record + HEADER, record + HEADER + length):
        code = (code + np.uint64(pool[item])) * np.uint64(0x9E3779B97F4A7C15)
    slot = np.int64(code >> np.uint64(32)) * len(table) >> 32
    while table[slot]:
        other = table[slot]
        if pool[other] == length:
            item = HEADER
            while item < HEADER + length and pool[other + item] == pool[record + item]:
                item += 1
            if item == HEADER + length:
                break
        slot = (slot + 1) & (len(table) - 1)
    return int(slot)


@borrowing
def recall(pool: np.ndarray, table: np.ndarray, length: int) -> int:
    """The value of the record that equals the draft, or -1."""
    record = table[_slot(pool, table, pool[0], length)]
    return pool[record + 1] if record else -1


@borrowing
def intern(pool: np.ndarray, table: np.ndarray, length: int, value: int) -> int:
    """The name of the record that equals the draft. A new one gets the value."""
    slot = _slot(pool, table, pool[0], length)
    if not table[slot]:
        table[slot] = record = pool[0]
        pool[record], pool[record + 1], pool[0] = length, value, record + HEADER + length
    return table[slot]


@borrowing
def product(pool: np.ndarray, table: np.ndarray, left: int, right: int) -> int:
    if min(left, right) <= ONE:
        return ZERO if min(left, right) == ZERO else max(left, right)
    pool[pool[0] + HEADER], pool[pool[0] + HEADER + 1] = left, right
    return intern(pool, table, 2, 0)


@borrowing
def _rehash(pool: np.ndarray, table: np.ndarray, record: int, end: int) -> int:
    while record < end:
        table[_slot(pool, table, record, pool[record])] = record
        record += HEADER + pool[record]
    return record


@kernel
def _steps(pool: np.ndarray, first: int, root: int) -> np.ndarray:
    """A node's value first links it to the one before, then marks it, and last is its register."""
    record, before = first, 0
    while record <= root:
        pool[record + 1], before = before, record
        record += HEADER + pool[record]
    record, count = root, 0
    pool[root + 1] = ~pool[root + 1]
    while record:
        link = pool[record + 1]
        if link < 0:
            count += pool[record] // 2
            for item in range(record + HEADER, record + HEADER + pool[record]):
                if pool[item] >= first and pool[pool[item] + 1] >= 0:
                    pool[pool[item] + 1] = ~pool[pool[item] + 1]
        record = max(link, ~link)
    steps = np.empty((count, 3), np.int32)
    record, register, count = first, first, 0
    while record <= root:
        if pool[record + 1] < 0:
            for item in range(pool[record]):
                factor = pool[record + HEADER + item]
                steps[count, 0] = register
                steps[count, 1 + item % 2] = factor if factor < first else pool[factor + 1]
                count += item % 2
            pool[record + 1] = register
            register += 1
        record += HEADER + pool[record]
    return steps
