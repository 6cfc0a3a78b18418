"""The words of a model's documents as its index holds them, which needs no texts."""

from collections.abc import Sequence

import numpy as np

from jaxca.data.corpus import Corpus, offsets_of
from jaxca.data.text.vocabulary import find_keys
from jaxca.embed.encoder import Encoder
from jaxca.estimators.document_model import word_keys
from jaxca.search.postings import Postings


def indexed_words(encoder: Encoder, indexes: Sequence[Postings]) -> tuple[Corpus, list[str]]:
    """Return the documents of these indexes as sorted word ids, and the words. One with no row is spelt ''."""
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
