"""Vectors in the formats that other tools read."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float32

from jaxca.data.spool import release, write_npy
from jaxca.errors import JaxcaError

VECTOR_FILES = (".npy", ".parquet", ".txt", ".vec", ".bin", ".kv")
_ROWS = 1 << 14

Vectors = Float32[np.ndarray, "keys dim"]


def write_vectors(
    path: Path, keys: list[str], vectors: Vectors, columns: Mapping[str, Sequence[str]] | None = None
) -> None:
    """Write the format that the ending of `path` names. Parquet also takes further `columns`."""
    ending = path.suffix.lower()
    if ending == ".npy":
        write_npy(path, vectors)
    elif ending == ".parquet":
        _write_parquet(path, keys, vectors, columns or {})
    elif ending == ".kv":
        from jaxca.storage.gensim_vectors import keyed_vectors

        keyed_vectors(keys, vectors).save(str(path), separately=[])
    elif ending in VECTOR_FILES:
        _write_word2vec(path, keys, vectors, binary=ending == ".bin")
    else:
        raise JaxcaError(f"cannot tell the format of {path.name}: use one of {', '.join(VECTOR_FILES)}.")


def _write_word2vec(path: Path, keys: list[str], vectors: Vectors, binary: bool) -> None:
    for key in keys:
        if key.split() != [key]:
            raise JaxcaError(f"word2vec files cannot hold the key {key!r}: it has white space. Use .kv or .parquet.")
    numbers = " ".join(["%.9g"] * vectors.shape[1]) + "\n"  # nine digits give every float32 back
    with path.open("wb") as stream:
        stream.write(b"%d %d\n" % vectors.shape)
        for key, row in zip(keys, vectors, strict=True):
            values = row.astype("<f4").tobytes() if binary else (numbers % tuple(row.tolist())).encode()
            stream.write(b"%b %b" % (key.encode(errors="backslashreplace"), values))


def _write_parquet(path: Path, keys: list[str], vectors: Vectors, columns: Mapping[str, Sequence[str]]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    size = vectors.shape[1]
    names = [f"column_{name}" if name in ("id", "vector") else name for name in columns]
    schema = pa.schema([("id", pa.string()), ("vector", pa.list_(pa.float32(), size)), *((n, "string") for n in names)])
    with pq.ParquetWriter(path, schema, use_dictionary=False, compression="none") as writer:
        for rows in (slice(start, start + _ROWS) for start in range(0, len(keys), _ROWS)):
            lists = pa.FixedSizeListArray.from_arrays(vectors[rows].ravel(), size)
            writer.write_table(pa.table([keys[rows], lists, *(v[rows] for v in columns.values())], schema=schema))
            release(vectors)
