import unicodedata

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from jaxca.data.text import tokens
from jaxca.data.text.cuts import PlacedWords
from jaxca.data.text.rules import Rules

PARTS = [
    *"aabNtE0114..,--'#+()]%_!$^=\\  \n\t",
    "n't",
    "HTTPServer",
    "0x1f",
    "4471",
    ".NET",
    "\x1b[0m",
    "e\u0301",
    "❤\ufe0f",
    "ｶﾞ",
    "กำ",
]
PARTS += [*"éİıßﬁ½⁶™℃，中文のカー😀\u200d\u200b\u00ad\x00\x1c\xa0กา학’−€\ud800"]
texts = st.lists(st.sampled_from(PARTS), max_size=12).map("".join)
all_rules = st.builds(Rules, st.booleans(), st.booleans(), st.sampled_from([1, 2, 3]))


def placed(cut):
    return [cut.take(np.array([number])).placed() for number in range(len(cut))]


def as_written(text, version=3):
    return [text[start:end] for _, start, end in tokens.cut(Rules(version=version), [text], offsets=True).placed()]


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize(
    "words",
    [
        "Straße İzmir ǅungla ΟΔΟΣ",
        "ﬁne ＦＵＬＬ cafe\u0301 soft\u00adhyphen 𝐁𝐨𝐥𝐝",
        "1,000.50 10⁶ ❤\ufe0f 👍🏽 ｶﾞｽ",
        unicodedata.normalize("NFD", "Việt Ångström नमस्ते"),
    ],
)
def test_a_span_is_the_word_as_written(words, version):
    assert as_written("\ufeff \r\n" + " ,\u2003(".join(words.split()) + "…", version) == words.split()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("我爱JAX，东京", ["我", "爱", "JAX", "东", "京"]),
        ("ภาษา", ["ภา", "าษ", "ษา"]),
        ("학교에", ["학", "학교", "교에"]),
        ("\x1b[1;31mERROR\x1b[0m disk", ["ERROR", "disk"]),
        ("owe -$20 now", ["owe", "$", "-$20", "now"]),
        ("1½ 20℃", ["1", "½", "20", "℃", "℃"]),
    ],
)
def test_spans_where_words_touch_or_overlap(text, words):
    assert as_written(text) == words


@given(st.text(st.characters(categories=["Lu", "Ll", "Nd", "Zs", "Po"], max_codepoint=0x52F), max_size=30), all_rules)
def test_normalising_a_span_gives_its_word(text, rules):
    for word, start, end in tokens.cut(rules, [text], offsets=True).placed():
        assert word.replace("ς", "σ") in rules.normalize(text[start:end]).replace("ς", "σ")


UNSPACED = [*"汉字々あのカメーกขาเั่้ำ，。“a1.% ²#+-$\u3099\ufe0f\u200d한", "汉字语言", "ภาษาที่", "C#"]
unspaced_texts = st.lists(st.sampled_from(UNSPACED), max_size=16).map("".join)


@given(st.lists(texts | unspaced_texts, min_size=1, max_size=5), all_rules)
@example(["用C#语言写JAX，价-$20，很大的字a²", "デジタルカメラが東京で", "น้ำที่ภาษาไทยกำลัง $่กขค"], Rules())
@example(["", " ", "a"], Rules())
@example([""], Rules())
def test_a_large_block_gives_what_the_rules_give_each_text_alone(batch, rules):
    alone = [tokens.cut(rules, [text], offsets=True, variants=True) for text in batch]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tokens, "_LEAST_FOR_ARROW", 0)
        block = tokens.cut(rules, batch, offsets=True, variants=True)
    assert placed(block) == [cut.placed() for cut in alone]
    assert list(map(sorted, placed(block.variants))) == [sorted(cut.variants.placed()) for cut in alone]
    assert block.spelled_out(block.words) == [rules.cut(text) for text in batch]


def test_tokens_are_placed_as_if_joined_by_spaces_or_where_their_tokeniser_found_them():
    batch = [["New York", "ﬁne"], "raw text", [], PlacedWords(["Café", "!"], [(3, 7), (7, 8)])]
    cut = tokens.cut(Rules(), batch, offsets=True, variants=True)
    assert placed(cut) == [
        [("new york", 0, 8), ("fine", 9, 12)],
        [("raw", 0, 3), ("text", 4, 8)],
        [],
        [("café", 3, 7), ("!", 7, 8)],
    ]
    assert placed(cut.variants) == [[], [], [], [("cafe", 3, 7)]]


def test_nothing_is_placed_unless_it_is_asked_for():
    cut = tokens.cut(Rules(), ["getUserName"])
    assert cut.starts is None and cut.ends is None and cut.variants is None
