"""From examples and word vectors to a trained classifier."""

import dataclasses
from typing import Any

import numpy as np

from jaxca.analysis.class_features import Counted
from jaxca.analysis.class_fit import Targets, fit_classes
from jaxca.analysis.class_scores import summary_scores
from jaxca.analysis.classes import WordFeatures
from jaxca.data.corpus import Corpus
from jaxca.data.read import iter_documents
from jaxca.embed.encoder import Encoder
from jaxca.errors import JaxcaError
from jaxca.estimators import class_labels
from jaxca.estimators.class_examples import Examples, weights_by_class
from jaxca.estimators.class_model import FEATURES, ClassModel
from jaxca.estimators.words import written_words
from jaxca.runtime.devices import Devices
from jaxca.runtime.progress import Progress

COST = 0.5
FULL_COST_TEXTS = 20_000
"""More labelled texts share the total cost of so many, because the solver's steps grow with that total."""
MULTI_LABEL_COSTS = [COST, 0.07]
"""Held-out texts choose. Tags are often incomplete, and such noise calls for a much lower cost."""


def checked_classes(examples: Examples, multi_label: bool) -> list[Any]:
    """Return the classes, or refuse labels from which nothing can be learnt."""
    classes = class_labels.classes_of(examples.labels)
    labelled = int(examples.labelled.sum())
    if len(classes) < 2:
        found = f"every label is {classes[0]!r:.40}" if classes else "no text has a label"
        raise JaxcaError(f"{found}, and a classifier needs two classes. Give labels, or choose label_column=.")
    if len(classes) > max(labelled * 0.9, 200):
        raise JaxcaError(
            f"{labelled:,} texts have {len(classes):,} different labels, which look like ids or measurements. "
            "Give labels that several texts share, or choose another label_column=."
        )
    if not multi_label:
        class_labels.note_joined_labels(classes)
    return classes


def train_classifier(
    examples: Examples, classes: list[Any], encoder: Encoder, about: dict[str, Any], devices: Devices
) -> ClassModel:
    """Train with the settings in `about["requested"]`, and the word vectors of the encoder."""
    requested = about["requested"]
    # A question mark or an emoji can tell a class, although it says nothing of the subject.
    settings = dataclasses.replace(encoder.reader.settings, punctuation=True)
    reader = dataclasses.replace(encoder.reader, settings=settings, tags=False, former_stems={})
    corpus, words = written_words(reader, iter_documents(examples.texts))

    rows, weights = _without_copies(corpus, examples)
    distinct = examples.take(rows)
    members = class_labels.members_of(distinct.labels, classes)
    weights *= weights_by_class(requested["class_weight"], classes, members)
    targets = Targets(members, distinct.labelled, weights, requested["multi_label"])

    tokens, unseen = encoder.vocabulary.look_up(words, encoder.reader.terms)
    word_vectors = encoder.table.lookup(tokens, unseen)(tokens)
    features = WordFeatures.of(words, reader.terms(words))
    counted = Counted.of(corpus.take(rows), features, word_vectors, len(classes), targets.labelled)

    def embed(chosen: np.ndarray) -> np.ndarray:
        reads = encoder.read(iter_documents(distinct.take(chosen).texts))
        return np.concatenate([pooled.vectors.floats() for pooled in encoder.embed_all(reads, "int16", devices)])

    with devices.as_default(), Progress.current().stage("classes", 0, "texts") as stage:
        share = min(FULL_COST_TEXTS / int(targets.labelled.sum()), 1)
        usual_costs = MULTI_LABEL_COSTS if targets.multi_label else [COST * share]
        costs = usual_costs if requested["cost"] is None else [requested["cost"]]
        tried = {cost: fit_classes(counted, targets, embed, cost, requested["seed"], stage.advance) for cost in costs}
    summaries = {cost: summary_scores(own.held_out_truth, own.held_out_chosen) for cost, own in tried.items()}
    cost = max(costs, key=lambda cost: summaries[cost]["micro_f1"] or 0)
    trained = tried[cost]
    held_out = summaries[cost]

    labelled = int(examples.labelled.sum())
    counts: dict[str, Any] = {"classes": len(classes), "labelled": labelled}
    counts["unlabelled"] = len(examples.texts) - labelled
    counts["held_out_accuracy"] = held_out["accuracy"]
    if targets.multi_label:
        counts["held_out_micro_f1"] = held_out["micro_f1"]
    about = about | {"counts": counts, "features": max(FEATURES), "settings": about["settings"] | {"cost": cost}}
    names = class_labels.as_array(classes)
    return ClassModel(reader, trained.classes, trained.calibration, trained.centres, trained.familiarity, names, about)


def _without_copies(corpus: Corpus, examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    """Return the first of each set of texts with the same words and labels, and the highest weight in that set.

    A copy of a held-out text among the others would make the probabilities too sure.
    """
    numbers = {labels: number for number, labels in enumerate(dict.fromkeys(examples.labels))}
    labellings = np.array([numbers[labels] for labels in examples.labels])
    _, firsts, sets = np.unique(corpus.originals() * len(numbers) + labellings, return_index=True, return_inverse=True)
    weights = np.zeros(len(firsts), np.float32)
    np.maximum.at(weights, sets, examples.weights)
    return firsts, weights
