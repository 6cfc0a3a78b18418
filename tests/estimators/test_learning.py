import copy
import json
import zlib

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxca
from jaxca import Doc2Vec, JaxcaError
from jaxca.cli.main import run

ANSWERS = 12


def slang(number):
    """Return what users call a document's subject. No document holds the word."""
    return "".join(np.random.default_rng(number).choice(list("jqwxy"), 8))


def pairs_of(corpus, openings):
    return [(f"{opening} {slang(number)}", corpus.ids[number]) for opening in openings for number in range(ANSWERS)]


def first_hits(model, corpus):
    """Return the share of new questions in the users' words that find their document first."""
    queries, ids = zip(*pairs_of(corpus, ["so is no"]), strict=True)
    return np.mean([hits[0]["id"] == right for hits, right in zip(model.search(queries), ids, strict=True)])


def teacher(texts):
    def vector(word):
        return np.random.default_rng(zlib.crc32(word.encode())).normal(size=32)

    return np.array([sum(map(vector, text.split()), np.zeros(32)) for text in texts])


@pytest.fixture(scope="module")
def pairs(corpus):
    return pairs_of(corpus, ["where is", "how to", "help with", "need", "why no"])


@pytest.fixture(scope="module")
def fitted(trained, pairs):
    return trained().learn(pairs)


@pytest.fixture
def learnt(fitted):
    return copy.copy(fitted)


def test_new_questions_in_the_users_words_find_their_documents(trained, learnt, corpus):
    assert first_hits(trained(), corpus) < 0.2
    assert first_hits(learnt, corpus) > 0.9
    report = learnt.learning_
    assert (report["new_pairs"], report["held_out"], report["kept"]) == (60, 12, True)
    assert report["before"] < 0.2 and report["after"] > 0.8


def test_documents_keep_their_texts_and_get_the_vectors_of_the_new_table(learnt, corpus):
    assert learnt.labels.texts == corpus.texts
    assert_allclose(learnt.vectors, learnt.transform(corpus.texts), atol=1e-4)
    assert slang(0) not in json.dumps(learnt.search([slang(0)]))


def test_training_that_harms_the_held_out_queries_leaves_the_model_as_it_was(learnt, corpus, monkeypatch):
    monkeypatch.setattr("jaxca.embed.fit.pairs.RATE", -1.0)
    before = learnt.model
    report = learnt.learn(pairs_of(corpus, ["need help", "how is"])).learning_
    assert report["after"] < report["before"] and not report["kept"]
    assert learnt.model is before


def test_pairs_whose_ids_were_shuffled_are_not_learnt(trained, corpus):
    model = trained()
    for seed in range(3):
        ids = np.random.default_rng(seed).permutation(corpus.ids)
        assert not model.learn(zip(corpus.texts[:120], ids, strict=False)).learning_["kept"]


def test_learning_goes_on_with_more_pairs_and_survives_add_and_retrain(learnt, pairs, corpus, tmp_path):
    before = learnt.vectors
    assert_array_equal(learnt.learn(pairs).vectors, before)
    assert learnt.learning_["new_pairs"] == 0
    learnt.learn(pairs + pairs_of(corpus, ["please", "about", "any", "some"])).save(tmp_path / "model")
    assert learnt.learning_["new_pairs"] == 48
    model = jaxca.load(tmp_path / "model").add([corpus.texts[0] + " again"], ids=corpus.ids[:1], replace=True)
    assert first_hits(model, corpus) > 0.9
    assert first_hits(model.retrain(), corpus) > 0.9
    assert model.model.past_queries.count == 108


def test_removing_a_document_takes_its_pairs_and_their_words(learnt, corpus, tmp_path, snapshot):
    learnt.save(tmp_path / "model")
    learnt.remove(corpus.ids[:1]).save(tmp_path / "model")
    contents = b"".join(snapshot(tmp_path / "model").values())
    assert slang(0).encode() not in contents and slang(1).encode() in contents
    kept = jaxca.load(tmp_path / "model").model.past_queries.pairs()
    assert {pair.id for pair in kept} == set(corpus.ids[1:ANSWERS])


def test_a_taught_model_learns_without_its_teacher(corpus, pairs, tmp_path):
    Doc2Vec().fit(corpus.texts, ids=corpus.ids, teacher=teacher).save(tmp_path / "model")
    model = jaxca.load(tmp_path / "model").learn(pd.DataFrame(pairs, columns=["query", "id"]))
    assert first_hits(model, corpus) > 0.9
    assert_allclose(model.transform(corpus.texts, teacher=teacher), model.vectors, atol=1e-3)


def test_the_command_reports_counts_unknown_ids_and_guards_the_pairs(
    trained, pairs, corpus, tmp_path, monkeypatch, capsys, snapshot
):
    monkeypatch.chdir(tmp_path)
    trained().save("model")
    untouched = snapshot(tmp_path / "model")
    pd.DataFrame([("a", "nobody")], columns=["query", "id"]).to_csv("unknown.csv")
    assert run(["learn", "model", "unknown.csv"]) != 0
    assert "holds none of the pairs' documents" in capsys.readouterr().err
    assert snapshot(tmp_path / "model") == untouched

    pd.DataFrame([*pairs, ("a", "nobody"), ("", "doc-1")], columns=["query", "id"]).to_csv("pairs.csv", index=False)
    assert run(["learn", "model", "pairs.csv", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["pairs"], report["unknown_ids"], report["kept"]) == (60, 1, True)
    assert first_hits(jaxca.load("model"), corpus) > 0.9
    assert run(["info", "model"]) == 0
    assert "past queries" in capsys.readouterr().out
    (tmp_path / "corpus.txt").write_text("a text")
    assert run(["train", "corpus.txt", "-o", "model"]) != 0
    assert "would lose them" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("bad", "message"),
    [([], "no pairs"), (["a query"], "a query and an id"), (7, "must be a table"), ({"query": ["a"]}, "id_column=")],
)
def test_what_is_no_pairs_is_refused(trained, bad, message):
    with pytest.raises(JaxcaError, match=message):
        trained().learn(bad)


def test_a_model_without_texts_cannot_learn(trained, pairs):
    with pytest.raises(JaxcaError, match="keep_texts=false"):
        trained(keep_texts=False).learn(pairs)
