"""Long runs: numbered items, done by any number of workers, and kept on disk as they come.

A stored run is JSON Lines. The first line holds the format, its version, the kind of run and its
parameters. Each further line is one finished item. A kill can only cut the last line short, and a
line without its end is dropped and done again.
"""

import json
import os
import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from numbers import Integral
from typing import Any, NamedTuple

from fxshap import deadline
from fxshap.errors import InputError
from fxshap.files import FilePath, read_bytes, write_atomically, writing
from fxshap.issues import NAMES

FORMAT = "fxshap-run"
FORMAT_VERSION = 1

Record = dict[str, Any]
Work = Callable[[int], Record]


class Stored(NamedTuple):
    """`size` counts the bytes of the whole lines."""

    header: dict[str, Any]
    records: dict[int, Record]
    size: int


def run(
    kind: str,
    parameters: dict[str, Any],
    work: Work,
    count: int,
    *,
    n_jobs: int,
    path: FilePath | None,
    progress: bool,
) -> list[Record]:
    """`work` of each item below `count`, in order. It must depend on the item's number alone."""
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs must be a number of workers, or -1 for all cores; got {n_jobs!r}")
    records = {} if path is None else _resume(path, kind, parameters, count)
    finished = _finished(work, [item for item in range(count) if item not in records], int(n_jobs))
    if progress:
        finished = _with_bar(finished, kind, len(records), count)
    for record in finished:
        records[record["item"]] = record
        if path is not None:
            with writing(path), open(path, "a", encoding="utf-8", newline="") as file:
                file.write(json.dumps(record) + "\n")
    return [records[item] for item in range(count)]


def load(path: FilePath) -> Any:
    """A stored run as a DataFrame, with a line for each finished item.

    Its `attrs` hold the `kind`, the `parameters`, the `version` and whether it is `complete`.
    """
    header, records, _ = _read(path)
    frame = records_frame(records[item] for item in sorted(records))
    frame.attrs = header | {"complete": len(records) == header["items"]}
    return frame


def records_frame(records: Iterable[Record]) -> Any:
    """An issue is true, false, or missing where it is undecided."""
    import pandas

    frame = pandas.DataFrame(records)
    flags = [name for name in frame if str(name).removeprefix("shap ") in (*NAMES, "in top")]
    frame = frame.astype(dict.fromkeys(flags, "boolean"))
    return frame.set_index("item") if len(frame) else frame


def whole(name: str, value: Any, least: int) -> int:
    """A checked parameter."""
    if not isinstance(value, Integral) or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def _finished(work: Work, items: Sequence[int], n_jobs: int) -> Iterator[Record]:
    if n_jobs == 1 or not items:
        return (_record(work, item) for item in items)
    import joblib

    token = secrets.token_hex()
    tasks = (joblib.delayed(_in_worker)(token, work, item) for item in items)
    return joblib.Parallel(n_jobs, return_as="generator_unordered")(tasks)


def _record(work: Work, item: int) -> Record:
    deadline.check()
    return {"item": item} | work(item)


_resident: dict[str, Work] = {}


def _in_worker(token: str, work: Work, item: int) -> Record:
    """A worker keeps its first copy of the run's work, so that a model is encoded there once."""
    if token not in _resident:
        _resident.clear()
    return _record(_resident.setdefault(token, work), item)


def _with_bar(records: Iterator[Record], kind: str, done: int, count: int) -> Iterator[Record]:
    from rich import progress
    from rich.console import Console

    columns = progress.Progress.get_default_columns()  # they end with the time left
    with progress.Progress(
        *columns, progress.MofNCompleteColumn(), console=Console(stderr=True), redirect_stdout=False
    ) as bar:
        task = bar.add_task(kind, total=count, completed=done)
        for record in records:
            yield record
            bar.advance(task)


def _resume(path: FilePath, kind: str, parameters: dict[str, Any], count: int) -> dict[int, Record]:
    """The finished items. The file is left ready for the next line."""
    header = {"format": FORMAT, "version": FORMAT_VERSION, "kind": kind, "items": count}
    line = json.dumps(header | {"parameters": parameters}) + "\n"
    if not os.path.exists(path) or not os.path.getsize(path):
        write_atomically(path, line)
        return {}
    stored = _read(path)
    theirs, ours = (
        {"kind": h["kind"]} | h["parameters"] for h in (stored.header, json.loads(line))
    )
    for name in theirs | ours:
        if theirs.get(name) != ours.get(name):
            raise InputError(
                f"{path} holds a run with {name} = {theirs.get(name)!r}, not {ours.get(name)!r}; "
                "repeat its parameters, or name another file"
            )
    if os.path.getsize(path) > stored.size:
        with writing(path):
            os.truncate(path, stored.size)
    return stored.records


def _read(path: FilePath) -> Stored:
    content = read_bytes(path)
    first, *lines = content.split(b"\n")
    header = _object(first)
    if header.get("format") != FORMAT or not lines:
        raise InputError(f"{path} is not a stored run of fxshap")
    if header.get("version") != FORMAT_VERSION:
        raise InputError(f"{path} has format version {header.get('version')!r}; upgrade fxshap")
    shape = {"kind": str, "items": int, "parameters": dict}
    if not all(isinstance(header.get(key), kind) for key, kind in shape.items()):
        raise InputError(f"{path}, line 1: the header is damaged")
    records: dict[int, Record] = {}
    for number, record in enumerate(map(_object, lines[:-1]), start=2):
        if not isinstance(item := record.get("item"), int) or not 0 <= item < header["items"]:
            raise InputError(f"{path}, line {number} is damaged; delete it to do its item again")
        records.setdefault(item, record)  # two runs at once may both have done it
    return Stored(header, records, len(content) - len(lines[-1]))


def _object(line: bytes) -> dict[str, Any]:
    try:
        parsed = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return parsed if isinstance(parsed, dict) else {}
