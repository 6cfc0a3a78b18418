"""Documents as numbered words: from their texts or, for a model that keeps none, from its index."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from jaxca.data.corpus import Corpus, offsets_of
from jaxca.data.read import Documents
from jaxca.data.text.reader import TextReader
from jaxca.data.text.tokens import Tokenizer
from jaxca.data.text.vocabulary import find_keys
from jaxca.runtime.progress import Progress

if TYPE_CHECKING:  # finding the copies in a corpus loads nothing of a model
    from jaxca.embed.encoder import Encoder
    from jaxca.search.postings import Postings


def written_words(reader: TextReader, blocks: Iterable[Documents]) -> tuple[Corpus, list[str]]:
    """Return the documents as word ids, and the words."""
    tokenizer, parts = Tokenizer(reader.rules), [Corpus(np.empty(0, np.int32), np.zeros(1, np.int64))]
    with Progress.current().stage("reading", 0) as stage:
        for part, _ in dataclasses.replace(reader, tags=False).read(blocks, tokenizer):
            parts.append(part)
            stage.advance(len(part.tokens))
    tokens, lengths = (np.concatenate([getattr(part, name) for part in parts]) for name in ("tokens", "lengths"))
    return Corpus(tokens, offsets_of(lengths)), tokenizer.words


def indexed_words(encoder: "Encoder", indexes: Sequence["Postings"]) -> tuple[Corpus, list[str]]:
    """Return the documents of these indexes as sorted word ids, and the words. One with no row is spelt ''."""
    from jaxca.estimators.document_model import word_keys

    keys, ids = np.unique(np.concatenate([index.entry_keys().joined() for index in indexes]), return_inverse=True)
    starts = offsets_of(np.array([len(index.lengths) for index in indexes]))
    documents = np.concatenate([index.documents + start for index, start in zip(indexes, starts, strict=False)])
    repeats = np.concatenate([index.counts for index in indexes]).clip(1)
    packed = np.sort((documents.astype(np.int64) << 32 | ids).repeat(repeats))
    corpus = Corpus(packed.astype(np.int32), offsets_of(np.bincount(packed >> 32, minlength=starts[-1])))
    words, known = [""] * len(keys), encoder.vocabulary.words
    for word, place in zip(known, find_keys(keys, word_keys(encoder.reader, known).joined()).tolist(), strict=True):
        if place >= 0:
            words[place] = word
    return corpus, words
