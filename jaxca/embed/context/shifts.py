"""Step 3 of the paper: how far replacing each word moves the vector that a network gives its document."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax.errors import ScopeParamNotFoundError, ScopeParamShapeError
from jaxtyping import Bool, Float32, Int, PyTree, UInt8

from jaxca.config.documents import RegressorSettings, ShiftSettings
from jaxca.data.corpus import Corpus, padded, ranges
from jaxca.data.sampling import Sampler
from jaxca.data.text.tagging import TAGS, UNTAGGED
from jaxca.data.text.vocabulary import Encoded
from jaxca.data.vectors import Rounded
from jaxca.embed.context.batches import Shape, pack, plan, room_for_words, scaled
from jaxca.embed.encoder import Encoder
from jaxca.errors import JaxcaError
from jaxca.models.cnn import CNN
from jaxca.models.gru import GRU
from jaxca.models.regressor import Regressor, Substitutes, substitution_shifts
from jaxca.runtime.devices import Devices, Resident
from jaxca.runtime.memory import reuse_freed_memory
from jaxca.runtime.random import random

SLOTS = {False: 256, True: 1024}
"""Tokens in a batch, for the CNN and for a recurrent network. This bounds memory."""
_NETWORKS = {"cnn": CNN, "gru": GRU}
_KINDS: dict[type, str] = {network: kind for kind, network in _NETWORKS.items()}
_FIELDS = ("size", "dtype", "widths", "kernels", "units", "dropout", "horizon")
"""What is stored of a network besides its parameters."""


def network_for(kind: str, size: int, regressor: RegressorSettings, shifts: ShiftSettings) -> Regressor:
    """Return the paper's CNN or GRU, for word vectors of this size."""
    if kind == "gru":
        return GRU(size, jnp.dtype(regressor.precision), regressor.units, regressor.dropout, shifts.horizon)
    return CNN(size, jnp.dtype(regressor.precision), regressor.widths, regressor.kernels)


class Samples(NamedTuple):
    """The substitutes. They are drawn once, so a text's weights never depend on its row or batch."""

    vectors: Float32[np.ndarray, "groups samples dim"]
    """One group for the whole vocabulary, or one for each part of speech."""
    usual_groups: UInt8[np.ndarray, " rows+1"]
    """Each word's commonest group, for text that comes without tags. The last entry is for unseen words."""

    @classmethod
    def draw(cls, settings: ShiftSettings, seed: int, blocks: Iterable[Encoded], table: Rounded) -> "Samples":
        """Draw in proportion to term frequency, over the vocabulary or within a part of speech."""
        known = len(table.scales)
        counts = np.zeros((len(TAGS) if settings.substitutes == "pos" else 1, known + 1), np.int64)
        for part in blocks:
            groups = part.tags if len(counts) > 1 and part.tags is not None else np.full_like(part.tokens, UNTAGGED)
            np.add.at(counts, (groups, part.tokens.clip(max=known)), 1)
        counts[:, -1] = 0
        overall = counts.sum(0)
        masses = [mass if mass.any() and group != UNTAGGED else overall for group, mass in enumerate(counts)]
        rng = random(seed, 5)
        rows = np.stack([Sampler(mass[:-1]).draw(rng, settings.samples) for mass in masses])
        return cls(table.take(rows), counts.argmax(0).astype(np.uint8))

    def groups(self, encoded: Encoded) -> UInt8[np.ndarray, " occurrences"]:
        """Return the group from which each occurrence takes its substitutes."""
        if encoded.tags is not None and len(self.vectors) > 1:
            return encoded.tags
        return self.usual_groups.take(encoded.tokens, mode="clip")


@dataclass(frozen=True)
class ShiftModel:
    """All that is needed to weigh a text by substitution."""

    first_round: Encoder
    """The model whose word vectors the network reads, and whose document vectors it learnt."""
    network: Regressor | None
    """None where a model with a user's own network was loaded without it."""
    params: PyTree[np.ndarray]
    samples: Samples
    passage: int
    """The most words that the network reads at once."""

    def measure(self, encoded: Encoded, devices: Devices, activity: bool = False) -> Float32[np.ndarray, " tokens"]:
        """Return each occurrence's mean shift from its document's vector, or Table 4's activity in its place."""
        network = self.network
        if network is None:
            raise JaxcaError(
                "this model weighs words by its author's own network, and a model folder holds no code. "
                "Open it with jaxca.load(path, regressor=network)."
            )
        reuse_freed_memory()
        table = self.first_round.table
        groups = self.samples.groups(encoded)
        lookup = table.lookup(encoded.tokens, encoded.unseen, table.word_vectors)
        targets = None if activity else self.first_round.embed(encoded, "float32", devices).codes
        passages, documents = encoded.passages(self.passage)
        # A repeated document is measured once.
        originals = Corpus(encoded.tokens.astype(np.int64) * len(TAGS) + groups, encoded.offsets).originals()
        chosen = np.flatnonzero(originals[documents] == documents)
        batches = plan(passages, chosen, SLOTS[network.recurrent] * devices.batch_factor, network.recurrent)
        room = room_for_words(passages, batches)

        def start(device: Any, batch: tuple[Shape, np.ndarray]) -> tuple[np.ndarray, jax.Array]:
            shape, members = batch
            params, substitutes = self._resident(device)
            texts = passages.take(members)
            places = ranges(passages.offsets[members], texts.lengths)
            return places, substitution_shifts(
                network,
                params,
                pack(lookup, texts, shape, room[shape]),
                Substitutes(substitutes, padded(groups[places].astype(np.int32), shape.slots)),  # type: ignore[arg-type]
                None if targets is None else padded(targets[documents[members]], shape.texts),
                activity=activity,
            )

        result = np.empty(len(encoded.tokens), np.float32)
        try:
            for places, values in devices.in_turn(start, batches):
                result[places] = np.asarray(values)[: len(places)]
        except (ScopeParamShapeError, ScopeParamNotFoundError) as error:
            raise JaxcaError(f"this regressor is not the one that the model was trained with: {error}") from error
        return result[ranges(encoded.offsets[originals], encoded.lengths)]

    def keeping(self, words: Bool[np.ndarray, " words"], rows: Int[np.ndarray, " kept"]) -> "ShiftModel":
        """Return the model with only these words, which use these rows."""
        samples = self.samples._replace(usual_groups=self.samples.usual_groups[np.append(rows, np.int32(-1))])
        return dataclasses.replace(self, first_round=self.first_round.keeping(words), samples=samples)

    def stored(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the constants and the arrays. Of a user's own network, only the parameters are stored."""
        constants, arrays = self.first_round.stored()
        network = None
        kind = _KINDS.get(type(self.network))
        if kind is not None:
            fields = {name: value for name, value in vars(self.network).items() if name in _FIELDS}
            network = fields | {"kind": kind, "dtype": jnp.dtype(fields["dtype"]).name}
        arrays = {"first_round": arrays, "params": self.params, "samples": self.samples._asdict()}
        return {"first_round": constants, "network": network, "passage": self.passage}, arrays

    @classmethod
    def restore(cls, constants: dict[str, Any], arrays: dict[str, Any]) -> "ShiftModel":
        network = None
        fields = constants["network"]
        if fields:
            own = {name: tuple(v) if isinstance(v, list) else v for name, v in fields.items() if name in _FIELDS}
            network = _NETWORKS[fields["kind"]](**own | {"dtype": jnp.dtype(fields["dtype"])})  # type: ignore[arg-type]
        first_round = Encoder.restore(constants["first_round"], arrays["first_round"])
        return cls(first_round, network, arrays["params"], Samples(**arrays["samples"]), constants["passage"])

    @cached_property
    def _resident(self) -> Resident:
        return Resident((self.params, scaled(self.samples.vectors)))
