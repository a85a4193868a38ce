"""Storing, resuming and sharing out the work of long runs."""

import json
import subprocess
import sys
import time
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest

import fxshap as fx
from fxshap.experiments import census, load, runs, sample, study

STORED = Path(__file__).parent / "data"


def run(path, work, count=6, progress=False, **parameters):
    return runs.run("test", parameters, work, count, n_jobs=1, path=path, progress=progress)


def items_in(path):
    return [json.loads(line)["item"] for line in path.read_text().splitlines()[1:]]


def test_a_killed_run_resumes_with_nothing_lost_or_counted_twice(tmp_path):
    path, count = tmp_path / "run.jsonl", 1500
    arguments = ["sample", "table", "-n", "6", "--samples", str(count), "--store", str(path)]
    with subprocess.Popen([sys.executable, "-m", "fxshap", *arguments]) as process:
        while process.poll() is None and (not path.exists() or path.stat().st_size < 2000):
            time.sleep(0.005)
        process.kill()
    before = path.read_text().rpartition("\n")[0]
    assert 0 < len(load(path)) < count
    assert not load(path).attrs["complete"]
    resumed = sample("table", 6, count, path=path)
    assert path.read_text().startswith(before)
    assert items_in(path) == list(range(count))
    assert resumed == sample("table", 6, count)
    assert load(path).attrs["complete"]
    pd.testing.assert_frame_equal(load(path), resumed.draws())


def test_a_cut_at_any_byte_costs_only_the_items_after_it(tmp_path):
    path, done = tmp_path / "run.jsonl", []
    expected = run(path, lambda item: {"square": item**2})
    whole = path.read_bytes()
    for size in [0, *range(whole.index(b"\n") + 1, len(whole) + 1)]:
        path.write_bytes(whole[:size])
        done.clear()
        assert run(path, lambda item: done.append(item) or {"square": item**2}) == expected
        assert done == list(range(max(0, whole[:size].count(b"\n") - 1), 6))
        assert path.read_bytes() == whole


def test_an_item_that_two_runs_both_stored_counts_once(tmp_path):
    path = tmp_path / "run.jsonl"
    expected = census(3, path=path)
    path.write_text(path.read_text() + path.read_text().splitlines(keepends=True)[-1])
    assert census(3, path=path) == expected
    assert load(path)["total"].sum() == 254


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "seed = 0, not 1"),
        ({"n": [4, 5]}, r"n = \[4\]"),
        ({"samples": 9}, "samples = 3"),
        ({"density": 0.25}, "density = 0.5"),
        ({"kind": "tree"}, "'table', not 'tree'"),
        ({"timeout": 5}, "timeout = None"),
        ({"unit": "functions"}, "unit"),
    ],
)
def test_other_parameters_are_refused_and_the_file_is_kept(tmp_path, change, message):
    given = {"kind": "table", "n": 4, "samples": 3, "path": tmp_path / "run.jsonl"}
    sample(**given)
    before = given["path"].read_bytes()
    with pytest.raises(fx.InputError, match=message):
        sample(**given | change)
    with pytest.raises(fx.InputError, match="kind = 'sample'"):
        census(3, path=given["path"])
    assert given["path"].read_bytes() == before


HEADER = '{"format": "fxshap-run", "version": 1, "kind": "test", "items": 6, "parameters": {}}\n'


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2", "not a stored run"),
        ("[1]\n", "not a stored run"),
        (HEADER.replace('n": 1', 'n": 2'), "version 2; upgrade"),
        (HEADER.replace("6", "null"), "line 1"),
        (HEADER + 'junk\n{"item": 0}\n', "line 2 is damaged"),
        (HEADER + '{"item": 6}\n', "line 2 is damaged"),
    ],
)
def test_other_files_are_left_alone(tmp_path, content, message):
    (path := tmp_path / "file").write_text(content)
    for opened in load, lambda path: run(path, lambda item: {}):
        with pytest.raises(fx.InputError, match=message):
            opened(path)
    assert path.read_text() == content


def test_bad_places_and_workers(tmp_path):
    for path in tmp_path, tmp_path / "absent" / "run.jsonl":
        with pytest.raises(fx.InputError, match="cannot"):
            census(2, path=path)
    with pytest.raises(fx.InputError, match="n_jobs"):
        census(2, n_jobs=0)


def test_runs_stored_in_version_1_still_open_and_resume(tmp_path):
    frame = load(STORED / "sample-v1.jsonl")
    assert (frame.attrs["version"], frame.attrs["parameters"]["seed"]) == (1, 7)
    assert (len(frame), frame.attrs["complete"], frame["I1"].dtype) == (5, False, "boolean")
    assert load(STORED / "study-v1.jsonl")["feature"].tolist() == ["a", "b"]
    for name, call in [
        ("sample", lambda **store: sample("table", [4, 5], 4, seed=7, **store)),
        ("census", lambda **store: census(3, **store)),
    ]:
        (path := tmp_path / name).write_bytes((STORED / f"{name}-v1.jsonl").read_bytes())
        assert call(path=path) == call()


def test_the_bar_goes_to_stderr_and_counts_the_resumed_items(tmp_path, capsys):
    path = tmp_path / "run.jsonl"
    path.write_text(HEADER + '{"item": 4}\n')
    run(path, lambda item: {}, progress=True)
    shown = capsys.readouterr()
    assert not shown.out
    assert "0:00:00 6/6" in shown.err


def everything(n_jobs, folder):
    member = fx.families.generate("I4", 20, seed=1)
    rows = np.random.default_rng(0).integers(2, size=(12, 20))
    folder.mkdir()
    results = [
        census(4, n_jobs=n_jobs),
        sample("cnf", [5, 16], 8, n_jobs=n_jobs, path=folder / "run.jsonl"),
        study(member.model, rows, shap=False, n_jobs=n_jobs),
    ]
    frames = [fx.Explainer(member.model).audit(rows, n_jobs=n_jobs), load(folder / "run.jsonl")]
    return results, [frame.to_dict() for frame in frames]


def test_two_workers_give_the_same_results(tmp_path):
    assert everything(2, tmp_path / "two") == everything(1, tmp_path / "one")


def test_a_dask_cluster_gives_the_same_results(tmp_path):
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=2,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=str(tmp_path),
        ) as cluster,
        distributed.Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        shared = everything(-1, tmp_path / "cluster")
        assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    assert shared == everything(1, tmp_path / "one")
