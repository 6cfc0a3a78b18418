"""The path from any text to its weights and its vector. An encoder knows nothing of training or stored documents."""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_args

import numpy as np
from jaxtyping import Bool, Float32

from jaxca.data.bags import Bags
from jaxca.data.corpus import Corpus, padded, rounded_up
from jaxca.data.read.documents import Documents
from jaxca.data.text.hashing import keys_of
from jaxca.data.text.packing import pack_strings
from jaxca.data.text.reader import TextReader
from jaxca.data.text.vocabulary import Encoded, Vocabulary, find_keys
from jaxca.data.threads import mapped
from jaxca.data.vectors import Rounded
from jaxca.embed.network import WeightNetwork
from jaxca.embed.pieces import Pieces
from jaxca.embed.pooling import Pooled, Pooling
from jaxca.embed.table import Lookup, WordTable
from jaxca.embed.teacher import TeacherRecord
from jaxca.embed.weighting import Occurrences, Weighting
from jaxca.errors import JaxcaError, suggestion
from jaxca.models.pooling import WordVectors
from jaxca.runtime.devices import Devices, Resident

if TYPE_CHECKING:  # Flax loads only for models that have a network
    from jaxca.embed.context.shifts import ShiftModel

Measure = Literal["weights", "raw", "idf", "activity"]

LEAST_ACCELERATED = 1 << 14
"""Fewer words take the host a few milliseconds, and are not worth a device."""
_LONGEST_ALONE = 4000
"""Characters, above which one text is embedded as fast in a batch."""
_STORED_PARTS = ("table", "weighting", "pooling", "shift_model", "teacher", "network")


class Read(NamedTuple):
    """Some documents, numbered both by their own words and by the table's rows."""

    words: list[str]
    written: Corpus
    """Its tokens index `words`. Where offsets were asked for, it is a `Cut` that has them."""
    encoded: Encoded


@dataclass(frozen=True)
class Encoder:
    """Reads texts, weighs their words, and pools the words' vectors."""

    reader: TextReader
    vocabulary: Vocabulary
    table: WordTable
    weighting: Weighting
    pooling: Pooling
    shift_model: "ShiftModel | None" = None
    ranking: dict[str, float] = dataclasses.field(default_factory=dict)
    """How search should weigh these vectors against the words, where that differs from its defaults."""
    teacher: TeacherRecord | None = None
    """The pretrained encoder that the table stands in for, if any."""
    network: WeightNetwork | None = None
    """What a taught model has in the place of a `shift_model`."""

    @property
    def has_network(self) -> bool:
        return self.shift_model is not None or self.network is not None

    def read(self, blocks: Iterable[Documents], offsets: bool = False) -> Iterator[Read]:
        """Step 1: cut documents into words, and find each word's row."""
        for written, tags in self.reader.read(blocks, offsets=offsets):
            rows, unseen = self.vocabulary.look_up(written.words, self.reader.terms)
            yield Read(written.words, written, Encoded(rows.take(written.tokens), written.offsets, unseen, tags))

    def weigh(self, encoded: Encoded, devices: Devices) -> Bags:
        """Step 2: give each distinct word of each text its weight before pooling."""
        if not self.has_network:
            return self.weighting.bags(encoded)
        return self.weighting.bags(encoded, self.weighting.psi(encoded, self._shifts(encoded, devices)))

    def pool(self, bags: Bags, unseen: list[str], dtype: str, devices: Devices | None = None) -> Pooled:
        """Step 3: turn the bags into vectors, on `devices` or else on the host."""
        lookup = self.table.lookup(bags.tokens, unseen)
        if devices is None:
            return self.pooling.on_host(bags, lookup, dtype)
        return self.pooling.on_devices(bags, lookup, dtype, devices, self._resident)

    def embed(self, encoded: Encoded, dtype: str, devices: Devices) -> Pooled:
        """Take steps 2 and 3 where they are fastest."""
        use_devices = len(self.vocabulary) > 0 and _is_worth_devices(encoded, devices)
        return self.pool(self.weigh(encoded, devices), encoded.unseen, dtype, devices if use_devices else None)

    def embed_all(self, reads: Iterable[Read], dtype: str, devices: Devices) -> Iterator[Pooled]:
        """Yield the vectors of a stream in blocks, which share the host's cores unless the devices do the work."""
        rest = iter(reads)
        first = next(rest, None)
        if first is None:
            return iter(())
        on_devices = self.shift_model is not None or _is_worth_devices(first.encoded, devices)
        scale = 8 if on_devices else 1
        blocks = (read.encoded[rows] for read in itertools.chain([first], rest) for rows in read.encoded.blocks(scale))
        apply = map if on_devices else mapped
        return apply(lambda block: self.embed(block, dtype, devices), blocks)

    def embed_one(self, text: str, dtype: str) -> Float32[np.ndarray, "1 dim"] | None:
        """Embed one short text without the overhead of a batch. Returns None for one that needs the general path."""
        known = len(self.vocabulary)
        if self.has_network or len(text) > _LONGEST_ALONE or not known:
            return None
        counts = Counter(map(self._row_or_term, self.reader.words(text)))
        if not counts:
            return None
        unseen = [term for term in counts if type(term) is str]
        numbers = itertools.count(known)
        tokens = [next(numbers) if type(term) is str else term for term in counts]
        # The width that the text would have in a batch, so that its sums are rounded alike.
        padding = [0] * (rounded_up(len(counts)) - len(counts))
        slots = np.array([tokens + padding])
        repeats = np.array([[*counts.values(), *padding]], np.float32)
        weights = self.weighting.from_counts(slots, np.maximum(repeats, 1)) * repeats
        lookup = Lookup(self.table.rows, np.arange(known, known + len(unseen)), self.table.unseen_vectors(unseen))
        return self.pooling.of_batch(WordVectors(*lookup.codes_and_scales(slots)), weights, dtype).vectors.floats()

    def measure(self, encoded: Encoded, measure: Measure, devices: Devices) -> Occurrences:
        """Return each occurrence's ψ, its `raw` weight, its `idf`, or the network's `activity`."""
        if measure not in get_args(Measure):
            raise JaxcaError(f"there is no measure '{measure}'. {suggestion(measure, get_args(Measure))}")
        if measure == "weights":
            return self._final_psi(encoded, devices)
        if measure != "idf" and self.has_network:
            return self._shifts(encoded, devices, measure == "activity")
        if measure == "activity":
            raise JaxcaError("only a model trained with cnn or gru weights has a network whose activity can be shown.")
        if measure == "idf" or self.pooling.temperature is None:
            return self.weighting.idf.take(encoded.tokens, mode="clip")
        counted, entries = Bags.counting(encoded)
        bags = self.weighting.weigh_counts(counted)
        return self.pooling.shifts(bags, self.table.lookup(bags.tokens, encoded.unseen))[entries]

    def in_context(self, bags: Bags, unseen: list[str]) -> Bags:
        """Return the bags with the weights that pooling finally gives their words."""
        return bags.with_weights(bags.weights * self._context_factors(bags, unseen))

    def with_regressor(self, regressor: Any) -> "Encoder":
        """Return the encoder with a user's own network, which a model folder cannot hold, if it weighs by one."""
        if regressor is None or self.shift_model is None:
            return self
        return dataclasses.replace(self, shift_model=dataclasses.replace(self.shift_model, network=regressor))

    def with_mean_factor(self, mean_factor: float) -> "Encoder":
        """Return the encoder with the corpus's mean context factor, if it has such factors."""
        if self.pooling.temperature is None:
            return self
        return dataclasses.replace(self, pooling=dataclasses.replace(self.pooling, mean_factor=mean_factor))

    def with_words(self, words: list[str]) -> "Encoder":
        """Return the encoder with a row for each of these words too. Every text keeps its vector."""
        old = self.vocabulary
        words = list(dict.fromkeys(words))
        words = [words[number] for number in np.flatnonzero(find_keys(old.word_keys, keys_of(words)) < 0).tolist()]
        tokens, new_terms = old.look_up(words, self.reader.terms)
        word_keys = np.concatenate([old.word_keys, keys_of(words)])
        term_keys = np.concatenate([old.term_keys, keys_of(new_terms)])
        word_order = word_keys.argsort()
        row_order = term_keys.argsort()
        every_word = old.words + words
        vocabulary = Vocabulary(
            pack_strings([every_word[number] for number in word_order.tolist()]),
            word_keys[word_order],
            row_order.argsort()[np.concatenate([old.word_rows, tokens])[word_order]].astype(np.int32),
            padded(old.word_counts, len(word_keys))[word_order],
            term_keys[row_order],
        )
        weighting = self.weighting.keeping(np.where(row_order < len(old), row_order, -1))
        table = self.table.with_terms(new_terms).keeping(row_order, Pieces(vocabulary, weighting.word_logits))
        return dataclasses.replace(self, vocabulary=vocabulary, table=table, weighting=weighting)

    def keeping(self, words: Bool[np.ndarray, " words"]) -> "Encoder":
        """Return the encoder without the other words, and without the rows that only they used."""
        vocabulary, rows = self.vocabulary.keeping(words)
        weighting = self.weighting.keeping(rows)
        return dataclasses.replace(
            self,
            vocabulary=vocabulary,
            table=self.table.keeping(rows, Pieces(vocabulary, weighting.word_logits)),
            weighting=weighting,
            shift_model=None if self.shift_model is None else self.shift_model.keeping(words, rows),
        )

    def stored(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the constants and the arrays."""
        constants: dict[str, Any] = {"reader": self.reader.stored(), "ranking": self.ranking}
        arrays = {"vocabulary": self.vocabulary.arrays()}
        for name in _STORED_PARTS:
            part = getattr(self, name)
            if part is not None:
                constants[name], arrays[name] = part.stored()
        return constants, arrays

    @classmethod
    def restore(cls, constants: dict[str, Any], arrays: dict[str, Any]) -> "Encoder":
        """Undo `stored`."""
        vocabulary = Vocabulary(**arrays["vocabulary"])
        weighting = Weighting.restore(constants["weighting"], arrays["weighting"])
        shift_model = None
        if "shift_model" in constants:
            from jaxca.embed.context.shifts import ShiftModel

            shift_model = ShiftModel.restore(constants["shift_model"], arrays["shift_model"])
        teacher = None
        if "teacher" in constants:
            teacher = TeacherRecord(constants["teacher"]["name"], **arrays["teacher"])
        return cls(
            TextReader.restore(constants["reader"], vocabulary),
            vocabulary,
            WordTable.restore(constants["table"], arrays["table"], Pieces(vocabulary, weighting.word_logits)),
            weighting,
            Pooling.restore(constants["pooling"], arrays.get("pooling", {})),
            shift_model,
            constants.get("ranking", {}),
            teacher,
            WeightNetwork(arrays["network"]) if "network" in constants else None,
        )

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what is remembered of earlier texts."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def _shifts(self, encoded: Encoded, devices: Devices, activity: bool = False) -> Occurrences:
        """Return the network's raw weight for each occurrence, or its `activity` there."""
        if self.shift_model is not None:
            return self.shift_model.measure(encoded, devices, activity)
        assert self.network is not None
        lookup = self.table.lookup(encoded.tokens, encoded.unseen)
        return self.network.measure(encoded, self.weighting.psi(encoded), lookup, activity)

    def _final_psi(self, encoded: Encoded, devices: Devices) -> Occurrences:
        """Return each occurrence's weight in its text's vector."""
        counted, entries = Bags.counting(encoded)
        if not self.has_network:
            psi = self.weighting.psi_from_counts(counted.tokens, counted.weights)
            return (psi * self._context_factors(self.weighting.weigh_counts(counted), encoded.unseen))[entries]
        psi = self.weighting.psi(encoded, self._shifts(encoded, devices))
        return psi * self._context_factors(self.weighting.bags(encoded, psi), encoded.unseen)[entries]

    def _context_factors(self, bags: Bags, unseen: list[str]) -> Float32[np.ndarray, " entries"]:
        if self.pooling.temperature is None:
            return np.ones(len(bags.tokens), np.float32)
        return self.pooling.factors(bags, self.table.lookup(bags.tokens, unseen))

    @cached_property
    def _row_or_term(self) -> Callable[[str], int | str]:
        """Gives a word's row, or its term if that has no row."""
        return lru_cache(1 << 17)(partial(self.vocabulary.row_or_term, terms_of=self.reader.terms))

    @cached_property
    def _resident(self) -> Resident:
        return Resident(Rounded(*map(np.asarray, self.table.rows)))  # JAX refuses a lazily checked array


def _is_worth_devices(encoded: Encoded, devices: Devices) -> bool:
    return len(encoded.tokens) >= LEAST_ACCELERATED and devices.accelerated
