"""What every kind of model offers."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from fxshap.domains import domain_to_json
from fxshap.errors import InputError
from fxshap.files import FilePath, write_atomically
from fxshap.models.inputs import Labels
from fxshap.space import Point, Rows, Space, feature_names
from fxshap.values import Value

if TYPE_CHECKING:
    from fxshap.encodings.cnf import FeatureCNF

FORMAT = "fxshap-model"
FORMAT_VERSION = 1


class Model(ABC):
    """A function over a feature space. Models never change once they are built.

    The engines of a kind are the modules of that name in `encodings`, `oracles` and `shapley`.
    They load on first use, which keeps a command's start short.
    """

    kind: ClassVar[str]

    trained: ClassVar[bool] = False
    """Whether outputs are a library's floats, and SHAP explains `scores` by default."""

    space: Space

    classes: tuple[Value, ...] | None
    """The possible outputs, in order, or `None` for a regressor."""

    @property
    def features(self) -> list[str]:
        return list(self.space.names)

    def predict(self, rows: Any) -> np.ndarray:
        """The output for each row."""
        return self.outputs(self.space.rows(rows))

    @abstractmethod
    def outputs(self, rows: Rows) -> np.ndarray:
        """`predict` for rows that are already checked."""

    def evaluate(self, point: Point) -> Value:
        """The output at one point, as a built-in Python value."""
        return self.outputs(self.space.rows_of([point])).tolist()[0]

    def scores(self, rows: Rows, target: Value) -> np.ndarray:
        """A trained model's probability or margin of class `target`, or a regressor's value."""
        raise InputError(f"a {self.kind} model has no score; use output='class'")

    def narrowed(self, domains: Mapping[str, Any], data: Rows | None) -> Model:
        """This model over the user's `domains`, and with the missing values that `data` has."""
        if domains:
            raise InputError(f"a {self.kind} model has its own domains, so leave out `domains`")
        return self

    def is_categorical(self, position: int) -> bool:
        """Whether the model reads a feature's values as labels, even if they are numbers."""
        return hasattr(self, "inputs") and isinstance(self.inputs[position], Labels)

    def check_logic(self) -> None:  # noqa: B027
        """Raise an `InputError` if no logical query can be answered on this model."""

    def renamed(self, names: Iterable[str]) -> Model:
        """A trained model under other feature names."""
        if not self.trained:
            raise InputError(f"a {self.kind} model keeps the names that it was built with")
        names = feature_names(names)
        self.space.check_count(len(names))
        space = replace(self.space, names=names, named=True)
        return self.engine("models").restore(space, self.body())

    def engine(self, package: str) -> Any:
        """This kind's module in one of the engine packages."""
        return import_module(f"fxshap.{package}.{self.kind}")

    @cached_property
    def cache(self) -> dict[Any, Any]:
        """What engines derive from the model alone. Entries must be safe to share."""
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "cache"}

    def check_export(self) -> None:  # noqa: B027
        """Refuse to write what only a row could confirm."""

    def to_smt(self) -> str:
        """SMT-LIB text that declares each feature and defines `output`."""
        self.check_export()
        return self.engine("encodings").Encoding(self).export()

    def to_cnf(self, target: Value = None) -> FeatureCNF:
        """A PySAT `CNF` whose models are the points of class `target` (default: the second)."""
        self.check_export()
        return import_module("fxshap.encodings.cnf").model_cnf(self, target)

    @abstractmethod
    def body(self) -> dict[str, Any]:
        """The kind's own part of a saved file. Its module's `restore(space, body)` reads it."""

    def to_json(self) -> str:
        features = [
            {"name": name, **domain_to_json(domain)}
            for name, domain in zip(self.space.names, self.space.domains, strict=True)
        ]
        header = {"format": FORMAT, "version": FORMAT_VERSION, "kind": self.kind}
        content = {"features": features, "named": self.space.named, "model": self.body()}
        content |= {"dtypes": self.space.dtypes} if self.space.dtypes else {}
        return json.dumps(header | content, allow_nan=False) + "\n"

    def save(self, path: FilePath) -> None:
        """Write versioned JSON that `fxshap.load` reads."""
        write_atomically(path, self.to_json())

    def __repr__(self) -> str:
        return f"<fxshap {self.kind} model of {len(self.space)} features>"
