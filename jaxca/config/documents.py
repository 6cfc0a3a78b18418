"""The settings of a document model, in one dataclass for each stage. `docs/settings.md` is made from this file.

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
    """Fold letter case."""
    punctuation: bool = False
    """Keep punctuation marks as words."""
    stems: bool = setting(True, automatic=True)
    """Let a word's forms share one vector. It is off for w-DBOW and skip-gram."""
    language: str | None = None
    """An ISO code such as `de`, for stems and for stanza. Unset, it is told from the corpus, or is `en` for stanza."""
    min_count: int = setting(1, low=0)
    """A rarer word gets no vector of its own, and counts by its stem or its spelling."""
    max_vocab_size: int = setting(1_000_000, low=1, high=2**30)
    """The most words that get a vector. The most frequent are kept."""
    tokenizer: Literal["unicode", "stanza"] = "unicode"
    """`unicode` for jaxca's own rules, or `stanza`."""
    stanza_dir: str | None = None
    """The folder of stanza's models. Unset, it is stanza's own."""
    stanza_download: bool = False
    """Let stanza download a model that is missing."""


@dataclass(frozen=True)
class StartSettings(Settings):
    """Where the word vectors start."""

    vector_size: int = setting(300, low=2, high=8192)
    """The number of dimensions, from 2 to 8,192."""
    seed: int = setting(0, low=0, high=2**32 - 1)
    """Decides all that is random."""
    spelling: bool = True
    """Start each word from its spelling. Otherwise words start from noise, and unseen ones are ignored."""
    init_vectors: str | None = None
    """Pretrained word vectors to start from."""
    init_share: float = setting(0.85, low=0, high=1)
    """The pretrained vectors' share of the start's variance. Spelling has the rest."""


@dataclass(frozen=True)
class TrainingSettings(Settings):
    """What every objective has."""

    objective: Literal["passages", "dbow", "skipgram"] = setting("passages", automatic=True)
    """`passages`; `dbow` for the paper's w-DBOW; or `skipgram` for word vectors alone."""
    epochs: int = setting(1, low=1, high=100_000, automatic=True)
    """Passes over the corpus. A small corpus gets more."""
    batch_size: int = setting(1 << 17, low=64, high=2**24, automatic=True)
    """The most word occurrences in a step. It is larger on an accelerator, and shrinks on a small corpus."""
    passage: int = setting(128, low=8, high=2048, automatic=True)
    """The most words that are trained on together, or that a network reads at once. It is 256 for w-DBOW."""
    levelled: int = setting(128, low=1, high=8192, automatic=True)
    """How many dominant directions to damp after training, so that broad topics do not drown finer differences."""
    resident_tokens: int = setting(1 << 29, low=1 << 12, high=2**30, automatic=True)
    """The most word occurrences that one lane puts on a device at once."""
    lanes: int = setting(0, low=0, high=4096, automatic=True)
    """Copies of the model that train side by side, and merge now and then. With 0, each stage chooses by its size."""


@dataclass(frozen=True)
class PassageSettings(Settings):
    """The default objective, in which a run of words has to find the rest of its passage."""

    passage_rate: float = setting(5.0, low=0, automatic=True)
    """Adagrad's learning rate. With 0, the word vectors stay as they start."""
    passage_damping: float = setting(36.0, low=0, automatic=True)
    """Where Adagrad's accumulators start. A higher value makes rare words move less."""
    passage_temperature: float = setting(0.2, low=0.03, high=100, automatic=True)
    """Of the softmax over passages. A lower one favours exact matches, and a higher one topics."""
    full_length: float = setting(100.0, low=1, automatic=True)
    """Passages of fewer words than this count for less."""
    saturation: float = setting(15.0, low=0, high=1e6, automatic=True)
    """How slowly a word's repeats stop adding weight. With 0, a word counts once in a text."""


@dataclass(frozen=True)
class DbowSettings(Settings):
    """The paper's w-DBOW, and skip-gram. Several defaults follow the median length of the documents."""

    dm: int = setting(0, automatic=True)
    """gensim's switch. 0 selects w-DBOW; PV-DM is not supported."""
    dbow_words: bool = setting(False, automatic=True)
    """Train skip-gram word vectors together with w-DBOW."""
    start_norm: float = setting(4.0, low=1e-6, automatic=True)
    """The length of the word vectors at the start."""
    window: int = setting(5, low=1, high=10_000, automatic=True)
    """How many words on each side skip-gram predicts. It reaches no further than 255."""
    sample: float = setting(0.0, low=0, high=1, automatic=True)
    """word2vec's threshold for subsampling frequent words, applied in expectation. 0 keeps all."""
    negative: float = setting(3.5, low=1e-6, automatic=True)
    """Negative samples for each occurrence."""
    noise: Literal["weights", "counts"] = setting("weights", automatic=True)
    """Draw negatives by the words' summed `weights`, or by their `counts`."""
    noise_power: float = setting(1.0, low=0.01, high=4, automatic=True)
    """The power to which those weights or counts are raised."""
    bias: float = setting(-4.7, automatic=True)
    """Is added to the product of a word and a document."""
    document_rate: float = setting(2.2, low=1e-9, automatic=True)
    """Adagrad's learning rate for document vectors."""
    context_rate: float = setting(1.6, low=0, automatic=True)
    """Adagrad's learning rate for context vectors."""
    word_rate: float = setting(0.5, low=0, automatic=True)
    """Adagrad's learning rate for skip-gram's word vectors."""
    word_sample: float = setting(1e-4, low=0, high=1, automatic=True)
    """The same as `sample`, for skip-gram."""
    damping: float = setting(250.0, low=0, automatic=True)
    """Where the context vectors' accumulators start. A higher value makes rare words move less."""
    shared_negatives: int = setting(128, low=1, high=16384, automatic=True)
    """Negatives that 4,096 occurrences share. A larger batch has up to 16 times as many."""
    infer_steps: int = setting(3, low=1, high=10_000, automatic=True)
    """Steps of the solver that embeds a text."""
    infer_rate: float = setting(1.85, low=1e-9, automatic=True)
    """That solver's learning rate."""
    infer_negative: float = setting(1.6, low=0, automatic=True)
    """That solver's negative samples for each occurrence."""
    stored_negatives: int = setting(64, low=1, high=16384, automatic=True)
    """The size of the fixed sample of negatives that every text is solved against."""
    idf_knee: float = setting(2.5, low=1e-6, automatic=True)
    """The document frequency below which rarity stops adding weight, as a multiple of the mean one."""
    idf_fade: float = setting(1.0, low=0, high=10, automatic=True)
    """How fast a word loses its weight as it comes to be in every document."""
    target_steps: int = setting(8, low=1, high=10_000, automatic=True)
    """The same as `infer_steps`, for the vectors that a network learns."""
    target_negative: float = setting(40.0, low=0, automatic=True)
    """The same as `infer_negative`, for the vectors that a network learns."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dm:
            raise JaxcaError("dm=1 (PV-DM) is not supported. Use dm=0 (DBOW), with dbow_words=1 for word vectors.")


@dataclass(frozen=True)
class WeightSettings(Settings):
    """How an occurrence is weighed."""

    weights: Literal["none", "idf", "context", "cnn", "gru"] = setting("context", automatic=True)
    """`context`, `idf`, `none`, `cnn` or `gru`. It is `idf` for w-DBOW."""
    prior: Literal["context", "idf", "none"] = setting("context", automatic=True)
    """What a network's factor multiplies: `context`, `idf` (as for w-DBOW), or `none` for its shifts alone."""
    temperature: float | None = setting(None, low=1e-30)
    """Of the softmax over raw weights. Giving one for `idf`, `cnn` or `gru` chooses the paper's form."""
    spread: float = setting(0.1, low=1e-6, automatic=True)
    """Without a temperature, the standard deviation of the log of a network's factor. It is 1 with no prior."""

    @property
    def by_network(self) -> bool:
        return self.weights in ("cnn", "gru")


@dataclass(frozen=True)
class RegressorSettings(Settings):
    """The network that learns a document's vector from its words."""

    regressor_epochs: int = setting(128, low=1, high=100_000)
    """The most passes over the network's sample. It stops sooner when it converges."""
    regressor_rate: float = setting(3e-3, low=1e-9)
    """Adam's learning rate."""
    regressor_tokens: int = setting(500_000, low=1)
    """The network learns from a sample of about this many words."""
    regressor_tolerance: float = setting(0.12, low=0, high=1)
    """Training stops once the held-out loss falls by less than this share."""
    regressor_batch: int = setting(1024, low=32, high=2**20, automatic=True)
    """Word occurrences in a step. It is larger on an accelerator."""
    precision: Literal["bfloat16", "float32"] = "bfloat16"
    """Of the operands of the network's matrix products: `bfloat16` or `float32`."""
    widths: tuple[int, ...] = setting((3, 4, 5, 6, 7, 8), low=1, high=16)
    """The widths of the CNN's kernels."""
    kernels: int = setting(128, low=1, high=4096)
    """The CNN's kernels of each width."""
    units: int = setting(512, low=1, high=8192)
    """The size of the GRU's state."""
    dropout: float = setting(0.1, low=0, high=0.95)
    """Of the GRU's last state."""


@dataclass(frozen=True)
class ShiftSettings(Settings):
    """What replaces a word when the network measures its shift."""

    substitutes: Literal["global", "pos"] = "global"
    """Draw substitutes from the whole vocabulary (`global`), or from the word's part of speech (`pos`)."""
    samples: int = setting(4, low=1, high=1000)
    """Substitutes for each occurrence."""
    horizon: int = setting(3, low=0, high=2048)
    """For how many further words the GRU follows a substitution exactly."""


@dataclass(frozen=True)
class ModelSettings(Settings):
    """What a model keeps, and where it runs."""

    keep_texts: bool = True
    """Store the texts, to show them and to retrain from them."""
    storage: Literal["int16", "int8", "float32"] = "int16"
    """The type of stored vectors: `int16`; `int8`, which halves them; or `float32`, which does not round."""
    device: Device = "auto"
    """`cpu`, `gpu` or `tpu`. `auto` takes the best kind that is present."""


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
        try:
            in_use = cls.of(values).flat()
        except JaxcaError:  # `set_params` can leave settings of two objectives, which only `fit` refuses
            in_use = cls.defaults()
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
