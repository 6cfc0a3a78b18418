"""A corpus, read once and made ready for training."""

import dataclasses
import hashlib
import itertools
import json
import os
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from jaxca import progress
from jaxca.config.embed import EmbedConfig
from jaxca.data import workers
from jaxca.data.corpus import Corpus, offsets_of
from jaxca.data.read import Documents
from jaxca.data.spool import Spool, pieces
from jaxca.data.vocabulary import Encoded, Vocabulary
from jaxca.embed.numbering import Numbering, Reader, packed, unpacked
from jaxca.errors import JaxcaError
from jaxca.train import checkpoints, processes, stages

SERIAL_BLOCKS = 32
"""A corpus of fewer blocks is tokenised before workers could pay for their start."""
_READING = ("lowercase", "punctuation", "min_count", "max_vocab_size", "tokenizer", "language", "stanza_dir")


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
        numbering, tagger = Numbering(), False
        tokens, lengths, tags = Spool(np.int32), Spool(np.int64), Spool(np.uint8)
        with progress.stage("reading", 0) as stage:
            for reader, new_words, own_tokens, own_lengths, own_tags, tagged in _tokenised(config, iter(blocks)):
                tokens.append(numbering(reader, new_words, own_tokens))
                lengths.append(own_lengths)
                tags.append(own_tags)
                tagger |= bool(tagged)
                stage.advance(len(own_tokens))
        words, all_tags = list(numbering.ids), tags.finish()
        corpus = Corpus(tokens.finish(), offsets_of(lengths.finish()))
        if not len(corpus.tokens):
            raise JaxcaError(f"the corpus is empty: no document holds a word (documents read: {len(corpus):,}).")
        vocabulary, encoded = Vocabulary.build(
            words, corpus, all_tags if len(all_tags) else None, config.min_count, config.max_vocab_size
        )
        if not len(vocabulary):
            raise JaxcaError(f"no word occurs min_count={config.min_count} times. Lower it, or add documents.")
        digest = hashlib.sha256(json.dumps(words).encode())
        for array in itertools.chain(pieces(corpus.tokens), [corpus.offsets]):
            digest.update(array.data)
        return cls(vocabulary, encoded, tagger, digest.hexdigest()[:32])

    @classmethod
    def reusing(
        cls, config: EmbedConfig, blocks: Iterable[Documents], source: Any, columns: dict[str, Any], cache: Path | None
    ) -> "TrainingSet":
        """`read`, or what it gave before, if `source` names files that have not changed. `blocks` are always drawn."""
        if not (files := _versions(source)):
            return cls.read(config, blocks)

        def identity() -> list[Any]:
            settings = [getattr(config, name) for name in _READING], config.contextual and config.substitutes == "pos"
            return [metadata.version("jaxca"), files, repr(sorted(columns.items())), settings]

        with checkpoints.run(lambda: [*identity(), dataclasses.asdict(config) | {"device": None}]):
            cached = cache and cache / f"corpus-{checkpoints.key(*identity())}"
            arrays = stages.remembered("corpus", lambda: cls.read(config, blocks)._arrays(), cached=cached)
        deque(blocks, 0)
        words, unseen, documents, tagger, fingerprint = unpacked(arrays["about"])
        encoded = Encoded(Corpus(arrays["tokens"], arrays["offsets"]), len(words), unseen, arrays.get("tags"))
        return cls(Vocabulary(words, arrays["counts"], arrays["frequencies"], documents), encoded, tagger, fingerprint)

    def _arrays(self) -> dict[str, np.ndarray]:
        vocabulary, encoded = self.vocabulary, self.encoded
        about = [vocabulary.words, encoded.unseen, vocabulary.documents, self.tagger, self.fingerprint]
        arrays = {"about": packed(about), "counts": vocabulary.counts, "frequencies": vocabulary.frequencies}
        arrays |= {"tokens": encoded.corpus.tokens, "offsets": encoded.corpus.offsets}
        return arrays if encoded.tags is None else arrays | {"tags": encoded.tags}

    @property
    def typical_length(self) -> float:
        """The median length of the documents that have words."""
        lengths = self.encoded.corpus.lengths
        return float(np.median(lengths[lengths > 0]))


def _tokenised(config: EmbedConfig, blocks: Iterator[Documents]) -> Iterator[tuple[np.ndarray, ...]]:
    stanza = config.tokenizer == "stanza" or config.substitutes == "pos"  # which uses every core by itself
    if processes.count() > 1 or stanza or workers.usable_cores() == 1:
        return processes.shared(Reader(config), blocks)
    first = map(Reader(config), itertools.islice(blocks, SERIAL_BLOCKS))
    return itertools.chain(first, workers.parallel(Reader(config), blocks, workers.usable_cores()))


def _versions(source: Any) -> list[tuple[str, int, int, int]]:
    """Each file's path, size and times of change. Nothing where any of the source is not a file, such as a pipe."""
    versions = []
    for name in source if isinstance(source, list | tuple) else [source]:
        if not isinstance(name, os.PathLike) or str(name) == "-" or not (Path(name).is_file() or Path(name).is_dir()):
            return []
        for file in filter(Path.is_file, [Path(name), *sorted(Path(name).rglob("*"))]):
            status = file.stat()
            versions.append((str(file.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return versions
