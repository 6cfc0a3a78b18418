"""Vectors in the formats that other tools read."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float32

from jaxca.data.read.cells import Array, number_array, to_arrow
from jaxca.data.spool import release, write_npy
from jaxca.errors import JaxcaError

VECTOR_FILES = (".npy", ".parquet", ".txt", ".vec", ".bin", ".kv")
_ROWS = 1 << 14

Vectors = Float32[np.ndarray, "keys dim"]


def write_vectors(
    path: Path, keys: Sequence[str], vectors: Vectors, columns: Mapping[str, Sequence[Any]] | None = None
) -> None:
    """Write the format that the ending of `path` names. Parquet also takes further `columns`, and keeps types."""
    ending = path.suffix.lower()
    if ending == ".npy":
        write_npy(path, vectors)
    elif ending == ".parquet":
        _write_parquet(path, keys, vectors, columns or {})
    elif ending == ".kv":
        from jaxca.storage.gensim_vectors import keyed_vectors

        keyed_vectors(list(keys), vectors).save(str(path), separately=[])
    elif ending in VECTOR_FILES:
        _write_word2vec(path, keys, vectors, binary=ending == ".bin")
    else:
        raise JaxcaError(f"cannot tell the format of {path.name}: use one of {', '.join(VECTOR_FILES)}.")


def _write_word2vec(path: Path, keys: Sequence[str], vectors: Vectors, binary: bool) -> None:
    for key in keys:
        if key.split() != [key]:
            raise JaxcaError(f"word2vec files cannot hold the key {key!r}: it has white space. Use .kv or .parquet.")
    numbers = " ".join(["%.9g"] * vectors.shape[1]) + "\n"  # nine digits give every float32 back
    with path.open("wb") as stream:
        stream.write(b"%d %d\n" % vectors.shape)
        for key, row in zip(keys, vectors, strict=True):
            values = row.astype("<f4").tobytes() if binary else (numbers % tuple(row.tolist())).encode()
            stream.write(b"%b %b" % (key.encode(errors="backslashreplace"), values))


def _write_parquet(path: Path, keys: Sequence[str], vectors: Vectors, columns: Mapping[str, Sequence[Any]]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    named = {"id": keys} | {f"column_{name}" if name in ("id", "vector") else name: c for name, c in columns.items()}
    # A list's type follows from all of its values, whereas a model's stored column is read run by run.
    typed = {name: to_arrow(column) if isinstance(column, list) else column for name, column in named.items()}

    def table(start: int) -> Any:
        rows = slice(start, start + _ROWS)
        ids, *others = (to_arrow(column[rows]) for column in typed.values())
        return pa.table([ids, vector_array(vectors[rows]), *others], ["id", "vector", *list(typed)[1:]])

    first = table(0)
    with pq.ParquetWriter(path, first.schema, use_dictionary=False, compression="none") as writer:
        writer.write_table(first)
        for start in range(_ROWS, len(keys), _ROWS):
            release(vectors)
            writer.write_table(table(start).cast(first.schema))


def vector_array(vectors: Vectors) -> Array:
    """Return vectors as an Arrow array of lists of one length."""
    import pyarrow as pa

    return pa.FixedSizeListArray.from_arrays(number_array(np.asarray(vectors, np.float32).ravel()), vectors.shape[1])
