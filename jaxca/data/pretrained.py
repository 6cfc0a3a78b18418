"""Pretrained word vectors: files that gensim reads, and sentence-transformers models."""

import sys
import traceback
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float32, Int64
from xopen import xopen

from jaxca.data.tokens import normalize
from jaxca.errors import JaxcaError, import_extra

_FASTTEXT = (793712314).to_bytes(4, "little")
_PICKLE = b"\x80"
_IN_NUMBERS = b"0123456789+-.eEnaifNAIF \t\r\n"
_GENSIM_ENDINGS = {".kv", ".model", ".wordvectors", ".d2v", ".w2v", ".gensim"}


def pretrained_vectors(
    source: str, words: list[str], lowercase: bool
) -> tuple[Int64[np.ndarray, " found"], Float32[np.ndarray, "found width"]]:
    """The positions of the words that `source` knows, and their vectors."""
    path = Path(source)
    if (path / "model.json").is_file():
        raise JaxcaError(f"{source} is a jaxca model. Give the file that `jaxca export {source} --words` writes.")
    # Only a name that says so is fetched: a mistyped path must not turn into a download.
    if path.is_dir() or (not path.exists() and source.startswith(("hf:", "sentence-transformers/"))):
        return np.arange(len(words)), _encoded(source.removeprefix("hf:"), words)
    if not path.exists():
        raise JaxcaError(f"there is no vector file {source}. A model on the Hugging Face hub is named hf:OWNER/NAME.")
    with warnings.catch_warnings(action="ignore", category=ResourceWarning):  # gensim leaves headerless files open
        known = _read(path)
    # Files list frequent words first, so of "The" and "the" the commoner one is kept.
    keys = {normalize(str(key), lowercase): key for key in reversed(known.key_to_index)}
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
        if head.startswith(_PICKLE):
            if not _GENSIM_ENDINGS.intersection(path.suffixes):
                raise ValueError(
                    "it is a pickle, which can run code. If gensim saved it and you trust it, name it *.kv"
                )
            model = SaveLoad.load(str(path))
            return model if isinstance(model, KeyedVectors) else model.wv
        first, _, rest = head.removeprefix(b"\xef\xbb\xbf").partition(b"\n")
        header = len(first.split()) == 2 and all(field.isdigit() for field in first.split())
        if not head.strip():
            raise ValueError("it is empty")
        # The first vector as text has at least two characters a value. As binary, it hardly ever looks like digits.
        binary = header and bool(rest.partition(b" ")[2][: 2 * int(first.split()[1])].translate(None, _IN_NUMBERS))
        encoding = "utf-8" if binary else "utf-8-sig"
        return KeyedVectors.load_word2vec_format(
            str(path), binary=binary, no_header=not header, encoding=encoding, unicode_errors="replace"
        )
    except Exception as error:  # gensim and pickle raise whatever the damage happens to cause
        traceback.clear_frames(error.__traceback__)  # they hold the open file and a half-read table
        raise JaxcaError(f"the vector file {path} is damaged, or of an unknown format: {error}.") from error


def _encoded(name: str, words: list[str]) -> Float32[np.ndarray, "words width"]:
    library = import_extra("sentence_transformers", "sentence-transformers")
    logging = import_extra("transformers.utils.logging", "sentence-transformers")
    bars = logging.is_progress_bar_enabled()
    if not sys.stderr.isatty():  # transformers draws them into logs too
        logging.disable_progress_bar()
    try:
        model = library.SentenceTransformer(name, local_files_only=Path(name).is_dir())
    except Exception as error:
        raise JaxcaError(f"cannot load the sentence-transformers model {name}: {error}") from error
    finally:
        if bars:
            logging.enable_progress_bar()
    return np.asarray(model.encode(words, batch_size=512, show_progress_bar=False), np.float32)
