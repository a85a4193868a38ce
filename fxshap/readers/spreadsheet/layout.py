"""Finding the table in a CSV file: its delimiter, its header and its rows.

Each delimiter is tried on the first lines. Where the column names are known, the header is the
line that holds most of them. Otherwise it is the first line that is as full as those below it.
"""

import csv
import io
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import NamedTuple, TextIO

from fxshap.errors import InputError, LimitError
from fxshap.files import FilePath, bounded_bytes
from fxshap.readers.spreadsheet import cells

DELIMITERS = (",", ";", "\t", "|")
LINES_SEARCHED = 50
MAX_LINE_CHARACTERS = 10_000_000

_END = "\ud800"
"""Follows the last line, where an open quote would swallow it. No UTF-8 text holds it."""


class Line(NamedTuple):
    number: int
    cells: list[str]


def folded(name: str) -> str:
    """A column name without its letter case and spacing. LightGBM writes spaces as `_`."""
    return " ".join(cells.caseless(name).replace("_", " ").split())


class Sheet:
    """A table that can be read again and again, a line at a time. `header` may be `None`."""

    def __init__(
        self,
        path: FilePath,
        opened: Callable[[], TextIO],
        names: Sequence[str] = (),
        decimal: str | None = None,
    ) -> None:
        self.path, self._opened, self._decimal = path, opened, decimal
        wanted = set(map(folded, names))
        layouts = [self._layout(delimiter, wanted) for delimiter in DELIMITERS]
        _, self.delimiter, top = max(layouts, key=lambda layout: layout[0])
        if top is None:
            for _ in self._lines(self.delimiter):  # raises what kept every delimiter from working
                pass
            raise InputError("the file has no rows")
        filled = [cell.strip() for cell in top.cells if cell.strip()]
        is_data = all(map(_is_value, filled)) and not (
            wanted and wanted <= set(map(folded, filled))
        )
        self.header = None if is_data else [cell.strip() for cell in top.cells]
        self.top, self.width = top.number, _extent(top.cells)

    @staticmethod
    def of_text(text: str) -> "Sheet":
        return Sheet("", lambda: io.StringIO(text, newline=""))

    @staticmethod
    def of_file(path: FilePath, names: Sequence[str], decimal: str | None) -> "Sheet":
        @cache
        def piped() -> bytes:  # a pipe can be read only once
            return bounded_bytes(path)

        def opened() -> TextIO:
            file = open(path, "rb") if os.path.isfile(path) else io.BytesIO(piped())  # noqa: SIM115
            return io.TextIOWrapper(file, "utf-8-sig", newline="")

        return Sheet(path, opened, names, decimal)

    def __iter__(self) -> Iterator[Line]:
        """The rows below the header."""
        first = self.top + (self.header is not None)
        for line in self._lines(self.delimiter):
            if line.number < first:
                # With no header below it, a line with values is a short row, and no title.
                if self.header is None and any(map(_is_value, filter(str.strip, line.cells))):
                    raise InputError(
                        f"line {line.number} has fewer values than line {self.top}; complete it, "
                        f"or if it is a title, add a header"
                    )
                continue
            if len(line.cells) < self.width or _extent(line.cells) > self.width:
                raise InputError(
                    f"line {line.number} has {len(line.cells)} cells, but line {self.top} has "
                    f"{self.width}"
                )
            yield line

    def title(self, column: int) -> str:
        return f"column {self.header[column]!r}" if self.header else f"column {column + 1}"

    def decimal_mark(self, columns: Sequence[int]) -> cells.DecimalMark:
        """The mark that the user named, or that the other numbers in these columns have."""

        def proved(mark: str) -> bool:
            lines = (line for line in self._lines(self.delimiter) if len(line.cells) >= self.width)
            texts = (line.cells[column] for line in lines for column in columns)
            return any(cells.decimal_mark(text) == mark for text in texts if mark in text)

        @cache
        def mark(seen: str) -> str | None:
            if seen == "." and self.delimiter == "," and not proved(","):
                return "."
            marks = list(filter(proved, ".,"))
            return marks[0] if len(marks) == 1 else None

        return mark if self._decimal is None else lambda seen: self._decimal

    def _lines(self, delimiter: str) -> Iterator[Line]:
        """Every line that is neither blank nor a comment."""
        number = 1
        try:
            with self._opened() as file:
                rows = csv.reader(_bounded(file), delimiter=delimiter, skipinitialspace=True)
                for row in rows:
                    if row and row[-1].endswith(_END):
                        if row != [_END]:
                            raise csv.Error("the file ends inside a cell")
                        return
                    if any(map(str.strip, row)) and not _is_remark(row):
                        yield Line(number, row)
                    number = rows.line_num + 1
        except csv.Error as error:
            raise InputError(f"line {number}: {error}; is a quote left open?") from None
        except UnicodeDecodeError:
            raise InputError("not UTF-8 text; save the file as UTF-8") from None
        except OSError as error:
            raise InputError(f"cannot read it: {error.strerror}") from None

    def _layout(self, delimiter: str, wanted: set[str]) -> tuple[tuple[int, ...], str, Line | None]:
        """How well the delimiter fits, and the line at which the table then starts."""
        lines: list[Line] = []
        with suppress(InputError):  # if this delimiter wins, reading the rows raises it again
            lines.extend(islice(self._lines(delimiter), LINES_SEARCHED))
        if not lines:
            return (), delimiter, None
        matches = [len(wanted.intersection(map(folded, line.cells))) for line in lines]
        widths = Counter(len(line.cells) for line in reversed(lines))
        width, count = widths.most_common(1)[0]
        if max(matches):
            top = lines[matches.index(max(matches))]
        else:
            top = next(line for line in lines if _starts_table(line, lines, width))
        # With decimal commas, commas split the rows evenly too, but not the header.
        return (max(matches), width > 1, count, -top.number, delimiter != ","), delimiter, top


def _starts_table(line: Line, lines: Sequence[Line], width: int) -> bool:
    """A title is narrower than the table, or is padded with empty cells."""
    if len(line.cells) != width:
        filled = [cell.strip() for cell in line.cells if cell.strip()]
        return len(filled) > 2 and 2 * len(filled) > width
    fullest = max(_filled(other.cells) for other in lines if len(other.cells) == width)
    filled_count = _filled(line.cells)
    return filled_count == fullest or filled_count > 2 or all(map(_is_value, line.cells))


def _bounded(file: TextIO) -> Iterable[str]:
    while line := file.readline(MAX_LINE_CHARACTERS + 1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise LimitError(f"a line of CSV may have at most {MAX_LINE_CHARACTERS:,} characters")
        yield line
    yield _END


def _is_remark(row: Sequence[str]) -> bool:
    return len(row) == 1 and row[0].startswith("# ")


def _is_value(text: str) -> bool:
    text = text.strip()
    is_word = len(text) != 1 and text.lower() in (*cells.TRUTH, *cells.ABSENT)
    return is_word or cells.number(text, lambda mark: mark) is not None


def _filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _extent(row: Sequence[str]) -> int:
    """The width without empty cells at the end."""
    width = len(row)
    while width and not row[width - 1].strip():
        width -= 1
    return width
