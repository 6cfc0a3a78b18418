"""Parts of speech, and stanza as a tagger and tokeniser."""

import functools
import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import UInt8

from jaxca.errors import JaxcaError, import_extra

TAGS = "_ ADJ ADP ADV AUX CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB X".split()  # noqa: SIM905
"""The universal tags. Stored models refer to them by position."""
UNTAGGED = 0

_NUMBERS = {tag: number for number, tag in enumerate(TAGS)}
_SENTENCE = 200
"""The tagger reads at most this many words at a time."""


def tag_numbers(tags: Iterable[Iterable[str]]) -> UInt8[np.ndarray, " occurrences"]:
    return np.fromiter((_NUMBERS.get(tag, UNTAGGED) for tag in itertools.chain.from_iterable(tags)), np.uint8)


class Stanza(NamedTuple):
    """stanza's models for one language. Nothing is downloaded unless `download` is set."""

    language: str
    folder: str | None
    download: bool

    def tokenize(self, texts: Sequence[str]) -> list[list[str]]:
        documents = _pipeline(self, tagging=False).bulk_process(list(texts)) if texts else []
        return [[word.text for word in document.iter_words()] for document in documents]

    def tag(self, documents: Sequence[Sequence[str]]) -> UInt8[np.ndarray, " occurrences"]:
        """The tags of all words, end to end."""
        sentences = [list(words[i : i + _SENTENCE]) for words in documents for i in range(0, len(words), _SENTENCE)]
        tagged = _pipeline(self, tagging=True)(sentences).sentences if sentences else []
        return tag_numbers((word.upos for word in sentence.words) for sentence in tagged)


@functools.lru_cache(4)
def _pipeline(models: Stanza, tagging: bool) -> Any:
    stanza = import_extra("stanza", "stanza")
    folder = Path(models.folder or stanza.resources.common.DEFAULT_MODEL_DIR).expanduser()
    try:
        return stanza.Pipeline(
            models.language,
            dir=str(folder),
            processors="tokenize,pos" if tagging else "tokenize",
            tokenize_pretokenized=tagging,
            download_method=stanza.DownloadMethod.REUSE_RESOURCES if models.download else None,
            logging_level="ERROR",
        )
    except Exception as error:  # stanza has a different exception for each missing or damaged file
        raise JaxcaError(
            f"cannot load stanza's {'tagger' if tagging else 'tokeniser'} for '{models.language}' from {folder}: "
            f"{error}. Name a model folder with --set stanza_dir=FOLDER, or fetch one with --set stanza_download=true."
        ) from error
