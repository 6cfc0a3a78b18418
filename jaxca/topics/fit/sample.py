"""The rows that topics are learnt from, and the share of them that a topic may have."""

import numpy as np

from jaxca.config.topics import TopicSettings
from jaxca.data.corpus import ranges
from jaxca.errors import JaxcaError
from jaxca.topics.queries import Queries, RowNumbers

SAMPLED_TOGETHER = 16
LARGEST_TOPIC = 3.0
SMALLEST_TOPIC = 0.1
"""The bounds of a topic's size, as multiples of an even share of the rows."""


def sample_in_runs(queries: Queries, most: int, draw: np.random.Generator) -> RowNumbers:
    """Draw about `most` rows, ordered by user and time. They come in runs, which keeps neighbours together."""
    order = np.argsort(queries.users, kind="stable")
    starts = np.sort(draw.permutation(np.arange(0, len(order), SAMPLED_TOGETHER))[: -(-most // SAMPLED_TOGETHER)])
    return order[ranges(starts, np.minimum(SAMPLED_TOGETHER, len(order) - starts))]


def require_words(words: int, rows: int, config: TopicSettings) -> None:
    """Refuse a sample with fewer words than topics."""
    if words < config.topics:
        raise JaxcaError(
            f"the log is too small to learn {config.topics} topics from: only {words} words, numbers and function "
            f"words aside, occur at least {config.min_count} times in its {rows:,} training rows. Give more rows, or "
            "lower --topics."
        )
