"""A trained vector space, and the embedding of documents in it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from jaxtyping import Array, Float32

from jaxca.data.bags import Bags, Chunks
from jaxca.data.corpus import bucket, padded, split
from jaxca.embed.lexicon import Block
from jaxca.errors import JaxcaError
from jaxca.models.dbow import Solver, infer, infer_in_parts
from jaxca.train import devices, loop

WIDTH = 16
CHUNKS = 256
"""A full batch. Smaller ones come in a few sizes, so that no stream of texts keeps compiling."""


@dataclass(frozen=True)
class Space:
    contexts: Float32[np.ndarray, "words dim"]
    negatives: Float32[np.ndarray, "negatives dim"]
    """One fixed sample, so that a text's vector depends on nothing but the text."""
    words: Float32[np.ndarray, "words dim"] | None = None
    """Skip-gram's input vectors, where it was trained."""

    @property
    def word_vectors(self) -> Float32[np.ndarray, "words dim"]:
        return self.contexts if self.words is None else self.words

    def embed(self, block: Block, bags: Bags, solver: Solver) -> Float32[np.ndarray, "documents dim"]:
        chunks, full = Chunks(bags, WIDTH), CHUNKS * devices.batch_factor()
        vectors = np.zeros((len(bags.corpus), self.contexts.shape[1]), np.float32)
        usual = bucket(min(len(chunks), full), growth=4)
        most = usual if usual < full else bucket(min(full * len(vectors) // len(chunks), full), 16)

        def batch(first: int, last: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            owners, words, weights = (padded(x, usual) for x in chunks.take(np.arange(first, last)))
            return block.rows(self.contexts, words), weights, owners

        def start(run: slice) -> tuple[slice, Array]:
            first, last = chunks.offsets[run.start], chunks.offsets[run.stop]
            if last - first <= usual:
                contexts, weights, owners = batch(first, last)
                return run, infer(contexts, weights, np.maximum(owners - run.start, 0), self.negatives, most, solver)
            total = max(bags.weights[bags.corpus.places(run)].sum(), np.float32(1e-30))

            def parts() -> Iterator[tuple[np.ndarray, np.ndarray]]:
                for part in range(first, last, usual):
                    contexts, weights, _ = batch(part, min(part + usual, last))
                    yield contexts, weights / total

            return run, infer_in_parts(parts, self.negatives, solver)

        for run, result in loop.ahead(map(start, split(chunks.offsets, usual, most))):
            vectors[run] = np.asarray(result)[: run.stop - run.start]
        if not np.isfinite(vectors).all():
            raise JaxcaError(
                "embedding diverged: some vectors are not finite. Nothing was saved. Lower the learning rates."
            )
        return vectors
