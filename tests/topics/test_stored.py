"""Stored models: older ones, concurrent writers, and the processes that they are used in."""

import dataclasses
import json
import multiprocessing
import os
import shutil
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxca
from jaxca.errors import JaxcaError
from jaxca.storage import folder
from jaxca.storage.files import ArrayFile
from jaxca.topics.predictor import NextTopicPredictor

FORMAT_1 = Path(__file__).parents[1] / "fixtures/format-1/topics"


def test_a_model_of_format_1_keeps_its_behaviour_through_forgetting_and_saving_without_gensim(
    tmp_path, monkeypatch, numbers
):
    monkeypatch.setitem(sys.modules, "gensim", None)
    predictor, recorded = (
        jaxca.load(shutil.copytree(FORMAT_1, tmp_path / "m")),
        json.loads(FORMAT_1.with_suffix(".json").read_text()),
    )
    assert numbers(predictor.predict(recorded["user"], 3)) == pytest.approx(numbers(recorded), abs=1e-5)
    assert all(topic["typical_queries"] for topic in predictor.describe()["topics"])
    predictor.forget("u0000")
    predictor.save(tmp_path / "m")
    again = jaxca.load(tmp_path / "m")
    config = again.model_.config
    assert (again.model_.rules, config.topic_model, config.memory, config.topic_weights) == (1, "lda", "dynamic", True)
    assert list(again.predict_all()) == list(predictor.predict_all())


def test_an_early_model_with_a_zeroed_memory_gives_the_forecasts_of_its_table_of_zeros(numbers):
    stored = folder.load(FORMAT_1)
    arrays = stored.arrays("arrays")
    arrays |= {part: arrays[part] | {"vectors": 0 * arrays[part]["vectors"]} for part in ("closed", "open")}
    table = dataclasses.replace(stored, files={"arrays": ArrayFile(arrays)})
    zeroed = dataclasses.replace(
        table, about=stored.about | {"settings": stored.about["settings"] | {"memory": "zero"}}
    )
    ours, theirs = (numbers(NextTopicPredictor.from_stored(one).predict("u0003")) for one in (zeroed, table))
    assert ours == pytest.approx(theirs, abs=1e-6)


@pytest.mark.parametrize("remote", [False, True])
def test_a_stale_save_cannot_bring_back_a_forgotten_user(predictor, tmp_path, remote):
    place = f"memory://{tmp_path.name}/model" if remote else tmp_path
    predictor.save(place)
    stale, other = jaxca.load(place), jaxca.load(place)
    other.forget("u0001")
    other.save(place)
    with pytest.raises(JaxcaError, match="has changed since"):
        stale.save(place)
    assert not jaxca.load(place).predict("u0001")["known"]


def test_using_a_stored_model_loads_neither_jax_nor_scipy(predictor, dynamic, tmp_path):
    predictor.save(tmp_path / "default")
    dynamic.save(tmp_path / "dynamic")
    program = """
import sys
from jaxca.cli.main import run
for model in sys.argv[1:]:
    assert run(["topics", "predict", model, "--user", "u0001"]) == run(["topics", "show", model]) == 0
    assert not {"jax", "flax", "gensim", "scipy"} & sys.modules.keys()
assert run(["topics", "forget", sys.argv[1], "u0001"]) == 0 and "jax" not in sys.modules
"""
    arguments = [sys.executable, "-c", program, tmp_path / "default", tmp_path / "dynamic"]
    result = subprocess.run(arguments, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks by choice")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_forecasts_and_is_told_that_training_needs_spawn(predictor, log, tmp_path):
    def in_the_fork():
        loaded = jaxca.load(tmp_path)
        for call in loaded.fit, loaded.update, loaded.evaluate:
            with pytest.raises(JaxcaError, match="spawn"):
                call(log)
        return loaded.predict("u0001"), list(loaded.predict_all()), loaded.evaluate_later(log).report

    predictor.save(tmp_path)
    expected = predictor.predict("u0001"), list(predictor.predict_all()), predictor.evaluate_later(log).report
    worker = multiprocessing.get_context("fork").Process(
        target=lambda: os._exit(in_the_fork() != expected), daemon=True
    )
    worker.start()
    worker.join(120)
    assert worker.exitcode == 0


def test_jaxs_own_options_change_no_forecast(predictor, log, small, numbers):
    with jax.default_device("cpu"), jax.enable_x64(True):
        again = NextTopicPredictor(**small).fit(log[:2000])
    assert {weight.dtype for weight in jax.tree.leaves(again.model_.weights)} == {np.dtype("float32")}
    ours, theirs = (list(map(numbers, one.predict_all(8))) for one in (again, predictor))
    np.testing.assert_allclose(ours, theirs, atol=1e-5)
