"""Random formulas, each as text and as an independent Python function."""

import itertools

from hypothesis import strategies as st

_BINARY = {
    "&": lambda a, b: a and b,
    "AND": lambda a, b: a and b,
    "|": lambda a, b: a or b,
    "or": lambda a, b: a or b,
    "^": lambda a, b: a != b,
    "Xor": lambda a, b: a != b,
    "->": lambda a, b: not a or b,
    "<->": lambda a, b: a == b,
}
_COUNTS = {"atleast": int.__ge__, "at_most": int.__le__, "exactly": int.__eq__}
_COMPARISONS = {">=": int.__ge__, "<": int.__lt__, "==": int.__eq__, "!=": int.__ne__}


def _grow(formulas):
    def negation(word, a):
        return f"({word}{a[0]})", lambda x: not a[1](x)

    def binary(op, a, b):
        return f"({a[0]} {op} {b[0]})", lambda x: _BINARY[op](a[1](x), b[1](x))

    def ite(a, b, c):
        return f"ite({a[0]}, {b[0]}, {c[0]})", lambda x: b[1](x) if a[1](x) else c[1](x)

    def count(op, k, parts):
        text = f"{op}({k}, {', '.join(part[0] for part in parts)})"
        return text, lambda x: _COUNTS[op](sum(part[1](x) for part in parts), k)

    def threshold(op, k, terms):
        text = f"({' + '.join(f'{w} * {part[0]}' for w, part in terms)} {op} {k})"
        return text, lambda x: _COMPARISONS[op](sum(w * part[1](x) for w, part in terms), k)

    terms = st.lists(st.tuples(st.integers(-5, 9), formulas), min_size=1, max_size=5)
    return st.one_of(
        st.builds(binary, st.sampled_from(list(_BINARY)), formulas, formulas),
        st.builds(ite, formulas, formulas, formulas),
        st.builds(negation, st.sampled_from(["~", "not "]), formulas),
        st.builds(
            count,
            st.sampled_from(list(_COUNTS)),
            st.integers(0, 3),
            st.lists(formulas, min_size=2, max_size=5),
        ),
        st.builds(threshold, st.sampled_from(list(_COMPARISONS)), st.integers(-2, 9), terms),
    )


@st.composite
def formula_cases(draw, most=6):
    """(text, function of a point, domains, instance), with unused features and constants."""
    n = draw(st.integers(1, most))
    leaves = [(f"x{i + 1}", lambda x, i=i: bool(x[i])) for i in range(n)] * 4
    leaves += [("true", lambda x: True), ("0", lambda x: False)]
    formulas = st.recursive(st.sampled_from(leaves), _grow, max_leaves=8)
    text, f = draw(_grow(formulas))
    instance = draw(st.tuples(*[st.integers(0, 1)] * n))
    return text, lambda x: int(f(x)), boolean_domains(n), instance


def boolean_domains(n):
    return {f"x{i + 1}": [0, 1] for i in range(n)}


def all_points(domains):
    return list(itertools.product(*domains.values()))
