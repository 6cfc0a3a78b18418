"""What a job makes of a block of documents: Arrow tables of vectors, or of word weights."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
from jaxtyping import Float32, Int

from jaxca.data.read import Documents
from jaxca.data.read.cells import Array, is_text, number_array, to_arrow
from jaxca.data.read.documents import text_size
from jaxca.data.text.cuts import Cut
from jaxca.data.vectors import unit
from jaxca.embed.encoder import LEAST_ACCELERATED, Encoder, Measure, Read
from jaxca.estimators.document_model import DocumentModel
from jaxca.runtime.devices import Devices
from jaxca.storage.export import vector_array

MOST_ROWS = 1 << 19
"""Of one table of weights, whose rows each repeat an id. A very long document takes several."""
DEVICE_SCALE = 8
"""A device takes so many times the host's documents at once."""


@dataclass(frozen=True)
class Job:
    """A function from documents to tables, in two steps: `read` runs on the host, and `tables` may use the devices."""

    model: DocumentModel
    devices: Devices

    kind: ClassVar[str]
    stage: ClassVar[str]
    """What the progress display calls the work."""
    needs_offsets: ClassVar[bool] = False
    parquet_options: ClassVar[dict[str, Any]] = {}

    @property
    def encoder(self) -> Encoder:
        return self.model.encoder

    def identity(self) -> list[Any]:
        """Return all that the output depends on, apart from the input."""
        options = {name: value for name, value in vars(self).items() if name not in ("model", "devices")}
        constants = json.dumps(self.encoder.stored()[0], sort_keys=True)
        model = [self.model.encoder_file.checksum, constants, self.model.output_rounding]
        return [self.kind, options, model, metadata.version("jaxca")]

    def uses_devices(self, block: Documents) -> bool:
        """Tell whether the devices do a block's second step, which the host's threads then must not share."""
        return self.encoder.shift_model is not None

    def read(self, block: Documents) -> Read:
        """Cut a block into words, and find their rows."""
        (read,) = self.encoder.read([block], offsets=self.needs_offsets)
        return read

    def tables(self, block: Documents, read: Read) -> Iterator[pa.Table]:
        """Yield the rows of a block whose documents have ids. Even an empty block gives one table."""
        raise NotImplementedError


@dataclass(frozen=True)
class VectorJob(Job):
    """A row for each document: its id, its vector, and any kept columns."""

    unit: bool = False

    kind = "vectors"
    stage = "embedding"
    parquet_options: ClassVar = {"use_dictionary": False, "compression": "none"}  # vectors hardly compress

    def uses_devices(self, block: Documents) -> bool:
        # Asking for the devices starts JAX, which a few texts are not worth.
        is_large = sum(map(text_size, block.texts)) >= LEAST_ACCELERATED
        return super().uses_devices(block) or (is_large and self.devices.accelerated)

    def tables(self, block: Documents, read: Read) -> Iterator[pa.Table]:
        vectors = np.empty((len(block.texts), self.model.collection.vector_size), np.float32)
        for run in read.encoded.blocks(DEVICE_SCALE if self.uses_devices(block) else 1):
            pooled = self.encoder.embed(read.encoded[run], self.model.output_rounding, self.devices)
            vectors[run] = pooled.vectors.floats()
        columns = {"id": _ids_of(block), "vector": vector_array(unit(vectors) if self.unit else vectors)}
        for name, cells in block.columns.items():
            columns[f"column_{name}" if name in ("id", "vector") else name] = to_arrow(cells)
        yield pa.table(columns)


@dataclass(frozen=True)
class WeightJob(Job):
    """A row for each occurrence: its document's id, its place there, its term and its weight."""

    measure: Measure = "weights"

    kind = "weights"
    stage = "weighing"
    needs_offsets = True
    parquet_options: ClassVar = {
        "use_dictionary": ["id", "term"],
        "column_encoding": {"start": "DELTA_BINARY_PACKED", "end": "DELTA_BINARY_PACKED"},
        "compression": {"id": "snappy", "term": "snappy"},
        "write_statistics": ["id"],
    }

    def __post_init__(self) -> None:
        if self.measure != "weights":  # a measure that the model lacks is refused now, and not shard by shard
            self._weights(self.read(Documents(["word"])), self.measure)

    def tables(self, block: Documents, read: Read) -> Iterator[pa.Table]:
        cut = read.written
        assert isinstance(cut, Cut) and cut.starts is not None and cut.ends is not None
        ids = _ids_of(block)
        terms = to_arrow(self.encoder.reader.terms(read.words))
        owners = cut.owners
        weights = self._weights(read, self.measure)
        for start in range(0, max(len(weights), 1), MOST_ROWS):
            rows = slice(start, start + MOST_ROWS)
            yield pa.table(
                {
                    "id": _repeated(ids, owners[rows]),
                    "start": number_array(cut.starts[rows].astype(np.int32, copy=False)),
                    "end": number_array(cut.ends[rows].astype(np.int32, copy=False)),
                    "term": _repeated(terms, cut.tokens[rows]),
                    "weight": number_array(weights[rows]),
                }
            )

    def _weights(self, read: Read, measure: Measure) -> Float32[np.ndarray, " occurrences"]:
        weights = np.empty(len(read.encoded.tokens), np.float32)
        for run in read.encoded.blocks():
            weights[read.encoded.places(run)] = self.encoder.measure(read.encoded[run], measure, self.devices)
        return weights


@dataclass(frozen=True)
class WeightListJob(WeightJob):
    """A row for each document: its id as a string, and the lists of its tokens and of their weights.

    A network's own measures come with each token's IDF, to compare them with.
    """

    kind = "weight-lists"
    needs_offsets = False
    parquet_options: ClassVar = {}

    def tables(self, block: Documents, read: Read) -> Iterator[pa.Table]:
        offsets = number_array(read.written.offsets)
        tokens = to_arrow(read.words).take(number_array(read.written.tokens))
        values = {"tokens": tokens, "weights": number_array(self._weights(read, self.measure))}
        if self.measure in ("raw", "activity"):
            values["idf"] = number_array(self._weights(read, "idf"))
        lists = {name: pa.LargeListArray.from_arrays(offsets, flat) for name, flat in values.items()}
        yield pa.table({"id": to_arrow(list(block.ids or [])), **lists})


def _ids_of(block: Documents) -> Array:
    assert block.ids is not None
    return to_arrow(block.ids)


def _repeated(values: Array, rows: Int[np.ndarray, " n"]) -> Array:
    """Return `values[rows]`. Strings come as a dictionary, so that they are neither copied nor hashed for each row."""
    if not is_text(values.type):
        return values.take(number_array(rows))
    whole = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    distinct = whole.dictionary_encode()
    return pa.DictionaryArray.from_arrays(distinct.indices.take(number_array(rows)), distinct.dictionary, safe=False)
