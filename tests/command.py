"""Running the command line inside the test process."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

import pytest

from fxshap.cli import main


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def run(*arguments):
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as ended:
        main(list(map(str, arguments)))
    return Run(ended.value.code, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())


def done(*arguments):
    result = run(*arguments)
    assert result.status == 0, result.err
    return result


def refused(*arguments):
    """The one line with which bad input is turned away."""
    result = run(*arguments)
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1), result
    return result.err
