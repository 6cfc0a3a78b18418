"""What `add`, `remove` and `save` leave in a folder."""

import os
import tempfile
from pathlib import Path

import fsspec
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from xxhash import xxh3_64_intdigest

import jaxca
from jaxca import JaxcaError
from jaxca.cli.main import run
from jaxca.data.read import limits
from jaxca.storage.staging import staging_folder


def everything_in(folder):
    """All bytes, with the Parquet files also decompressed."""
    files = [file for file in Path(folder).rglob("*") if file.is_file()]
    tables = (pd.read_parquet(file).to_csv().encode() for file in files if file.suffix == ".parquet")
    return b"\n".join([*(file.read_bytes() for file in files), *tables])


def traces(word):
    return word.encode(), xxh3_64_intdigest(word.encode()).to_bytes(8, "little")


@pytest.fixture
def folder(trained, tmp_path):
    trained().save(tmp_path / "model")
    return tmp_path / "model"


steps = st.lists(
    st.integers(0, 4).map(lambda n: ("add", n))
    | st.tuples(st.sampled_from(["remove", "save", "load"]), st.integers(0, 99)),
    max_size=25,
)


@pytest.mark.parametrize("keep_texts", [True, False])
@settings(max_examples=15)
@given(steps)
def test_after_any_changes_the_folder_holds_its_documents_and_nothing_of_the_others(keep_texts, steps):
    def text(number):
        return f"shared words and secret{number}x"

    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, "SHARD_DOCUMENTS", 12)
        patch.setattr(limits, "BLOCK_ROWS", 12)
        patch.setattr(limits, "SHARD_CHARS", 600)
        held, made = list(range(30)), 30
        model = jaxca.Doc2Vec(vector_size=8, keep_texts=keep_texts).fit(list(map(text, held)))
        for step, number in [("save", 0), *steps, ("save", 0)]:
            if step == "add":
                model.add([text(made + i) for i in range(number)])
                held, made = held + list(range(made, made + number)), made + number
            elif step == "remove":
                model.remove([held.pop(number % len(held))])
            else:
                model.save(folder)
                model = jaxca.load(folder) if step == "load" else model
        loaded, content = jaxca.load(folder), everything_in(folder)
        assert loaded.labels.ids == list(map(str, held))
        assert loaded.labels.texts == (list(map(text, held)) if keep_texts else None)
        assert_array_equal(loaded.vectors, loaded.transform(list(map(text, held))))
        for number in range(made):
            assert any(trace in content for trace in traces(f"secret{number}x")) == (number in held)


@pytest.mark.parametrize("options", [{}, {"keep_texts": False}, {"weights": "cnn"}, {"dbow_words": True}], ids=str)
def test_removal_takes_the_words_that_no_other_document_holds(corpus, tiny, tmp_path, options):
    texts = [*corpus.texts, "zorblat accounts 5500123400009876", "the account"]
    model = jaxca.Doc2Vec(**tiny, **options).fit(texts)
    model.save(tmp_path)
    assert run(["remove", str(tmp_path), "240"]) == 0
    content = everything_in(tmp_path)
    assert not any(t in content for word in ("zorblat", "accounts", "5500123400009876") for t in traces(word))
    assert_array_equal(jaxca.load(tmp_path).transform(texts[-1:] + texts[:9]), model.transform(texts[-1:] + texts[:9]))


def test_the_order_of_stored_words_tells_nothing_of_a_text():
    first, second = (jaxca.Doc2Vec(vector_size=8).fit([text, "other"]) for text in ("pin 1234 bob", "bob pin 1234"))
    assert first.model.encoder.vocabulary.words == second.model.encoder.vocabulary.words


def test_a_model_outlives_all_the_documents_that_it_was_trained_on(tmp_path):
    jaxca.Doc2Vec(vector_size=8).fit(["one two", "three"]).add(["quite new"]).remove([0, 1]).save(tmp_path)
    assert jaxca.load(tmp_path).add(["one"]).similar(["quite new"], k=1)[0][0]["id"] == "2"


def test_adding_keeps_every_file_and_small_parts_are_merged(folder):
    before = {file: file.stat().st_mtime_ns for file in folder.glob("data/*")}
    for number in range(60):
        jaxca.load(folder).add([f"text {number}"]).save(folder)
    assert {file: file.stat().st_mtime_ns for file in before} == before
    assert len(list(folder.glob("data/*"))) < 30
    assert jaxca.load(folder).labels.texts[240:] == [f"text {number}" for number in range(60)]


@pytest.mark.parametrize("remote", [False, True])
def test_a_save_over_a_newer_version_is_refused_unless_the_model_is_freshly_fitted(trained, corpus, tmp_path, remote):
    place = f"memory://{tmp_path.name}/model" if remote else str(tmp_path / "model")
    trained().save(place)
    model = jaxca.load(place)
    assert run(["remove", place, "doc-1"]) == 0
    with pytest.raises(JaxcaError, match="has changed since"):
        model.add(["new"]).save(place)
    assert "doc-1" not in jaxca.load(place).labels.ids
    model.fit(corpus.texts).save(place)
    assert len(jaxca.load(place).vectors) == 240


@pytest.mark.parametrize("change", [["add", "corpus.txt"], ["remove", "doc-3"]], ids=["add", "remove"])
def test_training_over_changed_documents_needs_force(folder, corpus, monkeypatch, capsys, change):
    monkeypatch.chdir(folder.parent)
    Path("corpus.txt").write_text("\n".join(corpus.texts))
    train = ["train", "corpus.txt", "-o", "model", "--vector-size=32"]
    assert run([change[0], "model", change[1]]) == 0 and run(train) == 2
    assert all(word in capsys.readouterr().err for word in ["--force"]) and len(jaxca.load(folder).vectors) != 240
    assert run([*train, "--force"]) == run(train) == 0


def test_corpora_models_and_outputs_can_be_urls(corpus, trained, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    store, base = fsspec.filesystem("memory"), f"memory://{tmp_path.name}"
    store.pipe_file(f"{base}/corpus.txt", "\n".join(corpus.texts).encode())
    assert run(["train", f"{base}/corpus.txt", "-o", f"{base}/model", "--vector-size=32"]) == 0
    assert run(["embed", f"{base}/model", f"{base}/corpus.txt", "-o", f"{base}/vectors.npy"]) == 0
    assert_array_equal(np.load(store.open(f"{base}/vectors.npy")), trained().vectors)
    assert run(["remove", f"{base}/model", "0"]) == 0 and len(store.find(f"{base}/model")) == 4
    capsys.readouterr()
    for target, message in ("xx://bucket/model", "unknown scheme"), (base, "is not a jaxca"):
        assert run(["train", f"{base}/corpus.txt", "-o", target]) == 2
        assert message in (screen := capsys.readouterr().err) and "epoch" not in screen
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(os.name == "nt", reason="Windows has no modes")
def test_an_output_keeps_its_mode(trained, tmp_path):
    (tmp_path / "vectors.npy").touch(0o600)
    trained().export(tmp_path / "vectors.npy")
    assert (tmp_path / "vectors.npy").stat().st_mode & 0o777 == 0o600


def test_the_next_writer_removes_what_a_killed_one_left_and_spares_a_living_ones(trained, tmp_path):
    (tmp_path / ".jaxca-dead").mkdir()
    (tmp_path / ".jaxca-dead/texts").write_text("secret")
    with staging_folder(tmp_path) as living:
        trained().export(tmp_path / "vectors.npy")
        assert living.is_dir()
    assert [path.name for path in tmp_path.iterdir()] == ["vectors.npy"]


@pytest.mark.parametrize(("storage", "error"), [("float32", 0), ("int16", 2e-4), ("int8", 3e-2)])
def test_rounding_happens_in_fit_and_outputs_stay_float32(trained, corpus, tmp_path, storage, error):
    (model := trained(storage=storage)).save(tmp_path)
    loaded = jaxca.load(tmp_path)
    assert_array_equal(loaded.vectors, model.vectors, strict=True)
    assert_array_equal(loaded.transform(corpus.texts), model.transform(corpus.texts), strict=True)
    assert (
        loaded.vectors.dtype == np.float32 and abs(loaded.vectors - trained(storage="float32").vectors).max() <= error
    )
