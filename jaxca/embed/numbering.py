"""Tokenising a corpus in several processes at once, with the word ids that one process would have given."""

import itertools
import json
import secrets
from collections import defaultdict
from typing import Any

import numpy as np
from jaxtyping import Int32, UInt8

from jaxca.config.embed import EmbedConfig
from jaxca.data.read import Documents
from jaxca.data.tokens import Tokenizer
from jaxca.embed.ingest import ingest, tokenizer_for


class Reader:
    """Tokenises some of the blocks with ids of its own. Its results are arrays, so that they can travel."""

    def __init__(self, config: EmbedConfig) -> None:
        self._config, self._reported = config, 0
        self._tokenizer: Tokenizer | None = None

    def __call__(self, documents: Documents) -> tuple[np.ndarray, ...]:
        """This reader's name and its new words; the tokens, lengths and tags; and whether stanza gave the tags."""
        if self._tokenizer is None:  # made where it is used, since each copy of a reader needs its own
            self._tokenizer, self._name = tokenizer_for(self._config), np.array(secrets.randbits(63))
        corpus, tags = ingest(self._config, self._tokenizer, documents, tagger=True)
        new = self._tokenizer.words[self._reported :]
        self._reported += len(new)
        tagged = np.array(tags is not None and documents.tags is None)
        tags = np.empty(0, np.uint8) if tags is None else tags
        return self._name, packed(new), corpus.tokens, corpus.lengths, tags, tagged


class Numbering:
    """Ids in order of first appearance in the whole corpus, given the readers' results in the order of the blocks."""

    def __init__(self) -> None:
        self.ids: dict[str, int] = defaultdict(itertools.count().__next__)
        self._readers: dict[int, Int32[np.ndarray, " words"]] = defaultdict(lambda: np.empty(0, np.int32))

    def __call__(self, name: np.ndarray, new: np.ndarray, tokens: Int32[np.ndarray, " n"]) -> Int32[np.ndarray, " n"]:
        added = np.fromiter(map(self.ids.__getitem__, unpacked(new)), np.int32)
        ids = self._readers[int(name)] = np.concatenate([self._readers[int(name)], added])
        return ids[tokens]


def packed(values: Any) -> UInt8[np.ndarray, " bytes"]:
    return np.frombuffer(json.dumps(values).encode(), np.uint8)


def unpacked(array: UInt8[np.ndarray, " bytes"]) -> Any:
    return json.loads(array.tobytes())
