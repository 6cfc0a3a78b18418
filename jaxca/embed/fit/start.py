"""Where the word vectors start: spelling or noise, mixed with pretrained vectors if there are any."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float32

from jaxca.config.documents import StartSettings
from jaxca.data.corpus import bucket, padded, rounded_up
from jaxca.data.pretrained import pretrained_vectors
from jaxca.data.text.spelling import WHITENED_WORDS, WIDEST_WHITENED, Letters, Spelling, spell
from jaxca.data.vectors import segment_sum, unit
from jaxca.embed.fit.training_set import TrainingSet
from jaxca.errors import JaxcaError, log
from jaxca.runtime.random import random

WHITENING_WORDS = 10
"""Words for each dimension, below which their spread says more about them than about the space."""
LEAST_COMPILED = 60_000
"""Rows, below which NumPy has finished with a table before JAX has compiled a program for it."""
_BLOCK_WORDS = 2048


class Start(NamedTuple):
    vectors: Float32[np.ndarray, "padded_rows dim"]
    """Of length 1. Zero rows pad it to one of a few sizes, so that like corpora share compiled programs."""
    spelling: Spelling | None


def starting_vectors(settings: StartSettings, data: TrainingSet) -> Start:
    rows, size, rng = len(data.vocabulary), settings.vector_size, random(settings.seed, 6)
    room = rounded_up(rows) if rows < LEAST_COMPILED else rows
    if not settings.spelling:
        vectors, spelling = unit(rng.standard_normal((rows, size), np.float32)), None
    else:
        vectors_of = _spelled_on_device if rows >= LEAST_COMPILED else Spelling.vectors
        spelling, common = Spelling(size, settings.seed), data.commonest[: WHITENED_WORDS * size]
        if size <= WIDEST_WHITENED:
            codes = vectors_of(spelling, [data.terms[row] for row in common.tolist()])
            spelling = Spelling.fit(codes, data.original_frequencies[common], rows, settings.seed)
        vectors = vectors_of(spelling, data.terms)
    if settings.init_vectors is not None:
        vectors = _with_pretrained(vectors, settings, data, rng)
    return Start(padded(vectors, room), spelling)


def _spelled_on_device(spelling: Spelling, words: Sequence[str]) -> Float32[np.ndarray, "words dim"]:
    """Do what `Spelling.vectors` does, in blocks of one shape."""
    size, letters = spelling.size, bucket(max(map(len, words)) + 2, 8 * _BLOCK_WORDS)
    whitening = np.eye(size + 1, size, -1, np.float32) if spelling.whitening is None else spelling.whitening
    vectors, whitening = np.empty((len(words), size), np.float32), jax.device_put(whitening)
    with jax.enable_x64(True):  # for the hashes
        for run, block in Letters.blocks(words, letters, _BLOCK_WORDS):
            filled = padded(block.characters, letters), padded(block.owners, letters), padded(block.places, letters)
            block = Letters(*filled, padded(block.salts, _BLOCK_WORDS))
            vectors[run] = np.asarray(_spell(block, np.uint32(spelling.seed), whitening, size))[: run.stop - run.start]
    return vectors


@partial(jax.jit, static_argnums=3)
def _spell(letters: Letters, seed: Array, whitening: Array, size: int) -> Array:
    with jax.default_matmul_precision("highest"):
        return jnp.asarray(spell(letters, seed, whitening, size))


def _with_pretrained(
    start: Float32[np.ndarray, "rows dim"], settings: StartSettings, data: TrainingSet, rng: np.random.Generator
) -> Float32[np.ndarray, "rows dim"]:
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
    known = unit(resized(by_row, settings.vector_size, rng))
    start[rows] = unit(settings.init_share**0.5 * known + (1 - settings.init_share) ** 0.5 * start[rows])
    return start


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
