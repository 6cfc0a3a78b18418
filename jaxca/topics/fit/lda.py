"""Fitting LDA with gensim."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from jaxtyping import Float32, Int32
from scipy import sparse

from jaxca.config.topics import TopicSettings
from jaxca.data.corpus import Corpus, offsets_of, ranges
from jaxca.data.text.topical import topical_words
from jaxca.errors import import_extra
from jaxca.runtime.progress import Progress
from jaxca.runtime.random import random
from jaxca.topics.fit.sample import LARGEST_TOPIC, require_words, sample_in_runs
from jaxca.topics.fit.word_groups import word_groups
from jaxca.topics.lda import LEAST_WEIGHT, LdaTopics, expected_counts
from jaxca.topics.queries import Lexicon, Queries
from jaxca.topics.words import positions_of, within


def fit_lda(queries: Queries, lexicon: Lexicon, config: TopicSettings, progress: Progress) -> LdaTopics:
    """Run a few steps of batch EM from groups of words that occur together."""
    models = import_extra("gensim.models", "gensim")
    draw = random(config.seed, 0)
    sample = queries.take(sample_in_runs(queries, config.lda_queries, draw))
    counts = np.bincount(sample.words.tokens, minlength=len(lexicon))
    kept = topical_words(lexicon.tokens, counts * (counts >= config.min_count))[0][: config.lda_words]
    require_words(len(kept), len(sample), config)
    documents = within(sample.words, positions_of(kept))
    bags = _bags(documents, len(kept))
    bags.sum_duplicates()
    words = dict(enumerate(kept))
    model = models.LdaModel(num_topics=config.topics, id2word=words, eval_every=None, random_state=config.seed)
    with _without_convergence_advice(), progress.stage("LDA", config.lda_passes * len(sample), "queries") as stage:
        groups = word_groups(_neighbourhoods(documents, sample.users, len(kept)), config.topics, draw)
        members = groups == np.arange(config.topics)[:, None]
        model.state.sstats[:] = bags.sum(0) * (0.7 * members + 0.3 / config.topics)
        as_lists = import_extra("gensim.matutils", "gensim").Sparse2Corpus
        corpus = list(as_lists(bags[np.flatnonzero(documents.lengths)], documents_columns=False))
        for _ in range(config.lda_passes):
            # Each call is one whole step of batch EM: with no decay, nothing of the old counts is blended in.
            model.sync_state()
            model.update(corpus, decay=0.0, update_every=0)
            stage.advance(len(sample))
    weights = np.maximum(model.expElogbeta.T, LEAST_WEIGHT, order="C")
    some = draw.permutation(np.flatnonzero(documents.lengths))[: max((1 << 20) // config.topics, 2000)]
    discounts = catch_all_discounts(expected_counts(documents.take(some), weights))
    topics = LdaTopics(kept, np.zeros_like(weights), weights, discounts)
    return topics.with_leanings(documents, topics.topics_of(documents))


def catch_all_discounts(counts: Float32[np.ndarray, "n topics"]) -> Float32[np.ndarray, " topics"]:
    """Discount each topic until it wins no more than `LARGEST_TOPIC` even shares of the queries, or counts a tenth."""
    topics = counts.shape[1]
    discounts = np.ones(topics, np.float32)
    for _ in range(22):  # 0.9 to that power is a tenth
        sizes = np.bincount((counts * discounts).argmax(1), minlength=topics) * topics / len(counts)
        discounts[sizes > LARGEST_TOPIC] *= 0.9
    return discounts


@contextmanager
def _without_convergence_advice() -> Iterator[None]:
    """Drop gensim's warning that so few passes cannot converge, which is true only from its own random start."""

    def keep(record: logging.LogRecord) -> bool:
        return not str(record.msg).startswith("too few updates")

    logger = logging.getLogger("gensim.models.ldamodel")
    logger.addFilter(keep)
    try:
        yield
    finally:
        logger.removeFilter(keep)


def _bags(documents: Corpus, words: int) -> sparse.csr_array:
    """Return word counts. A repeated word has several entries until `sum_duplicates`, which rewrites them in place."""
    parts = np.ones(len(documents.tokens), np.float32), documents.tokens, documents.offsets
    return sparse.csr_array(parts, (len(documents), words), copy=True)


def _neighbourhoods(documents: Corpus, users: Int32[np.ndarray, " rows"], words: int) -> sparse.csr_array:
    """Return each query's words. One of a word or two has little company, so the query before it faintly joins it."""
    lengths = np.minimum(documents.lengths, 24)  # pairs grow with the square of the length
    bags = _bags(Corpus(documents.tokens[ranges(documents.offsets[:-1], lengths)], offsets_of(lengths)), words).sign()
    follows = (users[1:] == users[:-1]) & (users[1:] >= 0) & (lengths[1:] <= 2)
    return bags + sparse.diags_array(0.25 * follows, offsets=-1, shape=(len(users), len(users))) @ bags
