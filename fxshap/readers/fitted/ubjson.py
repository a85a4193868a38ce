"""The part of Universal Binary JSON that XGBoost writes. Typed arrays become numpy arrays."""

import struct
from typing import Any

import numpy as np

_FORMATS = {b"i": ">b", b"U": ">B", b"I": ">h", b"l": ">i", b"L": ">q", b"d": ">f", b"D": ">d"}
_NUMBERS = {marker: struct.Struct(code) for marker, code in _FORMATS.items()}
_DTYPES = {marker: np.dtype(code) for marker, code in _FORMATS.items()}
_CONSTANTS = {b"T": True, b"F": False, b"Z": None}
_DEEPEST = 16


def loads(data: bytes) -> Any:
    """Parse a document. A damaged one raises `ValueError`, `KeyError` or `struct.error`."""
    at = 0

    def count() -> int:
        nonlocal at
        number = _NUMBERS[data[at : at + 1]]
        (size,) = number.unpack_from(data, at + 1)
        at += 1 + number.size
        if not (isinstance(size, int) and 0 <= size <= len(data) - at):
            raise ValueError("a length runs past the end of the file")
        return size

    def text() -> str:
        nonlocal at
        size = count()
        at += size
        return data[at - size : at].decode()

    def value(depth: int) -> Any:
        nonlocal at
        marker = data[at : at + 1]
        at += 1
        if depth > _DEEPEST:
            raise ValueError("it is nested too deeply")
        if marker == b"[":
            return array(depth + 1)
        if marker == b"{":
            fields = {}
            while data[at : at + 1] != b"}":
                name = text()
                fields[name] = value(depth + 1)
            at += 1
            return fields
        if marker == b"S":
            return text()
        if marker in _CONSTANTS:
            return _CONSTANTS[marker]
        number = _NUMBERS[marker]
        at += number.size
        return number.unpack_from(data, at - number.size)[0]

    def array(depth: int) -> Any:
        nonlocal at
        marker = data[at : at + 1]
        if marker == b"$":
            code = _DTYPES[data[at + 1 : at + 2]]
            at += 3
            size = count()
            numbers = np.frombuffer(data, code, size, at)
            at += numbers.nbytes
            return numbers
        if marker == b"#":
            at += 1
            return [value(depth) for _ in range(count())]
        items = []
        while data[at : at + 1] != b"]":
            items.append(value(depth))
        at += 1
        return items

    return value(0)
