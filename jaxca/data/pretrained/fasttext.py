"""fastText's models, which build a vector for any word from its character n-grams. They need gensim."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO

import numpy as np
from jaxtyping import Float32

from jaxca.data.pretrained.matching import Vector, VectorFile, in_batches
from jaxca.errors import import_extra

MAGIC = (793712314).to_bytes(4, "little")


def read_fasttext(stream: IO[bytes]) -> VectorFile:
    """Read a `.bin` file that fastText wrote."""
    library = import_extra("gensim.models.fasttext", "gensim")
    with tempfile.TemporaryDirectory(prefix="jaxca-", ignore_cleanup_errors=True) as folder:
        # gensim reads the matrices straight from a file on disk, so it cannot be given a decompressing stream.
        copy = Path(folder, "model.bin")
        with copy.open("wb") as target:
            shutil.copyfileobj(stream, target)
        table = library.load_facebook_vectors(str(copy))
    return with_subwords(table.index_to_key, table.vectors_vocab, table.vectors_ngrams, table.min_n, table.max_n)


def with_subwords(
    keys: Sequence[str],
    whole_words: Float32[np.ndarray, "keys width"],
    ngrams: Float32[np.ndarray, "buckets width"],
    shortest: int,
    longest: int,
) -> VectorFile:
    """Give each word the mean of its n-grams' vectors and, if it is a key, its own."""
    hashes = import_extra("gensim.models.fasttext", "gensim").ft_ngram_hashes

    def subwords(word: str) -> Float32[np.ndarray, "ngrams width"]:
        return ngrams[hashes(word, shortest, longest, len(ngrams)) if len(ngrams) else []]

    def known(row: int) -> Vector:
        return np.vstack([whole_words[row], subwords(keys[row])]).mean(0)

    def unknown(word: str) -> Vector:
        found = subwords(word)
        return found.sum(0) / max(len(found), 1)

    return VectorFile(whole_words.shape[1], in_batches(keys, known), unknown if len(ngrams) else None)
