import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxca.config.documents import WordSettings
from jaxca.data.text.reader import TextReader
from jaxca.search.occurrences import TermFinder
from jaxca.search.passages import Passages, marked

ENGLISH = TextReader(WordSettings(language="en"))
WORDS = "Cards card cardinal dying die flies fly happily happy using use a an 500 -500 1,500 C++ c café caf ﬂy $ 1.5"
texts = st.lists(st.tuples(st.sampled_from(WORDS.split()), st.sampled_from([" ", ", ", ".\n", ") (", " — ", "/"])))


def terms_of(reader, text):
    return reader.search_terms(reader.tokenize([text])[0])


@given(
    st.lists(texts.map(lambda pairs: "".join(map("".join, pairs))), max_size=3), st.sets(st.sampled_from(WORDS.split()))
)
def test_both_ways_find_the_terms_that_the_tokeniser_gives(texts, words):
    finder, wanted = TermFinder(ENGLISH), set(terms_of(ENGLISH, " ".join(words)))
    for text, found in zip(texts, finder.find(texts, wanted), strict=True):
        assert found == finder.by_pieces(text, wanted)
        assert sorted(term for *_, term in found) == sorted(t for t in terms_of(ENGLISH, text) if t in wanted)


@pytest.mark.parametrize(
    ("language", "query", "expected"),
    [
        ("en", "arrive cards", "The [Card] hasn't [arrived]; [cards arrive]."),
        ("de", "Haus", "Zwei [Häuser], ein [HAUS] und Hausrat."),
        ("en", "银行", "我的[银行]卡，很好"),
        ("en", "학교", "나는 [학교]에서는 공부"),
        ("ru", "книга", "Две [книги] тут"),
        ("en", "E-1042", "Code [E]-[1042], not 11042."),
    ],
)
def test_the_forms_of_the_words_are_marked_in_any_script(language, query, expected):
    reader, text = TextReader(WordSettings(language=language)), expected.replace("[", "").replace("]", "")
    ((passage, found),) = Passages(reader, None).best([text], dict.fromkeys(terms_of(reader, query), 1.0), 100)
    assert marked(passage, found, "[", "]") == expected


@given(
    st.integers(0, 40), st.integers(0, 40), st.sampled_from(["Nothing of note is here. ", "无关的话。", "x" * 70 + " "])
)
def test_the_passage_is_where_the_words_are_together(before, after, filler):
    text = f"Lost it. {filler * 30}A card. {filler * (before + 30)} My lost card was found. {filler * after}"
    ((passage, found),) = Passages(ENGLISH, None).best([text], {"lost": 2.0, "card": 1.0}, 120)
    assert "[lost card]" in marked(passage, found, "[", "]") and passage in text and len(passage) <= 120
