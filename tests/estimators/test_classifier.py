import datetime
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import jaxca
from jaxca import Classifier, JaxcaError


@pytest.fixture(scope="module")
def fitted(corpus):
    return Classifier(vector_size=32).fit(corpus.texts[:200], corpus.topics[:200], corpus.texts[200:])


def test_new_texts_get_their_class_and_the_words_behind_it(fitted, corpus):
    texts = [" ".join(tokens[::-1]) for tokens in corpus.tokens[200:]]
    assert_array_equal(fitted.predict(texts), corpus.topics[200:])
    for own, topic, shares in zip(
        fitted.explain(texts, 2), corpus.topics[200:], fitted.predict_proba(texts), strict=True
    ):
        assert [corpus.topic_of[word["word"]] for word in own["words"]] == [topic, topic]
        assert (own["label"], own["probability"], shares.sum()) == (topic, shares[topic], pytest.approx(1))


def test_a_text_is_scored_by_itself_and_one_without_evidence_is_unsure(fitted, corpus):
    texts = [corpus.texts[0], "", "qqq 銀行 \ud800", corpus.texts[1] * 500]
    together = fitted.predict_proba(texts)
    assert_allclose(together, [fitted.predict_proba([text])[0] for text in texts], atol=1e-5)
    assert together[1:3].max() < 0.5
    assert fitted.predict([]).shape == (0,) and fitted.explain([""])[0]["words"] == []


def test_probabilities_follow_the_noise_in_the_labels(corpus, trained):
    rng, topics = np.random.default_rng(0), np.tile(corpus.topics, 5)
    texts = [" ".join(rng.permutation(tokens)) for tokens in corpus.tokens * 5]
    labels = np.where(rng.random(1200) < 0.4, rng.integers(4, size=1200), topics)
    probabilities = Classifier().fit(texts, labels, vectors=trained()).predict_proba(corpus.texts)
    assert probabilities.max(1).mean() == pytest.approx(0.7, abs=0.06)


def test_unlabelled_texts_teach_words_that_no_labelled_text_has(corpus, trained):
    rng = np.random.default_rng(0)
    pools = [[word for word, own in corpus.topic_of.items() if own == topic] for topic in range(4)]
    others = [" ".join(rng.choice(pools[n % 4], 5)) for n in range(800)]
    texts, labels = [pool[n] for pool in pools for n in range(3)], np.arange(4).repeat(3).tolist()
    model = Classifier().fit(texts + others[:4], [*labels, None, np.nan, "", pd.NA], others, vectors=trained())
    assert model.score([word for pool in pools for word in pool[3:]], np.arange(4).repeat(9)) == 1


@pytest.mark.parametrize("names", [["b", "a"], [7, -1], [True, False], [0.5, 2.0], [1, "one"], [("a", 1), ("a", 2)]])
def test_labels_come_back_as_given_also_from_a_folder(corpus, trained, tmp_path, names):
    labels = [names[topic % 2] for topic in corpus.topics]
    (model := Classifier().fit(corpus.texts, labels, vectors=trained())).save(tmp_path / "saved")
    for one in (model, jaxca.load(tmp_path / "saved"), pickle.loads(pickle.dumps(model))):
        assert list(map(repr, one.predict(corpus.texts).tolist())) == list(map(repr, labels))


def test_labels_that_no_folder_can_hold_are_refused_at_saving(corpus, trained, tmp_path):
    labels = [datetime.date(2020, 1, 1 + topic) for topic in corpus.topics]
    model = Classifier().fit(corpus.texts, labels, vectors=trained())
    assert model.predict(corpus.texts).tolist() == labels
    with pytest.raises(JaxcaError, match="Convert the labels"):
        model.save(tmp_path / "saved")


def test_a_folder_holds_no_word_and_training_repeats(fitted, corpus, tmp_path, snapshot):
    clone(fitted).fit(corpus.texts[:200], corpus.topics[:200], corpus.texts[200:]).save(tmp_path / "saved")
    assert_array_equal(jaxca.load(tmp_path / "saved").predict_proba(corpus.texts), fitted.predict_proba(corpus.texts))
    content = b"".join(snapshot(tmp_path).values())
    assert not [word for word in corpus.topic_of if word.encode() in content]


def test_evaluation_matches_written_labels_and_counts_unknown_ones_as_missed(fitted, corpus):
    scores = fitted.evaluate(corpus.texts[:5], ["0", 1, "new", None, 0.0])
    assert (scores["texts"], scores["accuracy"]) == (4, 0.75)
    assert scores["classes"][-1] == {"label": "new", "precision": None, "recall": 0, "f1": 0, "support": 1}


def test_scikit_learn_searches_over_it(corpus):
    pipeline = make_pipeline(FunctionTransformer(), Classifier(vector_size=32))
    search = GridSearchCV(pipeline, {"classifier__cost": [0.1, 1]}, cv=2, scoring="neg_log_loss", error_score="raise")
    frame = pd.DataFrame({"review": corpus.texts})
    assert search.fit(frame, corpus.topics).best_estimator_.score(frame, corpus.topics) == 1
    assert is_classifier(pipeline) and search.classes_.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Classifier().predict(["a"]), "not trained"),
        (lambda: Classifier(cots=1), "Did you mean 'cost'"),
        (lambda: Classifier().fit(["a", "b"], [1, 2], unlabeled=["c"]), "Did you mean 'unlabelled'"),
        (lambda: Classifier().fit(["a", "b"], [1]), "1 labels for 2 texts"),
        (lambda: Classifier().fit(["a", "b"], [1, 1]), "every label is 1"),
        (lambda: Classifier().fit(["a", "b"]), "no text has a label"),
        (lambda: Classifier().fit(["a", "b"], "team"), "label_column="),
        (lambda: Classifier().fit(["a", "b"], [[1, 2], [1]]), "single label"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(JaxcaError, match=message):
        call()
