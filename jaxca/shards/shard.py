"""A finished shard of documents, as a view of its file."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Int64, UInt8

from jaxca.storage.files import ArrayFile

_LARGE = ("tokens", "labels", "variants", "words", "word_keys", "word_counts", "counted", "repeats")
"""Every process opens every shard, but reads these arrays only of those that it works on."""


@dataclass(frozen=True)
class Shard:
    """Document `i` is `tokens[offsets[i]:offsets[i + 1]]`, as in a `Corpus`."""

    file: ArrayFile

    def __len__(self) -> int:
        """The number of documents."""
        return len(self._arrays["offsets"]) - 1

    @property
    def size(self) -> int:
        """The number of word occurrences."""
        return len(self._arrays["tokens"])

    @property
    def lengths(self) -> Int64[np.ndarray, " documents"]:
        return np.diff(self._arrays["offsets"])

    @property
    def tags(self) -> UInt8[np.ndarray, " occurrences"] | None:
        """Parts of speech, where they were given or tagged."""
        return self._arrays.get("tags")

    def array(self, *path: str) -> np.ndarray:
        """Return one of the file's nested arrays."""
        node = self._arrays
        for name in path:
            node = node[name]
        return np.asarray(node)

    @cached_property
    def _arrays(self) -> dict[str, Any]:
        return self.file.lazy_arrays(*_LARGE)
