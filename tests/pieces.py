"""Random piecewise models, each with a plain Python twin that shares no code with fxshap."""

import itertools
import math
import operator
import random
from fractions import Fraction

import numpy as np

import fxshap as fx

RELATIONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
RELATIONS |= {"==": operator.eq}


class Twin:
    """Real features range over [-1, 1]; `listed` ones take -1, 0 or 1. It evaluates arrays too."""

    def __init__(self, seed, reals=2, listed=0, degree=2, slanted=True, most=3):
        self.chance = chance = random.Random(seed)
        self.names = [f"x{i}" for i in range(reals)] + [f"k{i}" for i in range(listed)]
        self.domains = {x: (-1, 1) if x[0] == "x" else [-1, 0, 1] for x in self.names}
        self.degree, self.slanted = degree, slanted
        count = chance.randint(1, most)
        self.pieces = [(self._polynomial(), self._condition()) for _ in range(count)]
        self.pieces.append((self._polynomial(), (False, [])))
        self.texts = [(self._value_text(v), self._condition_text(c)) for v, c in self.pieces]
        self.model = fx.piecewise(self.texts, self.domains)
        self.instance = self.point()

    def point(self):
        pick = self.chance.randint
        return tuple(Fraction(pick(-2, 2), 2) if x[0] == "x" else pick(-1, 1) for x in self.names)

    def _polynomial(self):
        chance = self.chance
        return [
            (chance.randint(-3, 3), chance.choices(self.names, k=chance.randint(0, self.degree)))
            for _ in range(4)
        ]

    def _condition(self):
        chance, tests = self.chance, []
        for _ in range(chance.randint(1, 2)):
            width = chance.randint(1, len(self.names)) if self.slanted else 1
            weights = [
                (chance.choice([-1, 1, 2][: 2 + self.slanted]), x)
                for x in chance.sample(self.names, width)
            ]
            (relation,) = chance.choices(list(RELATIONS), [3, 3, 3, 3, 1])
            tests.append((weights, relation, Fraction(chance.randint(-2, 2), 2)))
        return chance.random() < 0.3, tests

    @staticmethod
    def _value_text(terms):
        return " + ".join("*".join([f"({number})", *names]) for number, names in terms)

    @staticmethod
    def _condition_text(condition):
        either, tests = condition
        texts = [
            " + ".join(f"{w}*{x}" for w, x in weights) + f" {relation} {bound}"
            for weights, relation, bound in tests
        ]
        return (" or " if either else " and ").join(texts) or "true"

    def __call__(self, point):
        at, result = dict(zip(self.names, point, strict=True)), 0
        many = any(isinstance(value, np.ndarray) for value in point)
        for terms, (either, tests) in reversed(self.pieces):
            value = sum(number * math.prod(at[x] for x in names) for number, names in terms)
            holds = not either
            for weights, relation, bound in tests:
                test = RELATIONS[relation](2 * sum(w * at[x] for w, x in weights), int(2 * bound))
                holds = holds | test if either else holds & test
            result = np.where(holds, value, result) if many else value if holds else result
        return result

    def grid(self, steps):
        """Exact values for each feature, with the ends."""
        reals = [Fraction(2 * k, steps) - 1 for k in range(steps + 1)]
        return {x: reals if x[0] == "x" else [-1, 0, 1] for x in self.names}

    def dense(self, fixed, steps):
        """Columns of floats that are exact, over a grid with the fixed features held."""
        axes = [
            [own] if x in fixed else values
            for (x, values), own in zip(self.grid(steps).items(), self.instance, strict=True)
        ]
        return np.array(list(itertools.product(*(map(float, axis) for axis in axes)))).T

    def quadrature(self, fixed, payoff=lambda outputs: outputs, power=15):
        """The expected payoff by Sobol points."""
        from scipy.stats import qmc

        draws = qmc.Sobol(len(self.names), seed=0).random_base2(power).T
        columns = [
            np.full(len(u), float(own))
            if x in fixed
            else 2 * u - 1
            if x[0] == "x"
            else u // (1 / 3) - 1
            for x, own, u in zip(self.names, self.instance, draws, strict=True)
        ]
        return float(np.mean(payoff(self(columns))))
