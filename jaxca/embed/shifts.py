"""Step 3 of the method: how far replacing each word moves its document's vector."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float32, Int32, PyTree, UInt8

from jaxca.config.embed import Resolved
from jaxca.data.corpus import Corpus, padded, ranges
from jaxca.data.sampling import Sampler
from jaxca.data.tagging import TAGS, UNTAGGED
from jaxca.data.vocabulary import Encoded
from jaxca.embed.lexicon import Block
from jaxca.embed.passages import Passages, pack, plan, room_for_words, scaled
from jaxca.embed.regression import network_for
from jaxca.models.regressor import Substitutes, substitution_shifts
from jaxca.train import devices, loop

SLOTS = {False: 256, True: 1024}
"""Tokens in a batch, for the CNN and for a recurrent network. This bounds memory."""


class Samples(NamedTuple):
    """The substitutes. They are drawn once, so a text's weights never depend on its row or batch."""

    words: Int32[np.ndarray, "groups samples"]
    """One group for the whole vocabulary, or one for each part of speech."""
    usual_groups: UInt8[np.ndarray, " words+1"]
    """Each word's commonest group, for text that comes without tags. The last entry is for unseen words."""

    @classmethod
    def draw(cls, config: Resolved, encoded: Encoded) -> "Samples":
        """In proportion to term frequency, over the vocabulary or within a part of speech."""
        counts = np.zeros((len(TAGS) if config.substitutes == "pos" else 1, encoded.known + 1), np.int64)
        for _, part in encoded.blocks():
            groups = (
                part.tags if len(counts) > 1 and part.tags is not None else np.full_like(part.corpus.tokens, UNTAGGED)
            )
            np.add.at(counts, (groups, part.corpus.tokens.clip(max=encoded.known)), 1)
        counts[:, -1] = 0
        usual, overall, rng = counts.argmax(0).astype(np.uint8), counts.sum(0), loop.random(config.seed, 5)
        masses = [mass if mass.any() and group != UNTAGGED else overall for group, mass in enumerate(counts)]
        return cls(np.stack([Sampler(mass[:-1]).draw(rng, config.samples) for mass in masses]), usual)

    def groups(self, block: Block) -> UInt8[np.ndarray, " occurrences"]:
        tagged = block.tags is not None and len(self.words) > 1
        return block.tags if tagged else self.usual_groups.take(block.corpus.tokens, mode="clip")  # type: ignore[return-value]


@dataclass(frozen=True)
class ShiftModel:
    """All that is needed to weigh a text by substitution."""

    config: Resolved
    table: Float32[np.ndarray, "words dim"]
    """The first round's word vectors, which the regressor reads."""
    params: PyTree[np.ndarray]
    samples: Samples

    def measure(
        self, block: Block, targets: Float32[np.ndarray, "documents dim"] | None, activity: bool = False
    ) -> Float32[np.ndarray, " occurrences"]:
        """Each occurrence's mean shift from its document's target, or Table 4's activity in its place."""
        network, table = network_for(self.config), self.table
        passages, groups = Passages.of(block.corpus, self.config.passage), self.samples.groups(block)
        # A repeated document is measured once.
        originals = Corpus(block.corpus.tokens.astype(np.int64) * len(TAGS) + groups, block.corpus.offsets).originals()
        chosen = np.flatnonzero(originals[passages.documents] == passages.documents)
        batches = plan(passages.corpus, chosen, SLOTS[network.recurrent] * devices.batch_factor(), network.recurrent)
        room = room_for_words(passages.corpus, batches)
        substitutes = scaled(table[self.samples.words])

        def start(shape: Any, members: np.ndarray) -> tuple[np.ndarray, jax.Array]:
            texts = passages.corpus.take(members)
            places = ranges(passages.corpus.offsets[members], texts.lengths)
            return places, substitution_shifts(
                network,
                self._params(),
                pack(block, table, texts, shape, room[shape]),
                Substitutes(substitutes, padded(groups[places].astype(np.int32), shape.slots)),  # type: ignore[arg-type]
                None if targets is None else padded(targets[passages.documents[members]], shape.texts),
                activity=activity,
            )

        result = np.empty(len(block.corpus.tokens), np.float32)
        for places, values in loop.ahead(start(*batch) for batch in batches):
            result[places] = np.asarray(values)[: len(places)]
        return result[ranges(block.corpus.offsets[originals], block.corpus.lengths)]

    @cached_property
    def _params(self) -> devices.Resident:
        return devices.Resident(self.params)
