"""Pretrained word vectors: word2vec, GloVe, fastText and gensim files, and sentence-transformers models."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np
from jaxtyping import Float32, Int64
from xopen import xopen

from jaxca.data.pretrained import fasttext, pickles
from jaxca.data.pretrained.encoders import encode_words
from jaxca.data.pretrained.matching import Tokenize, VectorFile, match_words
from jaxca.data.pretrained.word2vec import read_word2vec
from jaxca.data.read.folders import is_model_folder
from jaxca.data.urls import display_name, local_copy
from jaxca.errors import JaxcaError

__all__ = ["Tokenize", "pretrained_vectors"]


def pretrained_vectors(
    source: str, words: list[str], tokenize: Tokenize
) -> tuple[Int64[np.ndarray, " found"], Float32[np.ndarray, "found width"]]:
    """Return the positions of the words that `source` has vectors for, and those vectors.

    `tokenize` gives the model's own words for each item of a list: it cuts a string, and only normalises a token list.
    """
    name = display_name(source)
    with local_copy(source) as path:
        if is_model_folder(path):
            raise JaxcaError(f"{name} is a jaxca model. Give the file that `jaxca export {name} --words` writes.")
        if path.is_dir():
            return np.arange(len(words)), encode_words(str(path), words)
        # Only a name that says so is fetched: a mistyped path must not turn into a download.
        if not path.exists() and source.startswith(("hf:", "sentence-transformers/")):
            return np.arange(len(words)), encode_words(source.removeprefix("hf:"), words)
        if not path.exists():
            raise JaxcaError(f"there is no vector file {name}. A model on the Hugging Face hub is named hf:OWNER/NAME.")
        try:
            with _unpacked(path, name) as stream:
                head = stream.read(4)
            with _unpacked(path, name) as stream:
                found, vectors = match_words(_read(stream, head, source), words, tokenize)
        except JaxcaError:
            raise
        except Exception as error:  # decompressors, gensim and pickle raise whatever the damage happens to cause
            raise JaxcaError(f"the vector file {name} is damaged, or of an unknown format: {error}.") from error
    if not np.isfinite(vectors).all():
        raise JaxcaError(f"the vector file {name} is damaged: it holds values that are not finite.")
    if _look_untrained(vectors):
        raise JaxcaError(
            f"{name} holds the random word vectors that gensim starts from. Train them first: "
            "a Doc2Vec with dm=0 does so only with dbow_words=1."
        )
    return found, vectors


def _read(stream: IO[bytes], head: bytes, source: str) -> VectorFile:
    """Choose the format by a file's first bytes, never by its name."""
    if head == fasttext.MAGIC:
        return fasttext.read_fasttext(stream)
    if head.startswith(pickles.MAGIC):
        return pickles.read_gensim(stream, source)
    return read_word2vec(stream)


@contextmanager
def _unpacked(path: Path, name: str) -> Iterator[IO[bytes]]:
    """Open a file that may be compressed, or the one vector file in a zip archive."""
    with xopen(path, "rb", threads=0) as stream:
        if stream.peek(4)[:4] != b"PK\x03\x04":  # type: ignore[attr-defined]
            yield stream
            return
    with zipfile.ZipFile(path) as archive:
        members = [member.filename for member in archive.infolist() if not member.is_dir()]
        notes = (".", "readme", "license", "licence", "meta.json")
        members = [member for member in members if not PurePosixPath(member).name.lower().startswith(notes)]
        if len(members) != 1:
            raise JaxcaError(f"{name} holds {len(members)} files ({', '.join(members[:6])}). Unpack the one to use.")
        with archive.open(members[0]) as member:
            yield member


def _look_untrained(vectors: Float32[np.ndarray, "words width"]) -> bool:
    """Tell whether these are gensim's starting values: uniform multiples of 2⁻²³ within ±1, divided by the width.

    Any training at all moves values off that grid, which float32 is fine enough to show for the small ones.
    """
    scaled = np.abs(vectors[:1000].astype(np.float64)) * vectors.shape[1]
    steps = np.unique(scaled[scaled < 1 / 16]) * 2**23
    uniform = len(steps) >= 6 and scaled.max() <= 1.0001 and abs(scaled.mean() - 0.5) < 0.1
    return bool(uniform and np.abs(steps - steps.round()).max() < 0.05)
