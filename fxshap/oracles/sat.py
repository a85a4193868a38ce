"""The oracle over the CNF encoding: one solver for the model, and the sample as assumptions."""

from collections.abc import Iterator
from functools import cached_property

from fxshap.encodings.cnf import Clauses
from fxshap.errors import InputError
from fxshap.masks import mask_of, members
from fxshap.models.base import Model
from fxshap.models.circuit import Circuit
from fxshap.oracles.base import Counterexample, Known, Oracle, Pivots, Proof
from fxshap.oracles.solver import Solver
from fxshap.sample import Sample, Similarity


class SatSolver:
    """What all samples share. Each similarity predicate is encoded when it is first needed."""

    def __init__(self, model: Model, constraints: Circuit | None) -> None:
        self.model, self.constraints = model, constraints
        self.encoder, self.solver = Clauses(model.space), Solver()
        self.preferred: SatOracle | None = None
        self._safe: dict[Similarity, Circuit] = {}
        self._literals: dict[tuple[int, int], int] = {}

    def __call__(self, sample: Sample) -> "SatOracle":
        return SatOracle(sample, self)

    def safe(self, similar: Similarity) -> Circuit:
        """Where the output is similar, or the point is ruled out."""
        if similar not in self._safe:
            circuit = self.model.engine("encodings").circuit(self.model, similar)
            self._safe[similar] = (
                circuit if self.constraints is None else circuit | ~self.constraints
            )
        return self._safe[similar]

    def literal(self, circuit: Circuit) -> int:
        key, sign = (id(circuit.gates), abs(circuit.root)), 1 if circuit.root > 0 else -1
        if key not in self._literals:
            literal = self.encoder.literal(circuit)
            self.solver.add(self.encoder.take())
            self._literals[key] = sign * literal
        return sign * self._literals[key]


class SatOracle(Oracle):
    def __init__(self, sample: Sample, shared: SatSolver) -> None:
        super().__init__(sample)
        self.shared, self.space = shared, shared.model.space
        self.safe = shared.safe(sample.similar)
        codes = [d.encode(v) for d, v in zip(self.space.domains, sample.point, strict=True)]
        if not all(code >= 0 for code in codes):
            raise InputError("oracle='sat' needs `domains` to list every value of the row")
        self._codes = list(map(int, codes))
        self._kept = self._unchanged(shared.encoder)

    def _unchanged(self, encoder: Clauses) -> list[int]:
        """For each feature, the literal that says it has the sample's value."""
        return [row[code] for row, code in zip(encoder.literals, self._codes, strict=True)]

    @cached_property
    def _owners(self) -> dict[int, int]:
        return {literal: position for position, literal in enumerate(self._kept)}

    def check(self, fixed: int) -> Proof | Counterexample:
        solver, unsafe = self.shared.solver, -self.shared.literal(self.safe)
        if self.shared.preferred is not self:
            solver.prefer(self._kept)
            self.shared.preferred = self
        kept = self._kept
        if solver.solve([unsafe, *(kept[position] for position in members(fixed))]):
            return self._found(solver)
        return Proof(mask_of(self._owners[lit] for lit in solver.core() if lit in self._owners))

    def _found(self, solver: Solver) -> Counterexample:
        encoder = self.shared.encoder
        true = set(solver.model()[: encoder.inputs])
        changed = mask_of(position for position, lit in enumerate(self._kept) if lit not in true)
        return Counterexample(
            changed,
            lambda: tuple(
                self.space.values(position)[[lit in true for lit in literals].index(True)]
                for position, literals in enumerate(encoder.literals)
            ),
        )

    def pivots(self, known: Known) -> Pivots:
        """Two copies of the circuit: at a dissimilar point, and there with the feature put back."""
        point, solver = Clauses(self.space), Solver()
        unsafe = -point.literal(self.safe)
        twin = Clauses(self.space, point.top)
        safe = twin.literal(self.safe)
        solver.add([*point.take(), *twin.take(), [unsafe], [safe]])
        tied = [twin.fresh() for _ in self.space.names]
        for tie, ours, theirs in zip(tied, point.literals, twin.literals, strict=True):
            solver.add([-tie, -a, b] for a, b in zip(ours, theirs, strict=True))
        solver.prefer(self._kept)
        put_back, blocked = self._unchanged(twin), 0

        def pivots(feature: int) -> Iterator[int]:
            nonlocal blocked
            assumed = [
                -self._kept[feature],
                put_back[feature],
                *tied[:feature],
                *tied[feature + 1 :],
            ]
            while True:
                solver.add([self._kept[i] for i in members(cxp)] for cxp in known.cxps[blocked:])
                blocked = len(known.cxps)
                if not solver.solve(assumed):
                    return
                yield self._found(solver).changed

        return pivots
