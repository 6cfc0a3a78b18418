import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxca
from jaxca.analysis import edits
from jaxca.analysis.duplicates import find_copies
from jaxca.data.corpus import Corpus, offsets_of

WORDS = ["w" + "".join(letters) for letters in np.random.default_rng(0).choice(list("bcdfghklm"), (5000, 8))]
SENTENCE = "the bank told me on the phone last week that my new card is ready for use in shops and cash machines"


def ids(texts, *arguments, **options):
    return [[int(member["id"]) for member in group] for group in jaxca.duplicates(texts, *arguments, **options)]


def random_text(rng, length):
    return " ".join(WORDS[word] for word in rng.integers(len(WORDS), size=length))


def edited(rng, text, count):
    words = text.split()
    for place in rng.choice(len(words), count, replace=False):
        words[place] = random_text(rng, 1)
    return " ".join(words)


def levenshtein(a, b):
    row = list(range(len(b) + 1))
    for i, x in enumerate(a, 1):
        above, row = row, [i]
        for j, y in enumerate(b):
            row.append(min(above[j] + (x != y), above[j + 1] + 1, row[j] + 1))
    return row[-1]


@given(st.integers(0, 2**32), st.sampled_from([0.6, 0.85, 0.95, 1]))
def test_every_copy_carries_its_exact_score_against_an_earlier_original(seed, threshold):
    rng = np.random.default_rng(seed)
    documents = [rng.integers(500, size=rng.integers(50))]
    for _ in range(12):
        before = documents[rng.integers(len(documents))]
        documents.append(np.delete(before, rng.integers(len(before), size=rng.integers(3))) if len(before) else before)
    corpus = Corpus(np.concatenate(documents), offsets_of(np.array(list(map(len, documents)))))
    originals, scores = find_copies(corpus, WORDS, threshold)
    assert (originals <= np.arange(13)).all() and (originals[originals] == originals).all()
    for copy, original, score in zip(documents, (documents[row] for row in originals), scores, strict=True):
        distance = levenshtein(copy.tolist(), original.tolist())
        assert threshold - 1e-9 <= score <= (1 - (distance + 1) / max(len(copy), len(original)) if distance else 1)


def test_planted_copies_are_found_with_their_scores():
    rng = np.random.default_rng(0)
    texts = [random_text(rng, length) for length in [*rng.integers(20, 200, 300), 30_000]]
    groups = jaxca.duplicates(texts + [edited(rng, text, len(text.split()) // 20) for text in texts])
    assert [[member["id"] for member in group] for group in groups] == [[f"{i}", f"{i + 301}"] for i in range(301)]
    for first, copy in groups[:10]:
        a, b = first["text"].split(), copy["text"].split()
        assert (first["score"], copy["score"]) == (1, pytest.approx(1 - (levenshtein(a, b) + 1) / len(a)))


def test_small_edits_do_not_add_up_to_a_chain():
    texts = [" ".join(WORDS[i + 100 * (i % 10 < 3 * step and i % 10 % 3 == 0)] for i in range(40)) for step in range(4)]
    assert ids(texts) == [[0, 1], [2, 3]]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Alice pays Bob", "Bob pays Alice"),
        (f"Alice pays Bob when {SENTENCE}", f"Bob pays Alice when {SENTENCE}"),
        ("my card works in shops", "my card never works in shops"),
        (SENTENCE, SENTENCE.replace("is ready", "is not ready")),
        (SENTENCE, SENTENCE.replace("is ready", "isn't ready")),
        (SENTENCE.replace("is", "can be"), SENTENCE.replace("is", "cannot be")),
        (SENTENCE + " 500", SENTENCE + " 5000"),
        ("我昨天在网上申请的那张新的银行卡今天已经到了", "我昨天在网上申请的那张新的银行卡今天已经没到了"),
        ("what is 2 * 3", "what is 2 / 3"),
        ("", ""),
        ("!!!", "???"),
    ],
)
def test_texts_that_say_something_else_are_no_copies(one, other):
    assert ids([one, other]) == []


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Where is my card?", "where is my  CARD"),
        (SENTENCE, SENTENCE.replace("new", "replacement")),
        (" ".join(WORDS[:100]) + " 500", " ".join(WORDS[:100]) + " 5000"),
        ("我昨天在网上申请的那张新的银行卡今天已经到了", "我昨天在网上申请的那张新的银行卡今天已经到啦"),
    ],
)
def test_texts_that_say_the_same_are_copies(one, other):
    assert ids([one, other]) == [[0, 1]]


@pytest.mark.parametrize("frame", ["{text} {long}", "{long} {text}", "{long} {text} {short}", "{text} {short}"])
@pytest.mark.parametrize("every", [1, 20])
def test_boilerplate_makes_no_copies_and_hides_none(frame, every):
    rng = np.random.default_rng(0)
    long, short, asked = (random_text(rng, length) for length in (300, 15, 3))
    texts = [f"{asked} {random_text(rng, rng.integers(1, 12))}" for _ in range(200)]
    texts[40] = texts[0][: len(asked)] + " " + random_text(rng, 30)
    texts[120] = edited(rng, texts[40], 1)
    framed = [text if i % every else frame.format(text=text, long=long, short=short) for i, text in enumerate(texts)]
    assert ids(framed) == ids(texts) == [[40, 120]]


def test_a_text_with_many_edited_copies_is_not_taken_for_boilerplate():
    rng = np.random.default_rng(0)
    text = random_text(rng, 100)
    assert ids([text, *(edited(rng, text, 5) for _ in range(200))]) == [list(range(201))]


def test_a_crowd_of_near_misses_costs_a_few_comparisons_each(monkeypatch):
    calls, score = [], edits.Edits.score
    monkeypatch.setattr(edits.Edits, "score", lambda *arguments: calls.append(1) or score(*arguments))
    assert ids([f"{SENTENCE} {number}" for number in range(2000)]) == []
    assert 0 < len(calls) <= 6 * 2000


def test_against_other_texts_only_their_copies_count():
    texts = ["twice here", "twice here", SENTENCE + " too", "leaked", "Leaked!"]
    groups = jaxca.duplicates(texts, against=["twice there", "twice there", SENTENCE, "leaked"])
    assert [[(member["id"], member["against"]) for member in group] for group in groups] == [
        [("3", True), ("3", False), ("4", False)],
        [("2", True), ("2", False)],
    ]
