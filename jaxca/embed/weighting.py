"""How a model weighs the occurrences of any text: an IDF prior, times a factor for the raw weights."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from jaxtyping import Float32, Float64

from jaxca.config.embed import Resolved
from jaxca.data.bags import Bags
from jaxca.embed.lexicon import Block, Lexicon
from jaxca.embed.weights import Normalizer

Occurrences = Float32[np.ndarray, " occurrences"]
Measured = Callable[[], Iterable[tuple[Block, Occurrences | None]]]
"""A pass over a corpus: each block with its shifts, if the model has a regressor."""

OUTLIER = 3
"""Log shifts count up to this many standard deviations above their mean."""
LEAST_DEVIATION = 1e-3
"""Raw weights that vary less than this are rounding noise, which no temperature should blow up."""


@dataclass(frozen=True)
class Weighting:
    """With nothing but a lexicon, every weight is 1."""

    lexicon: Lexicon
    prior: bool = False
    """Whether rare words weigh more."""
    temperature: float | None = None
    """Of the paper's softmax over raw weights, where that form is used."""
    shift_power: float | None = None
    """The default form for shifts, in place of a temperature: ψ grows as this power of the shift."""
    ceiling: float | None = None
    """Log shifts count up to this, so that a few outliers cannot take all the weight."""
    normalizer: Normalizer = Normalizer(0.0, 0.0)  # noqa: RUF009

    @classmethod
    def fit(cls, config: Resolved, lexicon: Lexicon, temperature: float | None, corpus: Measured) -> "Weighting":
        """The form that the settings ask for, scaled to mean 1 over the corpus."""
        if config.weights == "none":
            return cls(lexicon)
        form = cls(lexicon, config.prior == "idf" if config.contextual else not temperature, temperature)
        if config.contextual and not temperature:
            mean, deviation = _moments(_log_shifts(shifts) for _, shifts in corpus() if shifts is not None)
            form = replace(form, shift_power=config.spread / deviation, ceiling=mean + OUTLIER * deviation)
        return replace(form, normalizer=Normalizer.fit(form.logits(*measured) for measured in corpus()))

    def raw(self, block: Block, shifts: Occurrences | None) -> Occurrences:
        """The shifts, or the paper's IDF where there are none."""
        return self.lexicon.idf(block.corpus.tokens) if shifts is None else shifts

    def deviation(self, corpus: Measured) -> float:
        """Of the raw weights: the scale on which temperatures matter."""
        return _moments(self.raw(*measured) for measured in corpus())[1]

    def logits(self, block: Block, shifts: Occurrences | None = None) -> Float64[np.ndarray, " occurrences"]:
        corpus = block.corpus
        if self.prior:  # a word's occurrences in a document share one weight
            logits = self.lexicon.log_rarity(corpus.tokens) - np.log(np.bincount(corpus.firsts)[corpus.firsts])
        else:
            logits = np.zeros(len(corpus.tokens))
        if self.temperature is not None:
            logits += self.raw(block, shifts).astype(np.float64) / self.temperature
        elif self.shift_power is not None and shifts is not None:
            logits += self.shift_power * np.clip(_log_shifts(shifts), None, self.ceiling)
        return logits

    def psi(self, block: Block, shifts: Occurrences | None = None) -> Occurrences:
        return self.normalizer(self.logits(block, shifts))

    def bags(self, block: Block, psi: Occurrences) -> Bags:
        return Bags.of(block.corpus, self.lexicon.subsampled(block.corpus.tokens, psi))

    def constants(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "lexicon"}

    @classmethod
    def restore(cls, lexicon: Lexicon, constants: dict[str, Any]) -> "Weighting":
        values: dict[str, Any] = constants | {"normalizer": Normalizer(*constants["normalizer"])}
        return cls(lexicon, **values)


def _log_shifts(shifts: Occurrences) -> Float64[np.ndarray, " occurrences"]:
    """A shift below 10⁻⁴ is mostly rounding, and counts as that."""
    return np.log(np.maximum(shifts.astype(np.float64), 1e-4))


def _moments(blocks: Iterable[np.ndarray]) -> tuple[float, float]:
    """The mean and the standard deviation, which is at least `LEAST_DEVIATION`."""
    sums = sum(np.array([len(x), x.sum(dtype=float), np.square(x, dtype=float).sum()]) for x in blocks)
    _, mean, square = np.divide(sums, np.asarray(sums)[0]).tolist()
    return mean, math.sqrt(max(square - mean**2, LEAST_DEVIATION**2))
