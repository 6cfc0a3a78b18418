"""Where the context vectors start: spelling or noise, mixed with pretrained vectors if there are any."""

import numpy as np
from jaxtyping import Float32

from jaxca import progress
from jaxca.config.embed import Resolved
from jaxca.data.pretrained import pretrained_vectors
from jaxca.data.read.documents import Text
from jaxca.data.tokens import Tokenizer
from jaxca.data.vectors import unit
from jaxca.embed.ingest import spelled_out
from jaxca.embed.lexicon import Lexicon
from jaxca.errors import JaxcaError
from jaxca.train import loop

WHITENING_WORDS = 10
"""Words for each dimension, below which their spread says more about them than about the space."""


def starting_vectors(config: Resolved, lexicon: Lexicon) -> Float32[np.ndarray, "words dim"]:
    words, counts, rng = lexicon.vocabulary.words, lexicon.vocabulary.counts, loop.random(config.seed, 6)
    if lexicon.spelling:
        start = lexicon.spelled(words)
    else:
        start = config.start_norm * unit(rng.standard_normal((len(words), config.vector_size), np.float32))
    if config.init_vectors is None:
        return start

    def tokenize(texts: list[Text]) -> list[list[str]]:
        tokenizer = Tokenizer(config.lowercase, config.punctuation)
        corpus = tokenizer.encode(texts)
        return spelled_out(tokenizer.words, corpus)

    found, vectors = pretrained_vectors(config.init_vectors, words, tokenize)
    if not len(found):
        raise JaxcaError(f"{config.init_vectors} has none of the corpus's words. Is it for another language?")
    progress.log.info(
        f"{config.init_vectors} ({vectors.shape[1]} dimensions) covers {len(found):,} of {len(words):,} words, "
        f"and {counts[found].sum() / counts.sum():.1%} of their occurrences"
    )
    known = unit(resized(unit(vectors), config.vector_size, rng))
    mixed = config.init_share**0.5 * known + (1 - config.init_share) ** 0.5 * unit(start[found])
    start[found] = config.start_norm * unit(mixed)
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
