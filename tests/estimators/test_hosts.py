"""Inside other people's programs: scikit-learn, forks, JAX's options, and researchers' own parts."""

import multiprocessing
import os
import subprocess
import sys
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer
from sklearn.utils import estimator_checks

import jaxca
from jaxca import Doc2Vec, JaxcaError
from jaxca.cli.main import run
from jaxca.models.cnn import CNN
from jaxca.models.regressor import Regressor, Substitutes, Texts, substitution_shifts

FORMAT_1 = Path(__file__).parents[1] / "fixtures/format-1"


def test_each_row_keeps_its_own_vector_under_pandas_output(trained, corpus, tiny):
    frame = pd.DataFrame({"text": corpus.texts, "n": range(240)}, np.random.default_rng(0).permutation(240))
    columns = ColumnTransformer([("t", make_pipeline(Doc2Vec(**tiny), Normalizer()), "text")], remainder="passthrough")
    with sklearn.config_context(transform_output="pandas"):
        results = columns.fit_transform(frame), columns.transform(frame)
    for result in results:
        assert list(result.index) == list(frame.index) and list(result.remainder__n) == list(range(240))
        assert_allclose(result.iloc[:, :32], trained().vectors, atol=1e-4)


@pytest.mark.parametrize("names", [["title", "text"], ["title", "body"], ["review"]], ids=str)
def test_the_columns_that_a_column_transformer_picks_are_embedded(trained, corpus, tiny, names):
    titles, bodies = zip(*(text.split(" ", 1) for text in corpus.texts), strict=True)
    frame = pd.DataFrame({"title": titles, "text": bodies, "body": bodies, "review": corpus.texts})
    columns = ColumnTransformer([("t", Doc2Vec(**tiny), names)])
    assert_array_equal(columns.fit_transform(frame), trained().vectors)
    assert_array_equal(columns.transform(frame), trained().vectors)


def test_any_other_frame_is_a_table_and_messages_name_pythons_arguments(trained, corpus, tiny):
    frame = pd.DataFrame({"team": corpus.topics.astype(str), "text": corpus.texts})
    assert_array_equal(Doc2Vec(**tiny).fit_transform(frame), trained().vectors)
    with pytest.raises(JaxcaError, match="text_columns="):
        Doc2Vec().fit(frame.rename(columns={"text": "body"}))


@pytest.mark.parametrize(
    "check",
    [
        "estimator_cloneable",
        "estimator_repr",
        "get_params_invariance",
        "estimator_tags_renamed",
        "valid_tag_types",
        "set_params",
        "mixin_order",
    ],
)
@pytest.mark.filterwarnings("ignore:JaxcaError occurred during set_params")  # a bad setting is refused at once
def test_scikit_learns_own_checks_that_need_no_numbers_pass(check):
    assert getattr(estimator_checks, f"check_{check}")("Doc2Vec", Doc2Vec()) is None


@pytest.mark.parametrize(
    ("call", "right"),
    [
        (lambda model: model.similar(["a"], top=3), "k"),
        (lambda model: model.fit(["a"], text_column="b"), "text_columns"),
        (lambda model: model.add(["a"], id=["b"]), "ids"),
    ],
)
def test_an_unknown_keyword_gets_the_right_one(trained, call, right):
    with pytest.raises(JaxcaError, match=f"Did you mean '{right}'"):
        call(trained())


def in_a_fork(folder, texts):
    results = [jaxca.load(model).similar(texts)[0][0]["id"] for model in (folder, FORMAT_1 / "idf")]
    for call in lambda: Doc2Vec().fit(texts), lambda: jaxca.load(FORMAT_1 / "cnn").transform(texts[:2]):
        with pytest.raises(JaxcaError, match="spawn"):
            call()
    return results


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks by choice")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_loads_and_queries_and_is_told_what_needs_spawn(trained, corpus, tmp_path):
    trained().save(tmp_path)
    expected = [jaxca.load(model).similar(corpus.texts[:1])[0][0]["id"] for model in (tmp_path, FORMAT_1 / "idf")]
    fork = multiprocessing.get_context("fork")
    worker = fork.Process(target=lambda: os._exit(in_a_fork(tmp_path, corpus.texts * 10) != expected), daemon=True)
    worker.start()
    worker.join(120)
    assert worker.exitcode == 0


@pytest.mark.parametrize("settings", [{}, {"weights": "cnn"}, {"weights": "gru"}, {"dbow_words": True}], ids=str)
def test_jaxs_own_options_change_no_result(trained, corpus, tiny, settings):
    with jax.default_device("cpu"), jax.enable_x64(True):
        model = Doc2Vec(**tiny, **settings).fit(corpus.texts)
        vectors = model.transform(corpus.texts)
    assert (
        vectors.dtype == np.float32
        and np.vecdot(*map(Normalizer().transform, (vectors, trained(**settings).vectors))).min() > 0.98
    )


class MeanOfWords(Regressor):
    @nn.compact
    def __call__(self, texts, key=None):
        real = jnp.arange(len(texts.tokens)) < texts.lengths.sum()
        words = nn.tanh(nn.Dense(self.size)(texts.vectors))[texts.tokens] * real[:, None]
        return jax.ops.segment_sum(words, texts.owners, len(texts.lengths))


def test_fit_takes_a_mesh_a_regressor_and_a_callback(corpus, tiny, tmp_path):
    mesh, seen = jax.sharding.Mesh(np.array(jax.devices()).reshape(1, -1), ("data", "model")), set()
    model = Doc2Vec(**tiny).fit(
        corpus.texts, mesh=mesh, regressor=MeanOfWords(32), callback=lambda s: seen.add((s.name, s.epoch, s.loss))
    )
    assert seen >= {(record["stage"], record["epoch"], record["loss"]) for record in model.history}
    assert np.ptp(model.word_weights(corpus.texts[:1], "raw")[0].weights) > 0
    model.save(tmp_path)
    assert_allclose(jaxca.load(tmp_path, regressor=MeanOfWords(32)).transform(corpus.texts), model.vectors, atol=1e-4)
    with pytest.raises(JaxcaError, match="not the one"):
        jaxca.load(tmp_path, regressor=MeanOfWords(8)).transform(corpus.texts)
    with pytest.raises(JaxcaError, match="regressor=network"):
        jaxca.load(tmp_path).transform(["the"])


def test_running_a_network_again_gives_the_shifts_of_its_shortcut():
    class Slow(CNN):
        substituted = Regressor.substituted

    table = jax.random.normal(jax.random.key(0), (20, 8))
    texts, substitutes = (
        Texts(table, jnp.arange(9), jnp.array([5, 4])),
        Substitutes(table[None, 15:], jnp.zeros(9, int)),
    )
    params = CNN(8, kernels=3).init(jax.random.key(1), texts)
    assert_allclose(
        *(substitution_shifts(kind(8, kernels=3), params, texts, substitutes) for kind in (Slow, CNN)), atol=1e-5
    )


def test_metrics_can_go_to_tensorboard(corpus, tmp_path):
    (tmp_path / "corpus.txt").write_text("\n".join(corpus.texts))
    flags = ["-o", str(tmp_path / "model"), "--vector-size=32", "--metrics", f"tensorboard:{tmp_path}/events"]
    assert run(["train", str(tmp_path / "corpus.txt"), *flags]) == 0
    assert next(tmp_path.glob("events/*tfevents*")).read_bytes().count(b"passages/loss") == 10


def test_a_cut_compilation_cache_heals_and_any_console_encoding_prints(tmp_path):
    (tmp_path / "corpus.txt").write_text("Łódź is a city\nso is Kraków\n", "utf-8")
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(tmp_path / "cache"), "PYTHONIOENCODING": "cp1252"}

    def command(*words):
        done = subprocess.run(
            [sys.executable, "-m", "jaxca", *words], cwd=tmp_path, env=environment, capture_output=True
        )
        assert done.returncode == 0 and b"Warning" not in done.stderr, done.stderr
        return done.stdout

    command("train", "corpus.txt", "-o", "model")
    (program,) = tmp_path.glob("cache/jit__steps*-cache")
    os.truncate(program, 100)
    command("train", "corpus.txt", "-o", "model")
    assert not program.exists() or program.stat().st_size > 100
    assert b"is a city" in command("similar", "model", "city")


def test_a_mesh_that_the_program_has_set_changes_nothing(corpus):
    expected = jaxca.Doc2Vec(vector_size=32).fit(corpus.texts).vectors
    with jax.set_mesh(jax.make_mesh((1,), ("mine",))):
        model = jaxca.Doc2Vec(vector_size=32).fit(corpus.texts)
        assert jax.sharding.get_abstract_mesh().axis_names == ("mine",)
    assert_allclose(model.vectors, expected)


def test_load_refuses_an_unknown_keyword(tmp_path):
    for load in (jaxca.load, jaxca.Doc2Vec.load, jaxca.Classifier.load, jaxca.NextTopicPredictor.load):
        with pytest.raises(JaxcaError, match="unknown keyword 'mmap'"):
            load(tmp_path, mmap="r")
