"""What the benchmarks share: one thread, timing, and Markdown tables. Import it first."""

import math
import multiprocessing
import os
import re
import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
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


def peak_megabytes():
    """This process's peak resident size since the last call. It needs Linux."""
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024
    Path("/proc/self/clear_refs").write_text("5")
    return peak


def in_own_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def command(*arguments):
    """An fxshap command's seconds, peak megabytes and output, and whether all was decided."""
    peak_megabytes()  # a child starts from its parent's peak
    start, line = time.perf_counter(), [sys.executable, "-m", "fxshap", *map(str, arguments)]
    with subprocess.Popen(line, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) in (0, 3), line
    return time.perf_counter() - start, usage.ru_maxrss / 1024, output, not status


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
