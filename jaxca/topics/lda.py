"""Topics: gensim fits them, and a vectorised E-step gives each query its own."""

import dataclasses
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float32, Int16, Int32
from scipy import sparse

from jaxca.config.topics import TopicSettings
from jaxca.data.corpus import Corpus, offsets_of, ranges, split
from jaxca.errors import JaxcaError
from jaxca.runtime.progress import Progress
from jaxca.runtime.random import random
from jaxca.topics.queries import Queries, Vocabulary, known
from jaxca.topics.word_groups import word_groups

# Not gensim's list, which also drops words that people search for: "bill", "computer", "fire", "system".
FUNCTION_WORDS = frozenset(
    "about after also am an and any are as at be been before but by can could did do does don for from had has have "  # noqa: SIM905
    "he her his how if in into is it its me my no not of on or our she should so some than that the their them then "
    "there these they this those to too was we were what when where which who why will with would you your".split()
)
ITERATIONS, TOLERANCE = 50, 1e-3
"""gensim's own."""


@dataclass(frozen=True)
class Topics:
    words: Int32[np.ndarray, " words"]
    """The ids of the words that LDA knows."""
    weights: Float32[np.ndarray, "words topics"]
    """exp E[log β], which is all that inference needs."""
    leanings: Float32[np.ndarray, "words topics"]
    """The topics of the training queries that hold each word, as shares."""

    @cached_property
    def _positions(self) -> Int32[np.ndarray, " tokens"]:
        return _positions(self.words)

    def top_words(self, vocabulary: Vocabulary, count: int) -> list[list[str]]:
        best = np.argsort(-self.weights.T, axis=1, kind="stable")[:, :count]
        return [[vocabulary.tokens[word] for word in words] for words in self.words[best]]

    def label(self, queries: Queries) -> Queries:
        """The same queries with their topics."""
        return dataclasses.replace(queries, topic=strongest(_within(queries.words, self._positions), self.weights))

    def mixtures(self, words: Corpus) -> Float32[np.ndarray, "queries topics"]:
        """The mean leaning of each query's words. A next query often keeps some words and yet changes topic."""
        documents = _within(words, self._positions)
        return (_bags(documents, len(self.words)) @ self.leanings) / (documents.lengths[:, None] + 0.5).astype("f4")


def strongest(documents: Corpus, weights: Float32[np.ndarray, "words topics"]) -> Int16[np.ndarray, " documents"]:
    """Each document's topic; -1 for an empty one."""
    topic = np.full(len(documents), -1, np.int16)
    for run in split(documents.offsets, (1 << 20) // weights.shape[1]):
        rows = run.start + np.flatnonzero(documents[run].lengths)
        topic[rows] = expected_counts(documents.take(rows), weights).argmax(1)
    return topic


def exp_digamma(x: Float32[np.ndarray, "*shape"]) -> Float32[np.ndarray, "*shape"]:
    """exp ψ(x) to four digits, several times faster than SciPy: three steps of ψ's recurrence, then its series."""
    z = x + 2.5
    return (z + 1 / (24 * z)) * np.exp(-1 / x - 1 / (x + 1) - 1 / (x + 2))


def expected_counts(documents: Corpus, weights: Float32[np.ndarray, "words topics"]) -> Float32[np.ndarray, "n topics"]:
    """γ − α of LDA's E-step, for documents that are not empty.

    gensim starts γ at random. This starts it flat and stops each document on its own, so its text alone decides.
    """
    alpha = 1 / weights.shape[1]
    result = np.ones((len(documents), weights.shape[1]), np.float32)
    active = np.arange(len(documents))
    for _ in range(ITERATIONS):
        if not len(active):
            break
        before, beta = result[active], weights[documents.tokens]
        theta = exp_digamma(before + alpha) + 1e-15  # the floor keeps slow denormal numbers out of the products
        norms = np.einsum("tk,tk->t", theta.repeat(documents.lengths, 0), beta)
        totals = sparse.csr_array((1 / norms, documents.tokens, documents.offsets), (len(active), len(weights)))
        result[active] = after = theta * (totals @ weights)
        moving = np.flatnonzero(np.abs(after - before).mean(1) >= TOLERANCE)
        active, documents = active[moving], documents.take(moving)
    return result


def fit_topics(queries: Queries, vocabulary: Vocabulary, config: TopicSettings, progress: Progress) -> Topics:
    from gensim.matutils import Sparse2Corpus
    from gensim.models import LdaModel

    draw = random(config.seed, 0)
    # Sampled in runs of one user's queries, which keeps neighbours together.
    order, run = np.argsort(queries.users, kind="stable"), 16
    starts = draw.permutation(np.arange(0, len(order), run))[: -(-config.lda_queries // run)]
    rows = order[ranges(np.sort(starts), np.minimum(run, len(order) - np.sort(starts)))]
    sample = queries.words.take(rows)
    kept = _topical_words(sample, vocabulary, config)
    documents = _within(sample, _positions(kept))
    bags = _bags(documents, len(kept))
    bags.sum_duplicates()
    model = LdaModel(num_topics=config.topics, id2word=dict(enumerate(kept)), eval_every=None, random_state=config.seed)
    with _without_convergence_advice(), progress.stage("LDA", config.lda_passes * len(rows), "queries") as stage:
        groups = word_groups(_neighbourhoods(documents, queries.users[rows], len(kept)), config.topics, draw)
        model.state.sstats[:] = bags.sum(0) * (
            0.7 * (groups == np.arange(config.topics)[:, None]) + 0.3 / config.topics
        )
        corpus = list(Sparse2Corpus(bags[np.flatnonzero(documents.lengths)], documents_columns=False))
        for _ in range(config.lda_passes):
            # Each call is one whole step of batch EM: with no decay, nothing of the old counts is blended in.
            model.sync_state()
            model.update(corpus, decay=0.0, update_every=0)
            stage.advance(len(rows))
    weights = np.maximum(model.expElogbeta.T, 1e-15, order="C")
    labels = strongest(documents, weights)[:, None] == np.arange(config.topics)
    counts = bags.sign().T @ labels + 5 * labels.mean(0)
    return Topics(kept, weights, (counts / counts.sum(1, keepdims=True)).astype(np.float32))


@contextmanager
def _without_convergence_advice() -> Iterator[None]:
    """gensim warns that so few passes cannot converge, which is true only from its own random start."""

    def keep(record: logging.LogRecord) -> bool:
        return not str(record.msg).startswith("too few updates")

    logger = logging.getLogger("gensim.models.ldamodel")
    logger.addFilter(keep)
    try:
        yield
    finally:
        logger.removeFilter(keep)


def _bags(documents: Corpus, words: int) -> sparse.csr_array:
    """Word counts. A repeated word has several entries until `sum_duplicates`, which rewrites them in place."""
    parts = np.ones(len(documents.tokens), np.float32), documents.tokens, documents.offsets
    return sparse.csr_array(parts, (len(documents), words), copy=True)


def _neighbourhoods(documents: Corpus, users: Int32[np.ndarray, " rows"], words: int) -> sparse.csr_array:
    """Each query's words. One of a word or two has little company, so its user's previous query faintly joins it."""
    lengths = np.minimum(documents.lengths, 24)  # pairs grow with the square of the length
    bags = _bags(Corpus(documents.tokens[ranges(documents.offsets[:-1], lengths)], offsets_of(lengths)), words).sign()
    follows = (users[1:] == users[:-1]) & (users[1:] >= 0) & (lengths[1:] <= 2)
    return bags + sparse.diags_array(0.25 * follows, offsets=-1, shape=(len(users), len(users))) @ bags


def _topical_words(sample: Corpus, vocabulary: Vocabulary, config: TopicSettings) -> Int32[np.ndarray, " words"]:
    """The commonest words, leaving out rare ones, function words, punctuation and lone Latin letters."""
    counts = np.bincount(sample.tokens)

    def topical(word: str) -> bool:
        return word not in FUNCTION_WORDS and any(map(str.isalnum, word)) and not (len(word) == 1 and word.isascii())

    common = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= config.min_count)]
    kept = [word for word in common if topical(vocabulary.tokens[word])][: config.lda_words]
    if len(kept) < config.topics:
        raise JaxcaError(
            f"the log is too small to learn {config.topics} topics from: only {len(kept)} words occur at least "
            f"{config.min_count} times in its {len(sample):,} training rows. Give more rows, or lower --topics."
        )
    return np.array(kept, np.int32)


def _positions(words: Int32[np.ndarray, " words"]) -> Int32[np.ndarray, " tokens"]:
    """Where each token is among `words`, or -1. The last entry answers for all higher tokens."""
    positions = np.full(words.max() + 2, -1, np.int32)
    positions[words] = np.arange(len(words))
    return positions


def _within(corpus: Corpus, positions: Int32[np.ndarray, " tokens"]) -> Corpus:
    return known(Corpus(positions.take(corpus.tokens, mode="clip"), corpus.offsets))
