import unicodedata

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from jaxca import JaxcaError
from jaxca.data.text import tokens
from jaxca.data.text.cuts import MAX_TOKEN_LENGTH
from jaxca.data.text.rules import CURRENT, Rules
from jaxca.data.text.tokens import WordNumbers, cut


def tokenize(text, lowercase=True, punctuation=True, version=CURRENT):
    return tokens.tokenize(Rules(lowercase, punctuation, version), [text])[0]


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


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("C# or C++, F#. and C", "c# or c++ f# and c"),
        ("issue#12 a++bc #tag", "issue 12 a + + bc tag"),
        ("-500 (−3.5) x=-1 500", "-500 -3.5 x = -1 500"),
        ("10-20 covid-19 a--5 (a)-5 5%-6%", "10 20 covid 19 a 5 a 5 5 % 6 %"),
        ("-$20 $20 (−€.5) $10-$20", "$ -20 $ 20 € -.5 $ 10 $ 20"),
        ("\x1b[1;31mERROR\x1b[0m disk", "error disk"),
        (".5 mg, 5 mg...7 end.8", ".5 mg 5 mg 7 end 8"),
        ("10⁶ 106 10⁻³ m² H₂O footnote¹", "10^6 106 10^-3 m2 h2o footnote 1"),
        ("1½ Java™ 20℃", "1 1⁄2 java tm 20 ° c"),
        ("👩\u200d💻👩💻 ❤\ufe0f\u200d🔥 a\u200db", "👩\u200d💻 👩 💻 ❤\u200d🔥 ab"),
        ("İzmir izmir STRASSE Straße ΟΔΟΣ οδος", "izmir izmir strasse strasse οδοσ οδοσ"),
        ("학교 학교에서는 JAX를", "학 학교 학 학교 교에 에서 서는 jax 를"),
    ],
)
def test_different_things_are_different_words_and_cases_are_one(text, words):
    assert tokenize(text, punctuation=False) == words.split()


def test_the_first_rules_stay_as_they_were():
    found = tokenize("C# -500 .5 10⁶ Straße 학교에서", punctuation=False, version=1)
    assert found == ["c", "500", "5", "106", "straße", "학교에서"]


@given(st.lists(texts, min_size=1, max_size=6), st.booleans())
def test_arrow_splits_as_python_does(batch, punctuation):
    expected = tokens.tokenize(Rules(True, punctuation), batch)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tokens, "_LEAST_FOR_ARROW", 0)
        assert tokens.tokenize(Rules(True, punctuation), batch) == expected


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


@given(
    st.text(st.characters(max_codepoint=0x24F) | st.sampled_from("11c..,--#+()%_!  "), max_size=30),
    st.builds(Rules, st.booleans(), st.booleans(), st.sampled_from([1, 2, 3])),
)
@example("1,000. 3.5, x.y a_b 1, 2 +\x1c- don't", Rules())
@example("(-5) a)-5 !-5 c#. -.5 _.5 5%-6", Rules())
def test_the_byte_operations_change_nothing_that_the_rules_would_give(text, rules):
    for least in (0, 10**6):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(tokens, "_LEAST_FOR_ARROW", least)
            assert tokens.tokenize(rules, [text]) == [rules.cut(text)]


@given(texts, texts)
def test_a_space_always_separates(first, second):
    assert tokenize(f"{first} {second}") == tokenize(first) + tokenize(second)


@given(st.text(st.characters(min_codepoint=32, max_codepoint=126)))
def test_no_printable_character_is_lost(text):
    assert "".join(tokenize(text, lowercase=False)) == text.replace(" ", "")


@given(st.lists(texts | st.lists(texts, max_size=3), max_size=6))
def test_a_batch_gives_each_text_its_own_words(batch):
    numbers = WordNumbers()
    blocks = [numbers.add(cut(Rules(punctuation=True), half)) for half in (batch[::2], batch[1::2])]
    found = [None] * len(batch)
    found[::2], found[1::2] = (block.spelled_out(numbers.words) for block in blocks)
    assert found == [tokenize(text) for text in batch]
