"""Reruns, failures, kills and shares. Most cells here are of a stand-in worker, since a real one takes seconds."""

import contextlib
import importlib.util
import os
import shutil
import socket
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import numpy as np
import psutil
import pytest

from jaxca import JaxcaError, bench
from jaxca.bench import machine, runner
from jaxca.bench.cells import Outcome
from jaxca.bench.recipe import read_recipe
from jaxca.bench.scores import Figure
from jaxca.bench.systems import check_settings
from jaxca.cli.main import run

ROOT = Path(__file__).parents[2]
RECIPE = {"seeds": [0, 1], "baselines": ["bm25"], "datasets": {"beir": "beir"}, "grid": {"vector_size": [8, 16]}}


@pytest.fixture
def ran(monkeypatch):
    """The cells that reach a worker, with their GPUs. The worker makes up a figure, and dies at vector_size=13."""
    cells = []

    class Worker:
        def __init__(self, first, place):
            self.system = first.system
            self.gpu = place.gpu

        def run(self, cell):
            cells.append((cell, self.gpu))
            time.sleep(0.01)
            if cell.settings.get("vector_size") == 13:
                return -9
            figure = Figure.mean(cell.system, "ndcg@10", [0.1 * cell.seed, 0.5], ["a", "b"])
            about = {"seconds": 1, "peak_bytes": 1, "warnings": [], "versions": {}, "hardware": machine.hardware()}
            cell.save(Outcome([figure], about), [])
            return None

        def close(self):
            pass

        kill = close

    monkeypatch.setattr(runner, "Worker", Worker)
    return cells


def test_a_rerun_does_only_what_is_missing_or_changed(ran, data, tmp_path):
    shutil.copytree(data / "beir", tmp_path / "beir")

    def rerun(**changes):
        return bench.run(RECIPE | changes, tmp_path / "out", data=tmp_path)

    assert rerun().ran == 5
    (tmp_path / "beir/corpus.jsonl").touch()
    assert rerun().ran == 0
    assert rerun(seeds=[0, 1, 2]).ran == 2
    narrower = rerun(grid={"vector_size": [16, 24]})
    assert narrower.ran == 2
    assert set(narrower.runs["vector_size"].to_pylist()) == {16, 24, None}
    ran[0][0].path("json").write_text('{"about": ')
    assert rerun().ran == 1
    with (tmp_path / "beir/qrels/test.tsv").open("a") as judgements:
        judgements.write("q0\tdoc-1\t1\n")
    assert rerun().ran == 5


def test_the_spread_and_a_groups_mean_are_over_seeds(ran, data, tmp_path):
    datasets = {"one": {"path": "beir", "group": "both"}, "two": {"path": "beir", "group": "both"}}
    results = bench.run(RECIPE | {"datasets": datasets}, tmp_path, data=data)
    line = next(line for line in results.summary if line.dataset == "both (mean)")
    assert (line.mean, line.spread) == pytest.approx((0.275, np.std([0.25, 0.3], ddof=1)))
    assert (line.baseline, line.difference) == ("bm25", pytest.approx(0.025))


def test_a_dead_worker_fails_its_cell_alone_and_the_status_says_so(ran, data, tmp_path, capsys):
    recipe = tmp_path / "grid.toml"
    recipe.write_text('[datasets]\n"[red]x" = "beir"\n[grid]\nvector_size = [13, 16]\n')
    command = ["bench", str(recipe), "-o", str(tmp_path / "out"), "--data", str(data)]
    assert run(command) == 1
    printed = capsys.readouterr()
    assert "vector_size=13, seed 0 failed: its process ended with status -9" in printed.err
    assert "[red]x: ndcg@10" in printed.out
    assert "vector_size=13" in (tmp_path / "out/report.html").read_text("utf-8")
    assert run(command) == 1
    assert sorted(cell.settings["vector_size"] for cell, _ in ran) == [13, 13, 16]


def test_the_tasks_of_a_slurm_array_share_the_cells(ran, data, tmp_path, monkeypatch):
    for name, value in {"MIN": 2, "MAX": 6, "STEP": 2, "COUNT": 3}.items():
        monkeypatch.setenv(f"SLURM_ARRAY_TASK_{name}", str(value))
    progress = []
    for task in (6, 2, 4):
        monkeypatch.setenv("SLURM_ARRAY_TASK_ID", str(task))
        results = bench.run(RECIPE, tmp_path, data=data)
        progress.append((results.ran, results.unfinished))
    assert progress == [(1, 4), (2, 2), (2, 0)]
    monkeypatch.setenv("SLURM_ARRAY_TASK_MAX", "7")
    with pytest.raises(JaxcaError, match="evenly spaced"):
        bench.run(RECIPE, tmp_path, data=data)


def test_each_gpu_gets_a_worker(ran, data, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    bench.run(RECIPE | {"seeds": range(8)}, tmp_path, data=data)
    assert {gpu for _, gpu in ran} == {"3", "5"}
    assert len(ran) == len({cell.key for cell, _ in ran}) == 17


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"grid": {"vector_sise": [8]}}, "Did you mean 'vector_size'"),
        ({"grid": {"weights": ["idf", "contxt"]}}, "Did you mean 'context'"),
        ({"grid": {"vector_size": []}}, "no value"),
        ({"grid": {"seed": [1]}}, "seeds ="),
        ({"grid": {"topics": [5]}}, "no setting 'topics'"),
        ({"variants": {"a": {"datasets": ["bier"]}}}, "Did you mean 'beir'"),
        ({"baselines": ["bm-25"]}, "Did you mean 'bm25'"),
        ({"seed": [1]}, "Did you mean 'seeds'"),
        ({"datasets": {"beir": "beir", "seeds": [1]}}, "Move it to the top"),
        ({"datasets": {"x": "absent.csv"}}, "does not exist"),
        ({"datasets": {"x": {"path": "beir", "task": "serch"}}}, "Did you mean 'search'"),
        ({"datasets": {"x": {"path": "beir", "id_column": "title"}}}, "the dataset 'x'"),
        ({"datasets": {"x": "beir/queries.jsonl"}}, "no column 'label'.*label_column"),
    ],
)
def test_a_mistake_is_refused_before_the_first_cell(changes, message, ran, data, tmp_path):
    with pytest.raises(JaxcaError, match=message):
        bench.run(RECIPE | changes, tmp_path, data=data)
    assert ran == []


def test_all_missing_libraries_are_named_before_the_first_cell(ran, data, tmp_path, monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None if name in ("bm25s", "gensim") else find(name))
    with pytest.raises(JaxcaError, match=r"'bm25' needs bm25s.*'gensim' needs gensim.*\[bench\]"):
        bench.run(RECIPE | {"baselines": ["bm25", "lsa", "gensim"]}, tmp_path, data=data)
    assert ran == []


@pytest.mark.parametrize(
    ("name", "content", "task"),
    [
        ("bare.tsv", '1\t"An open quote\tone\n4\ttwo\tthree\n', "similarity"),
        ("named.csv", "sentence1,sentence2,label\na,b,1\nc,d,4\n", "similarity"),
        ("numbers.csv", "id,text,label\n" + "".join(f"r{n},some words,{n % 2}\n" for n in range(6)), "neighbours"),
        ("numbers.jsonl", "".join(f'{{"text": "words", "label": {n % 2}}}\n' for n in range(6)), "neighbours"),
        ("broken.csv", 'id,text,label\nr1,"open,1\nr2,fine,2\n', None),
        ("unnamed.csv", "id,body,label\nr1,one,1\nr2,two,2\n", None),
    ],
)
def test_the_layout_tells_the_task_and_a_faulty_table_is_not_taken_for_pairs(name, content, task, ran, data, tmp_path):
    (tmp_path / name).write_text(content)
    with contextlib.nullcontext() if task else pytest.raises(JaxcaError, match="the dataset 'x'"):
        bench.run({"datasets": {"x": name}}, tmp_path / "out", data=tmp_path)
    assert [cell.tasks[0] for cell, _ in ran] == ([task] if task else [])


def test_other_files_are_not_overwritten(ran, data, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(JaxcaError, match="Choose another folder"):
        bench.run(RECIPE, tmp_path, data=data)
    assert (tmp_path / "report.html").read_text() == "mine"


def test_a_url_is_read_and_a_setting_goes_only_to_the_models_that_have_it(ran, data, tmp_path):
    import fsspec

    fsspec.filesystem("memory").pipe("/bench/table.jsonl", (data / "labelled.jsonl").read_bytes())
    (tmp_path / "log.csv").write_text("user,time,text\nann,2024-01-01T09:00-03:30,hello\n")
    datasets = {"table": "memory://bench/table.jsonl", "log": "log.csv"}
    bench.run(
        {"datasets": datasets, "grid": {"weights": ["idf", "none"], "topics": [5]}}, tmp_path / "o", data=tmp_path
    )
    assert sorted((cell.tasks[0], cell.choice) for cell, _ in ran) == [
        ("neighbours", "weights=idf"),
        ("neighbours", "weights=none"),
        ("next-topic", "topics=5"),
    ]


@pytest.mark.skipif(os.name == "nt", reason="sends signals")
def test_a_kill_keeps_the_finished_cells_and_leaves_no_worker(data, tmp_path):
    recipe = tmp_path / "grid.toml"
    recipe.write_text(
        'baselines = ["bm25"]\n[datasets]\nbeir = "beir"\n[grid]\ninit_vectors = ["broken.txt", "default"]\n'
        "[settings]\nvector_size = 32\n"
    )
    (tmp_path / "broken.txt").write_text("")
    shutil.copytree(data / "beir", tmp_path / "beir")
    command = [sys.executable, "-m", "jaxca", "bench", recipe, "-o", tmp_path / "out", "--jobs", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("[1/3]"))
        while len(workers := psutil.Process(process.pid).children()) < 1 or not _is_running(workers[0]):
            time.sleep(0.01)
        process.kill()
    deadline = time.monotonic() + 60
    while any(map(_is_running, workers)):
        assert time.monotonic() < deadline
        time.sleep(0.05)

    results = bench.run(recipe, tmp_path / "out", jobs=1)
    assert results.ran == 2
    assert ["broken.txt" in cause for cause in results.failures.values()] == [True]
    assert set(results.runs["system"].to_pylist()) == {"bm25", "jaxca", "jaxca-vectors"}


def _is_running(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize("path", sorted((ROOT / "configs/bench").glob("*.toml")), ids=lambda path: path.name)
def test_the_projects_recipes_have_valid_settings(path, tmp_path):
    for entry in tomllib.loads(path.read_text("utf-8"))["datasets"].values():
        for name in np.hstack([entry] if isinstance(entry, str) else [entry["path"], entry.get("qrels", [])]):
            (tmp_path / name).mkdir(parents=True, exist_ok=True)
    points = read_recipe(path, tmp_path).points
    assert points
    for point in points:
        check_settings("log" if path.stem == "topics" else "labelled", point.settings)


def test_a_dataset_that_tfds_has_prepared_is_read_by_its_name(ran, data, tmp_path, monkeypatch):
    tfds = pytest.importorskip("tensorflow_datasets")

    class Moods(tfds.core.GeneratorBasedBuilder):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            features = {"text": tfds.features.Text(), "label": tfds.features.ClassLabel(num_classes=2)}
            return tfds.core.DatasetInfo(builder=self, features=tfds.features.FeaturesDict(features))

        def _split_generators(self, dl_manager):
            return {"train": self._generate_examples()}

        def _generate_examples(self):
            return ((row, {"text": f"text {row}", "label": row % 2}) for row in range(6))

    monkeypatch.setattr(socket, "getaddrinfo", lambda *arguments: pytest.fail("reached for the network"))
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)
    monkeypatch.setattr(tfds.core.constants, "DATA_DIR", str(tmp_path))
    monkeypatch.delenv("TFDS_DATA_DIR", raising=False)
    builder = Moods(data_dir=tmp_path, file_format="array_record")
    builder.download_and_prepare(download_config=tfds.download.DownloadConfig(try_download_gcs=False))
    bench.run({"datasets": {"moods": "tfds:moods"}}, tmp_path / "out")
    assert sorted(ran[0][0].dataset.truth["labels"]) == ["0", "0", "0", "1", "1", "1"]
