"""A fitted next-query model."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jaxca.config.topics import TopicSettings
from jaxca.data.read import Log
from jaxca.data.read.dates import DateOrder
from jaxca.data.text import rules
from jaxca.models.next_query import NetworkWeights
from jaxca.topics.labelling import Labeller
from jaxca.topics.memory import SlicedMemory
from jaxca.topics.network import Probabilities
from jaxca.topics.queries import Lexicon, Queries, encode_log
from jaxca.topics.slices import topic_counts
from jaxca.topics.successors import Successors, count_successors
from jaxca.topics.timeline import COUNTED_ROWS, POPULAR_BLOCKS, POPULATION_SPAN, Timeline
from jaxca.topics.typical import TypicalQuery, typical_queries


@dataclass(frozen=True)
class NextQueryModel:
    """Never changed in place, so a failed update leaves it as it was."""

    config: TopicSettings
    lexicon: Lexicon
    queries: Queries
    topics: Labeller
    sliced: SlicedMemory | None = None
    """The source's memory, where the settings ask for it."""
    successors: Successors = dataclasses.field(default_factory=dict)
    """The default memory."""
    typical: list[TypicalQuery] | None = None
    """None in a model from before there were any."""
    weights: NetworkWeights = dataclasses.field(default_factory=dict)
    history: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    rules: int = rules.CURRENT
    """The version of the tokenising rules."""
    date_order: DateOrder | None = None
    """The order of day, month and year that its logs have proved."""
    added_rows: int = 0
    forgotten_users: int = 0
    """How the rows differ from those of the log that the model was trained on."""

    @cached_property
    def timeline(self) -> Timeline:
        vectors = self.sliced.vectors(len(self.lexicon), self.config) if self.sliced else np.zeros((0, 0), np.float32)
        return Timeline(self.queries, self.topics, vectors, self.config)

    @cached_property
    def population(self) -> Probabilities:
        """The forecast for anyone: the shares of topics and of time buckets among the latest rows."""
        end = len(self.queries)
        config = self.config
        recent = self.queries.take(np.arange(max(end - POPULAR_BLOCKS[POPULATION_SPAN] * COUNTED_ROWS, 0), end))
        topics = topic_counts(recent.topic, config.topics) + 1
        times = np.bincount(recent.bucket(np.arange(len(recent)), config.buckets), minlength=config.buckets) + 1
        return topics[None] / topics.sum(), times[None] / times.sum()

    @cached_property
    def topic_words(self) -> list[list[str]]:
        return self.top_words(5)

    @cached_property
    def shown_queries(self) -> list[TypicalQuery]:
        return typical_queries(self.queries, self.topics, self.lexicon) if self.typical is None else self.typical

    @cached_property
    def topic_queries(self) -> list[list[str]]:
        texts: list[list[str]] = [[] for _ in range(self.config.topics)]
        for query in self.shown_queries:
            texts[query.topic].append(query.text)
        return texts

    def top_words(self, count: int) -> list[list[str]]:
        """Return the words that best name each topic."""
        return [[self.lexicon.tokens[token] for token in tokens] for tokens in self.topics.top_words(count)]

    def read(self, log: Log) -> tuple[Queries, Lexicon]:
        """Return a further log with this model's topics, and the lexicon grown to hold it."""
        queries, lexicon = encode_log(log, self.lexicon, self.rules)
        return self.topics.label(queries), lexicon

    def completed(self, **parts: Any) -> "NextQueryModel":
        """Return the model with successors counted from its rows, and with these parts, which no timeline reads."""
        config = self.config
        if config.memory == "successors":
            assert config.half_life is not None, "fitting sets it"
            parts["successors"] = count_successors(self.timeline.by_user, config.topics, config.half_life)
        model = dataclasses.replace(self, **parts)
        vars(model)["timeline"] = self.timeline
        return model
