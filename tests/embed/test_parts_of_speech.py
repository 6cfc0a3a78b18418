"""Substitutes of the same part of speech: from CoNLL-U, and from real stanza models that are trained here."""

import runpy
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxca
from jaxca import Doc2Vec, JaxcaError
from jaxca.config.documents import WordSettings
from jaxca.data.text.reader import TextReader
from jaxca.data.text.tagging import TAGS, Stanza

SCRIPT = Path(__file__).parents[2] / "scripts" / "train_tagger.py"


@pytest.fixture
def by_tag(tiny):
    return lambda **settings: Doc2Vec(weights="cnn", substitutes="pos", **tiny | settings)


@pytest.fixture(scope="module")
def stanza_dir(corpus, tmp_path_factory):
    """A tagger for `corpus`, and a tokeniser that has learnt to keep "c++" whole, which jaxca's own does not."""
    tokenizer = pytest.importorskip("stanza.models.tokenizer")
    script, folder = runpy.run_path(str(SCRIPT)), tmp_path_factory.mktemp("stanza")
    sentences = [list(zip(*pair, strict=True)) for pair in zip(corpus.tokens, corpus.tags, strict=True)]
    script["write_sentences"](folder / "train.conllu", sentences)
    with warnings.catch_warnings(action="ignore", category=ResourceWarning):  # stanza's scorer leaves a file open
        script["train_tagger"](folder / "train.conllu", folder, steps=90, size=24)

    # Each character's label: 1 ends a word, and 2 a sentence.
    rows = [[*words[: i % 7], "c++", *words[i % 7 :]] for i, words in enumerate(corpus.tokens[:60])]
    (folder / "text").write_text("\n\n".join(" ".join(row) for row in rows))
    labels = ("0".join("0" * (len(word) - 1) + "1" for word in row)[:-1] + "2" for row in rows)
    (folder / "labels").write_text("\n\n".join(labels))
    options = {"lang": "en", "shorthand": "en_local", "save_dir": folder / "en" / "tokenize", "save_name": "local.pt"}
    options |= {f"{part}txt_file": folder / "text" for part in ("", "dev_")}
    options |= {f"{part}label_file": folder / "labels" for part in ("", "dev_")}
    options |= {"steps": 60, "eval_steps": 60, "batch_size": 8, "lr0": 0.03, "emb_dim": 8, "hidden_dim": 8}
    options |= {"dropout": 0, "unit_dropout": 0, "feat_unit_dropout": 0, "max_seqlen": 80}
    (folder / "contractions.json").write_text("[]")
    options |= {"mwt_json_file": folder / "contractions.json"}
    tokenizer.main([f"--{name}={value}" for name, value in options.items()])
    script["register"](folder, "en", "tokenize")
    return str(folder)


def test_conllu_tags_choose_the_substitutes_with_no_tagger(by_tag, trained, corpus, treebank, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "stanza", None)
    by_tag().fit(treebank).save(tmp_path / "model")
    model, tag_of = (
        jaxca.load(tmp_path / "model"),
        dict(zip(*map(np.concatenate, (corpus.tokens, corpus.tags)), strict=True)),
    )
    first, drawn = model.model.encoder.shift_model.first_round, model.model.encoder.shift_model.samples.vectors
    word_of = {
        row.tobytes(): word
        for word, row in zip(first.vocabulary.words, first.table.rows.take(first.vocabulary.word_rows), strict=True)
    }
    for tag in set(tag_of.values()):
        assert {tag_of[word_of[vector.tobytes()]] for vector in drawn[TAGS.index(tag)]} == {tag}
    assert not np.allclose(model.vectors, trained("cnn").vectors, atol=1e-4)
    assert_allclose(model.transform(treebank), model.vectors, atol=1e-4)
    # Untagged text takes each word's usual tag, and here each word has only one.
    assert_allclose(model.transform(corpus.texts), model.vectors, atol=1e-4)


def test_without_the_extra_the_message_gives_the_install_command(by_tag, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "stanza", None)
    for model in (by_tag(stanza_dir=tmp_path), Doc2Vec(tokenizer="stanza", stanza_dir=tmp_path)):
        with pytest.raises(JaxcaError, match=r"pip install.*\[stanza\]"):
            model.fit(["some text"])


def test_a_missing_or_damaged_tagger_is_named(by_tag, stanza_dir, tmp_path):
    with pytest.raises(JaxcaError, match=r"tagger for 'en' from .*absent.*stanza_dir"):
        by_tag(stanza_dir=tmp_path / "absent").fit(["some text"])
    with pytest.raises(JaxcaError, match="tagger for 'de'"):
        by_tag(stanza_dir=stanza_dir, language="de").fit(["ein Text"])
    (tmp_path / "resources.json").write_bytes(Path(stanza_dir, "resources.json").read_bytes())
    (tmp_path / "en" / "pos").mkdir(parents=True)
    (tmp_path / "en" / "pos" / "local.pt").write_bytes(Path(stanza_dir, "en", "pos", "local.pt").read_bytes()[:500])
    with pytest.raises(JaxcaError, match=f"tagger for 'en' from .*{tmp_path.name}"):
        by_tag(stanza_dir=tmp_path).fit(["some text"])


def test_stanzas_tags_give_the_model_that_the_true_tags_give(by_tag, stanza_dir, corpus, treebank, tmp_path):
    script = runpy.run_path(str(SCRIPT))
    assert script["accuracy"](script["read_sentences"](treebank), stanza_dir) == 1
    model = by_tag(stanza_dir=stanza_dir).fit(corpus.texts)
    assert_array_equal(model.vectors, by_tag().fit(treebank).vectors)
    model.save(tmp_path / "model")
    assert_allclose(jaxca.load(tmp_path / "model").transform(corpus.texts), model.vectors, atol=1e-4)


def test_every_word_gets_one_tag_however_odd_its_document(stanza_dir, corpus):
    documents = [[], corpus.tokens[0] * 70, ["", "new york", "a|b=c", "x" * 5000], [], corpus.tokens[1]]
    tags = Stanza("en", stanza_dir, False).tag(documents)
    assert len(tags) == sum(map(len, documents))
    assert [TAGS[tag] for tag in tags[-len(corpus.tags[1]) :]] == corpus.tags[1]
    assert len(Stanza("en", stanza_dir, False).tag([[], []])) == 0


def test_a_model_remembers_that_stanza_cuts_its_words(stanza_dir, corpus, tiny, tmp_path):
    Doc2Vec(tokenizer="stanza", stanza_dir=stanza_dir, **tiny).fit(corpus.texts).save(tmp_path / "model")
    model = jaxca.load(tmp_path / "model")
    texts = ["", "the c++ of a", ["given tokens"], " \n\n ", "with\n\nthe", "", corpus.texts[0]]
    expected = [[], ["the", "c++", "of", "a"], ["given tokens"], [], ["with", "the"], [], corpus.tokens[0]]
    assert [row.tokens for row in model.word_weights(texts)] == expected
    assert not model.transform(["", " "]).any()


def test_stanza_loses_no_character_of_a_long_word(stanza_dir):
    (words,) = Stanza("en", stanza_dir, False).tokenize(["the " + "bo" * 600 + " of"])
    assert "".join(words) == "the" + "bo" * 600 + "of"


def test_stanzas_words_have_their_places_in_the_text(stanza_dir):
    text = "  The\n\nc++   of ﬁne"
    cut = TextReader(WordSettings(tokenizer="stanza", stanza_dir=stanza_dir)).cut([text], offsets=True)
    assert [text[start:end] for _, start, end in cut.placed()] == text.split()
