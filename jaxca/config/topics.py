"""The settings of the next-query-topic system."""

from dataclasses import dataclass
from typing import Literal

from jaxca.config.settings import Device, Settings, setting
from jaxca.errors import JaxcaError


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
    buckets: int = setting(6, low=2, high=48)
    """Equal parts of the local day."""

    # Topics.
    topics: int = setting(50, low=2, high=2000)
    lda_passes: int = setting(2, low=1)
    lda_queries: int = setting(200_000, low=100)
    """LDA learns from a sample of at most this many queries."""
    lda_words: int = setting(50_000, low=2)
    min_count: int = setting(3, low=1)
    """For LDA alone: the memory discards no word."""

    # The dynamic memory.
    memory: Literal["dynamic", "static", "zero"] = "dynamic"
    slice_days: float | None = setting(None, low=1 / 1440, high=36_500)
    """Follows from the log's span when unset."""
    vector_size: int = setting(300, low=2, high=4096)
    skipgram_epochs: int = setting(3, low=1)
    skipgram_queries: int = setting(500_000, low=1)
    """A log with more queries than this gets fewer epochs, down to one."""
    window: int = setting(8, low=1, high=100)
    recency: bool = True
    persistence: Literal["mean", "decay", "none"] = "mean"
    align: bool = True

    # The network.
    network: Literal["bilstm", "logistic"] = "bilstm"
    further_inputs: bool = True
    steps: int = setting(4, low=1, high=32)
    """How many of a user's last queries the BiLSTM reads."""
    units: int = setting(512, low=2, high=8192)
    """Of each layer: half of them a direction."""
    dropout: float = setting(0.5, low=0, high=0.95)
    epochs: int | None = setting(None, low=1)
    """When unset, 3, and up to 6 for a small log."""
    examples: int = setting(100_000, low=1)
    """An epoch is a fresh sample of at most this many."""
    batch_size: int | None = setting(None, low=1)
    """When unset, 256, and down to 32 for a small log."""
    learning_rate: float = setting(2.5e-3, low=0)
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
