import functools
import json
import runpy
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
import pytest

import jaxca
from jaxca.embed import regression, screen, space
from jaxca.models.dbow import embed_rows
from jaxca.models.regressor import Substitutes, substitution_shifts
from jaxca.models.solver import Noise, Solver
from jaxca.topics import network
from jaxca.train import devices, loop

programs = SimpleNamespace(**runpy.run_path(str(Path(__file__).parent / "programs.py")))
lowers = programs.assert_lowers_for_accelerators


def test_four_devices_give_the_same_document_model(run, commands, uninterrupted, assert_same, tmp_path):
    result = run(tmp_path, commands["cnn"], devices=4)
    assert result.status == 0 and "on 4 × cpu" in result.output, result.output
    assert_same(tmp_path / "model", uninterrupted("cnn"), 1e-4)


def test_steps_on_a_mesh_equal_those_on_one_device_and_move_no_table(run, tmp_path):
    result = run(tmp_path, [], "programs.py")
    assert result.status == 0, result.output


def test_a_step_on_one_device_copies_no_table_and_lowers_for_accelerators():
    arguments = *programs.table_step(), 2, None
    programs.assert_moves_no_table(loop.run_steps.lower(*arguments).compile(), 1)
    lowers(loop.run_steps, *arguments)


@pytest.mark.parametrize("name", ["cnn", "gru"])
def test_regressors_and_their_shifts_lower_for_accelerators(name):
    step, state, batches = programs.regression_step(name, "bfloat16")
    batch = jax.tree.map(lambda x: x[0], batches)
    substitutes = Substitutes(np.ones((2, 3, programs.SIZE), np.float32), np.zeros(64, np.int32))
    lowers(loop.run_steps, step, state, batches, 2, None)
    lowers(regression.summed_loss, step.network, state[0], batch, False)
    lowers(substitution_shifts, step.network, state[0], batch.texts, substitutes, batch.targets)


def test_embedding_and_search_lower_for_accelerators():
    rows = np.ones((8, 16, 4), np.float32)
    words = np.zeros((8, 16), np.int32)
    lowers(embed_rows, rows[0], Noise.of(rows[1]), rows[2], words, rows[..., 0], Solver(3, 1.0, 2.0, -4.0))
    lowers(screen.screen, rows[0].T, rows[1], rows[0, :, 0])
    lowers(screen.exact, rows[0].T, rows[1])


def test_the_next_query_network_lowers_for_accelerators(monkeypatch, commands):
    class Lowered(Exception):
        pass

    def lower(task, params):
        batches = task.epoch(0).take(0, 1)
        lowers(loop.run_steps, task.step, params, batches, 1, task.fixed)
        lowers(network._softmaxes, task.step.network, params[0], jax.tree.map(lambda x: x[0], batches[0]))
        raise Lowered

    monkeypatch.setattr(network, "train", lower)
    with pytest.raises(Lowered):
        jaxca.NextTopicPredictor(topics=4, vector_size=8, units=8, memory="zero").fit(commands["topics"][2])


def test_an_accelerators_larger_batches_give_the_same_vectors(trained, corpus, monkeypatch):
    model = trained("cnn", precision="float32")
    texts = [f"{first} {second}" for first in corpus.texts for second in ("unseen", *corpus.texts[:2])]
    texts += ["", " ".join(map(str, range(100))), " ".join(map(str, range(600)))]
    expected = model.transform(texts)
    monkeypatch.setattr(space, "SLOTS", 32)  # so that the longest text is solved in parts
    monkeypatch.setattr(space, "LEAST_ACCELERATED", 0)
    monkeypatch.setattr(devices, "accelerated", lambda: True)
    monkeypatch.setattr(devices, "batch_factor", lambda: 16)
    np.testing.assert_allclose(model.transform(texts), expected, atol=1e-4)


@pytest.mark.parametrize(("weights", "accelerated", "most"), [("idf", False, 0), ("idf", True, 4), ("cnn", False, 24)])
def test_a_stream_of_texts_of_every_length_stops_compiling(trained, corpus, monkeypatch, weights, accelerated, most):
    model, rng, words = trained(weights), np.random.default_rng(0), [*corpus.topic_of, *map(str, range(500))]
    monkeypatch.setattr(space, "LEAST_ACCELERATED", 0)
    monkeypatch.setattr(devices, "accelerated", lambda: accelerated)

    def programs():
        return embed_rows._cache_size() + substitution_shifts._cache_size()

    def stream(count):
        for length in rng.permutation(np.arange(1, 600))[:count]:
            model.transform([" ".join(rng.choice(words, length))] * (1 + length % 20))
        return programs()

    before = programs()
    assert stream(599) - before <= most
    assert programs() == stream(100)


def test_the_accelerator_benchmark_runs(capsys, monkeypatch):
    monkeypatch.setattr(jaxca, "Doc2Vec", functools.partial(jaxca.Doc2Vec, widths=(2,), kernels=8, regressor_epochs=1))
    monkeypatch.syspath_prepend(scripts := Path(__file__).parents[2] / "scripts")
    runpy.run_path(str(scripts / "benchmark_accelerator.py"))["main"](50, words=100, sentences=50, vector_size=8)
    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert {line.get("kernel") or line.get("stage") for line in lines} >= {"w-DBOW step", "CNN shifts", "shifts", "all"}
    assert all(line["share"] > 0 for line in lines if "kernel" in line)


def test_a_job_too_large_for_memory_is_refused_with_the_estimate_and_remedies(corpus, monkeypatch):
    monkeypatch.setattr(devices, "_host_memory", lambda: 10**6)
    with pytest.raises(jaxca.JaxcaError, match=r"240 documents .* need about .* GB on this machine.* vector_size"):
        jaxca.Doc2Vec(vector_size=2000).fit(corpus.texts)


def test_accelerators_share_the_tables_between_them(monkeypatch):
    card = SimpleNamespace(memory_stats=lambda: {"bytes_limit": 80e9}, device_kind="card", platform="gpu")
    monkeypatch.setattr(devices, "_current", lambda: card)
    monkeypatch.setattr(jax, "device_count", lambda _: 4)
    devices.require_memory(200 * 10**9, "tables", "Use more")
    with pytest.raises(jaxca.JaxcaError, match=r"100.0 GB on each card, which has 80.0 GB"):
        devices.require_memory(400 * 10**9, "tables", "Use more")


def test_a_log_too_large_for_memory_is_refused_before_any_training(commands, monkeypatch):
    monkeypatch.setattr(devices, "_host_memory", lambda: 10**5)
    with pytest.raises(jaxca.JaxcaError, match=r"600 rows .* need about .* vector_size"):
        jaxca.NextTopicPredictor(topics=4).fit(commands["topics"][2])
