"""Pretrained word vectors: files that gensim reads, and sentence-transformers models."""

from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float32, Int64
from xopen import xopen

from jaxca.data.tokens import normalize
from jaxca.errors import JaxcaError, import_extra

_FASTTEXT = (793712314).to_bytes(4, "little")
_GENSIM_ENDINGS = {".kv", ".model", ".wordvectors", ".d2v", ".w2v", ".gensim"}


def pretrained_vectors(
    source: str, words: list[str], lowercase: bool
) -> tuple[Int64[np.ndarray, " found"], Float32[np.ndarray, "found width"]]:
    """The positions of the words that `source` knows, and their vectors."""
    path = Path(source)
    # Only a name that says so is fetched: a mistyped path must not turn into a download.
    if path.is_dir() or (not path.exists() and source.startswith(("hf:", "sentence-transformers/"))):
        return np.arange(len(words)), _encoded(source.removeprefix("hf:"), words)
    if not path.exists():
        raise JaxcaError(f"there is no vector file {source}. For a model on the Hugging Face hub, write hf:{source}.")
    known = _read(path)
    # Files list frequent words first, so of "The" and "the" the commoner one is kept.
    keys = {normalize(str(key), lowercase): key for key in reversed(known.index_to_key)}
    subwords = getattr(known, "bucket", 0) > 0  # fastText builds a vector for any word
    found = [number for number, word in enumerate(words) if word in keys or subwords]
    vectors = np.array([known[keys.get(words[i], words[i])] for i in found], np.float32).reshape(-1, known.vector_size)
    if not np.isfinite(vectors).all():
        raise JaxcaError(f"the vector file {path} is damaged: it holds values that are not finite.")
    return np.array(found, np.int64), vectors


def _read(path: Path) -> Any:
    from gensim.models import KeyedVectors, fasttext
    from gensim.utils import SaveLoad

    try:
        with xopen(path, "rb") as stream:
            head = stream.read(1 << 16)
        if head.startswith(_FASTTEXT):
            return fasttext.load_facebook_vectors(str(path))
        if _GENSIM_ENDINGS.intersection(path.suffixes):  # a pickle, so only where the name says that it is one
            model = SaveLoad.load(str(path))
            return getattr(model, "wv", model)
        if head.startswith(b"\x80"):
            raise ValueError("it is a pickle, which can run code. If gensim saved it and you trust it, name it *.kv")
        first, _, rest = head.removeprefix(b"\xef\xbb\xbf").partition(b"\n")
        header = len(first.split()) == 2 and all(field.isdigit() for field in first.split())
        binary = header and not all(32 <= byte < 127 for byte in rest.partition(b" ")[2][: int(first.split()[1])])
        encoding = "utf-8" if binary else "utf-8-sig"
        return KeyedVectors.load_word2vec_format(
            str(path), binary=binary, no_header=not header, encoding=encoding, unicode_errors="replace"
        )
    except Exception as error:  # gensim and pickle raise whatever the damage happens to cause
        raise JaxcaError(f"the vector file {path} is damaged, or of an unknown format: {error}.") from error


def _encoded(name: str, words: list[str]) -> Float32[np.ndarray, "words width"]:
    library = import_extra("sentence_transformers", "sentence-transformers")
    try:
        model = library.SentenceTransformer(name)
    except Exception as error:
        raise JaxcaError(f"cannot load the sentence-transformers model {name}: {error}") from error
    return np.asarray(model.encode(words, batch_size=512, show_progress_bar=False), np.float32)
