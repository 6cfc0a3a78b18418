"""A corpus, read once and made ready for training."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from jaxca import progress
from jaxca.config.embed import EmbedConfig
from jaxca.data.corpus import Corpus, offsets_of
from jaxca.data.read import Documents
from jaxca.data.spool import Spool
from jaxca.data.vocabulary import Encoded, Vocabulary
from jaxca.embed.ingest import ingest, tokenizer_for
from jaxca.errors import JaxcaError


@dataclass(frozen=True)
class TrainingSet:
    vocabulary: Vocabulary
    encoded: Encoded
    tagger: bool
    """Whether stanza supplied any of the tags."""
    fingerprint: str
    """Of the words in their order, however the files spelt them."""

    @classmethod
    def read(cls, config: EmbedConfig, blocks: Iterable[Documents]) -> "TrainingSet":
        tokenizer, tagger = tokenizer_for(config), False
        tokens, lengths, tags = Spool(np.int32), Spool(np.int64), Spool(np.uint8)
        with progress.stage("reading", 0) as stage:
            for documents in blocks:
                corpus, tagged = ingest(config, tokenizer, documents, tagger=True)
                tokens.append(corpus.tokens)
                lengths.append(corpus.lengths)
                if tagged is not None:
                    tags.append(tagged)
                    tagger |= documents.tags is None
                stage.advance(len(corpus.tokens))
        corpus, all_tags = Corpus(tokens.finish(), offsets_of(lengths.finish())), tags.finish()
        if not len(corpus.tokens):
            raise JaxcaError(f"the corpus is empty: its {len(corpus):,} documents hold no words.")
        vocabulary, encoded = Vocabulary.build(
            tokenizer.words, corpus, all_tags if len(all_tags) else None, config.min_count, config.max_vocab_size
        )
        if not len(vocabulary):
            raise JaxcaError(f"no word occurs min_count={config.min_count} times. Lower it, or add documents.")
        digest = hashlib.sha256(json.dumps(tokenizer.words).encode())
        for array in (corpus.tokens, corpus.offsets):
            digest.update(array.data)
        return cls(vocabulary, encoded, tagger, digest.hexdigest()[:32])

    @property
    def typical_length(self) -> float:
        """The median length of the documents that have words."""
        lengths = self.encoded.corpus.lengths
        return float(np.median(lengths[lengths > 0]))
