import numpy as np
import pytest
from gensim.models import LdaModel
from scipy.special import digamma

from jaxca.config.topics import TopicSettings
from jaxca.data.corpus import Corpus, offsets_of
from jaxca.data.read import read_log
from jaxca.runtime.progress import Progress
from jaxca.topics import lda
from jaxca.topics.queries import Vocabulary, encode
from jaxca.topics.synthetic import THEMES


def test_exp_digamma_agrees_with_scipy():
    x = np.geomspace(0.02, 1e4, 200, dtype=np.float32)
    np.testing.assert_allclose(lda.exp_digamma(x), np.exp(digamma(x.astype(float))), rtol=3e-4)


def test_inference_agrees_with_gensim_from_the_same_start():
    class Flat:
        def gamma(self, shape, scale, size):
            return np.full(size, 1.2)

    draw = np.random.default_rng(0)
    documents = [draw.integers(30, size=draw.integers(1, 9)) for _ in range(200)]
    bags = [list(zip(*np.unique(words, return_counts=True), strict=True)) for words in documents]
    model = LdaModel(bags, 5, dict(enumerate(range(30))), passes=2, random_state=0)
    model.random_state = Flat()
    corpus = Corpus(np.concatenate(documents).astype(np.int32), offsets_of(np.array(list(map(len, documents)))))
    ours = lda.expected_counts(corpus, np.ascontiguousarray(model.expElogbeta.T))
    np.testing.assert_allclose(ours + 0.2, model.inference(bags)[0], atol=0.02)


def test_a_querys_topic_depends_on_its_text_alone(predictor):
    model = predictor.model_
    for rows in (np.arange(2000)[::-1], np.array([7]), np.array([3, 3, 1999])):
        assert (model.topics.label(model.queries.take(rows)).topic == model.queries.topic[rows]).all()


def test_a_query_with_no_known_word_has_no_topic(predictor):
    texts = ["", "zzz qqq", "the of ?", "HOTEL zzz"]
    queries, _ = predictor.model_.read(read_log([{"user": "a", "time": "2024-01-01T00:00Z", "text": t} for t in texts]))
    assert (queries.topic >= 0).tolist() == [False, False, False, True]


@pytest.mark.parametrize("words", [3, 1])
def test_topics_recover_the_planted_themes(log, words):
    """One-word queries show their theme only through the queries around them."""
    log = log.assign(text=log.text.str.split().str[:words].str.join(" "))
    if words == 1:
        theme = {word: n for n, text in enumerate(THEMES) for word in text.split()}
        log = log.assign(user=log.text.map(theme))
    queries, vocabulary = encode(read_log(log), Vocabulary.of_times(6), 2)
    found = lda.fit_topics(queries, vocabulary, TopicSettings(topics=8), Progress()).top_words(vocabulary, 4)
    assert all(any(set(top) <= set(theme.split()) for top in found) for theme in THEMES)
