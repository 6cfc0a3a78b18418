"""Floors on real text that every Python brings along: the language reference that `help()` shows."""

from pydoc_data.topics import topics

import numpy as np
import pytest

from jaxca import Doc2Vec


@pytest.fixture(scope="module")
def manual():
    """Each distinct paragraph of prose, with the shortest chapter that holds it."""
    chapter_of = {}
    for chapter in sorted(topics, key=lambda name: len(topics[name])):
        for paragraph in topics[chapter].split("\n\n"):
            words = paragraph.split()
            if len(words) >= 20:
                chapter_of.setdefault(" ".join(words), chapter)
    return list(chapter_of), np.array(list(chapter_of.values()))


def neighbours_in_own_chapter(model, chapters):
    cosines = model.vectors @ model.vectors.T
    np.fill_diagonal(cosines, -1)
    nearest = np.argsort(-cosines, axis=1)[:, :5]
    return (chapters[nearest] == chapters[:, None]).mean()


def test_training_brings_a_chapters_paragraphs_together(manual):
    texts, chapters = manual
    trained = neighbours_in_own_chapter(Doc2Vec().fit(texts), chapters)
    untrained = neighbours_in_own_chapter(Doc2Vec(passage_rate=0).fit(texts), chapters)
    assert trained > 0.42 and trained > untrained + 0.02


def test_search_finds_a_paragraph_by_a_few_of_its_words(manual):
    texts, _ = manual
    queries = [" ".join(text.split()[5:20:3]) for text in texts]
    hits = Doc2Vec().fit(texts).search(queries, k=3, marks=None)
    found = np.mean([str(row) in {hit["id"] for hit in own} for row, own in enumerate(hits)])
    assert found > 0.8
