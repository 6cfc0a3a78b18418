"""Fitting ψ to a corpus: the prior, the factor for shifts, and the scale that gives a mean of 1."""

import dataclasses
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int64

from jaxca.config.documents import DocumentSettings
from jaxca.data.bags import Bags
from jaxca.data.corpus import Corpus, offsets_of
from jaxca.embed import priors
from jaxca.embed.fit.training_set import TrainingSet, TrainingShard
from jaxca.embed.weighting import Normalizer, Occurrences, Weighting, log_shifts
from jaxca.errors import JaxcaError
from jaxca.shards.workspace import Workspace
from jaxca.storage.files import ArrayFile

PASSAGE_PRIOR = {"knee": 2.5, "fade": 1.0, "slope": 1 / 3}
"""The IDF of the passage objective. See `priors.log_rarity`."""
OUTLIER = 3
"""Log shifts count up to this many standard deviations above their mean."""
LEAST_DEVIATION = 1e-3
"""Raw weights that vary less than this are rounding noise, which no temperature should blow up."""

PerShard = Sequence[Occurrences]
"""A value for each occurrence of each shard."""


class CorpusWeights(NamedTuple):
    """The ψ of the training corpus: a value for each occurrence, or else the weighting's prior."""

    data: TrainingSet
    weighting: Weighting
    psi: PerShard | None = None

    @classmethod
    def with_shifts(cls, work: Workspace, data: TrainingSet, weighting: Weighting, shifts: PerShard) -> "CorpusWeights":
        """Turn the shifts of every shard into ψ."""

        def weigh(number: int, shard: TrainingShard) -> ArrayFile:
            psi = [weighting.psi(*block) for block in _blocks(shard.encoded, shifts[number])]
            return ArrayFile({"psi": np.concatenate(psi)})

        return cls(data, weighting, [file.arrays["psi"] for file in work.map("weighing", weigh, data.shards)])

    def at(self, shard_number: int, places: slice | Int64[np.ndarray, " n"]) -> Occurrences:
        """Return the ψ of the occurrences at these places of a shard."""
        if self.psi is not None:
            return self.psi[shard_number][places]
        shard = self.data.shards[shard_number]
        return self.weighting.from_counts(shard.encoded.tokens[places], shard.repeats[places])

    def bags(self, shard_number: int, documents: slice) -> Bags:
        """Return these documents of a shard as their distinct words, each with its summed ψ."""
        shard = self.data.shards[shard_number]
        if self.psi is None:
            return self.weighting.weigh_counts(shard.counted[documents])
        return self.weighting.bags(shard.encoded[documents], self.at(shard_number, shard.encoded.places(documents)))


def flat_weighting(settings: DocumentSettings, data: TrainingSet) -> Weighting:
    """Return the weighting in which every ψ is 1."""
    keep = priors.subsampling(data.vocabulary.row_counts, settings.dbow.sample)
    return Weighting(priors.idf(data.frequencies, data.documents), np.zeros(len(data.vocabulary) + 1), keep)


def prior_weighting(settings: DocumentSettings, data: TrainingSet) -> Weighting:
    """Return the weighting that follows from the words' frequencies alone."""
    form = settings.weighting
    weighting = flat_weighting(settings, data)
    if form.weights == "none" or (form.by_network and form.prior == "none"):
        return weighting
    if form.weights == "idf" and form.temperature:
        logits = weighting.idf.astype(np.float64) / form.temperature
        saturation = None
    elif settings.training.objective == "passages":
        logits = priors.log_rarity(data.original_frequencies, data.original_documents, **PASSAGE_PRIOR)
        saturation = settings.passages.saturation
    else:
        logits = priors.log_rarity(data.frequencies, data.documents, settings.dbow.idf_knee, settings.dbow.idf_fade)
        saturation = 0.0
    weighting = dataclasses.replace(weighting, word_logits=logits, saturation=saturation)
    mass = np.zeros(len(logits))
    for _, shard in data.work.own(data.shards):
        mass += shard.counted.word_totals(len(logits), lambda counts: counts * weighting.repeat_share(counts))
    mass = data.work.total(mass)
    top = float(logits[mass > 0].max())
    mean = mass @ np.exp((logits - top).clip(max=0)) / data.tokens
    return dataclasses.replace(weighting, normalizer=Normalizer(top, math.log(mean)))


def shift_weighting(settings: DocumentSettings, data: TrainingSet, shifts: PerShard) -> Weighting:
    """Return the prior times a factor for a network's shifts."""
    form = settings.weighting
    weighting = prior_weighting(settings, data)
    if form.temperature:
        weighting = dataclasses.replace(weighting, shift_temperature=form.temperature)
    else:
        mean, deviation = _moments(data, (log_shifts(values) for _, values in _own_blocks(data, shifts)))
        weighting = dataclasses.replace(
            weighting, shift_power=form.spread / deviation, ceiling=mean + OUTLIER * deviation
        )
    normalizer = _normalizer(data, (weighting.logits(*block) for block in _own_blocks(data, shifts)))
    return dataclasses.replace(weighting, normalizer=normalizer)


def raw_deviation(settings: DocumentSettings, data: TrainingSet, shifts: PerShard | None) -> float:
    """Return the standard deviation of the raw weights: the shifts, or IDF where there are none."""
    if shifts is not None:
        return _moments(data, (values for _, values in _own_blocks(data, shifts)))[1]
    idf = flat_weighting(settings, data).idf
    return _moments(data, (idf.take(shard.encoded.tokens, mode="clip") for _, shard in data.work.own(data.shards)))[1]


def given_weights(weights: Iterable[Sequence[float]], data: TrainingSet) -> PerShard:
    """Return a user's own weights, scaled to mean 1."""
    try:
        rows = [np.asarray(row, np.float64) for row in weights]
    except (TypeError, ValueError) as error:
        raise JaxcaError(f"occurrence_weights must hold a list of numbers for each text: {error}.") from error
    lengths = np.concatenate([shard.lengths for shard in data.shards])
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
    starts = offsets_of(np.array([shard.size for shard in data.shards]))
    return np.split((flat / flat.mean()).astype(np.float32), starts[1:-1])


def _blocks(corpus: Corpus, values: Occurrences) -> Iterator[tuple[Corpus, Occurrences]]:
    """Yield runs of documents, each with the values of its occurrences."""
    for rows in corpus.blocks():
        yield corpus[rows], values[corpus.places(rows)]


def _own_blocks(data: TrainingSet, values: PerShard) -> Iterator[tuple[Corpus, Occurrences]]:
    for number, shard in data.work.own(data.shards):
        yield from _blocks(shard.encoded, values[number])


def _moments(data: TrainingSet, own_blocks: Iterable[np.ndarray]) -> tuple[float, float]:
    """Return the mean of a value of every occurrence, and its standard deviation of at least `LEAST_DEVIATION`."""
    sums = np.zeros(2)
    for values in own_blocks:
        sums += values.sum(dtype=float), np.square(values, dtype=float).sum()
    mean, mean_square = (data.work.total(sums) / data.tokens).tolist()
    return mean, math.sqrt(max(mean_square - mean**2, LEAST_DEVIATION**2))


def _normalizer(data: TrainingSet, own_blocks: Iterable[np.ndarray]) -> Normalizer:
    """Find the constants of the softmax over every occurrence's logit, in one streaming pass in log space."""
    top, log_sum = -math.inf, -math.inf
    for logits in own_blocks:
        if len(logits):
            largest = float(logits.max())
            top = max(top, largest)
            log_sum = np.logaddexp(log_sum, largest + math.log(np.exp(logits - largest).sum()))
    tops, log_sums = np.stack([own for (own,) in data.work.exchange(np.array([top, log_sum]))], axis=1)
    return Normalizer(float(tops.max()), float(np.logaddexp.reduce(log_sums) - tops.max()) - math.log(data.tokens))
