import functools
import json
import runpy
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from jax.sharding import NamedSharding, PartitionSpec

import jaxca
from jaxca.data.vectors import Rounded
from jaxca.embed import encoder, pooling
from jaxca.embed.fit import regressor, start
from jaxca.models.regressor import Substitutes, substitution_shifts
from jaxca.models.solver import Solver
from jaxca.runtime import exchange, memory
from jaxca.runtime.devices import Devices, compiled
from jaxca.search import shards
from jaxca.topics.fit import network
from jaxca.topics.network import exact_logits
from jaxca.train import loop

programs = SimpleNamespace(**runpy.run_path(str(Path(__file__).parent / "programs.py")))
POOL = compiled(pooling.pool_flat, "temperature", "solver", "dtype")
lowers = programs.assert_lowers_for_accelerators


def test_four_devices_give_the_same_document_model(run, commands, uninterrupted, assert_same, tmp_path):
    result = run(tmp_path, commands["cnn"], devices=4)
    assert result.status == 0 and "on 4 × cpu" in result.output, result.output
    assert_same(tmp_path / "model", uninterrupted("cnn"), 1e-4)


@pytest.mark.parametrize("name", ["passages", "skipgram", "joint"])
def test_a_step_copies_no_table_and_lowers_for_accelerators(name):
    arguments = programs.table_step(name)
    programs.assert_copies_no_table(loop.run_steps.lower(*arguments).compile())
    lowers(loop.run_steps, *arguments)


def test_the_exchange_between_processes_lowers_for_accelerators():
    mesh = jax.sharding.AbstractMesh((4,), ("processes",))
    lines = jax.ShapeDtypeStruct((16, 1024), np.uint8, sharding=NamedSharding(mesh, PartitionSpec("processes")))
    lowers(exchange.transposing(mesh), lines)


@pytest.mark.parametrize("name", ["cnn", "gru"])
def test_regressors_and_their_shifts_lower_for_accelerators(name):
    step, state, batches, fixed = programs.regression_step(name, "bfloat16")
    batch = jax.tree.map(lambda x: x[0], batches)
    substitutes = Substitutes(np.ones((2, 3, programs.SIZE), np.float32), np.zeros(64, np.int32))
    lowers(loop.run_steps, step, state, batches, 2, fixed)
    lowers(regressor.summed_loss, step.network, state[0], batch, False)
    lowers(substitution_shifts, step.network, state[0], batch.texts, substitutes, batch.targets)


def test_embedding_and_search_lower_for_accelerators():
    rows, words = np.ones((8, 16, 4), np.float32), np.zeros(16, np.int32)
    arguments = Rounded.of(rows[0], "int16"), rows[1], rows[2], words, rows[0, :, 0], words[:2]
    lowers(POOL, *arguments, temperature=0.5, solver=Solver(3, 1.0, 2.0, -4.0), dtype="int16")
    lowers(shards.top_cosines, rows[0], rows[1].astype(np.int16), np.ones(16, bool), width=4)


@pytest.mark.parametrize("objective", ["passages", "dbow"])
def test_only_the_loss_crosses_to_the_host_and_a_sweep_compiles_once(corpus, monkeypatch, objective):
    fetched, states, get = [], loop._states, jax.device_get

    def guarded(*arguments):
        with jax.transfer_guard("disallow"), monkeypatch.context() as patch:  # which allows only explicit transfers
            patch.setattr(jax, "device_get", lambda x: fetched.append(x.shape) or get(x))
            yield from states(*arguments)

    def compiled_steps():
        return sum(program._cache_size() for program in loop.PROGRAMS.values())

    def fit(rate):
        name = "passage_rate" if objective == "passages" else "context_rate"
        return jaxca.Doc2Vec(vector_size=32, **{name: rate}).fit(corpus.texts).vectors

    monkeypatch.setattr(loop, "_states", guarded)
    first, programs_before = fit(1), compiled_steps()
    assert not np.array_equal(fit(2), first) and compiled_steps() == programs_before
    assert set(fetched) == {(2,)}


@pytest.mark.parametrize("objective", ["passages", "dbow"])
def test_a_corpus_that_streams_in_pages_trains_as_well(corpus, objective):
    texts = [f"{first} {second}" for first in corpus.texts[:40] for second in corpus.texts[40:80]]
    settings = {"vector_size": 32, "objective": objective, "batch_size": 1024, "epochs": 2}
    whole, paged = (jaxca.Doc2Vec(**settings, resident_tokens=n).fit(texts) for n in (10**6, 4096))
    assert paged.history[-1]["loss"] == pytest.approx(whole.history[-1]["loss"], rel=0.05)
    assert 0.9 < np.corrcoef(whole.vectors.ravel(), paged.vectors.ravel())[0, 1] < 1 - 1e-7


def test_a_large_tables_compiled_start_equals_numpys(trained, corpus, tiny, monkeypatch):
    expected = trained().vectors
    monkeypatch.setattr(start, "LEAST_COMPILED", 0)
    monkeypatch.setattr(start, "CALL_WORDS", 16)
    monkeypatch.setattr(start, "TASK_WORDS", 20)
    np.testing.assert_allclose(jaxca.Doc2Vec(**tiny).fit(corpus.texts).vectors, expected, atol=2e-4)


def test_the_next_query_network_lowers_for_accelerators(monkeypatch, commands):
    class Lowered(Exception):
        pass

    def lower(run, task, params):
        batches = task.epoch(0).take(0, 1)
        lowers(loop.run_steps, task.step, params, batches, 1, task.fixed)
        lowers(compiled(exact_logits), params[0], jax.tree.map(lambda x: x[0], batches[0][0]))
        raise Lowered

    monkeypatch.setattr(network, "train", lower)
    with pytest.raises(Lowered):
        jaxca.NextTopicPredictor(topics=4, vector_size=8, units=8, dropout=0.1).fit(commands["topics"][2])


@pytest.mark.parametrize("objective", ["passages", "dbow"])
def test_an_accelerators_larger_batches_give_the_same_vectors(trained, corpus, monkeypatch, objective):
    model = trained("cnn", precision="float32", objective=objective)
    texts = [f"{first} {second}" for first in corpus.texts for second in ("unseen", *corpus.texts[:2])]
    texts += ["", " ".join(map(str, range(100))), " ".join(map(str, range(600)))]
    expected = model.transform(texts)
    monkeypatch.setattr(pooling, "CHUNKS", 4)  # so that the longest text does not fit
    monkeypatch.setattr(encoder, "LEAST_ACCELERATED", 0)
    monkeypatch.setattr(Devices, "accelerated", True)
    monkeypatch.setattr(Devices, "batch_factor", 16)
    np.testing.assert_allclose(model.transform(texts), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("weights", "accelerated", "most"), [("context", False, 0), ("context", True, 1), ("cnn", False, 24)]
)
def test_a_stream_of_texts_of_every_length_stops_compiling(trained, corpus, monkeypatch, weights, accelerated, most):
    model, rng, words = trained(weights), np.random.default_rng(0), [*corpus.topic_of, *map(str, range(500))]
    monkeypatch.setattr(encoder, "LEAST_ACCELERATED", 0)
    monkeypatch.setattr(Devices, "accelerated", accelerated)

    def programs():
        return POOL._cache_size() + substitution_shifts._cache_size()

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
    assert {line.get("kernel") or line.get("stage") for line in lines} >= {
        "passage step",
        "w-DBOW step",
        "CNN shifts",
        "host",
        "similar",
    }
    assert all(0 < line["host_share"] < 1 for line in lines if line.get("stage") == "host")
    assert all(line["share"] > 0 for line in lines if "kernel" in line)


def test_a_job_too_large_for_memory_is_refused_with_the_estimate_and_remedies(corpus, monkeypatch):
    monkeypatch.setattr(memory, "host_memory", lambda: 10**6)
    with pytest.raises(jaxca.JaxcaError, match=r"240 documents .* need about .* GB on this machine.* vector_size"):
        jaxca.Doc2Vec(vector_size=4000).fit(corpus.texts)


def test_accelerators_share_the_tables_between_them():
    card = SimpleNamespace(memory_stats=lambda: {"bytes_limit": 80e9}, device_kind="card", platform="gpu")
    cards = SimpleNamespace(local=[card], all=[card] * 4)
    memory.require_memory(cards, 50 * 10**9, "tables", "Use more")
    with pytest.raises(jaxca.JaxcaError, match=r"100.0 GB on each card, which has 80.0 GB"):
        memory.require_memory(cards, 100 * 10**9, "tables", "Use more")


@pytest.mark.parametrize(
    ("line", "file"),
    [("0::/slurm/job/step", "slurm/job/memory.max"), ("5:memory:/slurm/job", "memory/slurm/job/memory.limit_in_bytes")],
)
def test_the_limit_of_the_processs_own_cgroup_counts(tmp_path, monkeypatch, line, file):
    (tmp_path / file).parent.mkdir(parents=True)
    for name, content in {file: "123456\n", "memory.max": "max\n", "own": f"3:cpu:/other\n{line}\n"}.items():
        (tmp_path / name).write_text(content)
    monkeypatch.setattr(memory, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    assert memory.host_memory() == 123456


def test_a_log_too_large_for_memory_is_refused_before_any_training(commands, monkeypatch):
    monkeypatch.setattr(memory, "host_memory", lambda: 10**5)
    with pytest.raises(jaxca.JaxcaError, match=r"600 rows .* need about .* Lower topics"):
        jaxca.NextTopicPredictor(topics=4).fit(commands["topics"][2])
