"""A document model's term weights, for texts and as a file."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxca.data.read import Documents
from jaxca.errors import JaxcaError
from jaxca.estimators.document_model import DocumentModel
from jaxca.search.bm25 import Bm25
from jaxca.search.postings import Postings
from jaxca.search.sparse import COLUMNS, document_weights, query_weights

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

SPARSE_FILES = (".parquet", ".npz")


def sparse(model: DocumentModel, blocks: Iterable[Documents], query: bool) -> "csr_matrix":
    """Return a row of term weights for each text, as a query or as a document."""
    index = _index_of(model)
    encoder = model.encoder
    if query:
        keys = encoder.vocabulary.term_keys
        return _stacked(query_weights(index, encoder.reader, block.texts, keys, encoder.table.rows) for block in blocks)
    cuts = (encoder.reader.cut(block.texts, variants=True) for block in blocks)
    indexes = (Postings.of_words(cut, cut.words, encoder.reader, encoder.vocabulary, cut.variants) for cut in cuts)
    return _stacked(document_weights(index, postings) for postings in indexes)


def export_sparse(model: DocumentModel, path: Path, texts: bool) -> tuple[int, int]:
    """Write the stored documents' term weights, and return the shape of their matrix."""
    ending = path.suffix.lower()
    if ending not in SPARSE_FILES:
        raise JaxcaError(f"sparse weights cannot go into {path.name}: use {' or '.join(SPARSE_FILES)}.")
    if texts and not (ending == ".parquet" and model.collection.labels.has_texts):
        raise JaxcaError("texts can only go into a .parquet file of documents, from a model that keeps them.")
    index = _index_of(model)
    matrices = (document_weights(index, part.postings) for part in model.collection.parts if part.postings)
    if ending == ".npz":
        from scipy.sparse import save_npz

        with path.open("wb") as stream:
            save_npz(stream, _stacked(matrices), compressed=False)
    else:
        _write_parquet(path, _tables(model, matrices, texts))
    return len(model.collection), COLUMNS


def _tables(model: DocumentModel, matrices: Iterable["csr_matrix"], texts: bool) -> Iterator[Any]:
    """Yield each part as an Arrow table."""
    import pyarrow as pa

    from jaxca.data.read.cells import number_array, to_arrow

    labels = model.collection.labels
    start = 0
    for matrix in matrices:
        rows = slice(start, start + matrix.shape[0])
        ends = number_array(matrix.indptr.astype(np.int32))
        table = {
            "id": to_arrow(labels.stored_ids[rows]),
            "indices": pa.ListArray.from_arrays(ends, number_array(matrix.indices.astype(np.int32))),
            "values": pa.ListArray.from_arrays(ends, number_array(matrix.data)),
        }
        for name, column in labels.exported(texts).items():
            table[f"column_{name}" if name in table else name] = to_arrow(column[rows])
        yield pa.table(table)
        start = rows.stop


def _write_parquet(path: Path, tables: Iterator[Any]) -> None:
    import pyarrow.parquet as pq

    first = next(tables)
    with pq.ParquetWriter(path, first.schema, compression="zstd") as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table.cast(first.schema))


def _stacked(matrices: Iterable["csr_matrix"]) -> "csr_matrix":
    from scipy.sparse import csr_matrix, vstack

    return vstack([csr_matrix((0, COLUMNS), dtype=np.float32), *matrices], format="csr")


def _index_of(model: DocumentModel) -> Bm25:
    if model.searcher.index is None:
        raise JaxcaError(
            "this model is of format 1 and was trained with keep_texts=false, so it has no index of words to take "
            "term weights from. Train it again."
        )
    return model.searcher.index
