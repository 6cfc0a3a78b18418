"""The settings of a document model, in one dataclass for each stage. `docs/settings.md` explains them.

Users give them as flat keywords. A stage's dataclass is also its cache key.
"""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from jaxca.config.settings import Device, Settings, check_names, setting
from jaxca.errors import JaxcaError


@dataclass(frozen=True)
class WordSettings(Settings):
    """How text becomes numbered words."""

    lowercase: bool = True
    punctuation: bool = False
    stems: bool = setting(True, automatic=True)
    language: str | None = None
    min_count: int = setting(1, low=0)
    max_vocab_size: int = setting(1_000_000, low=1, high=2**30)
    tokenizer: Literal["unicode", "stanza"] = "unicode"
    stanza_dir: str | None = None
    stanza_download: bool = False


@dataclass(frozen=True)
class StartSettings(Settings):
    """Where the word vectors start."""

    vector_size: int = setting(300, low=2, high=8192)
    seed: int = setting(0, low=0, high=2**32 - 1)
    spelling: bool = True
    init_vectors: str | None = None
    init_share: float = setting(0.85, low=0, high=1)


@dataclass(frozen=True)
class TrainingSettings(Settings):
    """What every objective has."""

    objective: Literal["passages", "dbow", "skipgram"] = setting("passages", automatic=True)
    epochs: int = setting(1, low=1, high=100_000, automatic=True)
    batch_size: int = setting(1 << 17, low=64, high=2**24, automatic=True)
    passage: int = setting(128, low=8, high=2048, automatic=True)
    levelled: int = setting(128, low=1, high=8192, automatic=True)
    resident_tokens: int = setting(1 << 29, low=1 << 12, high=2**30, automatic=True)
    lanes: int = setting(0, low=0, high=4096, automatic=True)
    """Copies of a model that train side by side and merge now and then. 0 lets each stage choose by its size."""


@dataclass(frozen=True)
class PassageSettings(Settings):
    """The default objective, in which a run of words has to find the rest of its passage."""

    passage_rate: float = setting(5.0, low=0, automatic=True)
    passage_damping: float = setting(36.0, low=0, automatic=True)
    passage_temperature: float = setting(0.2, low=0.03, high=100, automatic=True)
    full_length: float = setting(100.0, low=1, automatic=True)
    saturation: float = setting(15.0, low=0, high=1e6, automatic=True)


@dataclass(frozen=True)
class DbowSettings(Settings):
    """The paper's w-DBOW, and skip-gram. The defaults here are those for short texts: see `_FOR_LONG_TEXTS`."""

    dm: int = setting(0, automatic=True)
    dbow_words: bool = setting(False, automatic=True)
    start_norm: float = setting(4.0, low=1e-6, automatic=True)
    window: int = setting(5, low=1, high=10_000, automatic=True)
    sample: float = setting(0.0, low=0, high=1, automatic=True)
    negative: float = setting(3.5, low=1e-6, automatic=True)
    noise: Literal["weights", "counts"] = setting("weights", automatic=True)
    noise_power: float = setting(1.0, low=0.01, high=4, automatic=True)
    bias: float = setting(-4.7, automatic=True)
    document_rate: float = setting(2.2, low=1e-9, automatic=True)
    context_rate: float = setting(1.6, low=0, automatic=True)
    word_rate: float = setting(0.5, low=0, automatic=True)
    word_sample: float = setting(1e-4, low=0, high=1, automatic=True)
    damping: float = setting(250.0, low=0, automatic=True)
    shared_negatives: int = setting(128, low=1, high=16384, automatic=True)
    infer_steps: int = setting(3, low=1, high=10_000, automatic=True)
    infer_rate: float = setting(1.85, low=1e-9, automatic=True)
    infer_negative: float = setting(1.6, low=0, automatic=True)
    stored_negatives: int = setting(64, low=1, high=16384, automatic=True)
    idf_knee: float = setting(2.5, low=1e-6, automatic=True)
    idf_fade: float = setting(1.0, low=0, high=10, automatic=True)
    target_steps: int = setting(8, low=1, high=10_000, automatic=True)
    target_negative: float = setting(40.0, low=0, automatic=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dm:
            raise JaxcaError("dm=1 (PV-DM) is not supported. Use dm=0 (DBOW), with dbow_words=1 for word vectors.")


@dataclass(frozen=True)
class WeightSettings(Settings):
    """How an occurrence is weighed."""

    weights: Literal["none", "idf", "context", "cnn", "gru"] = setting("context", automatic=True)
    prior: Literal["context", "idf", "none"] = setting("context", automatic=True)
    """For `cnn` and `gru` only: the weights that the network's factor multiplies."""
    temperature: float | None = setting(None, low=1e-30)
    spread: float = setting(0.1, low=1e-6, automatic=True)

    @property
    def by_network(self) -> bool:
        return self.weights in ("cnn", "gru")


@dataclass(frozen=True)
class RegressorSettings(Settings):
    """The network that learns a document's vector from its words."""

    regressor_epochs: int = setting(128, low=1, high=100_000)
    regressor_rate: float = setting(3e-3, low=1e-9)
    regressor_tokens: int = setting(500_000, low=1)
    regressor_tolerance: float = setting(0.12, low=0, high=1)
    regressor_batch: int = setting(1024, low=32, high=2**20, automatic=True)
    precision: Literal["bfloat16", "float32"] = "bfloat16"
    widths: tuple[int, ...] = setting((3, 4, 5, 6, 7, 8), low=1, high=16)
    kernels: int = setting(128, low=1, high=4096)
    units: int = setting(512, low=1, high=8192)
    dropout: float = setting(0.1, low=0, high=0.95)


@dataclass(frozen=True)
class ShiftSettings(Settings):
    """What replaces a word when the network measures its shift."""

    substitutes: Literal["global", "pos"] = "global"
    samples: int = setting(4, low=1, high=1000)
    horizon: int = setting(3, low=0, high=2048)


@dataclass(frozen=True)
class ModelSettings(Settings):
    """What a model keeps, and where it runs."""

    keep_texts: bool = True
    storage: Literal["int16", "int8", "float32"] = "int16"
    device: Device = "auto"


_SHORT, _LONG = 25, 150
"""The median lengths, in words, at which w-DBOW's defaults for short and for long texts apply in full."""
_FOR_LONG_TEXTS = {
    # Short texts share few words, so spelling carries most of the signal. Long ones teach a word's topic.
    "start_norm": 0.14,
    "document_rate": 0.5,
    "context_rate": 1.25,
    "damping": 1800.0,
    "bias": -2.2,
    "negative": 5.5,
    "noise_power": 1.25,
    "levelled": 1,
    "idf_knee": 8.0,
    "idf_fade": 0.1,
    "infer_rate": 0.85,
    "infer_steps": 2,
    "epochs": 4,
}
_PASSAGES_SEEN, _MOST_EPOCHS = 76_800, 10
"""The passage objective repeats the corpus until it has seen this many passages."""
_PASSAGES_PER_LEVEL = 50
"""A small corpus has few directions that are more than noise, and levelling them all would erase its topics."""

_FROM_GENSIM = {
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


@dataclass(frozen=True)
class DocumentSettings:
    words: WordSettings
    start: StartSettings
    training: TrainingSettings
    passages: PassageSettings
    dbow: DbowSettings
    weighting: WeightSettings
    regressor: RegressorSettings
    shifts: ShiftSettings
    model: ModelSettings
    given: dict[str, Any]
    """The keywords that these were built from, without those left at None."""

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        """Return every keyword with its default, which is None where the corpus or the objective decides."""
        return {name: value for stage in _STAGES.values() for name, value in stage.defaults().items()}

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """Check flat keywords and deal them to their stages. A setting that shapes w-DBOW selects that objective."""
        for key, advice in _FROM_GENSIM.items():
            if key in values:
                raise JaxcaError(f"gensim's '{key}' is not a jaxca setting: {advice}.")
        defaults = cls.defaults()
        check_names(values, defaults)
        given = {key: value for key, value in values.items() if value is not None or defaults[key] is not None}
        implied: dict[str, Any] = {"objective": _objective(given)}
        if implied["objective"] != "passages":
            implied |= {"weights": "idf", "prior": "idf", "stems": False, "passage": 256}
        if given.get("prior") == "none":
            implied["spread"] = 1.0
        chosen = implied | given
        stages: dict[str, Any] = {
            name: stage(**{key: chosen[key] for key in stage.defaults().keys() & chosen.keys()})
            for name, stage in _STAGES.items()
        }
        checked = {key: value for stage in stages.values() for key, value in vars(stage).items() if key in given}
        return cls(**stages, given=checked)

    def flat(self) -> dict[str, Any]:
        """Return the settings of the methods in use, as keywords."""
        unused = {"dbow" if self.training.objective == "passages" else "passages"}
        if not self.weighting.by_network:
            unused |= {"regressor", "shifts"}
        return {
            key: value for name in _STAGES if name not in unused for key, value in vars(getattr(self, name)).items()
        }

    @classmethod
    def shown(cls, values: Mapping[str, Any]) -> list[str]:
        """Return the names that an estimator with these keywords shows: its methods' settings, and any that is set."""
        in_use = cls.of(values).flat()
        return [
            name for name, default in cls.defaults().items() if name in in_use or values.get(name, default) != default
        ]

    def notice(self) -> str | None:
        """Return what a user should know about the objective that these settings select, if anything."""
        given, selecting = self.given.keys(), _selecting_dbow(self.given)
        trains_words = self.dbow.dbow_words or self.training.objective == "skipgram"
        idle = [name for name in _OF_SKIPGRAM if name in given and not trains_words]
        sentences = []
        if selecting and "objective" not in given and "dm" not in given:
            sentences.append(
                f"'{selecting[0]}' is a setting of w-DBOW, so that is trained. The default objective searches better."
            )
        if idle:
            sentences.append(f"'{idle[0]}' has no effect: it belongs to skip-gram, which dbow_words=true trains.")
        return " ".join(sentences) or None

    def replace(self, **changes: Any) -> Self:
        return self.of(self.given | changes)

    def for_corpus(self, *, median_length: float, tokens: int, passages: int, platform: str) -> Self:
        """Return a copy in which the automatic settings have the values that suit this corpus and device."""
        values: dict[str, Any] = {}
        if self.training.objective == "passages":
            values["epochs"] = min(max(round(_PASSAGES_SEEN / max(passages, 1)), 1), _MOST_EPOCHS)
            values["levelled"] = min(max(passages // _PASSAGES_PER_LEVEL, 1), TrainingSettings.levelled)
        else:
            along = min(max(math.log(max(median_length, 1) / _SHORT) / math.log(_LONG / _SHORT), 0), 1)
            short = vars(DbowSettings()) | {"levelled": 16, "epochs": 3}
            for name, long in _FOR_LONG_TEXTS.items():
                values[name] = round(short[name] * (long / short[name]) ** along, None if isinstance(long, int) else 4)
            values |= {"epochs": values["epochs"] if tokens < 3_000_000 else 2, "batch_size": 4096}
        if platform != "cpu":
            values |= {"batch_size": 1 << (20 if self.training.objective == "passages" else 16)}
            values |= {"regressor_batch": 8192}
        # The model is used from other working folders.
        folder = self.words.stanza_dir and str(Path(self.words.stanza_dir).expanduser().resolve())
        return self.of(values | self.given | {"stanza_dir": folder})


_STAGES: dict[str, Any] = {field.name: field.type for field in dataclasses.fields(DocumentSettings)[:-1]}


_OF_SKIPGRAM = ("window", "word_rate", "word_sample")
_OF_NETWORK_TARGETS = ("target_steps", "target_negative")
_SWITCHES = ("dbow_words", "sample")


def _selecting_dbow(given: Mapping[str, Any]) -> list[str]:
    """Return the given settings that ask for w-DBOW. One that would have no effect on it asks for nothing."""
    without_effect = {*_OF_SKIPGRAM, *(name for name in _SWITCHES if not given.get(name))}
    if given.get("weights") not in ("cnn", "gru"):
        without_effect.update(_OF_NETWORK_TARGETS)
    return sorted((given.keys() & DbowSettings.defaults().keys()) - without_effect)


def _objective(given: Mapping[str, Any]) -> str:
    """Return the objective that is named, or else the one that the other settings ask for."""
    of_dbow = _selecting_dbow(given)
    of_passages = sorted(given.keys() & PassageSettings.defaults().keys())
    objective = given.get("objective", "dbow" if of_dbow else "passages")
    foreign = of_dbow if objective == "passages" else of_passages
    if foreign:
        cause = f"objective={objective!r} was chosen" if "objective" in given else f"'{of_dbow[0]}' selects w-DBOW"
        raise JaxcaError(f"{cause}, which has no setting '{foreign[0]}'. Leave one of them out.")
    return str(objective)
