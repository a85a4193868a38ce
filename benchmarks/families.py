"""The paper's families, from 3 to 2000 features, beside brute force and the shap package.

Each family runs in a process of its own, after one audit that loads the libraries. The stages are
timed once each, in order, on the canonical member: build (the circuit), encode (its CNF and its
decision diagram), relevancy (of every feature) and count (every exact score). A stage's memory is
the process's peak resident size during that stage, which needs Linux. I2's members are I5's.

Brute force is the tests' oracle, which works from the definitions. The shap package gets a
vectorised `predict`, its default settings, and as background either every point, which is the
paper's distribution, or 100 random ones. Its error is the largest distance from an exact score. A
peer stops after the first size that takes it longer than --patience seconds, and before one
whose points would fill more than 1 GiB.

The last table is the whole job in a fresh process, from `import fxshap` to the finished audit.
Results go to results/families.csv, with three plots.
"""

import argparse
import itertools
import re
import sys
import warnings
from pathlib import Path
from time import perf_counter

from measure import RESULTS, duration, in_own_process, peak_megabytes, print_table, ratio, seconds

ISSUES = ("I1", "I3", "I4", "I5", "I6")
SIZES = (3, 4, 6, 8, 10, 12, 14, 16, 20, 30, 50, 100, 200, 500, 1000, 2000)
STAGES = ("build", "encode", "relevancy", "count")
# For each peer, how many points it evaluates.
PEERS = {
    "brute force": lambda n: 3**n,
    "Exact, all points": lambda n: 4**n,
    "Exact, 100 points": lambda n: 100 * 2**n,
    "Kernel, 100 points": lambda n: 100 * (2 * n + 2048),
}


def sizes_of(issue, largest):
    from fxshap.families import FAMILIES

    family = FAMILIES[issue]
    return sorted({n if family.has(n) else n + 1 for n in SIZES if n <= largest})


def sweep(issue, largest):
    import fxshap as fx

    fx.families.generate(issue, sizes_of(issue, 500)[-1], seed=0).audit()
    return [member_line(issue, n) for n in sizes_of(issue, largest)]


def member_line(issue, n):
    import fxshap as fx

    line = {"family": issue, "n": n}

    def stage(name, work):
        peak_megabytes()
        start, result = perf_counter(), work()
        line.update({f"{name} s": perf_counter() - start, f"{name} MB": peak_megabytes()})
        return result

    problem = stage("build", lambda: fx.families.generate(issue, n))
    model = problem.model
    cnf, diagram = stage(
        "encode", lambda: (model.to_cnf(), model.engine("encodings").diagram(model))
    )
    relevant, scores = stage("relevancy", problem.relevant), stage("count", problem.shap)
    assert issue in problem.audit().issues
    return line | {
        "fxshap s": sum(line[f"{name} s"] for name in STAGES),
        "gates": len(model.gates.cone([model.root])),
        "clauses": len(cnf.clauses),
        "nodes": len(diagram.nodes),
        "relevant": len(relevant),
        "score of xn": float(scores[f"x{n}"]),
        "largest relevant score": float(max(abs(scores[name]) for name in relevant)),
        "scores": [float(score) for score in scores.values()],
    }


def peer_scores(peer, problem):
    import numpy as np
    import shap

    from fxshap.space import Rows

    model, n = problem.model, len(problem.point)
    if peer == "brute force":
        from brute import Brute

        table, domains = model.truth_table(), dict.fromkeys(model.features, (0, 1))
        truth = Brute(lambda point: int(table[point]), domains, problem.point)
        assert truth.relevant == problem.relevant()
        return np.array(list(truth.shap().values()), float)

    def predict(matrix):
        return model.outputs(Rows(model.space, matrix)).astype(float)

    np.random.seed(0)
    points = list(itertools.product((0, 1), repeat=n)) if "all" in peer else np.random.rand(100, n)
    background, row = np.round(points).astype(float), np.array([problem.point], float)
    if peer.startswith("Kernel"):
        return shap.KernelExplainer(predict, background).shap_values(row, silent=True)[0]
    masker = shap.maskers.Independent(background, max_samples=len(background))
    return shap.ExactExplainer(predict, masker)(row, max_evals=2**n, silent=True).values[0]


def add_peers(lines, patience):
    """To the lines of one family."""
    import fxshap as fx

    for peer, points in PEERS.items():
        peer_scores(peer, fx.families.generate("I5", 4))  # shap compiles on its first call
        for line in lines:
            if points(line["n"]) * line["n"] * 8 > 1 << 30:
                break
            problem = fx.families.generate(line["family"], line["n"])
            problem.relevant()
            start, scores = perf_counter(), peer_scores(peer, problem)
            line[f"{peer} s"] = perf_counter() - start
            line[f"{peer} error"] = abs(scores - line["scores"]).max()
            if line[f"{peer} s"] > patience:
                break


def whole_job(issue, n, seed):
    def job():
        import fxshap as fx

        assert fx.families.generate(issue, n, seed).audit().complete

    return seconds(job), peak_megabytes(), seconds(job)


def draw(frame, name, panels, label):
    """A column of panels for each family. `panels` maps each row's title to its series."""
    from fxshap.experiments.plots import MARKERS, PALETTE
    from fxshap.plot.style import figure_bytes, pyplot

    size = 3 * len(ISSUES) + 2, 2.8 * len(panels) + 0.3
    figure, grid = pyplot().subplots(
        len(panels),
        len(ISSUES),
        figsize=size,
        sharex=True,
        sharey="row",
        squeeze=False,
        layout="constrained",
    )
    for row, (title, columns) in zip(grid, panels.items(), strict=True):
        for ax, issue in zip(row, ISSUES, strict=True):
            lines = frame[frame["family"] == issue]
            for column, colour, marker in zip(columns, PALETTE, MARKERS, strict=False):
                values = lines[column].abs()
                text = re.sub(r" (s|MB|error)$", "", column)
                ax.loglog(
                    lines["n"], values.where(values > 0), c=colour, marker=marker, ms=3, label=text
                )
            ax.set(title=issue, xlabel="n")
            ax.label_outer()
        row[0].set_ylabel(title)
        row[-1].legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    figure.suptitle(label)
    (RESULTS / f"families-{name}.png").write_bytes(figure_bytes(figure, "png"))


def report(lines):
    import pandas

    frame = pandas.DataFrame(lines).drop(columns="scores")
    RESULTS.mkdir(exist_ok=True)
    frame.to_csv(RESULTS / "families.csv", index=False)
    times = {"seconds": [f"{s} s" for s in STAGES], "peak MB": [f"{s} MB" for s in STAGES]}
    draw(frame, "stages", times | {"size": ["gates", "clauses", "nodes"]}, "Each stage")
    peers = {"seconds": [f"{p} s" for p in (*PEERS, "fxshap")]}
    peers["largest error"] = [f"{p} error" for p in PEERS]
    draw(frame, "peers", peers, "Brute force and the shap package; zeros are not drawn")
    scores = {"size of the score": ["score of xn", "largest relevant score"]}
    draw(frame, "scores", scores, "xn is irrelevant, but for I3, where it scores exactly zero")
    print_table(
        "Stages of an audit",
        ["family", "n", *STAGES, "peak memory", "diagram nodes", "score of xn"],
        (
            [
                line["family"],
                line["n"],
                *(duration(line[f"{s} s"]) for s in STAGES),
                f"{max(line[f'{s} MB'] for s in STAGES):.0f} MB",
                f"{line['nodes']:,}",
                f"{line['score of xn']:.3g}",
            ]
            for line in lines
            if line["n"] in (100, 101, 1000, 1001, 2000, 2001)
        ),
    )
    last = {(line["family"], p): line for line in lines for p in PEERS if f"{p} s" in line}
    print_table(
        "Each peer at the largest n that it reached",
        ["family", "peer", "n", "its time", "fxshap", "ratio", "its error"],
        (
            [
                issue,
                peer,
                line["n"],
                duration(line[f"{peer} s"]),
                duration(line["fxshap s"]),
                ratio(line[f"{peer} s"], line["fxshap s"]),
                f"{line[f'{peer} error']:.1g}",
            ]
            for (issue, peer), line in sorted(last.items())
        ),
    )


def whole_job_line(issue, n):
    line = [issue, n]
    for seed in None, 0:
        cold, peak, again = in_own_process(whole_job, issue, n, seed)
        line += [duration(cold), duration(again), f"{peak:.0f} MB"]
    return line


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--largest", type=int, default=max(SIZES), help="the largest n")
    parser.add_argument("--patience", type=float, default=0.5, help="seconds; see the method")
    arguments = parser.parse_args()
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    warnings.simplefilter("ignore")
    lines = []
    for issue in ISSUES:
        lines += (found := in_own_process(sweep, issue, arguments.largest))
        add_peers(found, arguments.patience)
    report(lines)
    sizes = [n for n in (100, 1000) if n <= arguments.largest]
    print_table(
        "Generate and audit",
        ["family", "n", "cold", "again", "peak", "seeded: cold", "again", "peak"],
        (whole_job_line(issue, n + (issue == "I3")) for n in sizes for issue in ISSUES),
    )


if __name__ == "__main__":
    main()
