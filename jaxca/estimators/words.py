"""Documents as numbered words: from their texts or, for a model that keeps none, from its index."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from jaxca.data.corpus import Corpus, offsets_of
from jaxca.data.read import Documents
from jaxca.data.text.reader import TextReader
from jaxca.data.text.tokens import WordNumbers
from jaxca.data.text.vocabulary import find_keys
from jaxca.runtime.progress import Progress

if TYPE_CHECKING:  # finding the copies in a corpus loads nothing of a model
    from jaxca.embed.encoder import Encoder
    from jaxca.search.postings import Postings


def written_words(reader: TextReader, blocks: Iterable[Documents]) -> tuple[Corpus, list[str]]:
    """Return the documents as word ids, and the words."""
    numbers = WordNumbers()
    parts = []
    with Progress.current().stage("reading", 0) as stage:
        for block, _ in dataclasses.replace(reader, tags=False).read(blocks):
            parts.append(numbers.add(block))
            stage.advance(len(block.tokens))
    return Corpus.concatenated(parts), numbers.words


def indexed_words(encoder: "Encoder", indexes: Sequence["Postings"]) -> tuple[Corpus, list[str]]:
    """Return the documents of these indexes as sorted word ids, and the words. One with no row is spelt ''."""
    from jaxca.search.postings import Postings, WordKeys

    index = Postings.join(indexes)
    is_word = ~index.is_variant()
    keys, ids = np.unique(index.entry_keys().joined()[is_word], return_inverse=True)
    packed = index.documents[is_word].astype(np.int64) << 32 | ids
    packed = np.sort(packed.repeat(index.counts[is_word].clip(1)))
    corpus = Corpus(packed.astype(np.int32), offsets_of(np.bincount(packed >> 32, minlength=len(index.lengths))))
    known = encoder.vocabulary.words
    places = find_keys(keys, WordKeys.of(known, encoder.reader.search_terms(known)).joined())
    words = [""] * len(keys)
    for word, place in zip(known, places.tolist(), strict=True):
        if place >= 0:
            words[place] = word
    return corpus, words
