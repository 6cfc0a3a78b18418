"""Vectors in the formats that other tools read."""

from pathlib import Path

import numpy as np
from jaxtyping import Float32

from jaxca.data.spool import release, write_npy
from jaxca.errors import JaxcaError

_ROWS = 1 << 14


def write_vectors(path: Path, keys: list[str], vectors: Float32[np.ndarray, "keys dim"]) -> None:
    """The ending of `path` chooses the format."""
    ending = path.suffix.lower()
    if ending == ".npy":
        write_npy(path, vectors)
    elif ending == ".parquet":
        _write_parquet(path, keys, vectors)
    elif ending == ".kv":
        from jaxca.embed.keyed import keyed

        keyed(keys, vectors).save(str(path), separately=[])
    elif ending in (".txt", ".vec", ".bin"):
        from jaxca.embed.keyed import keyed

        for key in keys:
            if key.split() != [key]:
                raise JaxcaError(
                    f"word2vec files cannot hold the key {key!r}: it has white space. Use .kv or .parquet."
                )
        table = keyed(keys, vectors)
        table.expandos["order"] = -np.arange(len(keys))
        table.save_word2vec_format(str(path), binary=ending == ".bin", sort_attr="order")
    else:
        raise JaxcaError(f"cannot tell the format of {path}: use .npy, .parquet, .txt, .vec, .bin or .kv.")


def _write_parquet(path: Path, keys: list[str], vectors: Float32[np.ndarray, "keys dim"]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    size = vectors.shape[1]
    schema = pa.schema([("id", pa.string()), ("vector", pa.list_(pa.float32(), size))])
    with pq.ParquetWriter(path, schema, use_dictionary=False, compression="none") as writer:
        for start in range(0, len(keys), _ROWS):
            rows = pa.FixedSizeListArray.from_arrays(vectors[start : start + _ROWS].ravel(), size)
            writer.write_table(pa.table([keys[start : start + _ROWS], rows], schema=schema))
            release(vectors)
