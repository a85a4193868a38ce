"""What the benchmarks share: one thread, timing, and Markdown tables. Import it first."""

import math
import os
import statistics
import time
from pathlib import Path

for _variable in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
    os.environ[f"{_variable}_NUM_THREADS"] = "1"

RESULTS = Path(__file__).parent / "results"


def seconds(work):
    """Wall-clock time of one call."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def median_seconds(work, repeats=5, budget=2.0):
    """The median of up to `repeats` calls; it stops early once they have taken `budget` seconds."""
    times = [seconds(work)]
    while len(times) < repeats and sum(times) < budget:
        times.append(seconds(work))
    return statistics.median(times)


def duration(value):
    """Seconds as short text, with three significant digits."""
    if value is None or math.isnan(value):
        return "-"
    return f"{value:.3g} s" if value >= 0.9995 else f"{value * 1000:.3g} ms"


def ratio(peer, ours):
    times = peer / ours
    return f"{times:,.0f}x" if times >= 10 else f"{times:.1f}x"


def print_table(title, header, lines):
    """Print each line as it comes, so that a long run shows its progress."""
    print(f"\n### {title}\n")
    print("| " + " | ".join(header) + " |")
    print("|" + "---|" * len(header))
    for line in lines:
        print("| " + " | ".join(map(str, line)) + " |", flush=True)
