import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxca import JaxcaError
from jaxca.search.syntax import parse


def found(model, query, **options):
    return {hit["id"] for hit in model.search([query], 99, syntax=True, **options)[0]}


@pytest.mark.parametrize(
    ("query", "required", "excluded"),
    [
        ('lost "new card" -post', ["new card"], ["post"]),
        ('-"new card" (“old pin”)', ["old pin"], ["new card"]),
        ("找「银行卡」的 -密码", ["银行卡"], ["密码"]),
        ("-500 -.5 a - b --force e-mail well- known", [], []),
        ('a 5" disk and a 3" one', [], []),
        ('" card " "" "open', [], []),
    ],
)
def test_only_plain_operators_are_read(query, required, excluded):
    assert parse(query)[1:] == (required, excluded)


@given(st.text('"-“” card5é\n', max_size=14))
def test_stray_quotes_and_dashes_are_never_an_error(tickets, query):
    assert found(tickets(), query) <= set(tickets().labels.ids)


@given(data=st.data())
def test_a_phrase_is_its_words_in_a_row(trained, corpus, data):
    tokens, start = data.draw(st.sampled_from(corpus.tokens)), data.draw(st.integers(0, 6))
    phrase = " ".join(tokens[start : start + data.draw(st.integers(1, 3))][:: data.draw(st.sampled_from([1, -1]))])
    holders = {label for label, text in zip(corpus.ids, corpus.texts, strict=True) if f" {phrase} " in f" {text} "}
    with_it, without = trained().search([f'"{phrase}"', f'the -"{phrase}"'], 999, syntax=True)
    assert {hit["id"] for hit in with_it} == holders and {hit["id"] for hit in without} == set(corpus.ids) - holders


def test_an_exclusion_takes_every_form_and_a_phrase_only_its_own(tickets):
    model = tickets()
    assert found(model, '"arrived"') == {"T001"}
    assert set(model.labels.ids) - found(model, "card -arriving") == {"T001", "T007", "T019"}
    assert found(model, '"Wrong, PASSWORD"', where={"team": "login"}) == {"T021"}


def test_queries_are_plain_text_unless_the_syntax_is_asked_for(tickets):
    assert tickets().search(['"wallet stolen" -card']) == tickets().search(["wallet stolen card"])


def test_without_texts_phrases_are_refused_and_the_rest_works(tickets):
    model = tickets(keep_texts=False)
    with pytest.raises(JaxcaError, match="keep_texts=false"):
        found(model, '"new card"')
    assert found(model, "card -arriving") == found(tickets(), "card -arriving")
    hits, full = model.search(["lost card"])[0], tickets().search(["lost card"])[0]
    assert hits == [{name: hit[name] for name in ("id", "score", "team")} for hit in full]
