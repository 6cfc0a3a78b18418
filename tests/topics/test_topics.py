"""Both kinds of topics."""

import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import digamma
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from jaxca.config.topics import TopicSettings
from jaxca.data.corpus import Corpus, offsets_of
from jaxca.data.read import read_log
from jaxca.data.text.topical import topical_words
from jaxca.errors import JaxcaError
from jaxca.runtime.progress import Progress
from jaxca.topics import lda, words
from jaxca.topics.fit.lda import catch_all_discounts, fit_lda
from jaxca.topics.fit.vector_topics import balanced, discriminant, fit_vector_topics
from jaxca.topics.predictor import NextTopicPredictor
from jaxca.topics.queries import Lexicon, encode_log
from jaxca.topics.synthetic import THEMES
from jaxca.topics.typical import typical_queries
from jaxca.train.run import Run


def corpus_of(documents):
    tokens = np.array([token for document in documents for token in document], np.int32)
    return Corpus(tokens, offsets_of(np.array(list(map(len, documents)), int)))


@pytest.fixture(params=["vectors", "lda"])
def fit(request):
    """Gives the topics of a log, its labelled queries and its lexicon."""
    if request.param == "lda":
        request.getfixturevalue("gensim")

    def fitted(log):
        queries, lexicon = encode_log(read_log(log), Lexicon.of_times(6), 2)
        arguments = queries, lexicon, TopicSettings(topics=8, vector_size=16)
        topics = fit_lda(*arguments, Progress()) if request.param == "lda" else fit_vector_topics(Run(), *arguments)
        return topics, topics.label(queries), lexicon

    return fitted


@pytest.mark.parametrize("length", [3, 1])
def test_topics_recover_the_planted_themes_and_not_the_years(fit, log, length):
    """One-word queries show their theme only through the queries around them."""
    log = log.assign(text=log.text.str.split().str[:length].str.join(" "))
    if length == 1:
        theme = {word: n for n, text in enumerate(THEMES) for word in text.split()}
        log = log.assign(user=log.text.map(theme))
    years = np.random.default_rng(0).integers(1990, 1998, len(log)).astype(str)
    topics, queries, lexicon = fit(log.assign(text=log.text + " (" + years + ") now"))
    found = [{lexicon.tokens[token] for token in tokens} for tokens in topics.top_words(4)]
    assert all(any(top <= set(theme.split()) for top in found) for theme in THEMES)
    for rows in (np.arange(2000)[::-1], np.array([7]), np.array([3, 3, 1999])):  # a text alone decides its topic
        assert (topics.label(queries.take(rows)).topic == queries.topic[rows]).all()


def test_a_query_with_no_known_word_has_no_topic(predictor):
    texts = ["", "zzz qqq", "the of ? 1995", "HOTEL zzz"]
    queries, _ = predictor.model_.read(read_log([{"user": "a", "time": "2024-01-01T00:00Z", "text": t} for t in texts]))
    assert (queries.topic >= 0).tolist() == [False, False, False, True]


@pytest.mark.parametrize(
    ("dropped", "kept"),
    [
        ("1995 3.14 1990s v1.2 ½ ? x use more out the of", "hotel c# 3d ps4 银 bill हिन्दी die war"),
        ("der die und nicht war sondern the", "wetter bahn"),
    ],
)
def test_numbers_and_the_function_words_of_the_logs_language_name_no_topic(dropped, kept):
    tokens = f"{dropped} {kept}".split()
    counts = np.array([100 if token in dropped.split() else 1 for token in tokens])
    assert [tokens[word] for word in topical_words(tokens, counts)[0]] == kept.split()


@given(st.lists(st.lists(st.integers(0, 5), max_size=4), max_size=6), st.booleans())
def test_summed_rows_agree_with_a_loop_with_and_without_scipy(documents, imported):
    table = np.arange(18, dtype=np.float32).reshape(6, 3) ** 2
    with pytest.MonkeyPatch.context() as patch:
        if not imported:
            patch.delitem(sys.modules, "scipy.sparse")
        sums = words.summed_rows(table, corpus_of(documents))
    assert sums.tolist() == [table[document].sum(0).tolist() for document in documents]


def test_the_discriminant_agrees_with_scikit_learn():
    draw = np.random.default_rng(0)
    labels = np.arange(900) % 3
    points = ((draw.normal(size=(900, 4)) + np.eye(4)[labels]) @ draw.normal(size=(4, 4))).astype(np.float32)
    directions, biases = discriminant(points, labels, 4)
    theirs = LinearDiscriminantAnalysis("lsqr", shrinkage=1 / 11).fit(points, labels).predict(points)
    assert np.mean((points @ directions + biases).argmax(1) == theirs) > 0.99


def test_a_cluster_that_holds_half_the_rows_is_split_and_an_empty_one_is_given_up():
    draw = np.random.default_rng(0)
    labels = np.arange(1900) % 19
    points = (np.eye(20)[labels] + 0.05 * draw.normal(size=(1900, 20))).astype(np.float32)
    repeats = np.where(labels == 0, 18, 1)
    evened = balanced(points, labels, repeats, TopicSettings(topics=20), draw)
    shares = np.bincount(evened, repeats, 20) / repeats.sum()
    assert shares.min() > 0 and shares.max() < 3.3 / 20


def test_an_lda_topic_of_general_words_keeps_only_the_queries_that_fit_no_other():
    counts = np.eye(20, dtype=np.float32)[np.arange(400) % 20] * np.linspace(1, 3, 400, dtype=np.float32)[:, None]
    counts[:, 0] += 2
    discounts = catch_all_discounts(counts)
    assert np.mean(counts.argmax(1) == 0) > 0.5 and np.mean((counts * discounts).argmax(1) == 0) <= 3 / 20
    assert (discounts[1:] == 1).all()


def test_exp_digamma_agrees_with_scipy():
    x = np.geomspace(0.02, 1e4, 200, dtype=np.float32)
    np.testing.assert_allclose(lda.exp_digamma(x), np.exp(digamma(x.astype(float))), rtol=3e-4)


def test_inference_agrees_with_gensim_from_the_same_start(gensim):
    class Flat:
        def gamma(self, shape, scale, size):
            return np.full(size, 1.2)

    draw = np.random.default_rng(0)
    documents = [draw.integers(30, size=draw.integers(1, 9)) for _ in range(200)]
    bags = [list(zip(*np.unique(words, return_counts=True), strict=True)) for words in documents]
    model = gensim.models.LdaModel(bags, 5, dict(enumerate(range(30))), passes=2, random_state=0)
    model.random_state = Flat()
    ours = lda.expected_counts(corpus_of(documents), np.ascontiguousarray(model.expElogbeta.T))
    np.testing.assert_allclose(ours + 0.2, model.inference(bags)[0], atol=0.02)


def test_fitting_lda_without_gensim_says_how_to_install_it(log, monkeypatch):
    monkeypatch.setitem(sys.modules, "gensim.models", None)
    with pytest.raises(JaxcaError, match=r'pip install "\.\[gensim\]"'):
        NextTopicPredictor(topics=8, lda_passes=3).fit(log)


def test_typical_queries_are_of_their_topic_unlike_each_other_and_first_those_of_several_users(predictor, rows):
    model, time = predictor.model_, "2024-01-01T00:00Z"
    alone = [("a", time, "hotel rooms suite resort")] * 9 + [
        ("a", time, "Hotel rooms suites resort"),
        ("a", time, "hostel ?"),
    ]
    log = read_log(rows(*alone, *[(user, time, "Hotel, booking rooms") for user in "bc"]))
    queries, lexicon = model.read(log)
    typed = typical_queries(queries, model.topics, lexicon, log.texts.__getitem__)
    assert [query.text for query in typed] == ["Hotel, booking rooms", "hotel rooms suite resort", "hostel ?"]
    assert {query.topic for query in typed} == set(queries.topic)
    assert typical_queries(queries, model.topics, lexicon)[0].text == "hotel, booking rooms"
