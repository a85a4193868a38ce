"""Every query, by kind of model, by interface and by size: time, memory, time-outs and peers.

    python benchmarks/overview.py [--seed N] [--timeout SECONDS] [KIND ...]

Each model gets a process of its own, in which its small size has loaded the kernels.
- One call: the median over three rows, each a new problem of one explainer. It stops at a time-out.
- Batch: from the model to the scores of 1000 rows, or to the audits of 10.
- Cold: the command in a new process, on the saved model.
Memory is the process's peak during the cell, which needs Linux. The peer is the shap package's
exact explainer for the kind, with its set-up. A slow peer's batch is extrapolated from fewer rows.
`tree_shap.py` and `explanations.py` have the other peers.

It ends with the ten slowest cells, and with how late any time-out came. All cells go to
results/overview.csv.
"""

import argparse
import csv
import statistics
import tempfile
import warnings
from functools import partial
from itertools import islice
from pathlib import Path
from time import perf_counter

import measure
from measure import duration

# isort: split
from overview_models import KINDS

import fxshap as fx
from fxshap import deadline

SIZES = ("small", "usual", "10x")
AUDITED = 10


def verified(problem):
    with deadline.within(problem.engines.timeout):  # one limit for the two queries
        return problem.verify(problem.axp())


CALLS = {
    "axp": lambda problem: problem.axp(),
    "cxp": lambda problem: problem.cxp(),
    "smallest_axp": lambda problem: problem.smallest_axp(),
    "smallest_cxp": lambda problem: problem.smallest_cxp(),
    "20 axps": lambda problem: list(islice(problem.axps(), 20)),
    "20 cxps": lambda problem: list(islice(problem.cxps(), 20)),
    "relevant": lambda problem: problem.relevant(),
    "necessary": lambda problem: problem.necessary(),
    "axp_with": lambda problem: problem.axp_with(problem.model.features[1]),
    "widen": lambda problem: problem.widen(),
    "verify": verified,
    "adversarial 1": lambda problem: problem.adversarial(1),
    "adversarial 2": lambda problem: problem.adversarial(2),
    "adversarial inf": lambda problem: problem.adversarial("inf"),
    "expected": lambda problem: problem.expected(problem.model.features[::2]),
    "shap": lambda problem: problem.shap(),
    "nu_shap, within 0.1": lambda problem: problem.nu_shap(0.1),
    "ffa of 100": lambda problem: problem.ffa(100),
    "audit": lambda problem: problem.audit(),
}


def attempt(work):
    """Seconds, and what cut the work short, if anything."""
    start, outcome = perf_counter(), ""
    try:
        result = work()
        if isinstance(result, fx.Audit) and not result.complete:
            outcome = "time-out"
    except fx.Undecided as error:
        outcome = "time-out" if isinstance(error, fx.Timeout) else "limit"
    return perf_counter() - start, outcome


def cell(works):
    """The median of some runs, unless one is cut short."""
    times, outcome = [], ""
    measure.peak_megabytes()
    for work in works:
        seconds, outcome = attempt(work)
        times = [seconds] if outcome else [*times, seconds]
        if outcome or sum(times) > 3:
            break
    return {"s": statistics.median(times), "MB": measure.peak_megabytes(), "outcome": outcome}


def peer_seconds(peer, rows):
    import shap

    peer(shap, rows[:1])  # it compiles on its first call
    one = measure.median_seconds(lambda: peer(shap, rows[:1]), 3)
    for count in (count for count in (10, 100) if count < len(rows)):
        if (more := measure.seconds(partial(peer, shap, rows[:count])) - one) > 1:
            return one + more * (len(rows) - 1) / (count - 1)
    return measure.median_seconds(lambda: peer(shap, rows), 3)


def in_process(kind, model, rows, options, peer, timeout):
    explainer, logic = fx.Explainer(model, timeout=timeout, **options), kind != "blackbox"
    for query, call in CALLS.items():
        if logic or query in ("expected", "shap"):
            works = (lambda row=row, call=call: call(explainer.explain(row)) for row in rows[:3])
            yield "one call", query, cell(works)

    def fresh(limit):
        return fx.Explainer(model, timeout=limit, **options)

    def audit():
        if fresh(timeout).audit(rows[:AUDITED]).undecided.map(len).any():
            raise fx.Timeout("a row is undecided")

    for interface, some in ("one call", rows[:1]), ("batch", rows):
        found = cell([lambda some=some: fresh(10 * timeout).shap_values(some)] * 3)
        yield interface, "shap_values", found | {"peer s": peer and peer_seconds(peer, some)}
    if logic:
        yield "batch", "audit", cell([audit])


def from_cold(model, rows, options, timeout, folder):
    explainer = fx.Explainer(model, **options)
    explainer.model.save(saved := folder / "model.json")
    flags = ["--timeout", timeout, *(["--delta", options["delta"]] if "delta" in options else [])]
    for name, some in {"rows": rows[:AUDITED], "data": options.get("data", ())}.items():
        with open(folder / f"{name}.csv", "w", newline="") as file:
            csv.writer(file).writerows([explainer.features, *(row.tolist() for row in some)])
    flags += ["--data", folder / "data.csv"] if "data" in options else []
    asked = {"explain": ["--rows", folder / "rows.csv", "--row", 0], "audit": [folder / "rows.csv"]}
    for name, arguments in asked.items():
        seconds, megabytes, _, decided = measure.command(name, saved, *arguments, *flags)
        yield (
            "cold",
            name,
            {"s": seconds, "MB": megabytes, "outcome": "" if decided else "time-out"},
        )


def cells_of(kind, size, seed, timeout):
    import numpy as np

    warnings.simplefilter("ignore")
    _, *small, _ = KINDS[kind](np.random.default_rng(seed), 0)
    list(in_process(kind, *small, None, 60))
    shape, model, rows, options, peer = KINDS[kind](np.random.default_rng([seed, size]), size)
    cells = list(in_process(kind, model, rows, options, peer, timeout))
    if kind != "blackbox":
        with tempfile.TemporaryDirectory() as folder:
            cells += from_cold(model, rows, options, timeout, Path(folder))
    place = {"kind": kind, "size": SIZES[size], "shape": shape}
    return [
        place | {"interface": i, "query": query, "peer s": None} | found
        for i, query, found in cells
    ]


def text(found):
    lead = f", {measure.ratio(found['peer s'], found['s'])} shap" if found["peer s"] else ""
    return f"{found['outcome']} {duration(found['s'])}, {found['MB']:.0f} MB{lead}".strip()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kinds", nargs="*", default=list(KINDS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--timeout", type=float, default=5)
    options, every = parser.parse_args(), []
    for kind in options.kinds:
        jobs = [(kind, size, options.seed, options.timeout) for size in range(len(SIZES))]
        columns = [measure.in_own_process(cells_of, *job) for job in jobs]
        header = ["Interface", "Query", *(f"{c[0]['size']}: {c[0]['shape']}" for c in columns)]
        lines = (
            [r[0]["interface"], r[0]["query"], *map(text, r)] for r in zip(*columns, strict=True)
        )
        measure.print_table(kind, header, lines)
        every += [found for column in columns for found in column]

    worst = sorted(every, key=lambda found: (not found["outcome"], -found["s"]))[:10]
    names = ["kind", "size", "interface", "query"]
    measure.print_table(
        "The ten worst", [*names, "result"], ([*map(c.get, names), text(c)] for c in worst)
    )
    late = [c for c in every if c["query"] in CALLS and c["interface"] == "one call"]
    print(
        f"\n{sum(bool(found['outcome']) for found in every)} of {len(every)} cells were cut short."
    )
    if (last := max(late, key=lambda found: found["s"]))["s"] > options.timeout:
        where = ", ".join(map(last.get, names))
        print(f"The latest answer came {duration(last['s'] - options.timeout)} late: {where}.")
    measure.RESULTS.mkdir(exist_ok=True)
    with open(measure.RESULTS / "overview.csv", "w", newline="") as file:
        writer = csv.DictWriter(file, list(every[0]))
        writer.writeheader()
        writer.writerows(every)


if __name__ == "__main__":
    main()
