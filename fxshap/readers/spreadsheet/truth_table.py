"""Truth tables from CSV: a row for each point, a column for each feature, and the output last."""

import math
import re
import unicodedata
from collections.abc import Sequence

from fxshap.errors import InputError
from fxshap.models.table import Table
from fxshap.readers.spreadsheet import cells
from fxshap.readers.spreadsheet.layout import Sheet, folded
from fxshap.readers.tables import table_of_columns
from fxshap.space import numbered
from fxshap.values import Value

_OUTPUT = re.compile(r"output|out|result|prediction|f ?\(.*\)")
_MAYBE_OUTPUT = re.compile(r"class|target|label|outcome|y|f")
_REMARK = re.compile(r"#|(.* )?id|row|index|no\.?|number|name|(note|comment|remark)s?")


def read_truth_table(text: str) -> Table:
    """Columns that only identify or annotate the rows are left out."""
    sheet = Sheet.of_text(unicodedata.normalize("NFC", text))
    lines = list(sheet)
    if not lines or sheet.width < 2:
        raise InputError("a truth table needs rows, with a column for each feature and the output")
    names = sheet.header or [*numbered(sheet.width - 1), "output"]
    texts = [[line.cells[column].strip() for line in lines] for column in range(sheet.width)]
    places = [f"line {line.number}" for line in lines]
    *inputs, output = _roles([folded(name) for name in names[: sheet.width]], texts)
    mark = sheet.decimal_mark([*inputs, output])
    columns = [
        _values(sheet.title(column), texts[column], places, mark) for column in (*inputs, output)
    ]
    try:
        return table_of_columns([names[column] for column in inputs], columns, places)
    except InputError as error:
        reading = f"a CSV model is a truth table, here with the output in {sheet.title(output)}"
        raise InputError(f"{error}; {reading}") from None


def _roles(names: Sequence[str], texts: Sequence[Sequence[str]]) -> list[int]:
    """The columns of the features, and then that of the output.

    A column that varies is left out only while there are too few rows for all to be features,
    since a feature may well be called `class` or `number`.
    """
    sizes = [len({_folded_value(text) for text in set(column)}) for column in texts]
    rows = len(texts[0])

    def reading(columns: Sequence[int], outputs: re.Pattern[str] = _OUTPUT) -> list[int]:
        named = [column for column in columns if outputs.fullmatch(names[column])]
        last = named[-1:] or columns[-1:]
        return [*(column for column in columns if column not in last), *last]

    def fits(columns: Sequence[int]) -> bool:
        return len(columns) > 1 and math.prod(sizes[column] for column in columns[:-1]) <= rows

    every = [column for column, name in enumerate(names) if name] or list(range(len(names)))
    every = [c for c in every if sizes[c] > 1 or not _REMARK.fullmatch(names[c])] or every
    counted = sizes[0] == rows > 2 and len(names) > 3
    bare = [c for c in every if not _REMARK.fullmatch(names[c]) and not (c == 0 and counted)]
    readings = [reading(every), reading(bare), reading([c for c in bare if names[c] != "label"])]
    if not {"x", "e"} & set(names):  # beside those, y and f are features
        readings.append(reading(bare, _MAYBE_OUTPUT))
    return next(filter(fits, readings), readings[len(bare) > 1])


def _folded_value(text: str) -> Value:
    return cells.TRUTH.get(text.lower(), {"0": 0, "1": 1}.get(text, text))


def _values(
    title: str, texts: Sequence[str], places: Sequence[str], mark: cells.DecimalMark
) -> list[Value]:
    """A column of truth words is 0 and 1, one of numbers is numbers, and any other is labels."""
    values: dict[str, Value] = {}
    for text in dict.fromkeys(texts):
        try:
            number = cells.number(text, mark)
        except InputError as error:
            place = f"{places[texts.index(text)]}, {title}"
            raise InputError(f"{place}: {str(error).partition(', or name')[0]}") from None
        values[text] = cells.simplest(number) if number is not None else text
        if not text:
            raise InputError(f"{places[texts.index(text)]}, {title}: the value is missing")
    truths = {text: cells.TRUTH.get(text.lower(), value) for text, value in values.items()}
    if set(truths.values()) <= {0, 1}:
        values = truths
    elif strays := [text for text, value in truths.items() if isinstance(value, str)]:
        numbers = sum(not isinstance(truths[text], str) for text in texts)
        if len(strays) == 1 and texts.count(strays[0]) == 1 and numbers > 2:
            place = f"{places[texts.index(strays[0])]}, {title}"
            raise InputError(f"{place}: {strays[0]!r} is not a number, as the other values are")
    return [values[text] for text in texts]
