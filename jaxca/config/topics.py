"""The settings of the next-query-topic system. `docs/topics.md` explains them."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

from jaxca.config.settings import Device, Settings, check_names, setting
from jaxca.errors import JaxcaError

OF_LDA = ("lda_passes", "lda_queries", "lda_words")
OF_SKIPGRAM = ("skipgram_epochs", "skipgram_queries", "window", "recency", "persistence", "align")
OF_SUCCESSORS = ("half_life",)
_FOR_TOPIC_WEIGHTS = {"units": 128, "dropout": 0.5, "learning_rate": 2.5e-3, "examples": 100_000}
"""The defaults of a network in which each topic has weights of its own, which take more examples to learn."""


@dataclass(frozen=True)
class TopicSettings(Settings):
    seed: int = setting(0, low=0, high=2**32 - 1)
    device: Device = "auto"

    # The log.
    user_column: str = "user"
    time_column: str = "time"
    text_column: str = "text"
    timezone: str | None = None
    """Of times that carry no offset; UTC when unset."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    encoding: str | None = None
    buckets: int = setting(6, low=2, high=48)
    """Equal parts of the local day."""
    slice_days: float | None = setting(None, low=1 / 1440, high=36_500)
    """Follows from the log's span when unset."""

    # Topics.
    topics: int = setting(50, low=2, high=2000)
    topic_model: Literal["vectors", "lda"] = setting("vectors", automatic=True)
    min_count: int = setting(3, low=1)
    """For the topics alone: the memory discards no word."""
    vector_size: int | None = setting(None, low=2, high=4096)
    """When unset, 64 for the topics, or 128 with a teacher, and 300 for skip-gram."""
    lda_passes: int = setting(2, low=1, automatic=True)
    lda_queries: int = setting(200_000, low=100, automatic=True)
    """LDA learns from a sample of at most this many queries."""
    lda_words: int = setting(50_000, low=2, automatic=True)

    # The memory.
    memory: Literal["successors", "dynamic", "static", "zero"] = setting("successors", automatic=True)
    half_life: int | None = setting(None, low=10_000)
    """Of the successors' counts, in rows. Follows from the log's size when unset."""
    skipgram_epochs: int = setting(3, low=1, automatic=True)
    skipgram_queries: int = setting(500_000, low=1, automatic=True)
    """A log with more queries than this gets fewer epochs, down to one."""
    window: int = setting(8, low=1, high=100, automatic=True)
    recency: bool = setting(True, automatic=True)
    persistence: Literal["mean", "decay", "none"] = setting("mean", automatic=True)
    align: bool = setting(True, automatic=True)

    # The network.
    network: Literal["bilstm", "logistic"] = "bilstm"
    further_inputs: bool = True
    topic_weights: bool = setting(False, automatic=True)
    """Whether each topic has weights of its own. Otherwise one scorer serves all, and gets more inputs."""
    steps: int = setting(4, low=1, high=32)
    """How many of a user's last queries the BiLSTM reads."""
    units: int = setting(16, low=2, high=8192, automatic=True)
    """Of each layer: half of them a direction."""
    dropout: float = setting(0.0, low=0, high=0.95, automatic=True)
    epochs: int | None = setting(None, low=1)
    """When unset, 3, and up to 6 for a small log."""
    examples: int = setting(50_000, low=1, automatic=True)
    """An epoch is a fresh sample of at most this many."""
    batch_size: int | None = setting(None, low=1)
    """When unset, 256, and down to 32 for a small log."""
    lanes: int = setting(0, low=0, high=4096, automatic=True)
    """Copies of the network that train side by side and are averaged now and then. 0 chooses by `examples`."""
    learning_rate: float = setting(1e-3, low=0, automatic=True)
    update_rate: float = setting(2e-4, low=0)
    """The learning rate of fine-tuning."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.units % 2:
            raise JaxcaError(f"units must be even, half of them for each direction, not {self.units}.")
        if not self.recency and self.persistence == "none":
            raise JaxcaError("the memory needs recency or persistence to weigh its slices. Turn one of them on.")
        if self.network == "logistic" and not self.further_inputs:
            raise JaxcaError("the logistic network reads nothing but the further inputs. Turn further_inputs on.")
        if not self.further_inputs and self.memory == "successors":
            raise JaxcaError("without further inputs the BiLSTM reads only word vectors. Choose memory='dynamic'.")
        if not (self.further_inputs or self.topic_weights):
            raise JaxcaError("without further inputs a shared scorer has nothing to score. Leave topic_weights out.")

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """Build the settings from keywords. One that only LDA or only skip-gram has selects that."""
        defaults = cls.defaults()
        check_names(values, defaults)
        given = {key: value for key, value in values.items() if value is not None or defaults[key] is not None}
        plain = not given.get("further_inputs", True)
        implied: dict[str, Any] = {}
        if given.keys() & OF_LDA:
            implied["topic_model"] = "lda"
        if plain or given.keys() & OF_SKIPGRAM:
            implied["memory"] = "dynamic"
        # Word vectors say nothing of a topic but through that topic's own weights.
        if given.get("topic_weights", plain or (implied | given).get("memory") in ("dynamic", "static")):
            implied |= {"topic_weights": True} | _FOR_TOPIC_WEIGHTS
        settings = cls(**implied | given)
        foreign = [name for name in settings._foreign() if name in given]
        if foreign:
            name = foreign[0]
            choice = "topic_model" if name in OF_LDA else "memory"
            raise JaxcaError(f"{choice}={getattr(settings, choice)!r} has no setting '{name}'. Leave one of them out.")
        return settings

    def flat(self) -> dict[str, Any]:
        """Return keywords that give these settings again, with None for those of the methods that are not in use."""
        return dataclasses.asdict(self) | dict.fromkeys(self._foreign())

    @property
    def by_skipgram(self) -> bool:
        """Whether the memory holds word vectors."""
        return self.memory in ("dynamic", "static")

    def _foreign(self) -> tuple[str, ...]:
        """Return the settings of the methods that were not chosen. A zeroed memory can stand in for any."""
        foreign: tuple[str, ...] = ()
        if self.by_skipgram:
            foreign += OF_SUCCESSORS
        if self.memory == "successors":
            foreign += OF_SKIPGRAM
        if self.topic_model == "vectors":
            foreign += OF_LDA
        return foreign
