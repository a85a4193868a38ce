"""Reading and writing whole files, with errors that name the file."""

import io
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fxshap.errors import InputError, LimitError

FilePath = str | os.PathLike[str]

MAX_FILE_BYTES = 1 << 30


@contextmanager
def naming(place: FilePath) -> Iterator[None]:
    """Say, in any `InputError`, which file or option it is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def read_bytes(path: FilePath) -> bytes:
    try:
        return bounded_bytes(path)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def bounded_bytes(path: FilePath) -> bytes:
    """A pipe has no size, and may have no end, so it is measured as it comes."""
    size, content = os.stat(path).st_size, io.BytesIO()
    with open(path, "rb") as file:
        while max(size, content.tell()) <= MAX_FILE_BYTES:
            if not content.write(file.read(1 << 20)):
                return content.getvalue()
    raise LimitError(f"{path} is past the limit of 1 GiB for one file or pipe; split it")


def read_text(path: FilePath) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text; save the file as UTF-8") from None


@contextmanager
def writing(path: FilePath) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def write_atomically(path: FilePath, content: str | bytes | Iterable[str]) -> None:
    """Replace the file in one step, so that a failure leaves the old one whole."""
    parts = [content] if isinstance(content, str | bytes) else content
    data = (part.encode() if isinstance(part, str) else part for part in parts)
    target = Path(path).resolve() if os.path.isfile(path) else Path(path)
    draft = target.parent / f".fxshap-{secrets.token_hex(8)}"
    with writing(path):
        if target.exists() and not target.is_file():  # a device or a pipe must not be replaced
            with open(target, "wb") as device:
                device.writelines(data)
            return
        try:
            with open(draft, "xb") as file:
                if target.exists():
                    draft.chmod(target.stat().st_mode)
                file.writelines(data)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
