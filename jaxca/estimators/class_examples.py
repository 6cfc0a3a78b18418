"""The texts, labels and weights from which a classifier learns."""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from jaxtyping import Float32

from jaxca.analysis.class_calibration import Members
from jaxca.data.read import read_documents
from jaxca.data.read.cells import plain_name
from jaxca.data.read.documents import Text, as_label, text_size
from jaxca.data.text.reader import TextReader
from jaxca.errors import JaxcaError, suggestion
from jaxca.estimators import class_labels
from jaxca.estimators.class_labels import TextLabels
from jaxca.runtime.random import random
from jaxca.storage.files import TableFile

Weights = Float32[np.ndarray, " texts"]

MOST_WEIGHT = 1e6
LEAST_SAMPLE = 1000


@dataclass(frozen=True)
class Examples:
    texts: list[Text]
    labels: list[TextLabels]
    weights: Weights

    @classmethod
    def read(
        cls,
        texts: Any,
        labels: Any,
        column: str,
        options: dict[str, Any],
        multi_label: bool,
        sample_weight: Any = None,
        classes: Iterable[Any] = (),
    ) -> Self:
        """Read texts with the given labels, or else with those in a table's column, spelt as the `classes` are."""
        if labels is None and hasattr(texts, "iloc") and column in getattr(texts, "columns", ()):
            labels = texts[column]  # with their type, which a reader would drop
        try:
            documents = read_documents(texts, **options, keep_columns=[column] if labels is None else [])
        except JaxcaError as error:
            raise JaxcaError(str(error).replace("keep_columns=", "label_column=")) from error
        if labels is None:  # a reader gives a missing list as an empty one
            labels = [cell or None for cell in documents.columns[column]]
        own = class_labels.labels_of_texts(labels, len(documents.texts), multi_label)
        return cls(list(documents.texts), class_labels.spelt_alike(own, classes), _weights(sample_weight, len(own)))

    @classmethod
    def unlabelled(cls, texts: list[Text]) -> Self:
        return cls(list(texts), [None] * len(texts), np.ones(len(texts), np.float32))

    @property
    def labelled(self) -> np.ndarray:
        return np.array([own is not None for own in self.labels], bool)

    def __add__(self, other: "Examples") -> "Examples":
        return Examples(self.texts + other.texts, self.labels + other.labels, np.append(self.weights, other.weights))

    def take(self, rows: np.ndarray) -> "Examples":
        """Return the examples at these places."""
        places = rows.tolist()
        return Examples([self.texts[row] for row in places], [self.labels[row] for row in places], self.weights[rows])

    def sample(self, characters: int, seed: int) -> list[Text]:
        """Return random texts of about this total size, or all where they are no larger."""
        share = min(characters / max(sum(map(text_size, self.texts)), 1), 1)
        count = max(math.ceil(share * len(self.texts)), min(len(self.texts), LEAST_SAMPLE))
        return self.take(np.sort(random(seed, 22).permutation(len(self.texts))[:count])).texts

    def corrected_by(self, new: "Examples", reader: TextReader) -> "Examples":
        """Return these examples and the new ones. A new one replaces all that have the same words.

        A new text with no label takes no label away, unless its weight is 0.
        """
        both = self + new
        originals = reader.cut(both.texts).originals()
        old_originals, new_originals = np.split(originals, [len(self.texts)])
        replaces = new.labelled | (new.weights == 0)
        stays = ~np.isin(old_originals, new_originals[replaces])
        joins = replaces | ~np.isin(new_originals, old_originals)
        return both.take(np.flatnonzero(np.append(stays, joins)))

    def stored(self) -> TableFile:
        """Store texts and labels as JSON, which keeps lists of tokens and the labels' types."""
        labels = (None if own is None else class_labels.to_json(own) for own in self.labels)
        return TableFile.of(
            {
                "text": [json.dumps(text, ensure_ascii=False) for text in self.texts],
                "labels": list(map(json.dumps, labels)),
                "weight": list(map(json.dumps, self.weights.tolist())),
            }
        )

    @classmethod
    def restore(cls, table: TableFile) -> Self:
        texts, labels, weights = (list(map(json.loads, table.read(name))) for name in ("text", "labels", "weight"))
        return cls(texts, list(map(class_labels.from_json, labels)), np.array(weights, np.float32))


def _weights(sample_weight: Any, texts: int) -> Weights:
    if sample_weight is None:
        return np.ones(texts, np.float32)
    try:
        weights = np.broadcast_to(np.asarray(sample_weight, float), texts)
    except (TypeError, ValueError):
        raise JaxcaError(f"sample_weight must be one number for each of the {texts:,} texts.") from None
    wrong = np.flatnonzero(~((weights >= 0) & (weights <= MOST_WEIGHT)))
    if len(wrong):
        raise JaxcaError(
            f"sample_weight {wrong[0]} (counting from 0) is {weights[wrong[0]]}. "
            f"Give weights from 0 to {MOST_WEIGHT:,.0f}."
        )
    return weights.astype(np.float32)


def checked_class_weight(class_weight: Any) -> str | dict[str, float] | None:
    """Return the setting ready for JSON, with the labels written as strings."""
    if class_weight is None or (isinstance(class_weight, str) and class_weight == "balanced"):
        return class_weight
    if not isinstance(class_weight, Mapping):
        raise JaxcaError(f"class_weight must be 'balanced', or a weight for each label, not {class_weight!r:.40}.")
    for label, weight in class_weight.items():
        if not isinstance(weight, int | float | np.number) or not 0 < weight <= MOST_WEIGHT:
            raise JaxcaError(
                f"the class_weight of {label!r:.40} is {weight!r:.40}. "
                f"Give a number above 0 and up to {MOST_WEIGHT:,.0f}."
            )
    return {as_label(label): float(weight) for label, weight in class_weight.items()}


def weights_by_class(class_weight: str | dict[str, float] | None, classes: list[Any], members: Members) -> Weights:
    """Return the mean weight of each text's classes, or 1 for a text that has none."""
    weights = np.ones(len(classes), np.float32)
    if isinstance(class_weight, dict):
        names = [plain_name(as_label(label)) for label in classes]
        for label, weight in class_weight.items():
            if plain_name(label) not in names:
                raise JaxcaError(f"class_weight names {label!r:.40}, which no text has. {suggestion(label, names)}")
            weights[names.index(plain_name(label))] = weight
    elif class_weight == "balanced":
        sizes = members.sum(0)
        weights[:] = sizes.mean() / sizes
    counts = members.sum(1)
    return np.where(counts > 0, members @ weights / counts.clip(1), 1).astype(np.float32)
