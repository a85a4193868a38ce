"""The census, sampling, and what a second worker gains on long runs.

Each census is one command in a fresh process, so its time includes Python's start, and its memory
is that process's peak resident size. Sampling is the mean over the draws of one run, after a first
draw that loads the libraries. The long runs are whole commands too, with one worker and then with
two, each worker on one thread; their outputs must be equal. They need two idle cores.
"""

import tempfile
from pathlib import Path

from measure import command, duration, print_table, ratio, seconds

SAMPLES = [
    ("table", 8, 2000),
    ("table", 16, 200),
    ("table", 20, 20),
    ("cnf", 20, 100),
    ("cnf", 40, 20),
    ("monotone", 40, 20),
    ("threshold", 50, 20),
    ("threshold", 100, 10),
    ("tree", 100, 100),
]


def census_line(*arguments):
    taken, megabytes, *_ = command("census", *arguments)
    return f"`fxshap census {' '.join(arguments)}`", duration(taken), f"{megabytes:.0f} MB"


def sampling_line(kind, n, samples):
    from fxshap.experiments import sample

    sample(kind, n, 1, seed=1)
    return kind, n, duration(seconds(lambda: sample(kind, n, samples)) / samples)


def workers_line(title, folder, *arguments):
    (one, _, first, _), (two, _, second, _) = (
        command(*arguments, "--jobs", jobs, "--store", folder / f"{arguments[0]}-{jobs}.jsonl")
        for jobs in (1, 2)
    )
    assert first == second
    return title, duration(one), duration(two), ratio(one, two)


def long_runs(folder):
    from sklearn.datasets import make_classification

    from fxshap.report.records import csv_text

    draws = ["sample", "table", "-n", 16, "--samples", 15_000]
    yield workers_line("15,000 tables of 16 features", folder, *draws)
    features, labels = make_classification(12_000, 12, n_informative=8, random_state=0)
    (rows := folder / "rows.csv").write_text(
        csv_text(
            [*row, label] for row, label in zip(features.tolist(), labels.tolist(), strict=True)
        )
    )
    fitted = ["study", "--fit", "forest", rows, "--no-shap", "--timeout", "inf"]
    yield workers_line("a forest on 3,000 rows", folder, *fitted)


def main():
    censuses = [["4"], ["4", "--arithmetic", "float64"], ["5"]]
    print_table("Census", ["command", "time", "memory"], (census_line(*c) for c in censuses))
    print_table("Sampling", ["kind", "n", "one draw"], (sampling_line(*s) for s in SAMPLES))
    with tempfile.TemporaryDirectory() as folder:
        print_table("Long runs", ["run", "1 worker", "2 workers", "gain"], long_runs(Path(folder)))


if __name__ == "__main__":
    main()
