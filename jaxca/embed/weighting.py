"""ψ before pooling: a prior for each word, which its repeats share, times a factor for a network's shift."""

import dataclasses
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Float32, Float64, Int

from jaxca.data.bags import Bags
from jaxca.data.corpus import Corpus

Occurrences = Float32[np.ndarray, " occurrences"]
PerToken = Float32[np.ndarray, "*n"]

FLOOR = 1e-12
"""The least ψ, so that even at a tiny temperature every text keeps a direction."""


class Normalizer(NamedTuple):
    """The constants of `ψ = |W| · softmax(logits)` over a corpus. They put new text on the same scale."""

    top: float = 0.0
    """The largest logit. New text is clipped to it, so its ψ never exceeds the corpus's largest."""
    log_mean: float = 0.0
    """`log mean exp(logits − top)`."""

    def __call__(self, logits: Float[np.ndarray, " n"]) -> Float32[np.ndarray, " n"]:
        return np.exp(np.minimum(logits - self.top, 0) - self.log_mean).clip(FLOOR).astype(np.float32)


@dataclass(frozen=True)
class Weighting:
    """Each array has an entry for every row of the table, and a last one for all unseen words."""

    idf: Float32[np.ndarray, " rows+1"]
    """`ln(N / df)`, as the paper has it and `--measure idf` shows it. The weights themselves use `word_logits`."""
    word_logits: Float64[np.ndarray, " rows+1"]
    """The log of each word's prior: its weight by rarity alone."""
    keep: Float32[np.ndarray, " rows+1"] | None = None
    """Subsampling in expectation: the chance of keeping a word scales its weight, and nothing is dropped."""
    saturation: float | None = None
    """`k`: a word that occurs `n` times counts `(k + 1)·n / (k + n)` times. With None, it counts `n` times."""
    shift_temperature: float | None = None
    """Of the paper's softmax over a network's shifts, where that form is used."""
    shift_power: float | None = None
    """The default form for those shifts: ψ grows as this power of the shift."""
    ceiling: float | None = None
    """Log shifts count up to this, so that a few outliers cannot take all the weight."""
    normalizer: Normalizer = Normalizer()  # noqa: RUF009

    def psi(self, corpus: Corpus, shifts: Occurrences | None = None) -> Occurrences:
        """Return each occurrence's weight."""
        return self.normalizer(self.logits(corpus, shifts))

    def bags(self, corpus: Corpus, psi: Occurrences | None = None) -> Bags:
        """Return each text's words with their summed weights: the given ones, or else the prior."""
        if psi is not None:
            return Bags.summing(corpus, self._subsampled(corpus.tokens, psi))
        return self.weigh_counts(Bags.counting(corpus)[0])

    def weigh_counts(self, counted: Bags) -> Bags:
        """Turn bags of counts into bags of summed weights."""
        return counted.with_weights(self.from_counts(counted.tokens, counted.weights) * counted.weights)

    def from_counts(self, tokens: Int[np.ndarray, "*n"], counts: PerToken) -> PerToken:
        """Return the subsampled weight of one occurrence of words that occur `counts` times in their texts."""
        return self._subsampled(tokens, self.psi_from_counts(tokens, counts))

    def psi_from_counts(self, tokens: Int[np.ndarray, "*n"], counts: PerToken) -> PerToken:
        """Return what `psi` does where there are no shifts, without a logarithm for each occurrence."""
        psi = self._word_psi.take(tokens, mode="clip") * self.repeat_share(counts)
        return np.minimum(np.maximum(psi, FLOOR), math.exp(-self.normalizer.log_mean))

    def repeat_share(self, counts: PerToken) -> PerToken:
        """Return how much each occurrence counts, of words that occur `counts` times in their texts."""
        if self.saturation is None:
            return np.ones_like(counts)
        return (self.saturation + 1) / (self.saturation + counts)

    def logits(self, corpus: Corpus, shifts: Occurrences | None) -> Float64[np.ndarray, " occurrences"]:
        """Return the logarithm of each occurrence's ψ, before it is normalised."""
        counted, entries = Bags.counting(corpus)
        logits = self.word_logits.take(corpus.tokens, mode="clip") + np.log(self.repeat_share(counted.weights))[entries]
        if shifts is not None and self.shift_temperature is not None:
            logits += shifts.astype(np.float64) / self.shift_temperature
        elif shifts is not None and self.shift_power is not None:
            logits += self.shift_power * np.clip(log_shifts(shifts), None, self.ceiling)
        return logits

    def keeping(self, rows: Int[np.ndarray, " kept"]) -> "Weighting":
        """Return the weighting of these rows, in this order. Row -1 is weighed as an unseen word."""
        arrays = {name: array[np.append(rows, np.int32(-1))] for name, array in self.stored()[1].items()}
        return dataclasses.replace(self, **arrays)

    def stored(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the constants and the arrays."""
        values = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
        return {name: value for name, value in values.items() if name not in arrays}, arrays

    @classmethod
    def restore(cls, constants: dict[str, Any], arrays: dict[str, Any]) -> "Weighting":
        return dataclasses.replace(cls(**constants | arrays), normalizer=Normalizer(*constants["normalizer"]))

    @cached_property
    def _word_psi(self) -> Float32[np.ndarray, " rows+1"]:
        relative = (self.word_logits - self.normalizer.top).clip(max=20)  # no overflow; ψ is clipped further later
        return np.exp(relative - self.normalizer.log_mean).astype(np.float32)

    def _subsampled(self, tokens: Int[np.ndarray, "*n"], psi: PerToken) -> PerToken:
        return psi if self.keep is None else psi * self.keep.take(tokens, mode="clip")


def log_shifts(shifts: Occurrences) -> Float64[np.ndarray, " occurrences"]:
    """Take the logarithm. A shift below 10⁻⁴ is mostly rounding, and counts as that."""
    return np.log(np.maximum(shifts.astype(np.float64), 1e-4))
