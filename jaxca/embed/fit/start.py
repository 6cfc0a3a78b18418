"""Where the word vectors start: spelling or noise, mixed with pretrained vectors if there are any."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import xxhash
from jaxtyping import Array, Float32, Int

from jaxca.config.documents import StartSettings
from jaxca.data.corpus import bucket, padded
from jaxca.data.pretrained import pretrained_vectors
from jaxca.data.spool import spooled
from jaxca.data.text.spelling import WHITENED_WORDS, WIDEST_WHITENED, Letters, Spelling, spell
from jaxca.data.threads import mapped
from jaxca.data.vectors import segment_sum, unit
from jaxca.embed.fit.training_set import TrainingSet
from jaxca.errors import JaxcaError, log
from jaxca.runtime.exchange import own_rows
from jaxca.runtime.random import random

WHITENING_WORDS = 10
"""Words for each dimension, below which their spread says more about them than about the space."""
LEAST_COMPILED = 60_000
"""Rows, below which NumPy has finished with a table before JAX has compiled a program for it."""
TASK_WORDS = 1 << 13
"""The words that a thread takes at a time."""
CALL_WORDS = 2048
"""The most words in a call of the compiled program."""


class Start(NamedTuple):
    """The start of training."""

    vectors: Float32[np.ndarray, "own_rows dim"]
    """Unit vectors for the rows that this process owns. A large array lies on disk."""
    spelling: Spelling | None
    fingerprint: str | None
    """Of the pretrained vectors, if there are any."""


class Pretrained(NamedTuple):
    """Unit vectors for some rows of the table, which are in order."""

    rows: Int[np.ndarray, " known"]
    vectors: Float32[np.ndarray, "known dim"]


def starting_vectors(settings: StartSettings, data: TrainingSet) -> Start:
    """Compute the start of this process's rows, on all cores."""
    rows, size = len(data.vocabulary), settings.vector_size
    spelled = _spelled_on_device if rows >= LEAST_COMPILED else Spelling.vectors
    spelling = Spelling(size, settings.seed) if settings.spelling else None
    if spelling and size <= WIDEST_WHITENED:
        common = data.commonest[: WHITENED_WORDS * size]
        terms, plain = [data.terms[row] for row in common.tolist()], spelling
        parts = mapped(
            lambda first: spelled(plain, terms[first : first + CALL_WORDS]), range(0, len(terms), CALL_WORDS)
        )
        spelling = Spelling.fit(np.concatenate(list(parts)), data.original_frequencies[common], rows, settings.seed)
    pretrained = None if settings.init_vectors is None else _pretrained(settings, data)
    own = own_rows(rows)

    def vectors_of(task: int) -> Float32[np.ndarray, "words dim"]:
        first = task * TASK_WORDS
        start, stop = max(first, own.start), min(first + TASK_WORDS, own.stop)
        if spelling:
            vectors = spelled(spelling, data.terms[start:stop])
        else:
            noise = random(settings.seed, 6, task).standard_normal((stop - first, size), np.float32)
            vectors = unit(noise[start - first :])
        if pretrained:
            known = slice(*pretrained.rows.searchsorted([start, stop]))
            places, share = pretrained.rows[known] - start, settings.init_share
            vectors[places] = unit(share**0.5 * pretrained.vectors[known] + (1 - share) ** 0.5 * vectors[places])
        return vectors

    tasks = range(own.start // TASK_WORDS, -(-own.stop // TASK_WORDS))
    fingerprint = pretrained and "".join(xxhash.xxh3_64_hexdigest(np.ascontiguousarray(x).data) for x in pretrained)
    vectors = spooled(mapped(vectors_of, tasks), np.float32, size, rows=own.stop - own.start)
    return Start(vectors, spelling, fingerprint)


def _spelled_on_device(spelling: Spelling, words: Sequence[str]) -> Float32[np.ndarray, "words dim"]:
    """Do what `Spelling.vectors` does, in blocks of one shape."""
    size, letters = spelling.size, bucket(max(map(len, words), default=0) + 2, 8 * CALL_WORDS)
    identity = np.eye(size + 1, size, -1, np.float32)
    whitening = jax.device_put(identity if spelling.whitening is None else spelling.whitening)
    vectors = np.empty((len(words), size), np.float32)
    with jax.enable_x64(True):  # for the hashes
        for run, block in Letters.blocks(words, letters, CALL_WORDS):
            filled = padded(block.characters, letters), padded(block.owners, letters), padded(block.places, letters)
            block = Letters(*filled, padded(block.salts, CALL_WORDS))
            vectors[run] = np.asarray(_spell(block, np.uint32(spelling.seed), whitening, size))[: run.stop - run.start]
    return vectors


@partial(jax.jit, static_argnums=3)
def _spell(letters: Letters, seed: Array, whitening: Array, size: int) -> Array:
    with jax.default_matmul_precision("highest"):
        return jnp.asarray(spell(letters, seed, whitening, size))


def _pretrained(settings: StartSettings, data: TrainingSet) -> Pretrained:
    """Read the pretrained vectors of the corpus's words, and pool those of the words that share a row."""
    source, vocabulary = str(settings.init_vectors), data.vocabulary
    found, vectors = pretrained_vectors(source, vocabulary.words, data.reader.tokenize)
    if not len(found):
        raise JaxcaError(f"{source} has none of the corpus's words. Is it for another language?")
    counts = vocabulary.word_counts[found]
    log.info(
        f"{source} ({vectors.shape[1]} dimensions) covers {len(found):,} of {len(vocabulary.words):,} words, "
        f"and {counts.sum() / vocabulary.word_counts.sum():.1%} of their occurrences"
    )
    rows, owners = np.unique(vocabulary.word_rows[found], return_inverse=True)
    by_row = unit(segment_sum(unit(vectors) * np.sqrt(counts, dtype=np.float32)[:, None], owners, len(rows)))
    return Pretrained(rows, unit(resized(by_row, settings.vector_size, random(settings.seed, 6))))


def resized(
    vectors: Float32[np.ndarray, "words width"], size: int, rng: np.random.Generator
) -> Float32[np.ndarray, "words size"]:
    """Whiten the vectors along at most `size` main directions, and rotate those into `size` dimensions.

    Pretrained vectors crowd along a few directions, which would make all words look alike.
    """
    if len(vectors) >= WHITENING_WORDS * vectors.shape[1]:
        vectors = vectors - vectors.mean(0)
        variances, directions = np.linalg.eigh(vectors.T @ vectors)
        kept = np.flatnonzero(variances > 1e-4 * variances[-1])[-size:]
        vectors = vectors @ (directions[:, kept] / np.sqrt(variances[kept]))
    elif vectors.shape[1] > size:
        vectors = vectors @ np.linalg.eigh(vectors.T @ vectors)[1][:, -size:]
    width = vectors.shape[1]
    return vectors if width == size else vectors @ np.linalg.qr(rng.standard_normal((size, width), np.float32))[0].T
