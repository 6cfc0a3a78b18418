import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxca
from jaxca.analysis import edits
from jaxca.data.text.copies import canonical, copy_keys, first_copies

WORDS = ["w" + "".join(letters) for letters in np.random.default_rng(0).choice(list("bcdfghklm"), (5000, 8))]
HAN = [chr(code) for code in range(0x4E30, 0x5E00) if not chr(code).isnumeric()]
THAI = list("กขคงจฉชซญดตถทนบปผพฟมยรลวสหอ")
SENTENCE = "the bank told me on the phone last week that my new card is ready for use in shops and cash machines"
PAGE = " ".join(WORDS[:100])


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


@given(st.lists(st.text("aB1 .!?-é\u00a0银。", max_size=5), max_size=30))
def test_the_quick_ways_to_exact_copies_agree_with_the_definition(texts):
    spellings = [canonical(text) for text in texts]
    expected = [spellings.index(spelling) for spelling in spellings]
    keys = copy_keys(texts).tolist()
    assert first_copies(texts).tolist() == [keys.index(key) for key in keys] == expected
    assert [canonical(text + "\u00a0") for text in texts] == spellings  # which leaves the path for ASCII


@given(st.integers(0, 2**32), st.sampled_from([0.6, 0.85, 0.95, 1]))
def test_every_copy_carries_its_exact_score_against_an_earlier_original(seed, threshold):
    rng = np.random.default_rng(seed)
    documents = [random_text(rng, rng.integers(1, 16)).split()]  # too short to hold boilerplate
    for _ in range(12):
        before = documents[rng.integers(len(documents))]
        documents.append([word for word in before if rng.random() > 0.1] or before)
    for first, *copies in jaxca.duplicates(list(map(" ".join, documents)), threshold):
        for copy in copies:
            a, b = first["text"].split(), copy["text"].split()
            assert int(first["id"]) < int(copy["id"])
            assert copy["score"] == pytest.approx(1 - levenshtein(a, b) / max(len(a), len(b)))
            assert copy["score"] >= threshold - 1e-9


@pytest.mark.parametrize("versions", [1, 5])
def test_planted_copies_are_found(versions):
    rng = np.random.default_rng(0)
    texts = [random_text(rng, length) for length in [*rng.integers(50, 200, 200), 20_000]]
    planted = [edited(rng, text, len(text.split()) // 20) for text in texts * versions]
    groups = ids(texts + planted)
    assert all(row % 201 == first % 201 for first, *copies in groups for row in copies)
    assert sum(len(group) - 1 for group in groups) >= 0.995 * len(planted)


def test_a_doubled_first_word_hides_no_copy():
    assert ids([PAGE, f"{PAGE} {WORDS[0]} {WORDS[0]}"]) == [[0, 1]]


def test_small_edits_do_not_add_up_to_a_chain():
    texts = [" ".join(WORDS[i + 100 * (i % 10 < 3 * step and i % 10 % 3 == 0)] for i in range(60)) for step in range(4)]
    assert ids(texts) == [[0, 1], [2, 3]]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("today :)", "today :("),
        ("if (!ready)", "if (ready)"),
        ("type A-", "type A"),
        ("–500", "500"),
        ("1.5", "15"),
        ("x²", "x2"),
        ("git add .", "git add"),
        ("now here", "nowhere"),
        ("what is 2 * 3", "what is 2 / 3"),
        ("Alice pays Bob", "Bob pays Alice"),
        (f"{SENTENCE} INV4471", f"{SENTENCE} INV9902"),
        (f"{SENTENCE} 03/04/2024", f"{SENTENCE} 04/03/2024"),
        (f"no {SENTENCE}", f"{SENTENCE} no"),
        (SENTENCE, SENTENCE.replace("new", "old")),
        ("请问从北京到上海的高铁票多少钱", "请问从南京到上海的高铁票多少钱"),
        ("".join(HAN[:60]), "".join(HAN[1:61])),
        (" ".join(WORDS[:49]), " ".join(WORDS[1:50])),
        ("", ""),
        ("!!!", "!!!"),
    ],
)
def test_short_texts_that_differ_are_no_copies(one, other):
    assert ids([one, other]) == ids([one], against=[other]) == []


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Where is my card?", " where is my \t CARD"),
        ("Hello, world... again!", "hello world again"),
        ("Die Straße, bitte", "DIE STRASSE\u00a0bitte."),
        ("élève", "e\u0301le\u0300ve"),
        ("你好，我的卡丢了。", "你好 我的卡丢了"),
        ("บัตร หาย", "บัตรหาย"),
        (" ".join(WORDS[:50]), " ".join(WORDS[1:51])),
        (f"“{PAGE}”", f'"{PAGE}"'),
    ],
)
def test_texts_that_say_the_same_are_copies(one, other):
    assert ids([one, other]) == [[0, 1]]


@pytest.mark.parametrize(("letters", "length"), [(HAN, 100), (THAI, 300)])
def test_long_texts_without_spaces_have_edited_copies(letters, length):
    rng = np.random.default_rng(0)
    text, other = ("".join(rng.choice(letters, length)) for _ in range(2))
    assert ids([text, other, text[:40] + other[:3] + text[43:]]) == [[0, 2]]


def test_a_given_threshold_also_applies_to_short_texts():
    texts = [f"{SENTENCE} INV4471", f"{SENTENCE} INV9902", f"{SENTENCE} inv4471.", f"{SENTENCE} INV4471 :("]
    assert ids(texts) == ids(texts, 1) == [[0, 2]]
    assert ids(texts, 0.9) == [[0, 1, 2, 3]]


@pytest.mark.parametrize(
    "fields",
    [("INV4471", "INV9902"), ("03/04/2024", "04/03/2024"), ("–500", "500"), ("5 €", "5 $"), ("Ann A-1 7", "Bo B-2 9")],
)
@pytest.mark.parametrize("frame", ["{} " + PAGE, PAGE + " {}", "".join(HAN[:200]) + "{}" + "".join(HAN[200:250])])
def test_filled_in_forms_are_kept(fields, frame):
    forms = [frame.format(field) for field in fields]
    assert ids([*forms, forms[1]]) == [[1, 2]]


@pytest.mark.parametrize("frame", ["{text} {long}", "{long} {text}", "{long} {text} {short}", "{text} {short}"])
@pytest.mark.parametrize("length", [40, 300])
def test_boilerplate_makes_no_copies_and_hides_none(frame, length):
    rng = np.random.default_rng(0)
    long, short, asked = (random_text(rng, words) for words in (length, 15, 3))
    texts = [f"{asked} {random_text(rng, rng.integers(1, 12))}" for _ in range(200)]
    texts[40] = random_text(rng, 60)
    texts[120] = edited(rng, texts[40], 2)
    texts[121] = edited(rng, texts[41], 1)
    framed = [frame.format(text=text, long=long, short=short) for text in texts]
    assert ids(framed) == ids(texts) == [[40, 120]]


@pytest.mark.parametrize(("holders", "own"), [(2, 6), (3, 1), (3, 8), (10, 2), (10, 12), (100, 1), (100, 6)])
def test_a_footer_makes_no_copies_of_few_or_many_messages(holders, own):
    rng = np.random.default_rng(0)
    texts = [f"Dear team, {random_text(rng, own)} {' '.join(WORDS[:60])}" for _ in range(holders)]
    assert ids(texts) == ids(texts[:1], against=texts[1:]) == []


def test_a_message_that_is_only_the_footer_has_no_copies():
    rng = np.random.default_rng(0)
    assert ids([PAGE, *(f"{random_text(rng, rng.integers(3, 25))} {PAGE}" for _ in range(100))]) == []


@pytest.mark.parametrize(
    ("versions", "frame", "bare"),
    [(count, frame, True) for count in (1, 2, 5, 80) for frame in ("{body} {byline}", "{byline} {body}")]
    + [(count, "{body} {byline}", False) for count in (2, 5, 30)]
    + [(count, "{byline} {body}", False) for count in (2, 5)],
)
def test_every_version_with_another_byline_is_found(versions, frame, bare):
    rng = np.random.default_rng(0)
    bodies = [random_text(rng, 280) for _ in range(4)]
    signed = [frame.format(body=body, byline=random_text(rng, 8)) for body in bodies * (versions + 1)]
    texts = bodies if bare else signed[:4]
    assert ids(texts + signed[4:]) == [list(range(row, len(signed), 4)) for row in range(4)]
    assert [len(group) for group in ids(signed[4:], against=texts)] == [versions + 1] * 4


def test_an_excerpt_and_a_quotation_hide_no_versions():
    rng = np.random.default_rng(0)
    texts = [PAGE, *(f"{PAGE} {random_text(rng, 6)}" for _ in range(3))]
    assert ids([*texts, " ".join(WORDS[20:85]), f"{random_text(rng, 80)} {PAGE}"]) == [[0, 1, 2, 3]]


def test_a_text_with_many_edited_copies_is_not_taken_for_boilerplate():
    rng = np.random.default_rng(0)
    text = random_text(rng, 100)
    assert ids([text, *(edited(rng, text, 5) for _ in range(200))]) == [list(range(201))]


def test_a_crowd_of_forms_costs_a_few_comparisons_each(monkeypatch):
    calls, count = [], edits.Edits.count
    monkeypatch.setattr(edits.Edits, "count", lambda *arguments: calls.append(1) or count(*arguments))
    assert ids([f"{PAGE} {number}" for number in range(1000)]) == []
    assert 0 < len(calls) <= 7 * 1000


def test_against_other_texts_only_their_copies_count():
    texts = ["twice here", "twice here", PAGE + " too", "leaked", "Leaked!"]
    groups = jaxca.duplicates(texts, against=["twice there", "twice there", PAGE, "leaked"])
    assert [[(member["id"], member["against"]) for member in group] for group in groups] == [
        [("3", True), ("3", False), ("4", False)],
        [("2", True), ("2", False)],
    ]
