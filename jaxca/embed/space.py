"""A trained vector space, and the embedding of documents in it."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Float32, Int32

from jaxca.data.bags import Bags
from jaxca.data.corpus import bucket, padded
from jaxca.embed.lexicon import Block
from jaxca.errors import JaxcaError
from jaxca.models.solver import Noise, Part, Solver, infer
from jaxca.train import devices

SLOTS = 4096
"""Words in a batch on a CPU. A document with more distinct words is solved in parts."""
LEAST_ACCELERATED = 1 << 14
"""Fewer words take the host a few milliseconds, and are not worth a device."""

Words = Int32[np.ndarray, "documents width"]
Shares = Float32[np.ndarray, "documents width"]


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

    def tables(self) -> dict[str, Any]:
        return {field.name: table for field in fields(self) if (table := getattr(self, field.name)) is not None}

    def embed(self, block: Block, bags: Bags, solver: Solver) -> Float32[np.ndarray, "documents dim"]:
        vectors = np.zeros((len(bags.corpus), self.contexts.shape[1]), np.float32)
        if len(bags.weights) >= LEAST_ACCELERATED and devices.accelerated():
            results = self._on_devices(block, bags, solver)
        else:
            results = ((rows, self._on_host(block, w, s, solver)) for rows, w, s in bags.by_length(SLOTS))
        with np.errstate(all="ignore"):  # reported below
            for rows, result in results:
                vectors[rows] = np.asarray(result)[: len(rows)]
        if not np.isfinite(vectors).all():
            raise JaxcaError(
                "embedding diverged: some vectors are not finite. Nothing was saved. Lower the learning rates."
            )
        return vectors

    def _on_host(self, block: Block, words: Words, shares: Shares, solver: Solver) -> np.ndarray:
        def parts() -> Iterator[Part]:
            for start in range(0, words.shape[1], SLOTS):
                yield block.rows(self.contexts, words[:, start : start + SLOTS]), shares[:, start : start + SLOTS]

        gathered = list(parts()) if words.shape[1] <= SLOTS else None
        return infer(lambda: gathered or parts(), self._noise, solver)

    def _on_devices(self, block: Block, bags: Bags, solver: Solver) -> Iterator[tuple[np.ndarray, Any]]:
        """Batches have one size and few widths, so that no stream of texts keeps compiling."""
        from jaxca.models.dbow import embed_rows
        from jaxca.train.loop import ahead

        slots = SLOTS * devices.batch_factor()
        unseen = devices.Resident(padded(block.unseen, bucket(len(block.unseen), slots // 4, 8)))

        def start(rows: np.ndarray, words: Words, shares: Shares) -> tuple[np.ndarray, Any]:
            if words.shape[1] > slots:
                return rows, self._on_host(block, words, shares, solver)
            batch = (padded(x, slots // words.shape[1]) for x in (words, shares))
            return rows, embed_rows(*self._resident(), unseen(), *batch, solver)

        return ahead(start(*batch) for batch in bags.by_length(slots, coarse=True))

    @cached_property
    def _noise(self) -> Noise:
        return Noise.of(self.negatives)

    @cached_property
    def _resident(self) -> devices.Resident:
        return devices.Resident((self.contexts, self._noise))
