import pytest

from jaxca import Doc2Vec

UNRELATED = [
    "The parcel was left with a neighbour and it is damaged",
    "My card was declined at the shop for the second time",
    "I want to change the address that you have for me",
    "The app closes when I open the list of payments",
    "Is there a fee for sending money to another country",
    "The net amount of the invoice is wrong",
]
LOOSE = {
    "eleve": "Un **élève** a perdu sa clé",
    "Lodz": "Biuro w mieście **Łódź**",
    "ışık": "**IŞIK** YANMIYOR",
    "user name": "**getUserName** returns null",
    "Versicherung": "Meine **Haftpflichtversicherung**",
    "Schlüssel": "Der **Autoschlüssel** fehlt",
    "カメラ": "デジタル**カメラ**が壊れました",
    "E1042": "the terminal shows **E-1042**",
    "F-2077": "the printer shows **F2077**",
    "12345678": "reference **1234-5678** is open",
    "4471": "orders **4471**,4472,4473 were late",
    "802": "rooms 801,**802**,803 are cold",
    "wifi": "no **Wi-Fi** upstairs",
    "2567": "ปีใหม่ **๒๕๖๗**",
    "٢٠٢٤": "the year **2024**",
    "елка": "Большая **ёлка**",
}


def unmarked(text):
    return text.replace("**", "")


@pytest.fixture(scope="module")
def loose():
    return Doc2Vec(vector_size=64).fit([*UNRELATED, *map(unmarked, LOOSE.values()), "We build on .NET"])


@pytest.mark.parametrize("query", LOOSE)
def test_a_loose_spelling_comes_first_with_its_word_marked(loose, query):
    assert loose.search([query])[0][0]["marked"] == LOOSE[query]


def test_an_exact_spelling_ranks_above_a_loose_one():
    exact = [f"{text.split('**')[0]}{query}{text.split('**')[2]}" for query, text in LOOSE.items() if query != "カメラ"]
    model = Doc2Vec(vector_size=64).fit([*UNRELATED, *map(unmarked, LOOSE.values()), *exact])
    for query, text in zip([query for query in LOOSE if query != "カメラ"], exact, strict=True):
        assert [hit["text"] for hit in model.search([query], 2)[0]] == [text, unmarked(LOOSE[query])]


def test_a_name_with_a_dot_is_a_word_of_its_own(loose):
    dotted, plain = loose.transform([".NET", "net"])
    assert (dotted != plain).any()
    assert [hit["text"] for hit in loose.search([".NET"], 2)[0]] == ["We build on .NET", UNRELATED[-1]]


def test_chinese_characters_count_more_in_their_order():
    model = Doc2Vec(vector_size=64).fit([*UNRELATED, "他在海上工作", "他在上海工作"])
    assert [hits[0]["text"] for hits in model.search(["上海", "海上"])] == ["他在上海工作", "他在海上工作"]


def test_a_thai_word_of_one_letter_is_found_inside_a_run():
    texts = ["ปีนี้ฝนตกหนัก", "สวัสดี ปี ใหม่", "เกิดในปี 2010", "ฝนตกทุกวัน", "ฉันชอบกินปี่ 2010"]
    model = Doc2Vec(vector_size=32).fit(texts)

    def found(query):
        return {hit["text"] for hit in model.search([query], syntax=True)[0]}

    assert {hit["text"] for hit in model.search(["ปี"], k=3)[0]} == found('"ปี"') == set(texts[:3])
    assert found('"ปี 2010"') == {texts[2]}
    assert found("ฝน -ปี") == set(texts[3:])
