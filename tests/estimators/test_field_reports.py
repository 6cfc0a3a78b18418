"""Faults that users have reported against gensim, fastText and model2vec. Each docstring names the report."""

import json
import os
import subprocess
import sys
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxca
from jaxca import Doc2Vec, JaxcaError
from jaxca.cli.main import run
from jaxca.runtime import progress


@pytest.fixture
def corpus_file(corpus, tmp_path):
    (tmp_path / "corpus.txt").write_text("\n".join(corpus.texts))
    return str(tmp_path / "corpus.txt")


def test_a_text_has_one_vector_in_any_batch_or_order(any_model, corpus):
    """gensim 447"""
    text = corpus.texts[5] + " unheardof"
    alone = any_model.transform([text])
    assert_array_equal(any_model.transform([text]), alone)
    batch = [*corpus.texts[:20], "other unseen words", text]
    assert_allclose(any_model.transform(batch)[-1:], alone, atol=1e-3)
    assert_allclose(any_model.transform(batch[::-1])[:1], alone, atol=1e-3)


def test_another_process_trains_the_same_model_and_infers_the_same_vector(trained, tiny, corpus_file, tmp_path):
    """gensim 447 and 2383"""
    program = f"""
import jaxca, numpy, pathlib
model = jaxca.Doc2Vec(weights="cnn", **{tiny!r}).fit(pathlib.Path("corpus.txt"))
numpy.savez("found.npz", stored=model.vectors, new=model.transform(["the unheardof word"]))
"""
    model = trained("cnn")
    environment = os.environ | {
        "PYTHONHASHSEED": "77",
        "JAX_COMPILATION_CACHE_DIR": jax.config.jax_compilation_cache_dir,
    }
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=environment, check=True)
    with np.load(tmp_path / "found.npz") as found:
        assert_allclose(found["stored"], model.vectors, atol=1e-5)
        assert_allclose(found["new"], model.transform(["the unheardof word"]), atol=1e-5)


def test_one_seed_gives_one_model(any_model, corpus):
    """gensim 2383"""
    assert_array_equal(Doc2Vec(**any_model.get_params()).fit(corpus.texts).vectors, any_model.vectors)
    other = Doc2Vec(**any_model.get_params() | {"seed": 1}).fit(corpus.texts)
    assert not np.allclose(other.vectors, any_model.vectors, atol=0.01)


def test_unknown_words_count_by_their_spelling(any_model):
    """gensim 515"""
    vectors = any_model.transform(["photosynthesis", "photosynthetic", "quixotically"])
    word, related, unrelated = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    assert word @ related > max(word @ unrelated, 0.4)


def test_empty_texts_get_zeros_in_their_own_rows_and_a_notice(any_model, corpus, caplog):
    """gensim 515 and model2vec 114"""
    vectors = any_model.transform(["", corpus.texts[0], " \t", corpus.texts[1], None])
    assert_array_equal(vectors[::2], 0)
    assert_allclose(vectors[1::2], any_model.vectors[:2], atol=1e-3)
    assert "3 of the texts had no words" in caplog.text
    assert_array_equal(any_model.transform([""]), 0)
    assert [len(row.weights) for row in any_model.word_weights(["", "the", ""])] == [0, 1, 0]


@pytest.mark.parametrize("weights", ["idf", "cnn"])
def test_an_empty_training_text_keeps_its_row_and_is_never_a_neighbour(gensim, corpus, tiny, weights):
    """model2vec 114"""
    model = Doc2Vec(weights=weights, **tiny).fit(["", *corpus.texts[1:]], ids=corpus.ids)
    assert np.isfinite(model.vectors).all()
    assert np.flatnonzero(~model.vectors.any(1)).tolist() == [0]
    assert {hit["id"] for hit in model.similar(ids=["doc-1"], k=999)[0]} == set(corpus.ids[2:])
    assert {key for key, _ in model.dv.most_similar("doc-1", topn=999)} == set(corpus.ids[2:])
    assert model.similar([""]) == model.similar(ids=["doc-0"]) == [[]]


def test_words_past_ten_thousand_are_weighed_and_embedded(any_model, corpus):
    """gensim 2880"""
    start = ["the", "a", "of", "with"] * 2600
    texts = [start + corpus.tokens[number] * 200 for number in (0, 1)]
    first, second = any_model.transform(texts)
    assert first @ second < 0.99 * np.linalg.norm(first) * np.linalg.norm(second)
    ((tokens, weights),) = any_model.word_weights(texts[:1])
    assert tokens == texts[0]
    assert len(weights) == len(tokens) and (weights > 0).all()


def test_words_past_ten_thousand_are_trained(gensim, corpus, tiny):
    """gensim 2880"""
    texts = [*corpus.tokens[:-1], ["the"] * 10_500 + ["latecomer"]]
    frozen, learnt = (Doc2Vec(context_rate=rate, damping=0, **tiny).fit(texts).wv for rate in (0, 1))
    assert learnt.get_vecattr("the", "count") > 10_500
    assert np.linalg.norm(learnt["latecomer"] - frozen["latecomer"]) > 0.1


def test_a_large_integer_id_is_only_a_label(gensim, trained, corpus, tiny):
    """gensim 2571"""
    model = Doc2Vec(weights="idf", **tiny).fit(corpus.texts, ids=[10**15, "007", *range(238)])
    assert model.dv.index_to_key[:3] == ["1000000000000000", "007", "0"]
    assert_array_equal(model.dv.vectors, trained("idf").vectors)
    assert_array_equal(model.dv[[10**15, "007", 7]], model.vectors[[0, 1, 9]])


def test_a_corpus_too_large_for_memory_is_refused_before_training(corpus, monkeypatch):
    """gensim 2894"""
    stages = set()
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=10**6, available=10**6))
    with (
        progress.listening(lambda stage: stages.add(stage.name)),
        pytest.raises(JaxcaError, match=r"240 documents.*GB.*vector_size"),
    ):
        Doc2Vec(vector_size=8192, device="cpu").fit(corpus.texts)
    assert stages <= {"reading"}


def test_added_documents_leave_earlier_ids_and_vectors(gensim, trained, corpus, tmp_path):
    """gensim 3162"""
    model = trained()
    before = model.dv[corpus.ids]
    model.add(["a fresh text"], ids=["new"]).save(tmp_path / "model")
    for found in (model, jaxca.load(tmp_path / "model")):
        assert_array_equal(found.dv[corpus.ids], before)
        assert_array_equal(found.dv["new"], model.infer_vector("a fresh text"))


def test_a_model_of_a_newer_format_says_to_upgrade(trained, tmp_path):
    """gensim 3631"""
    trained().save(tmp_path)
    manifest = json.loads((tmp_path / "model.json").read_text())
    (tmp_path / "model.json").write_text(json.dumps({"jaxca_format_version": manifest["jaxca_format_version"] + 1}))
    with pytest.raises(JaxcaError, match=r"format version.*Upgrade jaxca"):
        jaxca.load(tmp_path)


@pytest.mark.parametrize("key", ["New York", "line\nbreak", "no\u00a0break"])
def test_a_key_with_white_space_is_exported_whole_or_refused_by_name(gensim, trained, tmp_path, key):
    """gensim 388"""
    model = trained().add(["the"], ids=[key])
    for name in ("vectors.txt", "vectors.bin"):
        with pytest.raises(JaxcaError) as refusal:
            model.export(tmp_path / name)
        assert repr(key) in str(refusal.value)
    assert not list(tmp_path.iterdir())
    model.export(tmp_path / "vectors.kv")
    assert_array_equal(gensim.models.KeyedVectors.load(str(tmp_path / "vectors.kv"))[key], model.vectors[-1])


def test_text_binary_and_headerless_vectors_load_and_a_damaged_file_is_named(gensim, trained, corpus, tiny, tmp_path):
    """fastText 190"""
    path, results = tmp_path / "vectors.vec", []
    for options in ({}, {"write_header": False}, {"binary": True}):
        trained().wv.save_word2vec_format(path, **options)
        results.append(Doc2Vec(init_vectors=path, **tiny).fit(corpus.texts).vectors)
        assert_allclose(results[-1], results[0], atol=1e-5)
    assert not np.allclose(results[0], trained().vectors, atol=0.01)
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(JaxcaError, match=r"vectors\.vec is damaged"):
        Doc2Vec(init_vectors=path, **tiny).fit(corpus.texts)


def test_each_epoch_has_a_real_loss_on_screen_and_in_the_history(corpus_file, tmp_path, capsys):
    """gensim 3183"""
    assert (
        run(["train", corpus_file, "-o", str(tmp_path / "model"), "--vector-size=32", "--epochs=3", "--weights=idf"])
        == 0
    )
    losses = [record["loss"] for record in jaxca.load(tmp_path / "model").history]
    assert len(losses) == 3
    assert losses[0] > max(losses[1:]) > min(losses[1:]) > 0
    screen = capsys.readouterr().err
    assert all(f"loss {loss:.4f}" in screen for loss in losses)


@pytest.mark.parametrize(
    "settings",
    [["context_rate=1e38", "document_rate=1e38"], ["passage_rate=1e38"], ["infer_rate=1e39"]],
    ids=["in w-DBOW", "in passages", "in the last stage"],
)
@pytest.mark.filterwarnings("ignore:overflow encountered")
def test_a_diverged_model_is_not_saved(trained, corpus_file, tmp_path, capsys, snapshot, settings):
    """fastText 687"""
    trained().save(tmp_path / "model")
    before = snapshot(tmp_path)
    flags = [f"--set={setting}" for setting in ("vector_size=32", *settings)]
    assert run(["train", corpus_file, "-o", str(tmp_path / "model"), *flags]) == 2
    assert "diverged" in capsys.readouterr().err
    assert snapshot(tmp_path) == before


def test_the_device_is_named_and_an_absent_one_is_an_error(corpus_file, tmp_path, capsys):
    """gensim 449"""
    command = ["train", corpus_file, "-o", str(tmp_path / "model"), "--vector-size=32", "--device"]
    absent = "gpu" if jax.default_backend() == "tpu" else "tpu"
    assert run([*command, absent]) == 2
    assert f"no {absent}" in capsys.readouterr().err
    assert not (tmp_path / "model").exists()
    assert run([*command, "cpu"]) == 0
    assert "on cpu" in capsys.readouterr().err


def test_a_text_gets_the_same_bits_at_any_place_in_any_batch(trained, corpus):
    model, texts = trained(vector_size=300), [f"{text} unseen{i % 7}" for i, text in enumerate(corpus.texts * 9)]
    together = model.transform(texts)
    assert_array_equal(model.transform(texts[::-1])[::-1], together)
    assert_array_equal(model.transform(texts[5:42]), together[5:42])
    assert_array_equal([model.transform([text])[0] for text in texts[:300]], together[:300])
