"""Rows of a model's features, or scores for them, from a CSV file of any length."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, takewhile

from fxshap.domains import Finite, Floats
from fxshap.errors import InputError, listed
from fxshap.files import FilePath, naming
from fxshap.readers.spreadsheet import cells
from fxshap.readers.spreadsheet.layout import Sheet, folded
from fxshap.space import Point, Rows, Space
from fxshap.values import MISSING, Value


class RowFile:
    """Columns match features by name; other columns are left alone.

    Without a header, or for a model without names, they match by position, less those to `ignore`.
    """

    def __init__(self, sheet: Sheet, space: Space, ignore: Sequence[str] = ()) -> None:
        self._sheet, self.space = sheet, space
        with naming(sheet.path):
            self._columns = _columns(sheet, space, ignore)

    @property
    def names(self) -> list[str] | None:
        """What the header calls the features."""
        header = self._sheet.header
        return None if header is None else [header[column] for column in self._columns]

    def __iter__(self) -> Iterator[Point]:
        return self.checked(lambda point: None)

    def checked(self, check: Callable[[Point], None]) -> Iterator[Point]:
        """The points. An error, whether in a cell or from `check`, names its line."""
        sheet = self._sheet
        mark = sheet.decimal_mark(self._columns)
        readers = [cells.reader(domain, mark) for domain in self.space.domains]
        pairs, row = list(zip(self._columns, readers, strict=True)), -1
        with naming(sheet.path):
            for row, line in enumerate(sheet):
                values: list[Value] = []
                try:
                    for column, read in pairs:
                        values.append(read(line.cells[column]))
                    check(point := tuple(values))
                except InputError as error:
                    place = f"line {line.number} (row {row})"
                    if len(values) < len(pairs):
                        place += f", {sheet.title(self._columns[len(values)])}"
                    raise InputError(f"{place}: {error}") from None
                yield point
            if row < 0:
                raise InputError("there are no rows below the header")

    def rows(self) -> Rows:
        return self.space.rows_of(list(self))

    def booleans(self) -> list[str]:
        """The real features whose cells, where filled, are all words such as true and no."""
        features = zip(self.space.names, self._columns, self.space.domains, strict=True)
        possible = {name: at for name, at, domain in features if isinstance(domain, Floats)}
        worded = set()
        for line in takewhile(lambda _: possible, self._sheet):
            for name, column in list(possible.items()):
                if (text := line.cells[column].strip().lower()) in cells.TRUTH:
                    worded.add(name)
                elif text not in cells.ABSENT:
                    del possible[name]
        return [name for name in possible if name in worded]

    def point(self, row: int) -> Point:
        count = 0
        for count, point in enumerate(self, start=1):
            if count > row:
                return point
        raise InputError(
            f"{self._sheet.path} has no row {row}: its rows are numbered 0 to {count - 1}"
        )


def open_sheet(path: FilePath, space: Space, decimal: str | None = None) -> Sheet:
    with naming(path):
        sheet = Sheet.of_file(path, space.names, decimal)
        if sheet.header and _is_row(sheet.header, space):
            sheet.header = None
        # pandas writes 0,1,2 above columns without names.
        if sheet.header is None and space.size == math.inf:
            first = [cell.strip() for cell in next(iter(sheet)).cells]
            numbers = list(filter(None, first))
            if numbers == list(map(str, range(len(numbers)))) and len(numbers) >= len(space):
                if len(numbers) < 3:
                    raise InputError(
                        f"line {sheet.top} could be a header or a row; name the columns"
                    )
                sheet.header = first
        return sheet


def _is_row(texts: Sequence[str], space: Space) -> bool:
    """Whether a first line with labels in it holds values, and not names."""
    if len(texts) != len(space) or set(map(folded, texts)) & set(map(folded, space.names)):
        return False
    try:
        values = [cells.reader(d)(text) for d, text in zip(space.domains, texts, strict=True)]
    except InputError:
        return False
    # An open domain takes any label, a column's name too.
    return all(
        d.encode(value) != -1
        for d, value in zip(space.domains, values, strict=True)
        if isinstance(d, Finite)
    )


class _Scores(Floats):
    def read(self, value: Value) -> float:
        if value is MISSING:
            raise InputError("the score is missing")
        return super().read(value)


def scores_space(space: Space) -> Space:
    """The same names over all numbers, as in a file of scores."""
    return replace(space, domains=(_Scores(),) * len(space))


def batches(points: Iterable[Point], size: int) -> Iterator[list[Point]]:
    remaining = iter(points)
    while batch := list(islice(remaining, size)):
        yield batch


def _columns(sheet: Sheet, space: Space, ignore: Sequence[str]) -> list[int]:
    header = sheet.header
    if header is None:
        if sheet.width != len(space):
            raise InputError(
                f"line {sheet.top} has {sheet.width} values for {len(space)} features; add a "
                f"header that names {listed(space.names)}"
            )
        return list(range(sheet.width))
    ignored = set(map(folded, ignore))
    kept = [column for column, name in enumerate(header) if name and folded(name) not in ignored]
    exact: dict[str, list[int]] = {}
    alike: dict[str, list[int]] = {}
    for column in kept:
        exact.setdefault(header[column], []).append(column)
        if header[column] not in space.positions:
            alike.setdefault(folded(header[column]), []).append(column)
    found = {name: exact.get(name) or alike.get(folded(name), []) for name in space.names}
    missing = [name for name, columns in found.items() if not columns]
    if not space.named and missing:
        if len(kept) != len(space):
            raise InputError(
                f"the model has {len(space)} features without names, but there are {len(kept)} "
                "columns; leave out each extra one with --ignore NAME"
            )
        return kept
    if missing:
        raise InputError(
            f"line {sheet.top}: no column for {listed(missing)}; the columns are {listed(header)}"
        )
    if twice := [name for name, columns in found.items() if len(columns) > 1]:
        raise InputError(f"line {sheet.top}: more than one column is named {listed(twice)}")
    columns = [column for (column,) in found.values()]
    if len(set(columns)) < len(columns):
        raise InputError(f"line {sheet.top}: features that differ only in case need exact names")
    return columns
