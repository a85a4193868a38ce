"""Any supported model file, recognised by its suffix."""

import json
import re
from importlib import import_module
from pathlib import Path
from typing import Any

from fxshap.domains import domain_from_json
from fxshap.errors import DAMAGE, InputError
from fxshap.files import FilePath, naming, read_bytes, read_text
from fxshap.models.base import FORMAT, FORMAT_VERSION, Model
from fxshap.space import Space

_KINDS = ("circuit", "table", "piecewise", "ensemble", "linear")
_TEXT_READERS = {
    ".cnf": ("clauses", "read_dimacs"),
    ".dnf": ("clauses", "read_dimacs"),
    ".dimacs": ("clauses", "read_dimacs"),
    ".nnf": ("nnf", "read_nnf"),
    ".ddnnf": ("nnf", "read_nnf"),
    ".csv": ("spreadsheet.truth_table", "read_truth_table"),
    ".tsv": ("spreadsheet.truth_table", "read_truth_table"),
    ".pieces": ("piecewise", "read_pieces"),
    ".formula": ("formula", "formula"),
    ".txt": ("formula", "formula"),
}
_OURS = re.compile(rb'"format"\s*:\s*"' + FORMAT.encode() + b'"')


def load(path: FilePath, *, trust_pickle: bool = False, data: Any = None) -> Model:
    """Read a model file. A pickle runs code when opened, so it needs `trust_pickle`.

    `data` is the training table, for what an ML library's file does not record about its columns.
    """
    suffix, content = Path(path).suffix.lower(), read_bytes(path)
    is_lightgbm = content.startswith((b"tree\n", b"tree\r\n")) and b"version=" in content[:20]
    if _OURS.search(content) and content.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
        read = _read_saved
    elif suffix in _TEXT_READERS and not is_lightgbm:
        module, function = _TEXT_READERS[suffix]
        read = getattr(import_module(f"fxshap.readers.{module}"), function)
    else:
        from fxshap.readers.fitted import files as estimator_files

        return estimator_files.read(path, trust_pickle, data)
    text = read_text(path)
    with naming(path):
        return read(text)


def _read_saved(text: str) -> Model:
    try:
        return _restore(json.loads(text))
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}: not valid JSON: {error.msg}") from None
    except InputError:
        raise
    except DAMAGE as error:
        raise InputError(f"the saved model is damaged ({type(error).__name__}: {error})") from None


def _restore(saved: dict[str, Any]) -> Model:
    if saved["version"] != FORMAT_VERSION or saved["kind"] not in _KINDS:
        raise InputError(
            f"this fxshap reads format version {FORMAT_VERSION}, but the file has version "
            f"{saved['version']!r} of kind {saved['kind']!r}; upgrade fxshap"
        )
    names = tuple(str(feature["name"]) for feature in saved["features"])
    domains = tuple(domain_from_json(feature["name"], feature) for feature in saved["features"])
    space = Space(names, domains, bool(saved["named"]), tuple(map(str, saved.get("dtypes", ()))))
    if len(space.dtypes) not in (0, len(space)):
        raise InputError("the saved model is damaged: its dtypes do not match its features")
    return import_module(f"fxshap.models.{saved['kind']}").restore(space, saved["model"])
