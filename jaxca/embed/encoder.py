"""The path from any text to its weights and its vector. An encoder knows nothing of training or stored documents."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_args

import numpy as np
from jaxtyping import Bool, Float32

from jaxca.data.bags import Bags
from jaxca.data.corpus import Corpus, rounded_up
from jaxca.data.read.documents import Documents
from jaxca.data.text.reader import TextReader
from jaxca.data.text.tokens import Tokenizer, spaced, words_of_piece
from jaxca.data.text.vocabulary import Encoded, Vocabulary
from jaxca.data.threads import mapped
from jaxca.embed.pooling import Pooled, Pooling
from jaxca.embed.table import WordTable
from jaxca.embed.weighting import Occurrences, Weighting
from jaxca.errors import JaxcaError, suggestion
from jaxca.runtime.devices import Devices, Resident

if TYPE_CHECKING:  # Flax loads only for models that have a network
    from jaxca.embed.context.shifts import ShiftModel

Measure = Literal["weights", "raw", "idf", "activity"]

READ_TOGETHER = 16
"""Blocks of documents that share a tokenizer, and so look each word up once."""
LEAST_ACCELERATED = 1 << 14
"""Fewer words take the host a few milliseconds, and are not worth a device."""
_LONGEST_ALONE = 4000
"""Characters, above which one text is embedded as fast in a batch."""


class Read(NamedTuple):
    """Some documents, numbered both by their own words and by the table's rows."""

    words: list[str]
    written: Corpus
    """Its tokens index `words`."""
    encoded: Encoded


@dataclass(frozen=True)
class Encoder:
    reader: TextReader
    vocabulary: Vocabulary
    table: WordTable
    weighting: Weighting
    pooling: Pooling
    shift_model: "ShiftModel | None" = None
    ranking: dict[str, float] = dataclasses.field(default_factory=dict)
    """How search should weigh these vectors against the words, where that differs from its defaults."""

    def read(self, blocks: Iterable[Documents]) -> Iterator[Read]:
        """Step 1: cut documents into words, and find each word's row."""
        rest = iter(blocks)
        for first in rest:
            tokenizer = Tokenizer(self.reader.rules)
            together = itertools.chain([first], itertools.islice(rest, READ_TOGETHER - 1))
            rows, unseen = np.empty(0, np.int32), list[str]()
            for own, tags in self.reader.read(together, tokenizer):
                words = tokenizer.words
                new, unseen = self.vocabulary.look_up(words[len(rows) :], self.reader.terms, unseen)
                rows = np.append(rows, new)
                yield Read(words, own, Encoded(rows[own.tokens], own.offsets, unseen, tags))

    def weigh(self, encoded: Encoded, devices: Devices) -> Bags:
        """Step 2: give each distinct word of each text its weight before pooling."""
        shifts = self.shift_model.measure(encoded, devices) if self.shift_model else None
        return self.weighting.bags(encoded, None if shifts is None else self.weighting.psi(encoded, shifts))

    def pool(self, bags: Bags, unseen: list[str], dtype: str, devices: Devices | None = None) -> Pooled:
        """Step 3: turn the bags into vectors, on `devices` or else on the host."""
        return self.pooling(
            bags, self.table.lookup(bags.tokens, unseen), dtype, (devices, self._resident) if devices else None
        )

    def embed(self, encoded: Encoded, dtype: str, devices: Devices) -> Pooled:
        """Take steps 2 and 3 where they are fastest."""
        worth_it = len(encoded.tokens) >= LEAST_ACCELERATED and len(self.vocabulary) and devices.accelerated
        return self.pool(self.weigh(encoded, devices), encoded.unseen, dtype, devices if worth_it else None)

    def embed_all(self, reads: Iterable[Read], dtype: str, devices: Devices) -> Iterator[Pooled]:
        """Yield the vectors of a stream in blocks, which share the host's cores unless the devices do the work."""
        rest = iter(reads)
        first = list(itertools.islice(rest, 1))
        large = any(len(read.encoded.tokens) >= LEAST_ACCELERATED for read in first)
        on_devices = self.shift_model is not None or (large and devices.accelerated)
        encoded = (read.encoded for read in itertools.chain(first, rest))
        blocks = (part[run] for part in encoded for run in part.blocks(8 if on_devices else 1))
        return (map if on_devices else mapped)(lambda block: self.embed(block, dtype, devices), blocks)

    def embed_one(self, text: str, dtype: str) -> Float32[np.ndarray, "1 dim"] | None:
        """Embed one short text without the overhead of a batch. Returns None for one that needs the general path."""
        if self.shift_model or len(text) > _LONGEST_ALONE or self.reader.settings.tokenizer != "unicode":
            return None
        counts, known = dict[int | str, int](), len(self.vocabulary)
        for piece in spaced(self.reader.rules, text.encode("utf-8", "surrogatepass")).split():
            for term in self._terms_of(piece):
                counts[term] = counts.get(term, 0) + 1
        if not (counts and known):
            return None
        terms, padding = list(counts), [0] * (rounded_up(len(counts)) - len(counts))
        tokens = np.array([known if type(term) is str else term for term in terms] + padding)
        repeats, rows = np.array([*counts.values(), *padding], np.float32), self.table.rows.take(tokens[None])
        for place, term in enumerate(terms):
            if type(term) is str:
                rows[0, place] = self._spelled(term)
        weights = self.weighting.from_counts(tokens, np.maximum(repeats, 1)) * repeats
        return self.pooling.of_batch(rows, weights[None], dtype).vectors.floats()

    def measure(self, encoded: Encoded, measure: Measure, devices: Devices) -> Occurrences:
        """Return each occurrence's ψ, its `raw` weight, its `idf`, or the network's `activity`."""
        if measure not in get_args(Measure):
            raise JaxcaError(f"there is no measure '{measure}'. {suggestion(measure, get_args(Measure))}")
        if measure == "activity" and self.shift_model is None:
            raise JaxcaError("only a model trained with cnn or gru weights has a network whose activity can be shown.")
        if measure == "idf" or (measure == "raw" and not self.shift_model and self.pooling.temperature is None):
            return self.weighting.idf.take(encoded.tokens, mode="clip")
        shifts = self.shift_model.measure(encoded, devices, measure == "activity") if self.shift_model else None
        if shifts is not None and measure != "weights":
            return shifts
        psi = self.weighting.psi(encoded, shifts)
        if self.pooling.temperature is None:
            return psi
        bags, entries = self.weighting.bags(encoded, psi), Bags.counting(encoded)[1]
        values = self.pooling.measure(bags, self.table.lookup(bags.tokens, encoded.unseen), measure == "weights")
        return psi * values[entries] if measure == "weights" else values[entries]

    def query_weights(self, words: list[str]) -> Float32[np.ndarray, " words"] | None:
        """Return the factor by which each word of a query counts in the lexical score, or None if none was learnt."""
        if self.weighting.query_factors is None:
            return None
        tokens, _ = self.vocabulary.look_up(words, self.reader.terms)
        return self.weighting.query_factors.take(tokens, mode="clip")

    def with_regressor(self, regressor: Any) -> "Encoder":
        """Return the encoder with a user's own network, which a model folder cannot hold, if it weighs by one."""
        if regressor is None or self.shift_model is None:
            return self
        return dataclasses.replace(self, shift_model=dataclasses.replace(self.shift_model, network=regressor))

    def keeping(self, words: Bool[np.ndarray, " words"]) -> "Encoder":
        """Return the encoder without the other words, and without the rows that only they used."""
        vocabulary, rows = self.vocabulary.keeping(words)
        shift_model = self.shift_model and self.shift_model.keeping(words, rows)
        table, weighting = self.table.keeping(rows), self.weighting.keeping(rows)
        return Encoder(self.reader, vocabulary, table, weighting, self.pooling, shift_model, self.ranking)

    def stored(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the constants and the arrays."""
        parts = {name: part.stored() for name in _PARTS if (part := getattr(self, name))}
        constants = {name: stored[0] for name, stored in parts.items()} | {"reader": dataclasses.asdict(self.reader)}
        constants["ranking"] = self.ranking
        return constants, {name: stored[1] for name, stored in parts.items()} | {"vocabulary": self.vocabulary.arrays()}

    @classmethod
    def restore(cls, constants: dict[str, Any], arrays: dict[str, Any]) -> "Encoder":
        reader = TextReader.restore(constants["reader"])
        shift_model = None
        if "shift_model" in constants:
            from jaxca.embed.context.shifts import ShiftModel

            shift_model = ShiftModel.restore(constants["shift_model"], arrays["shift_model"])
        return cls(
            reader,
            Vocabulary(**arrays["vocabulary"]),
            WordTable.restore(constants["table"], arrays["table"]),
            Weighting.restore(constants["weighting"], arrays["weighting"]),
            Pooling.restore(constants["pooling"], arrays.get("pooling", {})),
            shift_model,
            constants.get("ranking", {}),
        )

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what is remembered of earlier texts."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    @cached_property
    def _terms_of(self) -> Callable[[bytes], list[int | str]]:
        """Gives the rows of a piece's words, and the term itself for one that has no row."""
        reader, vocabulary = self.reader, self.vocabulary

        def terms_of(piece: bytes) -> list[int | str]:
            tokens, unseen = vocabulary.look_up(words_of_piece(reader.rules, piece), reader.terms)
            return [token if token < len(vocabulary) else unseen[token - len(vocabulary)] for token in tokens.tolist()]

        return lru_cache(1 << 17)(terms_of)

    @cached_property
    def _spelled(self) -> Callable[[str], Float32[np.ndarray, " dim"]]:
        table, token = self.table, np.array([len(self.vocabulary)])
        return lru_cache(1 << 12)(lambda term: table.lookup(token, [term]).unseen_vectors[0])

    @cached_property
    def _resident(self) -> Resident:
        return Resident(self.table.rows)


_PARTS = ("table", "weighting", "pooling", "shift_model")
