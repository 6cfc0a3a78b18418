import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxca.config.documents import WordSettings
from jaxca.data.text.reader import TextReader
from jaxca.search.occurrences import TermFinder
from jaxca.search.passages import Passages, marked

ENGLISH = TextReader(WordSettings(language="en"))
_WORDS = (
    "Cards card cardinal dying die flies fly happily happy using use a an 500 -500 1,500 1500 C++ c café cafe caf ﬂy $ "
    "1.5 -$500 getCardName E-1042 e1042 1042 .NET net hasn’t hasnt ca\u00adrd “card” c\x00ard"
)
WORDS = _WORDS.split()
gaps = st.sampled_from([" ", ", ", ".\n", ") (", " — ", "/", "-", "\xa0", "?", "_", "\\", "].", "\x1c"])
texts = st.lists(st.tuples(st.sampled_from(WORDS), gaps)).map(lambda pairs: "".join(map("".join, pairs)))


def shown(reader, query, text, size=100):
    ((passage, found),) = Passages(reader).best([text], reader.query_terms(query), size)
    return marked(passage, found, "[", "]")


@given(st.lists(texts, max_size=3), st.sets(st.sampled_from(WORDS)))
def test_reading_only_the_likely_pieces_misses_nothing(texts, words):
    finder, wanted = TermFinder(ENGLISH), list(ENGLISH.query_terms(" ".join(words)))
    quick, whole = finder.find(texts, wanted), finder.in_whole_texts(texts, wanted)
    assert sorted(zip(*quick, strict=True)) == sorted(zip(*whole, strict=True))


@pytest.mark.parametrize(
    ("language", "query", "expected"),
    [
        ("en", "arrive cards", "The [Card] hasn't [arrived]; [cards arrive]."),
        ("de", "Haus", "Zwei [Häuser], ein [HAUS] und Hausrat."),
        ("en", "银行", "我的[银行]卡，很好"),
        ("en", "학교", "나는 [학교]에서는 공부"),
        ("ru", "книга", "Две [книги] тут"),
        ("en", "E-1042", "Code [E-1042], not 11042."),
        ("en", "it hasn't john", "[It's] what [hasn’t] come to [John's] door"),
        ("en", "name", "Call [getUserName] now"),
        ("fr", "eleve", "L'[élève] et les [ÉLÈVES]"),
        ("en", "カメラ", "デジタル[カメラ]が壊れました"),
        ("en", "fine", "½ ﬂy soft\u00adly \x1b(ß) [ﬁne]"),
    ],
)
def test_the_forms_of_the_words_are_marked_in_any_script(language, query, expected):
    reader, text = TextReader(WordSettings(language=language)), expected.replace("[", "").replace("]", "")
    assert shown(reader, query, text) == expected


def test_the_older_rules_mark_a_contraction_whole():
    assert shown(TextReader(WordSettings(), version=2), "hasn", "It hasn't come") == "It [hasn't] come"


def test_a_passage_is_the_same_beside_other_texts():
    texts = [f"{'Nothing here. ' * count}A lost card. {'More words. ' * 20} Lost again." for count in (0, 7, 30)]
    passages, weights = Passages(ENGLISH), {"lost": 2.0, "card": 1.0}
    alone = [found for text in texts for found in passages.best([text], weights, 60)]
    assert list(passages.best([*texts, "x " * 50], weights, 60))[:3] == alone
    assert all("lost card" in passage for passage, _ in alone)


@given(
    st.integers(0, 40), st.integers(0, 40), st.sampled_from(["Nothing of note is here. ", "无关的话。", "x" * 70 + " "])
)
def test_the_passage_is_where_the_words_are_together(before, after, filler):
    text = f"Lost it. {filler * 30}A card. {filler * (before + 30)} My lost card was found. {filler * after}"
    ((passage, found),) = Passages(ENGLISH).best([text], {"lost": 2.0, "card": 1.0}, 120)
    assert "[lost card]" in marked(passage, found, "[", "]") and passage in text and len(passage) <= 120


@pytest.mark.parametrize("size", range(40, 46))
def test_a_passage_does_not_part_a_letter_from_its_marks(size):
    text = "ที่นี่" * 30 + "ภาษา" + "ที่นี่" * 30
    ((passage, _),) = Passages(ENGLISH).best([text], {"ภา": 1.0}, size)
    assert "ภาษา" in passage and passage[0] in "ทน" and passage.endswith("ี่")
