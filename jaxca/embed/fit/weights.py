"""Fitting ψ to a corpus: the prior, the factor for shifts, and the scale that gives a mean of 1."""

import dataclasses
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int64

from jaxca.config.documents import DocumentSettings
from jaxca.data.bags import Bags
from jaxca.data.corpus import Corpus
from jaxca.data.spool import release, spooled
from jaxca.embed import priors
from jaxca.embed.fit.training_set import TrainingSet
from jaxca.embed.weighting import Normalizer, Occurrences, Weighting, log_shifts
from jaxca.errors import JaxcaError

PASSAGE_PRIOR = {"knee": 2.5, "fade": 1.0, "slope": 1 / 3}
"""The IDF of the passage objective. See `priors.log_rarity`."""
OUTLIER = 3
"""Log shifts count up to this many standard deviations above their mean."""
LEAST_DEVIATION = 1e-3
"""Raw weights that vary less than this are rounding noise, which no temperature should blow up."""


class CorpusWeights(NamedTuple):
    """The ψ of the training corpus: a value for each occurrence, or else the weighting's prior."""

    data: TrainingSet
    weighting: Weighting
    psi: Occurrences | None = None

    def at(self, shard_number: int, places: slice | Int64[np.ndarray, " n"]) -> Occurrences:
        """Return the ψ of the occurrences at these places of a shard."""
        shard = self.data.shards[shard_number]
        if self.psi is not None:
            return self.psi[self.data.encoded.places(self.data.runs[shard_number])][places]
        return self.weighting.from_counts(shard.encoded.tokens[places], shard.repeats[places])

    def bags(self, shard_number: int, documents: slice) -> Bags:
        """Return these documents of a shard as their distinct words, each with its summed ψ."""
        shard = self.data.shards[shard_number]
        if self.psi is None:
            return self.weighting.weigh_counts(shard.counted[documents])
        return self.weighting.bags(shard.encoded[documents], self.at(shard_number, shard.encoded.places(documents)))

    @classmethod
    def with_shifts(cls, data: TrainingSet, weighting: Weighting, shifts: Occurrences) -> "CorpusWeights":
        return cls(data, weighting, spooled((weighting.psi(*b) for b in in_blocks(data.encoded, shifts)), np.float32))


def flat_weighting(settings: DocumentSettings, data: TrainingSet) -> Weighting:
    """Return the weighting in which every ψ is 1."""
    keep = priors.subsampling(data.vocabulary.row_counts, settings.dbow.sample)
    return Weighting(priors.idf(data.frequencies, data.documents), np.zeros(len(data.vocabulary) + 1), keep)


def prior_weighting(settings: DocumentSettings, data: TrainingSet) -> Weighting:
    """Return the weighting that follows from the words' frequencies alone."""
    form, weighting = settings.weighting, flat_weighting(settings, data)
    if form.weights == "none" or (form.by_network and form.prior == "none"):
        return weighting
    if form.weights == "idf" and form.temperature:
        logits, saturation = weighting.idf.astype(np.float64) / form.temperature, None
    elif settings.training.objective == "passages":
        logits = priors.log_rarity(data.original_frequencies, int(data.originals.sum()), **PASSAGE_PRIOR)
        saturation = settings.passages.saturation
    else:
        logits = priors.log_rarity(data.frequencies, data.documents, settings.dbow.idf_knee, settings.dbow.idf_fade)
        saturation = 0.0
    weighting = dataclasses.replace(weighting, word_logits=logits, saturation=saturation)
    mass = data.counted.word_totals(len(logits), lambda counts: counts * weighting.repeat_share(counts))
    top = float(logits[mass > 0].max())
    mean = mass @ np.exp((logits - top).clip(max=0)) / len(data.encoded.tokens)
    return dataclasses.replace(weighting, normalizer=Normalizer(top, math.log(mean)))


def shift_weighting(settings: DocumentSettings, data: TrainingSet, shifts: Occurrences) -> Weighting:
    """Return the prior times a factor for a network's shifts."""
    form, weighting = settings.weighting, prior_weighting(settings, data)
    if form.temperature:
        weighting = dataclasses.replace(weighting, shift_temperature=form.temperature)
    else:
        mean, deviation = moments(log_shifts(part) for _, part in in_blocks(data.encoded, shifts))
        weighting = dataclasses.replace(
            weighting, shift_power=form.spread / deviation, ceiling=mean + OUTLIER * deviation
        )
    normalizer = Normalizer.fit(weighting.logits(*block) for block in in_blocks(data.encoded, shifts))
    return dataclasses.replace(weighting, normalizer=normalizer)


def in_blocks(corpus: Corpus, values: Occurrences) -> Iterator[tuple[Corpus, Occurrences]]:
    """Yield runs of documents with their occurrences' values, holding one run in memory at a time."""
    for run in corpus.blocks():
        yield corpus[run], values[corpus.places(run)]
        release(corpus.tokens, values)


def moments(blocks: Iterable[np.ndarray]) -> tuple[float, float]:
    """Return the mean and the standard deviation, which is at least `LEAST_DEVIATION`."""
    sums = sum(np.array([len(x), x.sum(dtype=float), np.square(x, dtype=float).sum()]) for x in blocks)
    _, mean, square = np.divide(sums, np.asarray(sums)[0]).tolist()
    return mean, math.sqrt(max(square - mean**2, LEAST_DEVIATION**2))


def given_weights(weights: Iterable[Sequence[float]], lengths: Int64[np.ndarray, " documents"]) -> Occurrences:
    """Return a user's own weights, end to end and scaled to mean 1."""
    try:
        rows = [np.asarray(row, np.float64) for row in weights]
    except (TypeError, ValueError) as error:
        raise JaxcaError(f"occurrence_weights must hold a list of numbers for each text: {error}.") from error
    if len(rows) != len(lengths):
        raise JaxcaError(f"there are {len(rows):,} lists of weights for {len(lengths):,} texts.")
    for number, (row, length) in enumerate(zip(rows, lengths, strict=True)):
        if row.shape != (length,):
            raise JaxcaError(
                f"text {number} has {length} tokens but {row.size} weights. Pass texts as lists of tokens, none blank."
            )
    flat = np.concatenate(rows)
    if not (np.isfinite(flat).all() and flat.min() >= 0 and flat.max() > 0):
        raise JaxcaError("occurrence weights must be finite and not negative, and some must be above 0.")
    return (flat / flat.mean()).astype(np.float32)
