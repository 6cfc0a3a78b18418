import logging
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from jaxca import Doc2Vec, JaxcaError
from jaxca.runtime import progress


def flat(model, texts, measure="weights"):
    return np.concatenate([row.weights for row in model.word_weights(texts, measure)]).astype(np.float64)


def idf_of(corpus):
    df = Counter(word for words in corpus.tokens for word in set(words))
    return np.log([len(corpus.tokens) / df[word] for words in corpus.tokens for word in words])


def stages_of(fit):
    names = set()
    with progress.listening(lambda stage: names.add(stage.name)):
        return fit(), names


def test_weights_have_mean_one_over_the_corpus(any_model, corpus):
    assert [row.tokens for row in any_model.word_weights(corpus.texts)] == corpus.tokens
    psi = flat(any_model, corpus.texts)
    assert psi.mean() == pytest.approx(1, abs=1e-4)
    assert (psi.std() > 0.01) == (any_model.settings["weights"] != "none")


def test_dbows_weights_fall_with_document_frequency_and_are_shared_by_repeats(trained, corpus):
    model, df = trained("idf", objective="dbow"), Counter(word for words in corpus.tokens for word in set(words))
    knee = model.settings["idf_knee"] * np.mean(list(df.values()))
    weight = {word: (1 + df[word] / knee) ** -0.5 * (1 - df[word] / (len(corpus.tokens) + 1)) for word in df}
    expected = np.array([weight[word] / words.count(word) for words in corpus.tokens for word in words])
    assert_allclose(flat(model, corpus.texts), expected / expected.mean(), rtol=1e-5)


def test_a_signature_under_every_text_changes_no_neighbourhood(corpus):
    signature = " kind regards from the whole team at our office, and do not print this message unless you must"
    plain, signed = (Doc2Vec(vector_size=64).fit([text + end for text in corpus.texts]) for end in ("", signature))
    assert np.corrcoef(*(np.corrcoef(model.vectors).ravel() for model in (plain, signed)))[0, 1] > 0.8


def test_idf_with_a_temperature_is_the_papers_softmax(trained, corpus):
    model, idf = trained("idf", temperature=5.0), idf_of(corpus)
    assert_allclose(flat(model, corpus.texts, "idf"), idf, atol=1e-5)
    assert_allclose(flat(model, corpus.texts), len(idf) * softmax(idf / 5), rtol=1e-4)


def test_the_papers_context_weights_are_the_softmax_of_cosine_distances(trained, corpus):
    model = trained("cnn", prior="none", temperature=1 / 14)
    raw = flat(model, corpus.texts, "raw")
    assert 0 <= raw.min() < raw.max() <= 2
    assert_allclose(flat(model, corpus.texts), len(raw) * softmax(14 * raw), rtol=1e-3)


@pytest.mark.parametrize(
    ("weights", "temperature"), [("context", 1e-30), ("idf", 1e-4), ("idf", 1e-30), ("cnn", 1e-30)]
)
def test_a_tiny_temperature_keeps_everything_finite(trained, corpus, weights, temperature):
    model = trained(weights, temperature=temperature)
    assert flat(model, corpus.texts).mean() == pytest.approx(1, abs=1e-3)
    assert np.isfinite(model.vectors).all()
    assert model.vectors.any(1).all()


@pytest.mark.parametrize("weights", ["context", "idf", "cnn", "gru"])
@pytest.mark.parametrize("copies", [1, 5])
def test_a_corpus_with_no_spread_gives_weights_of_one(tiny, weights, copies):
    texts = ["the cat saw the other cat"] * copies
    model = Doc2Vec(weights=weights, **tiny).fit(texts)
    assert_array_equal(flat(model, texts), 1)
    assert np.isfinite(model.vectors).all()


@pytest.mark.parametrize(
    ("weights", "settings"), [("idf", {}), ("idf", {"temperature": 1e-4}), ("cnn", {}), ("gru", {})]
)
def test_new_text_weighs_no_more_than_the_corpus_does(trained, corpus, weights, settings):
    model = trained(weights, prior="idf", **settings)
    psi = flat(model, ["unheardof", "the the the the zzyzx", corpus.texts[0] + " quux"])
    assert 0 < psi.min() <= psi.max() <= flat(model, corpus.texts).max() * 1.001


def test_a_measure_that_the_model_lacks_is_refused(trained):
    with pytest.raises(JaxcaError, match="cnn or gru"):
        trained("idf").word_weights(["the"], "activity")
    with pytest.raises(JaxcaError, match="Did you mean 'weights'"):
        trained("idf").word_weights(["the"], "weight")


def test_own_weights_count_only_in_proportion(trained, corpus, tiny):
    sevens = ([7.0] * len(words) for words in corpus.tokens)
    model = Doc2Vec(weights="none", **tiny).fit(corpus.tokens, occurrence_weights=sevens)
    assert_allclose(model.vectors, trained("none").vectors, atol=1e-5)


def test_words_with_an_own_weight_of_zero_do_not_count(corpus, tiny):
    texts = [*corpus.tokens[:-1], corpus.tokens[0][:4] + corpus.tokens[1][:4]]
    weights = [[1, 2, 3, 4, 0, 0, 0, 0][: len(words)] for words in texts]
    vectors = Doc2Vec(**tiny).fit(texts, occurrence_weights=weights).vectors
    assert_allclose(vectors[-1], vectors[0], atol=1e-5)
    assert vectors[0].any()


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([[1, 1]], "1 lists of weights for 2 texts"),
        ([[1, 1], [1, 1]], "text 1 has 1 tokens but 2"),
        ([[1, -1], [1]], "not negative"),
        ([[1, np.nan], [1]], "finite"),
        ([[0, 0], [0]], "above 0"),
    ],
)
def test_own_weights_that_do_not_fit_are_refused(weights, message):
    with pytest.raises(JaxcaError, match=message):
        Doc2Vec(weights="none").fit(["a b", "c"], occurrence_weights=weights)


@pytest.mark.parametrize("weights", ["context", "idf", "cnn"])
def test_a_search_keeps_the_temperature_that_scores_best(corpus, tiny, pairs_file, weights):
    model = Doc2Vec(weights=weights, **tiny).fit(corpus.texts, dev=pairs_file)
    scores = {record["temperature"]: record["pearson"] for record in model.history if record["stage"] == "search"}
    assert len(set(scores.values())) > 2
    assert model.evaluate(pairs_file)["pearson"] == pytest.approx(max(scores.values()), abs=1e-4)
    direct = Doc2Vec(weights=weights, temperature=max(scores, key=scores.get), **tiny).fit(corpus.texts)
    assert_allclose(model.vectors, direct.vectors, atol=1e-5)


def test_a_sweep_reuses_finished_stages_until_their_inputs_change(trained, corpus, tiny, tmp_path, caplog):
    def fit(texts=corpus.texts, **settings):
        caplog.clear()
        model, names = stages_of(lambda: Doc2Vec(weights="cnn", **tiny | settings).fit(texts, cache_dir=tmp_path))
        reused = {"shifts"} if "'shifts': 1 of 1 shards were already finished" in caplog.text else set()
        return model, names & {"passages", "cnn", "shifts"} - reused

    caplog.set_level(logging.INFO, "jaxca")
    warm, computed = fit(temperature=0.5)
    assert computed == {"passages", "cnn", "shifts"}
    swept, computed = fit()
    assert not computed
    assert_array_equal(swept.vectors, trained("cnn").vectors)
    assert swept.history == trained("cnn").history
    assert not np.allclose(swept.vectors, warm.vectors)

    next(tmp_path.glob("shifts-*/*.safetensors")).write_text("cut short")
    assert fit()[1] == {"shifts"}
    assert "again" in caplog.text
    assert fit(regressor_rate=0.01)[1] == {"cnn", "shifts"}
    assert fit(seed=1)[1] == fit(corpus.texts[::-1])[1] == {"passages", "cnn", "shifts"}
