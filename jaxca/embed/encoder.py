"""A trained model's path from new text to weights and vectors, and its stored form."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Float32

from jaxca.config.embed import Resolved
from jaxca.data.read import Documents
from jaxca.data.vocabulary import Encoded
from jaxca.embed.ingest import ingest, tokenizer_for
from jaxca.embed.lexicon import Block, Lexicon
from jaxca.embed.space import Space
from jaxca.embed.weighting import Weighting
from jaxca.models.solver import Solver

if TYPE_CHECKING:  # Flax and Optax load only for models that have a regressor
    from jaxca.embed.shifts import ShiftModel


@dataclass(frozen=True)
class Encoder:
    config: Resolved
    weighting: Weighting
    space: Space
    tagger: bool = False
    """Whether new text is tagged by stanza, as the corpus was."""
    shift_model: "ShiftModel | None" = None
    first_round: "Encoder | None" = None
    """The model whose vectors the regressor learnt."""

    @property
    def lexicon(self) -> Lexicon:
        return self.weighting.lexicon

    def encode(self, documents: Documents) -> Encoded:
        tokenizer = tokenizer_for(self.config)
        corpus, tags = ingest(self.config, tokenizer, documents, self.tagger)
        return self.lexicon.vocabulary.encode(tokenizer.words, corpus, tags)

    def blocks(self, documents: Documents) -> Iterator[Block]:
        return self.lexicon.blocks(self.encode(documents))

    def shifts(self, block: Block) -> Float32[np.ndarray, " occurrences"] | None:
        """The substitution shifts, if the model has a regressor."""
        if self.shift_model and self.first_round:
            return self.shift_model.measure(block, self.first_round.embed(block))
        return None

    def psi(self, block: Block) -> Float32[np.ndarray, " occurrences"]:
        return self.weighting.psi(block, self.shifts(block))

    def embed(self, block: Block, psi: Float32[np.ndarray, " n"] | None = None) -> Float32[np.ndarray, "documents dim"]:
        bags = self.weighting.bags(block, self.psi(block) if psi is None else psi)
        return self.space.embed(block, bags, solver_for(self.config))

    def stored(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Constants and arrays. The lexicon, which both rounds share, is stored apart."""
        constants = {"weighting": self.weighting.constants(), "tagger": self.tagger}
        arrays = self.space.tables()
        if self.shift_model and self.first_round:
            constants["first_round"], arrays["first_round"] = self.first_round.stored()
            arrays |= {"regressor": self.shift_model.params, "substitutes": self.shift_model.samples._asdict()}
        return constants, arrays

    @classmethod
    def restore(
        cls, config: Resolved, lexicon: Lexicon, constants: dict[str, Any], arrays: dict[str, Any]
    ) -> "Encoder":
        weighting = Weighting.restore(lexicon, constants["weighting"])
        space = Space(arrays["contexts"], arrays["negatives"], arrays.get("words"))
        if "regressor" not in arrays:
            return cls(config, weighting, space, constants["tagger"])
        from jaxca.embed.shifts import Samples, ShiftModel

        first = cls.restore(config.first_round, lexicon, constants["first_round"], arrays["first_round"])
        shifts = ShiftModel(config, first.space.word_vectors, arrays["regressor"], Samples(**arrays["substitutes"]))
        return cls(config, weighting, space, constants["tagger"], shifts, first)


def solver_for(config: Resolved) -> Solver:
    if config.objective == "skipgram":  # one step with no negatives gives the weighted mean's direction
        return Solver(1, 1.0, 0.0, 0.0)
    return Solver(config.infer_steps, config.infer_rate, config.infer_negative, config.bias)
