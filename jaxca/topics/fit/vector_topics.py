"""Topics from document vectors: train an encoder on the queries, cluster them, and even out the clusters."""

import numpy as np
from jaxtyping import Float, Float32, Int, Int32

from jaxca.analysis.clusters import distinct_rows, find_clusters, telling_words
from jaxca.analysis.kmeans import best_kmeans, cluster_sums
from jaxca.config.documents import DocumentSettings
from jaxca.config.topics import TopicSettings
from jaxca.data.corpus import Corpus, offsets_of, ranges
from jaxca.data.text.reader import TextReader
from jaxca.data.text.stems import stems
from jaxca.data.text.topical import topical_words
from jaxca.data.vectors import unit
from jaxca.embed.fit import pipeline
from jaxca.embed.fit.training_set import TrainingSet
from jaxca.errors import JaxcaError
from jaxca.runtime.random import random
from jaxca.shards.tokenised import TokenShard
from jaxca.shards.workspace import Workspace
from jaxca.topics.fit.sample import LARGEST_TOPIC, SMALLEST_TOPIC, require_words, sample_in_runs
from jaxca.topics.fit.taught import TaughtLog, taught_vectors
from jaxca.topics.queries import Lexicon, Queries, text_hashes
from jaxca.topics.vector_topics import NEVER_CHOSEN, VectorTopics
from jaxca.topics.words import positions_of, summed_rows, within
from jaxca.train.run import Run

ENCODER_SETTINGS = {
    # Search wants a text's rare words and their spelling. Topics want its common words, and the company they keep.
    "weights": "none",
    "spelling": False,
    "stems": False,
    "levelled": 1,
    "full_length": 8,
    "passage_temperature": 0.4,
    "passage_rate": 8,
    "storage": "float32",
}
TOPIC_VECTOR_SIZE = 64
TAUGHT_VECTOR_SIZE = 128
"""A teacher knows more directions than a log can teach. Half as many gave worse topics."""
QUERIES_SEEN = 80_000
"""The encoder repeats a small log until it has seen this many different queries."""
MOST_QUERIES = 200_000
MOST_CLUSTERED = 30_000
BALANCING_ROUNDS = 12
MOST_NAMES = 100


def fit_vector_topics(
    run: Run, queries: Queries, lexicon: Lexicon, config: TopicSettings, taught: TaughtLog | None = None
) -> VectorTopics:
    """Learn topics from a sample of the rows, in vectors that the rows themselves teach, or else a teacher."""
    draw = random(config.seed, 0)
    sampled_rows = sample_in_runs(queries, MOST_QUERIES, draw)
    sample = queries.take(sampled_rows)
    words, terms, spellings = _terms(sample, lexicon, config)
    documents = within(sample.words, positions_of(words))
    by_term = Corpus(terms[documents.tokens], documents.offsets)

    _, firsts, repeats = np.unique(text_hashes(by_term), return_index=True, return_counts=True)
    chosen = draw.permutation(np.flatnonzero(by_term.lengths[firsts]))[:MOST_CLUSTERED]
    distinct = by_term.take(firsts[chosen])

    spelt_terms = [lexicon.tokens[token] for token in spellings]
    if taught is None:
        size = config.vector_size or TOPIC_VECTOR_SIZE
        vectors = _trained_vectors(run, _with_company(by_term, sample.users), spelt_terms, size, config.seed)
    else:
        size = config.vector_size or TAUGHT_VECTOR_SIZE
        texts = [taught.text_of(row) for row in sampled_rows[firsts[chosen]].tolist()]
        vectors = taught_vectors(run, taught.teacher, spelt_terms, distinct, texts, size, config.seed)

    with run.progress.stage("topics", len(sample), "queries") as stage:
        raw = unit(summed_rows(vectors, distinct))
        _require_queries(len(distinct_rows(raw)), len(sample), config)
        mean = raw.sum(0) / np.float32(len(raw) + 1)
        points = unit(raw - mean)
        labels = balanced(points, find_clusters(raw, config.topics, config.seed)[1], repeats[chosen], config, draw)
        directions, biases = discriminant(points, labels, config.topics)
        labels = (points @ directions + biases).argmax(1)
        names = np.full((config.topics, MOST_NAMES), -1, np.int32)
        for topic, telling in enumerate(telling_words(distinct, labels, config.topics, MOST_NAMES)):
            names[topic, : len(telling)] = spellings[telling]
        centres = unit(cluster_sums(points, labels, config.topics))
        no_leanings = np.zeros((len(words), config.topics), np.float32)
        topics = VectorTopics(words, no_leanings, vectors[terms], mean, centres, directions, biases, names)
        stage.advance(len(sample))
        return topics.with_leanings(documents, topics.topics_of(documents))


def discriminant(
    points: Float32[np.ndarray, "n size"], labels: Int[np.ndarray, " n"], topics: int
) -> tuple[Float32[np.ndarray, "size topics"], Float32[np.ndarray, " topics"]]:
    """Return Fisher's linear discriminant, with even priors and a shrunk covariance. An empty topic never wins."""
    sizes = np.bincount(labels, minlength=topics)
    means = cluster_sums(points, labels, topics) / sizes.clip(1)[:, None].astype(np.float32)
    residuals = points - means[labels]
    covariance = (residuals.T @ residuals).astype(np.float64) / len(points)
    ridge = (0.1 * np.trace(covariance) + 1e-3) / len(covariance)
    directions = np.linalg.solve(covariance + ridge * np.eye(len(covariance)), means.T)
    biases = np.where(sizes > 0, -np.vecdot(means, directions.T) / 2, NEVER_CHOSEN)
    return directions.astype(np.float32), biases.astype(np.float32)


def balanced(
    points: Float32[np.ndarray, "n size"],
    labels: Int[np.ndarray, " n"],
    repeats: Float[np.ndarray, " n"],
    config: TopicSettings,
    draw: np.random.Generator,
) -> Int[np.ndarray, " n"]:
    """Split the topics that would be catch-alls and give up the tiny ones, counting rows and not distinct queries."""
    topics = config.topics
    weights = np.minimum(repeats * topics / repeats.sum(), 1)  # no split can shrink what one query fills
    for _ in range(BALANCING_ROUNDS):
        directions, biases = discriminant(points, labels, topics)
        scores = points @ directions + biases
        sizes = np.bincount(scores.argmax(1), weights, topics) * topics / weights.sum()
        moves = min(max(np.sum(sizes > LARGEST_TOPIC), np.sum(sizes < SMALLEST_TOPIC)), topics // 2)
        if not moves:
            break
        order = np.argsort(sizes, kind="stable")
        scores[:, order[:moves]] = -np.inf
        labels = scores.argmax(1)
        for freed, largest in zip(order[:moves], order[::-1], strict=False):
            members = np.flatnonzero(labels == largest)
            if len(members) > 1:
                halves = best_kmeans(points[members], 2, draw, 4, weights[members]).labels
                labels[members[halves == 1]] = freed
    return labels


def _terms(
    sample: Queries, lexicon: Lexicon, config: TopicSettings
) -> tuple[Int32[np.ndarray, " words"], Int32[np.ndarray, " words"], Int32[np.ndarray, " terms"]]:
    """Return the topical words whose stem is frequent enough, each one's stem, and each stem's commonest word."""
    counts = np.bincount(sample.words.tokens, minlength=len(lexicon))
    words, language = topical_words(lexicon.tokens, counts)
    ids: dict[str, int] = {}
    found = (ids.setdefault(stem, len(ids)) for stem in stems([lexicon.tokens[word] for word in words], language))
    terms = np.fromiter(found, np.int32, len(words))
    kept = np.bincount(terms, counts[words])[terms] >= config.min_count
    _, firsts, numbers = np.unique(terms[kept], return_index=True, return_inverse=True)
    require_words(len(firsts), len(sample), config)
    return words[kept], numbers.astype(np.int32), words[kept][firsts]


def _with_company(documents: Corpus, users: Int32[np.ndarray, " rows"]) -> Corpus:
    """Join each query of one word, which has no company to learn from, to the same user's query before it."""
    joins = np.append(False, (users[1:] == users[:-1]) & (users[1:] >= 0)) & (documents.lengths == 1)
    starts = documents.offsets[np.arange(len(documents)) - joins]
    lengths = documents.offsets[1:] - starts
    return Corpus(documents.tokens[ranges(starts, lengths)], offsets_of(lengths))


def _require_queries(different: int, rows: int, config: TopicSettings) -> None:
    if different < config.topics:
        raise JaxcaError(
            f"the log is too small to learn {config.topics} topics from: its {rows:,} training rows hold only "
            f"{different} different queries. Give more rows, or lower --topics."
        )


def _trained_vectors(
    run: Run, documents: Corpus, terms: list[str], size: int, seed: int
) -> Float32[np.ndarray, "terms size"]:
    """Train an encoder, and return the row of each term. With equal weights, a text's vector is their sum."""
    settings = DocumentSettings.of(ENCODER_SETTINGS | {"vector_size": size, "seed": seed})
    reader = TextReader(settings.words)
    data = TrainingSet.of(Workspace(), reader, [TokenShard.of(documents, terms)])
    epochs = int(np.clip(round(QUERIES_SEEN / data.original_documents), 1, 10))
    _, encoder, _ = pipeline.train_encoder(run, pipeline.Job(settings.replace(epochs=epochs), data))
    return encoder.table.rows.take(encoder.vocabulary.look_up(terms, reader.terms)[0])
