"""The weights of a taught model's network, for texts of any length. They are computed in NumPy."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxca.data.bags import Bags
from jaxca.data.corpus import Corpus
from jaxca.embed.table import Lookup
from jaxca.embed.weighting import Occurrences
from jaxca.models.occurrence_weights import Params, hidden_features, log_weights

PASSAGE = 128
"""The most words that the network reads at once."""
SLOTS = 4096


@dataclass(frozen=True)
class WeightNetwork:
    """A network that reads the table's own vectors, and so holds nothing that is tied to the vocabulary."""

    params: Params

    def measure(self, corpus: Corpus, prior: Occurrences, lookup: Lookup, activity: bool = False) -> Occurrences:
        """Return the factor on each occurrence's prior, or with `activity` the length of its hidden features."""
        passages = Bags(corpus.tokens, corpus.passages(PASSAGE)[0].offsets, prior)
        weights = np.append(prior, np.float32(0))  # for padding, whose place is -1
        result = np.empty(len(weights), np.float32)
        for _, places in passages.by_length(SLOTS):
            rows = lookup(corpus.tokens[places])
            if activity:
                result[places] = np.linalg.norm(hidden_features(self.params, rows, weights[places]), axis=-1)
            else:
                result[places] = np.exp(log_weights(self.params, rows, weights[places]))
        return result[:-1]

    def stored(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the constants and the arrays."""
        return {}, self.params
