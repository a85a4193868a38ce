"""Every exception that fxshap raises on purpose."""

from collections.abc import Iterable
from importlib import import_module
from typing import Any


class Error(Exception):
    """The root of fxshap's exceptions."""


class InputError(Error, ValueError):
    """The input is wrong; the message names the cause."""


class MissingExtra(Error, ImportError):
    """An optional dependency is not installed; the message says what to install."""


class VerificationError(Error):
    """An explanation did not survive the independent check."""


class Undecided(Error):
    """A query ended without an answer. `partial` holds what it had proved."""

    def __init__(self, message: str, partial: Any = None) -> None:
        super().__init__(message)
        self.partial = partial


class LimitError(Undecided):
    """The job is too large; the message names the limit and the way out."""


class Timeout(Undecided):
    """The query ran out of time."""


DAMAGE = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)
"""What reading a file of the right format but the wrong content may raise."""


def require(module: str, extra: str) -> Any:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtra(
            f"this needs {module.partition('.')[0]}, which comes with fxshap's extra '{extra}': "
            f"run pip install '.[{extra}]' in the fxshap folder"
        ) from error


def listed(items: Iterable[object], most: int = 8) -> str:
    """A list short enough for a message."""
    shown = [repr(item) for item in items]
    rest = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest
