"""`jaxca.Classifier`: a class for each text, with calibrated probabilities and the words behind it."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
from jaxtyping import Float64

from jaxca.analysis.class_scores import calibration_error, class_scores
from jaxca.analysis.classes import Classes, WordFeatures, WordScores
from jaxca.analysis.clusters import best_of_each
from jaxca.config.settings import Settings, setting
from jaxca.data.corpus import Corpus
from jaxca.data.read import iter_documents, read_documents
from jaxca.data.read.layout import column_list
from jaxca.data.text.reader import TextReader
from jaxca.data.threads import mapped
from jaxca.errors import JaxcaError, check_keywords, log
from jaxca.estimators import class_labels
from jaxca.estimators.on_vectors import OnVectors, WithDocumentSettings, table_options
from jaxca.estimators.transformer import text_tags
from jaxca.estimators.words import written_words
from jaxca.runtime.devices import Devices
from jaxca.runtime.progress import Progress
from jaxca.storage.files import ArrayFile
from jaxca.storage.folder import Stored

if TYPE_CHECKING:
    from jaxca.estimators.doc2vec import Doc2Vec

T = TypeVar("T")

READING = ("text_columns", "id_column", "encoding")
READ_TOGETHER = 16
"""Blocks of documents that score each of their words once."""


@dataclass(frozen=True)
class ClassSettings(Settings):
    cost: float = setting(0.3, low=1e-6, high=100)


@dataclass(frozen=True)
class _Fitted:
    reader: TextReader
    classes: Classes
    names: np.ndarray
    about: dict[str, Any]


class Classifier(OnVectors):
    """A classifier of texts. `cost` is the support vector machine's `C`; other keywords are settings of `Doc2Vec`."""

    kind, schema = "classifier", WithDocumentSettings(ClassSettings)

    @check_keywords(*READING)
    def fit(
        self,
        texts: Any,
        labels: Any = None,
        unlabelled: Any = None,
        *,
        label_column: str | None = None,
        vectors: "Doc2Vec | None" = None,
        **reading: Any,
    ) -> Self:
        """Train on texts and their `labels`, or on a table's `label_column`.

        A text whose label is None, NaN or blank counts as `unlabelled`. Those texts teach the word vectors, and
        their likely classes are learnt from too. A trained Doc2Vec as `vectors` saves training new ones.
        """
        # Imported here, because using a trained classifier needs no JAX.
        from jaxca.analysis.class_features import Counted
        from jaxca.analysis.class_fit import fit_classes

        (own, settings), options = self.schema.of(self.get_params()), table_options(texts, reading, {})
        if vectors is not None and not hasattr(type(vectors), "model"):
            raise JaxcaError(f"vectors must be a trained Doc2Vec, such as jaxca.load(folder), not {vectors!r:.40}.")
        columns = {"text_columns": column_list(options["text_columns"]), "label_column": label_column}
        columns["id_column"] = reading.get("id_column")
        all_texts, given = _labelled(texts, labels, label_column or "label", options)
        if unlabelled is not None:
            others = table_options(unlabelled, {"encoding": reading.get("encoding")}, columns)
            all_texts += read_documents(unlabelled, **others).texts
        names = class_labels.classes_of(given)
        numbers = class_labels.class_numbers(given + [None] * (len(all_texts) - len(given)), names.tolist())
        _check_classes(names, numbers)
        doc2vec = vectors or self._doc2vec().set_params(keep_texts=False).fit(all_texts)
        encoder, reader = doc2vec.model.encoder, dataclasses.replace(doc2vec.model.encoder.reader, tags=False)
        corpus, words = written_words(reader, iter_documents(all_texts))
        # A copy of a held-out text among the others would make the probabilities too sure.
        rows = np.sort(np.unique(corpus.originals() * (len(names) + 1) + numbers, return_index=True)[1])
        tokens, unseen = encoder.vocabulary.look_up(words, reader.terms)
        word_vectors = encoder.table.lookup(tokens, unseen)(tokens)
        counted = Counted.of(corpus.take(rows), WordFeatures.of(words, reader.terms(words)), word_vectors, len(names))

        def embed(chosen: np.ndarray) -> np.ndarray:
            own_rows = rows[chosen]
            return (
                vectors.transform([all_texts[r] for r in own_rows]) if vectors else doc2vec.model.collection[own_rows]
            )

        with Devices(self.device).as_default(), Progress.current().stage("classes", 0, "texts") as stage:
            classes, accuracy = fit_classes(counted, numbers[rows], embed, own.cost, settings.start.seed, stage.advance)
        counts = {"classes": len(names), "labelled": int((numbers >= 0).sum()), "unlabelled": int((numbers < 0).sum())}
        about = {"requested": self._requested(), "settings": vars(own) | doc2vec.settings, "history": doc2vec.history}
        about |= {"columns": columns, "counts": counts | {"held_out_accuracy": accuracy}}
        self._fitted = _Fitted(reader, classes, names, about)
        return self

    @check_keywords(*READING)
    def predict(self, texts: Any, **reading: Any) -> np.ndarray:
        """Return each text's likeliest label, as it was given to `fit`."""
        return self.classes_[self._scores(texts, reading).argmax(1)]

    @check_keywords(*READING)
    def predict_proba(self, texts: Any, **reading: Any) -> Float64[np.ndarray, "texts classes"]:
        """Return each text's probability for each of `classes_`."""
        return self._model.classes.probabilities(self._scores(texts, reading))

    @check_keywords(*READING)
    def explain(self, texts: Any, k: int = 5, **reading: Any) -> list[dict[str, Any]]:
        """Return each text's `label`, its `probability`, all `probabilities`, and the `k` `words` most in favour."""
        if not isinstance(k, int | np.integer) or k < 0:
            raise JaxcaError(f"k must be a whole number from 0, not {k!r}.")
        classes, names = self._model.classes, self.classes_.tolist()

        def of_block(corpus: Corpus, words: list[str], scored: WordScores) -> Iterator[dict[str, Any]]:
            probabilities = classes.probabilities(classes.scores(corpus, scored))
            bags = classes.contributions(corpus, scored, best := probabilities.argmax(1))
            entries = np.flatnonzero(bags.weights > 0)
            strongest = best_of_each(entries, bags.owners[entries], bags.weights[entries], len(corpus), k)
            tokens, weights = bags.tokens.tolist(), bags.weights.tolist()
            for label, shares, own in zip(best.tolist(), probabilities.tolist(), strongest, strict=True):
                yield {
                    "label": names[label],
                    "probability": shares[label],
                    "probabilities": dict(zip(names, shares, strict=True)),
                    "words": [{"word": words[tokens[entry]], "weight": weights[entry]} for entry in own.tolist()],
                }

        return list(itertools.chain.from_iterable(self._over_blocks(texts, reading, of_block)))

    @check_keywords(*READING)
    def evaluate(
        self, texts: Any, labels: Any = None, *, label_column: str | None = None, **reading: Any
    ) -> dict[str, Any]:
        """Return the accuracy, macro F1 and calibration error, and each class's precision and recall.

        Texts with no label are left out. A label that the classifier does not know is a class that it never finds.
        """
        column, names = label_column or self.columns["label_column"] or "label", self.classes_.tolist()
        texts, given = _labelled(texts, labels, column, table_options(texts, reading, self.columns), names)
        truth = class_labels.class_numbers(given, names)
        if not (known := truth >= 0).any():
            raise JaxcaError("none of the texts has a label to compare with. Give labelled texts.")
        probabilities, truth = self.predict_proba(list(itertools.compress(texts, known))), truth[known]
        right, classes = (best := probabilities.argmax(1)) == truth, class_scores(truth, best, len(names))
        return {
            "texts": len(truth),
            "accuracy": float(right.mean()),
            "macro_f1": float(np.mean([scores["f1"] for scores in classes if scores["f1"] is not None])),
            "calibration_error": calibration_error(probabilities.max(1), right),
            "classes": [{"label": name} | scores for name, scores in zip(names, classes, strict=True)],
        }

    def score(self, texts: Any, labels: Any = None, **options: Any) -> float:
        """Return the accuracy."""
        return float(self.evaluate(texts, labels, **options)["accuracy"])

    @property
    def classes_(self) -> np.ndarray:
        return self._model.names

    @property
    def columns(self) -> dict[str, Any]:
        """The column options that `fit` was given. They are the defaults for later tables."""
        return self._model.about["columns"]

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags

        return text_tags("classifier", classifier_tags=ClassifierTags())

    @property
    def _model(self) -> _Fitted:
        return self._require_fitted()

    def _scores(self, texts: Any, reading: dict[str, Any]) -> np.ndarray:
        blocks = self._over_blocks(texts, reading, lambda corpus, _, words: self._model.classes.scores(corpus, words))
        return np.concatenate([np.empty((0, len(self.classes_)), np.float32), *blocks])

    def _over_blocks(
        self, texts: Any, reading: dict[str, Any], compute: Callable[[Corpus, list[str], WordScores], T]
    ) -> Iterator[T]:
        model, empty = self._model, 0
        blocks = iter_documents(texts, **table_options(texts, reading, self.columns))
        for first in blocks:
            together = itertools.chain([first], itertools.islice(blocks, READ_TOGETHER - 1))
            corpus, words = written_words(model.reader, together)
            scored = model.classes.of_words(WordFeatures.of(words, model.reader.terms(words)))
            yield from mapped(lambda run: compute(corpus[run], words, scored), corpus.blocks())  # noqa: B023
            empty += int((corpus.lengths == 0).sum())
        if empty:
            log.warning(f"{empty:,} of the texts had no words. Their classes are guesses.")

    def _stored(self) -> Stored:
        model = self._model
        about = {
            "classes": list(map(class_labels.to_json, model.names.tolist())),
            "reader": dataclasses.asdict(model.reader),
            "user_data": [
                "The names of the classes.",
                "Hashes of the texts' words, and of the word pairs that repeat, each with a score for each class. "
                "Someone who guesses a word can tell that it occurred, and in which class.",
                "No texts, ids or document vectors.",
            ],
        }
        return Stored(self.kind, model.about | about, {"classes": ArrayFile(model.classes.arrays())})

    @staticmethod
    def _restore(stored: Stored, regressor: Any) -> _Fitted:
        names = class_labels.as_array(list(map(class_labels.from_json, stored.about["classes"])))
        reader = TextReader.restore(stored.about["reader"])
        return _Fitted(reader, Classes(**stored.arrays("classes")), names, stored.about)


def _labelled(
    texts: Any, labels: Any, column: str, options: dict[str, Any], classes: Any = ()
) -> tuple[list[Any], list[Any]]:
    """Return the texts and their labels: the given ones, or else those in a table's column."""
    from_table = labels is None
    if from_table and hasattr(texts, "iloc") and column in getattr(texts, "columns", ()):
        labels = texts[column]  # with their type, which a reader would drop
    try:
        documents = read_documents(texts, **options, keep_columns=[column] if labels is None else [])
    except JaxcaError as error:
        raise JaxcaError(str(error).replace("keep_columns=", "label_column=")) from error
    given = class_labels.label_list(documents.columns[column] if labels is None else labels, len(documents.texts))
    return documents.texts, class_labels.spelt_alike(given, classes) if from_table else given


def _check_classes(names: np.ndarray, numbers: np.ndarray) -> None:
    labelled = int((numbers >= 0).sum())
    if len(names) < 2:
        found = f"every label is {names.tolist()[0]!r:.40}" if len(names) else "no text has a label"
        raise JaxcaError(f"{found}, and a classifier needs two classes. Give labels, or choose label_column=.")
    if len(names) > max(labelled * 0.9, 200):
        raise JaxcaError(
            f"{labelled:,} texts have {len(names):,} different labels, which look like ids or measurements. "
            "Give labels that several texts share, or choose another label_column=."
        )
