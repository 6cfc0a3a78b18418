"""How a model weighs the occurrences of any text: an IDF prior, times a factor for the raw weights."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float32, Float64

from jaxca.data.bags import Bags
from jaxca.embed.lexicon import Block, Lexicon
from jaxca.embed.weights import Normalizer, idf, log_rarity, log_shifts


@dataclass(frozen=True)
class Weighting:
    lexicon: Lexicon
    idf_power: float | None = None
    """Of the prior; None for a flat one."""
    temperature: float | None = None
    """Of the paper's softmax over raw weights, where that form is used."""
    shift_power: float | None = None
    """The default form for shifts, in place of a temperature: ψ grows as this power of the shift."""
    ceiling: float | None = None
    """Log shifts count up to this, so that a few outliers cannot take all the weight."""
    normalizer: Normalizer = Normalizer(0.0, 0.0)  # noqa: RUF009

    def logits(self, block: Block, raw: Float32[np.ndarray, " n"] | None = None) -> Float64[np.ndarray, " n"]:
        """Raw weights are the shifts where they are given, and otherwise the paper's IDF."""
        if self.idf_power is None:
            logits = np.zeros(len(block.corpus.tokens))
        else:
            logits = log_rarity(self.lexicon, block.corpus, self.idf_power)
        if self.temperature is not None:
            values = idf(self.lexicon, block.corpus) if raw is None else raw
            logits += values.astype(np.float64) / self.temperature
        elif self.shift_power is not None and raw is not None:
            logits += self.shift_power * np.clip(log_shifts(raw), None, self.ceiling)
        return logits

    def psi(self, block: Block, raw: Float32[np.ndarray, " n"] | None = None) -> Float32[np.ndarray, " n"]:
        return self.normalizer(self.logits(block, raw))

    def bags(self, block: Block, psi: Float32[np.ndarray, " n"]) -> Bags:
        return Bags.of(block.corpus, self.lexicon.subsampled(block.corpus.tokens, psi))

    def constants(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "lexicon"}

    @classmethod
    def restore(cls, lexicon: Lexicon, constants: dict[str, Any]) -> "Weighting":
        values: dict[str, Any] = constants | {"normalizer": Normalizer(*constants["normalizer"])}
        return cls(lexicon, **values)
