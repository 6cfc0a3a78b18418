"""A trained classifier: what it makes of texts, and what its folder holds."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from jaxtyping import Bool

from jaxca.analysis.class_calibration import Members, OneLabel, Probabilities, SeveralLabels
from jaxca.analysis.class_familiarity import Centres, Familiarity
from jaxca.analysis.classes import Classes, WordFeatures, WordScores, frequencies
from jaxca.analysis.clusters import best_of_each
from jaxca.data.corpus import Corpus
from jaxca.data.read.documents import Documents
from jaxca.data.text.reader import TextReader
from jaxca.data.text.topical import FUNCTION_WORDS
from jaxca.data.threads import mapped
from jaxca.errors import log
from jaxca.estimators import class_labels, class_upgrade
from jaxca.estimators.words import written_words
from jaxca.storage.files import ArrayFile, File
from jaxca.storage.folder import Origins, Stored

T = TypeVar("T")

READ_TOGETHER = 16
"""Blocks of documents that score each of their words once."""
FEATURES: dict[int, type[WordFeatures]] = {2: class_upgrade.Format2Features, 3: WordFeatures}
"""By the format in which a classifier was trained."""


class Judged(NamedTuple):
    """What a classifier makes of a block of texts."""

    corpus: Corpus
    words: list[str]
    word_scores: WordScores
    probabilities: Probabilities
    chosen: Members
    """The labels that the texts get."""
    familiar: Bool[np.ndarray, " texts"]


@dataclass(frozen=True)
class ClassModel:
    reader: TextReader
    classes: Classes
    calibration: OneLabel | SeveralLabels
    centres: Centres
    familiarity: Familiarity
    names: np.ndarray
    about: dict[str, Any]
    kept: dict[str, File] = field(default_factory=dict)
    """For updates: the `examples`, and the `encoder` where its vectors do not follow from them."""
    origins: Origins = field(default_factory=dict)

    @property
    def multi_label(self) -> bool:
        return self.about["requested"]["multi_label"]

    @property
    def abstains(self) -> bool:
        return self.about["requested"]["abstain"]

    def judge(self, blocks: Iterable[Documents], wanted: Callable[[Judged], T]) -> Iterator[T]:
        """Yield what is `wanted` of each run of the texts."""
        blocks = iter(blocks)
        empty = 0
        for first in blocks:
            together = itertools.chain([first], itertools.islice(blocks, READ_TOGETHER - 1))
            corpus, words = written_words(self.reader, together)
            yield from self._judge_corpus(corpus, words, wanted)
            empty += int((corpus.lengths == 0).sum())
        if empty and not self.abstains:
            log.warning(f"{empty:,} of the texts had no words. Their classes are guesses.")

    def explanations(self, judged: Judged, most_words: int) -> list[dict[str, Any]]:
        """Return each text's labels, the likeliest first, each with its probability and the words in its favour."""
        names = self.names.tolist()
        texts, classes = np.nonzero(judged.chosen)
        order = np.lexsort((-judged.probabilities[texts, classes], texts))
        texts = texts[order]
        classes = classes[order]
        words = self._telling_words(judged, texts, classes, most_words)

        probabilities = judged.probabilities.tolist()
        labels: list[list[dict[str, Any]]] = [[] for _ in probabilities]
        for text, number, own in zip(texts.tolist(), classes.tolist(), words, strict=True):
            labels[text].append({"label": names[number], "probability": probabilities[text][number], "words": own})

        explanations = []
        for own, shares, familiar in zip(labels, probabilities, judged.familiar.tolist(), strict=True):
            explanation: dict[str, Any] = {"label": None, "probability": None, "words": []}
            if self.multi_label:
                explanation = {"labels": own}
            elif own:
                explanation = own[0]
            explanation["probabilities"] = dict(zip(names, shares, strict=True))
            explanations.append(explanation | {"familiar": familiar})
        return explanations

    def stored(self, kind: str) -> Stored:
        about = self.about | {
            "classes": list(map(class_labels.to_json, self.names.tolist())),
            "reader": self.reader.stored(),
            "user_data": self._user_data(),
        }
        parts = ("classes", "calibration", "centres", "familiarity")
        arrays = {name: _arrays_of(getattr(self, name)) for name in parts}
        return Stored(kind, about, {"classes": ArrayFile(arrays), **self.kept}, origins=self.origins)

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        if stored.version == 2:
            stored = class_upgrade.upgraded(stored)
        arrays = stored.arrays("classes")
        calibration = SeveralLabels if stored.about["requested"]["multi_label"] else OneLabel
        return cls(
            TextReader.restore(stored.about["reader"]),
            Classes(**arrays["classes"]),
            calibration(**arrays["calibration"]),
            Centres(**arrays["centres"]),
            Familiarity(**arrays["familiarity"]),
            class_labels.as_array(list(map(class_labels.from_json, stored.about["classes"]))),
            stored.about,
            {role: file for role, file in stored.files.items() if role != "classes"},
            stored.origins,
        )

    def _judge_corpus(self, corpus: Corpus, words: list[str], wanted: Callable[[Judged], T]) -> Iterator[T]:
        features = FEATURES[self.about["features"]].of(words, self.reader.terms(words))
        word_scores = self.classes.of_words(features)
        word_centres = self.centres.of_words(features.stems, word_scores.idf)

        def judge_run(run: slice) -> T:
            texts = corpus[run]
            counts = frequencies(texts, len(words))
            scores = self.classes.scores(texts, counts, word_scores)
            trust = self.familiarity.trust(word_centres.signals(counts, scores))
            probabilities = self.calibration.probabilities(scores, trust)
            chosen = self.calibration.chosen(probabilities)
            if self.abstains:
                chosen[(trust < 1) | (texts.lengths == 0)] = False
            return wanted(Judged(texts, words, word_scores, probabilities, chosen, trust == 1))

        return mapped(judge_run, corpus.blocks())

    def _telling_words(
        self, judged: Judged, texts: np.ndarray, classes: np.ndarray, most: int
    ) -> list[list[dict[str, Any]]]:
        """Return the words that add most to each of these texts' score for its class, but for function words."""
        bags = self.classes.contributions(judged.corpus.take(texts), judged.word_scores, classes)
        function_words = {*FUNCTION_WORDS["en"].split(), *FUNCTION_WORDS.get(self.reader.language, "").split()}
        distinct, inverse = np.unique(bags.tokens, return_inverse=True)
        spelt = [judged.words[token] for token in distinct.tolist()]
        tells = [word.lower() not in function_words and any(map(str.isalnum, word)) for word in spelt]
        entries = np.flatnonzero((bags.weights > 0) & np.array(tells, bool)[inverse])
        strongest = best_of_each(entries, bags.owners[entries], bags.weights[entries], len(texts), most)
        words = inverse.tolist()
        weights = bags.weights.tolist()
        return [
            [{"word": spelt[words[entry]], "weight": weights[entry]} for entry in own.tolist()] for own in strongest
        ]

    def _user_data(self) -> list[str]:
        lines = [
            "The names of the classes.",
            "Hashes of the texts' words, and of the word pairs that repeat, each with scores for each class. "
            "Someone who guesses a word can tell that it occurred, and in which class.",
        ]
        if "examples" not in self.kept:
            return [*lines, "No texts, ids or document vectors."]
        lines.append("Every training text in full, with its labels, because it was trained to be updatable.")
        if "encoder" in self.kept:
            lines.append("The words, counts and word vectors of the model that gave its vectors, for the same reason.")
        return lines


def _arrays_of(part: Any) -> dict[str, np.ndarray]:
    return {field.name: getattr(part, field.name) for field in dataclasses.fields(part)}
