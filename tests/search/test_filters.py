import datetime

import pytest

from jaxca import JaxcaError

NOON_IN_TOKYO = datetime.datetime(2024, 3, 15, 12, tzinfo=datetime.timezone(datetime.timedelta(hours=9)))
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
        ("price=>10", "bc"),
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
    assert model.search(["card"], where={"team": "carts"}) == [[]]
    assert "'cards'" in caplog.text


def found(tickets, cells, where):
    rows = [{"id": str(number), "text": "card", "cell": cell} for number, cell in enumerate(cells)]
    model = tickets().add(rows, text_columns=["text"], keep_columns=["cell"])
    ids = [hit["id"] for hit in model.search(["card"], 1000, where=where)[0]]
    return [cell for number, cell in enumerate(cells) if str(number) in ids]


@pytest.mark.parametrize(
    ("where", "inside", "outside"),
    [
        ("cell>9.5", ["9,75", "1.200,00", "15 €"], ["9,50", "-3", "n/a"]),
        ("cell>1000", ["$1,200", "1 300", "2e3"], ["1.200", "999.5"]),
        ("cell=9.5", ["9,50"], ["95"]),
        ("cell>=2024", ["2024-3-5", "3/16/2024", "2024-01", "5 March 2024"], ["2023-12-31T23:00-05:00", "unknown"]),
        ("cell<=2024-03", ["31.03.2024", "01.02.2024"], ["01.04.2024"]),
        ("cell=log in", ["log in ", "Log In", "LOG  IN"], ["login"]),
        ("cell=ab3x", ["ab3x", "aB3x", "AB3X"], ["ab3"]),
        ("cell===aB3x", ["aB3x"], ["ab3x", "aB3x "]),
        ("cell^=docs/api/", ["docs/api/a.md", "Docs/api/b.md"], ["docs/apis.md", ""]),
        ("cell>=10", ["19.99 USD", "$1,200.50"], ["$5"]),
        ("id^=0", ["the id 0"], ["the id 1"]),
        ("cell!==aB3x", ["ab3x"], ["aB3x"]),
        ("cell<0", ["(3.75)", "4.50-", "－５"], ["３"]),
        ("cell=paypal", ["PayPal", "ＰａｙＰａｌ"], ["pay pal"]),
        ("cell=ışık", ["IŞIK"], ["isik"]),
        ("cell!=account and billing", ["cards"], ["Account and Billing"]),
        ("cell=1.200 €", ["1.200 €", "1200,00 €"], ["1,20 €"]),
        ("cell=10", ["10", "10.0", "10.00 €"], ["100"]),
        ("cell=9007199254740993", ["9007199254740993"], ["9007199254740992"]),
        ("cell<100", ["9,50 €"], ["1.200 €", "950 €"]),
        ("cell<100", [1.125, 3], [950]),
        ("cell>=2025", ["20250101"], ["20230315"]),
        ("cell>=2025", [20250101], [20230315]),
        ("cell>=202403", ["20240301"], ["20240229"]),
        ("cell>20240229", ["20240301"], ["20240229"]),
        ("cell<2024-03-16", ["1710509400"], ["1710609400"]),
        ("cell=2024-03-15", ["15.03.2024 14:30", "15 March 2024"], ["16.03.2024"]),
        ("cell>=2024-03-15T12:00+01:00", ["2024-03-15T11:00:00Z"], ["2024-03-15T12:30:00+02:00"]),
        ({"cell": {">=": NOON_IN_TOKYO}}, ["2024-03-15T03:00:00Z"], ["2024-03-15T02:59:59Z"]),
        ({"cell": NOON_IN_TOKYO}, [NOON_IN_TOKYO.astimezone(datetime.UTC)], [None]),
        ("cell=Post", [["cards", "post"], "post"], [["cards"], [], None]),
        ("cell!=post", [["cards"], []], [["cards", "post"]]),
        ("cell>2", [[1, 3]], [[1, 2], []]),
    ],
)
def test_cells_are_read_as_people_type_them(tickets, where, inside, outside):
    assert found(tickets, inside + outside, where) == inside


@pytest.mark.parametrize(
    ("where", "cells", "message"),
    [
        ("cell>1", ["1,200", "15"], "'1,200' could mark decimals or thousands"),
        ("cell>1", ["9,50", "9.50", "7.25"], "'9,50' is not written like the others"),
        ("cell<100", ["1.200 €", "950 €"], "'1.200 €' could mark decimals or thousands"),
        ("cell=950", ["1.200 €", "950 €"], "'1.200 €' could mark.*use ==="),
        ("cell=10", ["10.0", "about 12"], "'about 12' is no number"),
        ("cell<1.200", ["9,50"], "point could mark"),
        ("cell>=2025", ["20230315", "99999999"], "'99999999' is no date"),
        ("cell>=2025", ["20230315", "20230231"], "'20230231'"),
        ("cell<10", ["5 €", "$7"], "different units"),
        ("cell=2024-02-01", ["01/02/2024"], "ambiguous"),
        ({"cell": {"<": NOON_IN_TOKYO}}, ["2024-03-15 08:00"], "'2024-03-15 08:00' has none"),
        ("cell>2024-13", ["2024-03-15"], "no such date"),
        ("cell>2024-01", ["01/02/2024"], "ambiguous"),
        ("cell>2024-01", ["2024-03-01", "week 7"], "'week 7'"),
    ],
)
def test_a_range_leaves_no_doubtful_cell_out_in_silence(tickets, where, cells, message):
    with pytest.raises(JaxcaError, match=message):
        found(tickets, cells, where)


def test_a_bound_in_another_currency_is_refused(tickets):
    with pytest.raises(JaxcaError, match="another unit"):
        found(tickets, ["$5", "$19.99"], "cell>=€10")
