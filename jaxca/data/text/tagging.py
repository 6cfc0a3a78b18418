"""Parts of speech, and stanza as a tagger and tokeniser."""

import functools
import itertools
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import UInt8

from jaxca.data.text.cuts import PlacedWords
from jaxca.data.text.rules import compiled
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

    def tokenize(self, texts: Sequence[str], punctuation: bool = True) -> list[PlacedWords]:
        documents = _pipeline(self, tagging=False).bulk_process(list(texts)) if texts else []
        return [_placed_words(document, punctuation) for document in documents]

    def tag(self, documents: Sequence[Sequence[str]]) -> UInt8[np.ndarray, " occurrences"]:
        """Return the tags of all words, end to end."""
        pieces = (words[i : i + _SENTENCE] for words in documents for i in range(0, len(words), _SENTENCE))
        sentences = [[word or "_" for word in piece] for piece in pieces]  # stanza refuses an empty word
        tagged = _pipeline(self, tagging=True)(sentences).sentences if sentences else []
        return tag_numbers((word.upos for word in sentence.words) for sentence in tagged)


def _placed_words(document: Any, punctuation: bool) -> PlacedWords:
    """Return a document's words. Those that are written as one, as `zu dem` in `zum`, share their place."""
    words = []
    spans = []
    for word in document.iter_words():
        written = _as_written(word, document.text)
        if punctuation or not compiled(r"\p{P}+").fullmatch(written):
            place = word.parent if word.start_char is None else word
            words.append(written)
            spans.append((place.start_char, place.end_char))
    return PlacedWords(words, spans)


def _as_written(word: Any, text: str) -> str:
    """Return a word's text. stanza has one placeholder for all very long words, which would make them alike."""
    return str(text[word.parent.start_char : word.parent.end_char] if word.text == "<UNK>" else word.text)


@functools.lru_cache(4)
def _pipeline(models: Stanza, tagging: bool) -> Any:
    stanza = import_extra("stanza", "stanza")
    # The variable is stanza's own. It wins, so that a model can be used where its stored folder does not exist.
    folder = Path(
        os.environ.get("STANZA_RESOURCES_DIR") or models.folder or stanza.resources.common.DEFAULT_MODEL_DIR
    ).expanduser()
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
            f"that model is missing or damaged ({str(error).rstrip('.')}). "
            "Train with --set stanza_dir=FOLDER, or with --set stanza_download=true to fetch one. "
            "For a trained model, name the folder in the environment variable STANZA_RESOURCES_DIR."
        ) from error
