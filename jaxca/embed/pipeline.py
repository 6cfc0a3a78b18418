"""The method from end to end: a first round, the regressor, the shifts, and the weighted round."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float32

from jaxca import progress
from jaxca.config.embed import EmbedConfig, Resolved
from jaxca.data.bags import Bags
from jaxca.data.read import Documents, Pairs
from jaxca.data.spool import release
from jaxca.embed.dbow import train_space
from jaxca.embed.encoder import Encoder
from jaxca.embed.lexicon import Block, Lexicon
from jaxca.embed.scores import correlations
from jaxca.embed.space import Space
from jaxca.embed.start import starting_vectors
from jaxca.embed.training_set import TrainingSet
from jaxca.embed.weighting import Occurrences, Weighting
from jaxca.train import checkpoints, devices, loop, stages

SPREADS = (0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1.1, 1.6)
"""What a search tries, as the standard deviation of `raw / T`."""
DOCUMENT_BYTES = 120
"""What every process holds for a document besides its text: an id, offsets, and a place in the epoch's order."""

_WEIGHTED_ROUND = {"temperature", "spread", "prior", "idf_knee", "idf_fade", "levelled", "keep_texts", "device"}
_SHIFTS = _WEIGHTED_ROUND | {"substitutes", "samples", "horizon", "language", "stanza_dir", "stanza_download"}
_REGRESSOR = _SHIFTS | {
    "weights",
    "target_steps",
    "target_negative",
    "passage",
    "precision",
    "widths",
    "kernels",
    "units",
    "dropout",
}


class Trained(NamedTuple):
    encoder: Encoder
    vectors: Float32[np.ndarray, "documents dim"]
    history: loop.History


def train(
    config: EmbedConfig, data: TrainingSet, dev: Pairs | None, given: Occurrences | None, cache: Path | None
) -> Trained:
    """Run the pipeline, from its checkpoints if it has any."""
    pipeline = Pipeline(config, data, cache)
    with checkpoints.run(lambda: pipeline.identity(dev, given), platform=devices.platform()) as first:
        # A run that goes on with another kind of device keeps the batch size that it began with.
        pipeline.config = pipeline.config_for(first["platform"])
        return pipeline.run(dev, given)


class Pipeline:
    """One training run. Each stage is a method, and `run` is the algorithm."""

    def __init__(self, config: EmbedConfig, data: TrainingSet, cache: Path | None = None) -> None:
        corpus, vocabulary = data.encoded.corpus, data.vocabulary
        self.config_for = functools.partial(config.resolved, data.typical_length, len(corpus.tokens))
        self.config = self.config_for(devices.platform())
        self.data, self.cache, self.history = data, cache, loop.History()
        row, joint = 4 * (config.vector_size + 1), 1 + config.dbow_words
        devices.require_memory(
            row * (len(corpus) + joint * len(vocabulary)),
            f"{len(corpus):,} documents and {len(vocabulary):,} words at {config.vector_size} dimensions",
            "Lower vector_size or max_vocab_size, use more devices, or train on a sample and then embed the rest",
            on_host=row * (1 + joint * (1 + config.contextual)) * len(vocabulary) + DOCUMENT_BYTES * len(corpus),
        )
        self.lexicon = Lexicon.fit(self.config, vocabulary)
        self._start: Callable[[], np.ndarray] = functools.partial(starting_vectors, self.config, self.lexicon)
        if config.contextual or config.init_vectors:  # it is needed more than once
            self._start = functools.cache(self._start)

    def identity(self, dev: Pairs | None, given: Occurrences | None) -> list[Any]:
        """All that decides the result, apart from the device."""
        settings = dataclasses.asdict(self.config_for("cpu")) | {"device": None}
        pairs = dev and [dev.first, dev.second, np.asarray(dev.scores).tolist()]
        return [self.data.fingerprint, settings, self._pretrained, self.data.encoded.tags, pairs, given]

    @property
    def _pretrained(self) -> np.ndarray | None:
        """The start, where it follows from more than the words and the settings."""
        return None if self.config.init_vectors is None else self._start()

    def run(self, dev: Pairs | None = None, given: Occurrences | None = None) -> Trained:
        """`given` weights replace the model's own for the corpus; `dev` pairs choose the temperature."""
        config, vocabulary = self.config, self.data.vocabulary
        if config.weights != "none" and (vocabulary.frequencies == vocabulary.documents).all():
            progress.log.warning("Every document has the same words, so no word stands out: all weights are 1.")
            config = dataclasses.replace(config, weights="none")
        base, shifts = self._context() if config.contextual else (None, None)

        def measured() -> Iterator[tuple[Block, Occurrences | None]]:
            return ((block, _part(shifts, block)) for block in self._blocks())

        def psi(weighting: Weighting, block: Block) -> Occurrences:
            return weighting.psi(block, _part(shifts, block)) if given is None else given[block.places]

        def weighted(temperature: float | None, name: str = "weighted dbow" if base else "dbow") -> Encoder:
            weighting = Weighting.fit(config, self.lexicon, temperature, measured)
            space = Space(**stages.remembered(name, lambda: self._tables(name, config, weighting, psi), self.history))
            encoder = base or Encoder(self.config, weighting, space, self.data.tagger)
            return dataclasses.replace(encoder, weighting=weighting, space=space)

        if dev is not None and config.weights != "none":
            encoder = self._search(weighted, dev, Weighting(self.lexicon).deviation(measured))
        else:
            encoder = weighted(config.temperature)
        # Stored vectors come from the path that new text takes, so the two agree.
        vectors = self._streamed("embedding", lambda b: encoder.embed(b, psi(encoder.weighting, b)), config.vector_size)
        return Trained(encoder, vectors, self.history)

    def _blocks(self, stage: progress.Stage | None = None) -> Iterator[Block]:
        encoded = self.data.encoded
        for block in self.lexicon.blocks(encoded):
            yield block
            release(encoded.corpus.tokens, encoded.tags)
            if stage:
                stage.advance(len(block.corpus.tokens))

    def _streamed(self, name: str, compute: Callable[[Block], Any], *row_shape: int) -> np.ndarray:
        with progress.stage(name, len(self.data.encoded.corpus.tokens), device=devices.name) as stage:
            return stages.streamed(name, compute, self._blocks(stage), *row_shape)

    def _tables(
        self, name: str, config: Resolved, weighting: Weighting, psi: Callable[[Weighting, Block], Occurrences]
    ) -> dict[str, Any]:
        """Train w-DBOW from the same start as every other round."""
        bags = Bags.join(weighting.bags(block, psi(weighting, block)) for block in self._blocks())
        space, history = train_space(name, config, self.data.vocabulary, self.data.encoded, bags, self._start)
        self.history += history
        return space.tables()

    def _context(self) -> tuple[Encoder, Occurrences]:
        """Steps 1 to 3: an encoder that can measure shifts, and the corpus's raw weights."""
        from jaxca.embed.regression import fit_regressor, sample_for
        from jaxca.embed.shifts import Samples, ShiftModel

        config, encoded = self.config, self.data.encoded
        weighting = Weighting(self.lexicon)

        def first_round() -> dict[str, Any]:
            return self._tables("dbow", config.first_round, weighting, Weighting.psi)

        def regressor() -> dict[str, Any]:
            sample = sample_for(config, encoded)
            targets = np.concatenate([first.embed(block) for block in self.lexicon.blocks(sample)])
            params, history = fit_regressor(config, self.lexicon.block(sample), first.space.word_vectors, targets)
            self.history += history
            return params

        def shifts() -> dict[str, Any]:
            return {"raw": self._streamed("shifts", base.shifts)}

        first = Encoder(config.first_round, weighting, Space(**self._stage("dbow", _REGRESSOR, first_round)))
        params = self._stage("regressor", _SHIFTS, regressor)
        model = ShiftModel(config, first.space.word_vectors, params, Samples.draw(config, encoded))
        base = Encoder(config, weighting, first.space, self.data.tagger, model, first)
        return base, self._stage("shifts", _WEIGHTED_ROUND, shifts)["raw"]

    def _stage(self, name: str, later: set[str], compute: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """A stage's arrays, reused where only the settings of `later` stages differ."""
        settings = {
            key: value
            for key, value in dataclasses.asdict(self.config).items()
            if key not in later and not (name == "dbow" and key.startswith("regressor"))
        }
        tags = self.data.encoded.tags if name == "shifts" else None
        key = self.cache and checkpoints.key(self.data.fingerprint, settings, self._pretrained, tags)
        return stages.remembered(name, compute, self.history, self.cache and self.cache / f"{name}-{key}")

    def _search(self, weighted: Callable[..., Encoder], dev: Pairs, deviation: float) -> Encoder:
        """Train at each candidate temperature, and keep the model whose cosines best match the ratings."""
        best: tuple[float, Encoder] | None = None
        pairs, self._start = None, functools.cache(self._start)
        for temperature in (self.config.temperature, *(deviation / spread for spread in SPREADS)):
            label = "default" if temperature is None else f"{temperature:.4g}"
            encoder = weighted(temperature, f"dbow at T={label}")
            pairs = pairs or [(b, encoder.shifts(b)) for b in encoder.blocks(Documents([*dev.first, *dev.second]))]
            vectors = np.concatenate([encoder.embed(b, encoder.weighting.psi(b, shifts)) for b, shifts in pairs])
            pearson = correlations(vectors, dev.scores)["pearson"] or 0.0
            self.history.append({"stage": "search", "temperature": temperature, "pearson": pearson})
            progress.log.info(f"Temperature {label}: Pearson {pearson:.4f} on the development pairs")
            if best is None or pearson > best[0]:
                best = pearson, encoder
        assert best is not None
        progress.log.info(f"Keeping the temperature {best[1].weighting.temperature or 'default'}")
        return best[1]


def _part(shifts: Occurrences | None, block: Block) -> Occurrences | None:
    release(shifts)
    return None if shifts is None else shifts[block.places]
