import datetime

import pytest

from jaxca import JaxcaError

ROWS = [
    {"id": "a", "text": "card", "price": "9.5", "day": "2024-02-29", "zip": "007"},
    {"id": "b", "text": "my card", "price": "10.0", "day": "2024-03-15T23:10:00Z", "zip": "7"},
    {"id": "c", "text": "a card", "price": "100", "day": "2024-04-01 08:00", "zip": "a=b"},
    {"id": "d", "text": "no card", "price": "n/a", "day": "", "zip": ""},
]


@pytest.fixture(scope="module")
def model(tickets):
    return tickets().add(ROWS, text_columns=["text"], keep_columns=["price", "day", "zip"])


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"price": 10}, "b"),
        ({"price": {">": 9.5, "<=": 100}}, "bc"),
        ("price<20", "ab"),
        (["price >= 10", "zip!=7"], "c"),
        (["zip=007", "zip=a=b"], "ac"),
        ({"zip": ["7", "x"]}, "b"),
        ({"id": {"a", "d"}}, "ad"),
        ("day<=2024-03", "ab"),
        ("day>2024-03-15", "c"),
        ("day>=2024", "abc"),
        ({"day": {">=": datetime.datetime(2024, 3, 15, 23), "<": datetime.date(2024, 4, 1)}}, "b"),
        ({"team": "", "day": None}, "d"),
    ],
)
def test_values_and_ranges_select_before_the_best_are_taken(model, where, expected):
    for find in (model.search, model.similar):
        assert sorted(hit["id"] for hit in find(["forgot password"], len(expected) + 1, where=where)[0]) == [*expected]


def test_a_stored_document_is_not_its_own_neighbour_under_a_filter(model):
    assert sorted(hit["id"] for hit in model.similar(ids=["a"], where="price<1000")[0]) == ["b", "c"]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"prise": 1}, "Did you mean 'price'.*id, team, price, day, zip"),
        ("cards", "cannot read.*team, price"),
        ({"price": {"~": 1}}, ">="),
        ({"price": {"<": [1, 2]}}, "one value"),
        ("price<cheap", "numbers, or dates.*'9.5'"),
        ("team>3", "'cards'"),
        ("day>15/03/2024", "2024-03-15"),
        (7, "cannot read"),
    ],
)
def test_a_bad_filter_is_told_what_there_is(model, where, message):
    with pytest.raises(JaxcaError, match=message):
        model.search(["card"], where=where)


def test_a_value_that_no_document_has_gets_a_notice(model, caplog):
    assert model.search(["card"], where={"team": "Cards"}) == [[]]
    assert "'cards'" in caplog.text
