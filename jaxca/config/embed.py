"""The settings of a document model. `docs/settings.md` explains each."""

import dataclasses
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from jaxca.config.settings import Settings, setting
from jaxca.errors import JaxcaError

SHORT, LONG = 25, 150
"""Typical document lengths, in words, at which the two ends of `BY_LENGTH` apply in full."""

BY_LENGTH = {
    # Short texts share few words, so spelling carries most of the signal. Long ones teach a word's topic.
    "start_norm": (4.0, 0.14),
    "document_rate": (2.2, 0.5),
    "context_rate": (1.6, 1.25),
    "damping": (250.0, 1800.0),
    "bias": (-4.7, -2.2),
    "negative": (3.5, 5.5),
    "noise_power": (1.0, 1.25),
    "levelled": (16, 1),
    "idf_knee": (2.5, 8.0),
    "idf_fade": (1.0, 0.1),
    "infer_rate": (1.85, 0.85),
    "infer_steps": (3, 2),
    "epochs": (3, 4),
}

FROM_GENSIM = {
    "workers": "jaxca uses every core",
    "alpha": "the rates are document_rate and context_rate, and adapt by themselves",
    "min_alpha": "the rates fall by themselves",
    "hs": "jaxca always uses negative sampling",
    "size": "it is called vector_size",
    "iter": "it is called epochs",
    "ns_exponent": "it is called noise_power",
    "max_final_vocab": "it is called max_vocab_size",
    "documents": "pass the texts to fit()",
    "corpus_file": "pass the file to fit() as a pathlib.Path",
}


@dataclasses.dataclass(frozen=True)
class EmbedConfig(Settings):
    """A value of None follows from the corpus or the device: see `resolved`."""

    weights: Literal["none", "idf", "cnn", "gru"] = "idf"
    vector_size: int = setting(300, low=2, high=8192)
    epochs: int | None = setting(None, low=1, high=100_000)
    objective: Literal["dbow", "skipgram"] = "dbow"
    keep_texts: bool = True

    # Words
    lowercase: bool = True
    punctuation: bool = False
    min_count: int = setting(1, low=0)
    max_vocab_size: int = setting(1_000_000, low=1, high=2**30)
    tokenizer: Literal["unicode", "stanza"] = "unicode"
    language: str = "en"
    stanza_dir: str | None = None
    stanza_download: bool = False

    # Where the context vectors start
    spelling: bool = True
    init_vectors: str | None = None
    init_share: float = setting(0.85, low=0, high=1)
    start_norm: float | None = setting(None, low=1e-6)

    # w-DBOW
    dm: int = 0
    dbow_words: bool = False
    window: int = setting(5, low=1, high=100)
    sample: float = setting(0.0, low=0, high=1)
    negative: float | None = setting(None, low=1e-6)
    noise: Literal["weights", "counts"] = "weights"
    noise_power: float | None = setting(None, low=0.01, high=4)
    bias: float | None = setting(None)
    document_rate: float | None = setting(None, low=1e-9)
    context_rate: float | None = setting(None, low=0)
    word_rate: float = setting(0.5, low=0)
    word_sample: float = setting(1e-4, low=0, high=1)
    damping: float | None = setting(None, low=0)
    levelled: int | None = setting(None, low=1, high=8192)
    batch_size: int | None = setting(None, low=64, high=2**24)
    shared_negatives: int = setting(128, low=1, high=16384)

    # Embedding
    infer_steps: int | None = setting(None, low=1, high=10_000)
    infer_rate: float | None = setting(None, low=1e-9)
    infer_negative: float = setting(1.6, low=0)
    stored_negatives: int = setting(64, low=1, high=16384)

    # Weights
    idf_knee: float | None = setting(None, low=1e-6)
    idf_fade: float | None = setting(None, low=0, high=10)
    temperature: float | None = setting(None, low=1e-30)
    spread: float | None = setting(None, low=1e-6)
    prior: Literal["idf", "none"] = "idf"
    substitutes: Literal["global", "pos"] = "global"
    samples: int = setting(10, low=1, high=1000)

    # Regressors
    target_steps: int = setting(8, low=1, high=10_000)
    target_negative: float = setting(40.0, low=0)
    passage: int = setting(256, low=8, high=2048)
    regressor_epochs: int = setting(100, low=1, high=100_000)
    regressor_rate: float = setting(3e-3, low=1e-9)
    regressor_tokens: int = setting(500_000, low=1)
    regressor_tolerance: float = setting(0.12, low=0, high=1)
    precision: Literal["bfloat16", "float32"] = "bfloat16"
    widths: tuple[int, ...] = setting((3, 4, 5, 6, 7, 8), low=1, high=16)
    kernels: int = setting(128, low=1, high=4096)
    units: int = setting(512, low=1, high=8192)
    dropout: float = setting(0.1, low=0, high=0.95)
    horizon: int = setting(3, low=0, high=2048)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dm:
            raise JaxcaError("dm=1 (PV-DM) is not supported. Use dm=0 (DBOW), with dbow_words=1 for word vectors.")

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        for key in values.keys() & FROM_GENSIM.keys():
            raise JaxcaError(f"gensim's '{key}' is not a jaxca setting: {FROM_GENSIM[key]}.")
        return super().of(values)

    @property
    def contextual(self) -> bool:
        return self.weights in ("cnn", "gru")

    def resolved(self, typical_length: float, tokens: int, platform: str) -> "Resolved":
        """A copy in which the settings left at None have their values, except for the temperature."""
        along = min(max(math.log(max(typical_length, 1) / SHORT) / math.log(LONG / SHORT), 0), 1)
        values: dict[str, Any] = {
            name: round(short * (long / short) ** along, None if isinstance(short, int) else 4)
            for name, (short, long) in BY_LENGTH.items()
        }
        values["epochs"] = values["epochs"] if tokens < 3_000_000 else 2
        values["spread"] = 0.1 if self.prior == "idf" else 1.0
        values["batch_size"] = 4096 if platform == "cpu" else 65536
        values = {name: value for name, value in values.items() if getattr(self, name) is None}
        # The model is used from other working folders.
        values["stanza_dir"] = self.stanza_dir and str(Path(self.stanza_dir).expanduser().resolve())
        return Resolved(**vars(self) | values)


class Resolved(EmbedConfig):
    """The settings of a trained model: what was left open has a value."""

    epochs: int
    batch_size: int
    start_norm: float
    document_rate: float
    context_rate: float
    damping: float
    bias: float
    negative: float
    noise_power: float
    levelled: int
    idf_knee: float
    idf_fade: float
    infer_rate: float
    infer_steps: int
    spread: float

    @property
    def first_round(self) -> Self:
        """Plain DBOW, solved further and against louder negatives: shifts from its vectors tell words apart better."""
        return dataclasses.replace(self, levelled=1, infer_steps=self.target_steps, infer_negative=self.target_negative)
