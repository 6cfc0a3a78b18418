"""`jaxca.Classifier`: labels for each text, with calibrated probabilities and the words behind them."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

import numpy as np

from jaxca.analysis.class_calibration import Members, Probabilities
from jaxca.analysis.class_scores import calibration_error, class_scores, summary_scores
from jaxca.config.settings import Settings, setting
from jaxca.data.read import iter_documents, read_documents
from jaxca.data.read.layout import column_list
from jaxca.data.urls import Location
from jaxca.errors import JaxcaError, check_keywords
from jaxca.estimators import class_labels
from jaxca.estimators.class_examples import Examples, checked_class_weight
from jaxca.estimators.class_model import ClassModel, Judged
from jaxca.estimators.on_vectors import OnVectors, WithDocumentSettings, table_options
from jaxca.estimators.transformer import text_tags
from jaxca.runtime.devices import Devices
from jaxca.storage import locations
from jaxca.storage.files import ArrayFile, File
from jaxca.storage.folder import Stored

if TYPE_CHECKING:
    from jaxca.embed.encoder import Encoder
    from jaxca.estimators.doc2vec import Doc2Vec

T = TypeVar("T")

READING = ("text_columns", "id_column", "encoding")
VECTOR_CHARACTERS = 10_000_000
"""Word vectors are trained on a sample of about this size. Beyond it they cost much time, and add little."""


@dataclass(frozen=True)
class ClassSettings(Settings):
    multi_label: bool = False
    abstain: bool = False
    updatable: bool = False
    cost: float | None = setting(None, low=1e-6, high=100)
    class_weight: str | None = None
    """Or a dictionary, which no other setting is."""

    def __post_init__(self) -> None:
        class_weight = checked_class_weight(self.class_weight)
        object.__setattr__(self, "class_weight", None)
        super().__post_init__()
        object.__setattr__(self, "class_weight", class_weight)


class _Compared(NamedTuple):
    """Labelled texts beside the predictions. The `classes` are the classifier's, and then those that it lacks."""

    classes: list[Any]
    truth: Members
    chosen: Members
    probabilities: Probabilities
    weights: np.ndarray


class Classifier(OnVectors):
    """A classifier of texts.

    With `multi_label`, a text's labels are a list. With `abstain`, a text that fits no class gets none. An `updatable`
    classifier keeps its texts, so that `update` can correct it. `cost` is the support vector machine's `C`, and
    `class_weight` is "balanced" or a weight for each label. Other keywords are settings of `Doc2Vec`.
    """

    kind = "classifier"
    schema = WithDocumentSettings(ClassSettings)

    @check_keywords(*READING)
    def fit(
        self,
        texts: Any,
        labels: Any = None,
        unlabelled: Any = None,
        *,
        y: Any = None,
        label_column: str | None = None,
        sample_weight: Any = None,
        class_weight: Any = None,
        vectors: "Doc2Vec | None" = None,
        teacher: Any = None,
        **reading: Any,
    ) -> Self:
        """Train on texts and their `labels` (or `y`), or on a table's `label_column`.

        A text whose label is None, NaN or blank counts as `unlabelled`. Those texts teach the word vectors, and
        their likely classes are learnt from too. A trained Doc2Vec as `vectors` saves training new ones. A `teacher`
        is a pretrained encoder that teaches them, as for `Doc2Vec.fit`; predicting does not need it.
        """
        if vectors is not None and not hasattr(type(vectors), "model"):
            raise JaxcaError(f"vectors must be a trained Doc2Vec, such as jaxca.load(folder), not {vectors!r:.40}.")
        if vectors is not None and teacher is not None:
            raise JaxcaError("a teacher trains new word vectors. Give either a teacher or vectors, not both.")
        requested = self._requested()
        if class_weight is not None:
            requested["class_weight"] = checked_class_weight(class_weight)

        options = table_options(texts, reading, {})
        columns = {
            "text_columns": column_list(options["text_columns"]),
            "label_column": label_column,
            "id_column": reading.get("id_column"),
        }
        given = _either(labels, y)
        examples = Examples.read(
            texts, given, label_column or "label", options, requested["multi_label"], sample_weight
        )
        if unlabelled is not None:
            others = table_options(unlabelled, {"encoding": reading.get("encoding")}, columns)
            examples += Examples.unlabelled(read_documents(unlabelled, **others).texts)

        about = {"requested": requested, "columns": columns}
        if vectors is not None:
            about |= self._about_vectors(vectors)
        self._fitted = self._trained(examples, about, None if vectors is None else vectors.model.encoder, teacher)
        return self

    @check_keywords(*READING)
    def update(
        self,
        texts: Any,
        labels: Any = None,
        *,
        y: Any = None,
        label_column: str | None = None,
        sample_weight: Any = None,
        **reading: Any,
    ) -> Self:
        """Learn from more texts, whose labels may be new classes. A text that it has seen gets its new label.

        The classifier is trained again, with its settings, on the texts that it has kept and on these.
        """
        from jaxca.embed.encoder import Encoder

        model = self._model
        if "examples" not in model.kept:
            raise JaxcaError(
                "this classifier has not kept its texts, which an update needs. "
                "Train it again with --updatable (in Python, updatable is a setting of Classifier)."
            )
        new = self._examples(texts, _either(labels, y), label_column, sample_weight, reading)
        kept = Stored(self.kind, model.about, model.kept)
        examples = Examples.restore(kept.table("examples")).corrected_by(new, model.reader)
        encoder = None
        if "encoder" in model.kept:
            encoder = Encoder.restore(model.about["encoder"], kept.arrays("encoder"))
        trainer = type(self)(**model.about["requested"] | {"device": self.device})
        self._fitted = dataclasses.replace(trainer._trained(examples, model.about, encoder), origins=model.origins)
        return self

    @check_keywords(*READING)
    def predict(self, texts: Any, **reading: Any) -> Any:
        """Return an array of each text's label as it was given to `fit`, or None where the classifier abstains.

        With `multi_label`, return a list of each text's labels, in the order of `classes_`.
        """
        model = self._model
        chosen = self._stacked(texts, reading, lambda judged: judged.chosen, bool)
        if model.multi_label:
            names = model.names.tolist()
            return [list(itertools.compress(names, own)) for own in chosen.tolist()]
        labels = model.names[chosen.argmax(1)]
        return np.where(chosen.any(1), labels.astype(object), None) if model.abstains else labels

    @check_keywords(*READING)
    def predict_proba(self, texts: Any, **reading: Any) -> Probabilities:
        """Return each text's probability for each of `classes_`. They add up to 1, except with `multi_label`."""
        return self._stacked(texts, reading, lambda judged: judged.probabilities, float)

    @check_keywords(*READING)
    def explain(self, texts: Any, k: int = 5, **reading: Any) -> list[dict[str, Any]]:
        """Return each text's `label`, its `probability`, and the `k` `words` most in its favour.

        With `multi_label`, `labels` lists those three for each label. Each text also has all its `probabilities`,
        and is `familiar` if it is like the training texts.
        """
        if not isinstance(k, int | np.integer) or k < 0:
            raise JaxcaError(f"k must be a whole number from 0, not {k!r}.")
        blocks = self._judge(texts, reading, lambda judged: self._model.explanations(judged, k))
        return list(itertools.chain.from_iterable(blocks))

    @check_keywords(*READING)
    def evaluate(
        self, texts: Any, labels: Any = None, *, y: Any = None, label_column: str | None = None, **reading: Any
    ) -> dict[str, Any]:
        """Return the accuracy, micro and macro F1 and calibration error, and each class's precision and recall.

        Texts with no label are left out. A label that the classifier does not know is a class that it never finds,
        unless it abstains: then such a text is right if it gets no class.
        """
        compared = self._compared(texts, _either(labels, y), label_column, None, reading)
        classes, truth, chosen, probabilities, _ = compared
        if self._model.multi_label:
            error = calibration_error(probabilities.ravel(), truth[:, : probabilities.shape[1]].ravel())
        else:
            error = calibration_error(probabilities.max(1), truth[np.arange(len(truth)), probabilities.argmax(1)])
        return {
            "texts": len(truth),
            **summary_scores(truth, chosen),
            "calibration_error": error,
            "refused": float(np.mean(~chosen.any(1))),
            "classes": [{"label": name} | own for name, own in zip(classes, class_scores(truth, chosen), strict=True)],
        }

    @check_keywords(*READING)
    def score(
        self,
        texts: Any,
        labels: Any = None,
        sample_weight: Any = None,
        *,
        y: Any = None,
        label_column: str | None = None,
        **reading: Any,
    ) -> float:
        """Return the accuracy: the share of the labelled texts that get exactly their labels."""
        compared = self._compared(texts, _either(labels, y), label_column, sample_weight, reading)
        return float(np.average((compared.truth == compared.chosen).all(1), weights=compared.weights))

    @property
    def classes_(self) -> np.ndarray:
        return self._model.names

    @property
    def thresholds_(self) -> np.ndarray:
        """With `multi_label`, the probability from which a text gets each of `classes_`."""
        return self._model.calibration.thresholds  # type: ignore[union-attr]

    @property
    def columns(self) -> dict[str, Any]:
        """The column options that `fit` was given. They are the defaults for later tables."""
        return self._model.about["columns"]

    @check_keywords()
    def save(self, path: Location) -> None:
        """Write one folder that needs no other. One that was updated since this classifier came from it is refused."""
        self._fitted = dataclasses.replace(self._model, origins=locations.save(path, self._stored()))

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags

        return text_tags("classifier", classifier_tags=ClassifierTags())

    @property
    def _model(self) -> ClassModel:
        return self._require_fitted()

    def _trained(
        self, examples: Examples, about: dict[str, Any], encoder: "Encoder | None", teacher: Any = None
    ) -> ClassModel:
        """Train with the word vectors of the `encoder`, or else with new ones."""
        # Imported here, because using a trained classifier needs no JAX.
        from jaxca.estimators.class_training import checked_classes, train_classifier

        examples = examples.take(np.flatnonzero(examples.weights))
        classes = checked_classes(examples, about["requested"]["multi_label"])
        updatable = about["requested"]["updatable"]
        kept: dict[str, File] = {"examples": examples.stored()} if updatable else {}
        vectors_follow_from_texts = encoder is None and teacher is None
        if encoder is None:
            doc2vec = self._doc2vec(taught=teacher is not None).set_params(keep_texts=False)
            texts = examples.sample(VECTOR_CHARACTERS, about["requested"]["seed"])
            encoder = doc2vec.fit(texts, teacher=teacher).model.encoder
            about = about | self._about_vectors(doc2vec)
        if updatable and not vectors_follow_from_texts:
            constants, arrays = encoder.stored()
            about = about | {"encoder": constants}
            kept["encoder"] = ArrayFile(arrays)
        model = train_classifier(examples, classes, encoder, about, Devices(self.device))
        return dataclasses.replace(model, kept=kept)

    def _about_vectors(self, doc2vec: "Doc2Vec") -> dict[str, Any]:
        own, _ = self.schema.of(self.get_params())
        settings = vars(own) | doc2vec.settings
        del settings["keep_texts"]  # `updatable` decides whether a classifier keeps its texts
        return {"settings": settings, "history": doc2vec.history}

    def _examples(
        self, texts: Any, labels: Any, label_column: str | None, sample_weight: Any, reading: dict[str, Any]
    ) -> Examples:
        """Read labelled texts with the columns and the spellings of the training."""
        column = label_column or self.columns["label_column"] or "label"
        options = table_options(texts, reading, self.columns)
        multi_label = self._model.multi_label
        return Examples.read(texts, labels, column, options, multi_label, sample_weight, self.classes_.tolist())

    def _compared(
        self, texts: Any, labels: Any, label_column: str | None, sample_weight: Any, reading: dict[str, Any]
    ) -> _Compared:
        examples = self._examples(texts, labels, label_column, sample_weight, reading)
        examples = examples.take(np.flatnonzero(examples.labelled & (examples.weights > 0)))
        if not examples.texts:
            raise JaxcaError("none of the texts has a label to compare with. Give labelled texts.")
        known = self.classes_.tolist()
        classes = list(dict.fromkeys([*known, *class_labels.classes_of(examples.labels)]))
        truth = class_labels.members_of(examples.labels, classes)

        blocks = self._judge(examples.texts, {}, lambda judged: (judged.chosen, judged.probabilities))
        chosen, probabilities = map(np.concatenate, zip(*blocks, strict=True))
        if self._model.abstains:
            classes = known
            truth = truth[:, : len(known)]
        chosen = np.pad(chosen, [(0, 0), (0, len(classes) - len(known))])
        return _Compared(classes, truth, chosen, probabilities, examples.weights)

    def _judge(self, texts: Any, reading: dict[str, Any], wanted: Callable[[Judged], T]) -> Iterator[T]:
        return self._model.judge(iter_documents(texts, **table_options(texts, reading, self.columns)), wanted)

    def _stacked(
        self, texts: Any, reading: dict[str, Any], wanted: Callable[[Judged], np.ndarray], dtype: type
    ) -> np.ndarray:
        return np.concatenate([np.empty((0, len(self.classes_)), dtype), *self._judge(texts, reading, wanted)])

    def _stored(self) -> Stored:
        return self._model.stored(self.kind)

    @staticmethod
    def _restore(stored: Stored, regressor: Any) -> ClassModel:
        return ClassModel.restore(stored)


def _either(labels: Any, y: Any) -> Any:
    if labels is not None and y is not None:
        raise JaxcaError("y is scikit-learn's name for the labels. Give one of the two.")
    return y if labels is None else labels
