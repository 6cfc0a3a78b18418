"""From the reader's documents to word ids, with parts of speech where the settings call for them."""

import itertools

import numpy as np
import regex
from jaxtyping import UInt8

from jaxca.config.embed import EmbedConfig
from jaxca.data.corpus import Corpus
from jaxca.data.read import Documents
from jaxca.data.tagging import Stanza, tag_numbers
from jaxca.data.tokens import Tokenizer

_PUNCTUATION = regex.compile(r"\p{P}+").fullmatch


def tokenizer_for(config: EmbedConfig) -> Tokenizer:
    return Tokenizer(config.lowercase, config.punctuation)


def ingest(
    config: EmbedConfig, tokenizer: Tokenizer, documents: Documents, tagger: bool
) -> tuple[Corpus, UInt8[np.ndarray, " occurrences"] | None]:
    """Tags come from the documents if they have them, or else from stanza if `tagger` is set."""
    texts, stanza = documents.texts, Stanza(config.language, config.stanza_dir, config.stanza_download)
    if config.tokenizer == "stanza":
        cut = iter(stanza.tokenize([text for text in texts if isinstance(text, str)]))
        if not config.punctuation:
            cut = ([word for word in words if not _PUNCTUATION(word)] for words in cut)
        texts = [next(cut) if isinstance(text, str) else text for text in texts]
    corpus = tokenizer.encode(texts)
    if not (config.contextual and config.substitutes == "pos"):
        return corpus, None
    if documents.tags is not None:
        return corpus, tag_numbers(documents.tags)
    if not tagger:
        return corpus, None
    # A tagger does better with the letter case as written.
    cased = Tokenizer(False, config.punctuation)
    as_written = cased.encode(texts)
    if not np.array_equal(as_written.offsets, corpus.offsets):
        cased, as_written = tokenizer, corpus
    return corpus, stanza.tag(spelled_out(cased.words, as_written))


def spelled_out(words: list[str], corpus: Corpus) -> list[list[str]]:
    tokens = [words[token] for token in corpus.tokens.tolist()]
    return [tokens[start:stop] for start, stop in itertools.pairwise(corpus.offsets.tolist())]
