import unicodedata

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from jaxca import JaxcaError
from jaxca.data.tokens import _FIND, MAX_TOKEN_LENGTH, Tokenizer, normalize, tokenize

texts = st.text(max_size=40) | st.text("aB1.,' \t\n\x00é\u0301\u200b\u200d中のカー😀กา", max_size=20)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Hello, World!", ["hello", ",", "world", "!"]),
        ("1,000.50 or 3.", ["1,000.50", "or", "3", "."]),
        ("ＦＵＬＬ ﬁne", ["full", "fine"]),
        ("it’s", ["it", "'", "s"]),
        ("soft\u00adhyphen zero\u200bwidth", ["softhyphen", "zero", "width"]),
        ("Привет мир", ["привет", "мир"]),
        ("नमस्ते दुनिया", ["नमस्ते", "दुनिया"]),
        ("我爱JAX", ["我", "爱", "jax"]),
        ("東京のラーメン", ["東", "京", "の", "ラーメン"]),
        ("ภาษา", ["ภา", "าษ", "ษา"]),
        ("ok👍🏽😀", ["ok", "👍🏽", "😀"]),
        (" \t\n", []),
    ],
)
def test_each_script_is_cut_into_its_words(text, words):
    assert tokenize(text) == words


def test_case_and_punctuation_follow_the_settings():
    assert tokenize("Pay $5, Now!", lowercase=False, punctuation=False) == ["Pay", "$", "5", "Now"]


def test_given_tokens_are_normalised_but_not_cut():
    assert tokenize(["New York", "don't", "!"], punctuation=False) == ["new york", "don't", "!"]


@pytest.mark.parametrize("form", [str, lambda word: [word]], ids=["text", "tokens"])
def test_an_endless_word_is_refused(form):
    with pytest.raises(JaxcaError, match="limit"):
        tokenize(form("a" * (MAX_TOKEN_LENGTH + 1)))


def test_a_long_run_without_spaces_is_not_one_word():
    assert len(tokenize("中" * (MAX_TOKEN_LENGTH + 1))) == MAX_TOKEN_LENGTH + 1


@given(texts, st.booleans())
def test_no_word_is_empty_or_holds_white_space(text, punctuation):
    assert all(word.split() == [word] for word in tokenize(text, punctuation=punctuation))


@given(texts)
@example("a\x00b \x1b")
def test_no_word_holds_a_control_character(text):
    assert "Cc" not in map(unicodedata.category, "".join(tokenize(text)))


@given(texts)
def test_composed_and_decomposed_text_give_the_same_words(text):
    assert tokenize(unicodedata.normalize("NFC", text)) == tokenize(unicodedata.normalize("NFD", text))


@given(st.text(st.characters(max_codepoint=0x24F) | st.sampled_from("1., "), max_size=30), st.booleans(), st.booleans())
@example("1,000. 3.5, x.y a_b 1, 2 +\x1c- don't", True, False)
def test_the_byte_operations_change_nothing_that_the_rules_would_give(text, lowercase, punctuation):
    parts = (part for piece in text.split() for part in normalize(piece, lowercase).split())
    assert tokenize(text, lowercase, punctuation) == [word for part in parts for word in _FIND[punctuation](part)]


@given(texts, texts)
def test_a_space_always_separates(first, second):
    assert tokenize(f"{first} {second}") == tokenize(first) + tokenize(second)


@given(st.text(st.characters(min_codepoint=32, max_codepoint=126)))
def test_no_printable_character_is_lost(text):
    assert "".join(tokenize(text, lowercase=False)) == text.replace(" ", "")


@given(st.lists(texts | st.lists(texts, max_size=3), max_size=6))
def test_a_batch_gives_each_text_its_own_words(batch):
    tokenizer = Tokenizer()
    corpus = tokenizer.encode(batch)
    found = [[tokenizer.words[token] for token in corpus[i : i + 1].tokens] for i in range(len(corpus))]
    assert found == [tokenize(text) for text in batch]
