from datetime import UTC, datetime, timedelta, timezone

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxca.data.read import read_log
from jaxca.errors import JaxcaError

ORDERED = {
    "dmy": ["%d.%m.%Y %H:%M:%S", "%d.%m.%Y %H.%M.%S", "%d/%m/%y %H:%M:%S", "%d-%m-%y %H:%M:%S", "%d%m%Y%H%M%S"],
    "mdy": ["%m/%d/%Y %I:%M:%S %p", "%m/%d/%y %H:%M:%S", "%m %d %Y %H:%M:%S"],
    "ymd": ["%y-%m-%d %H:%M:%S", "%y/%m/%d %H:%M:%S", "%y.%m.%d %H.%M.%S", "%y%m%d%H%M%S", "%y%m%d %H:%M:%S"],
}
PLAIN = [
    *("%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H.%M.%S", "%Y/%m/%d %H:%M:%S", "%Y%m%d%H%M%S", "%Y%m%d_%H%M%S"),
    *("%d %B %Y, %I:%M:%S %p", "%b %d, %Y %H.%M.%S", "%a %b %d %H:%M:%S %Y", "%d-%b-%y %H:%M:%S"),
]
ZONED = [
    *("%Y-%m-%dT%H:%M:%S%z", "%a, %d %b %Y %H:%M:%S %z", "[%d/%b/%Y:%H:%M:%S %z]", "%Y-%m-%d %H:%M:%S CET%z"),
    *("%Y%m%dT%H%M%S%z", "%a %b %d %H:%M:%S %z %Y", "%Y-%m-%d %H:%M:%S %z MST", "%b %d %Y %H:%M:%S GMT%z (Some Time)"),
]
MOMENTS = st.lists(
    st.datetimes(datetime(1980, 1, 1), datetime(2040, 1, 1)).map(lambda moment: moment.replace(microsecond=0)),
    min_size=1,
    max_size=4,
)
seeded = settings(derandomize=True, deadline=None, max_examples=400, database=None)


def log_of(*times, **options):
    return read_log({"user": ["u"] * len(times), "time": times, "text": ["t"] * len(times)}, **options)


def moments_of(log):
    start = datetime(1970, 1, 1, tzinfo=UTC)
    return [
        (start + timedelta(microseconds=instant)).astimezone(timezone(timedelta(seconds=offset)))
        for instant, offset in zip(log.instants.tolist(), log.offsets.tolist(), strict=True)
    ]


def read(*times, **options):
    return [moment.isoformat(" ").removesuffix("+00:00") for moment in moments_of(log_of(*times, **options))]


def read_unless_ambiguous(*times):
    try:
        return read(*times)
    except JaxcaError as error:
        assert "ambiguous" in str(error)
        return None


@seeded
@given(MOMENTS, st.sampled_from(PLAIN + ZONED), st.integers(-48, 56))
def test_a_time_with_a_clear_order_reads_back_as_itself(moments, spelling, quarters):
    moments = [
        moment.replace(tzinfo=timezone(timedelta(minutes=15 * quarters) * (spelling in ZONED))) for moment in moments
    ]
    expected = [moment.isoformat(" ").removesuffix("+00:00") for moment in moments]
    assert read(*(moment.strftime(spelling) for moment in moments)) == expected


@seeded
@given(MOMENTS, st.sampled_from([(order, spelling) for order in ORDERED for spelling in ORDERED[order]]))
def test_a_date_in_numbers_reads_back_as_itself_or_is_refused_until_its_order_is_given(moments, written):
    order, spelling = written
    times, expected = [moment.strftime(spelling) for moment in moments], list(map(str, moments))
    assert read_unless_ambiguous(*times) in (expected, None)
    assert read(*times, date_order=order) == expected


@seeded
@given(MOMENTS, st.sampled_from([1, 10**3, 10**6, 10**9]))
def test_an_epoch_time_reads_back_as_itself_or_is_refused(moments, scale):
    times = [int(moment.replace(tzinfo=UTC).timestamp()) * scale for moment in moments]
    assert read_unless_ambiguous(*times) in (list(map(str, moments)), None)
    assert read(*(f"{time}.0" for time in times)) == list(map(str, moments))


@pytest.mark.parametrize(
    ("time", "expected"),
    [
        ("15.03.2024 14.30", "2024-03-15 14:30:00"),
        ("2024-03-15 14.30", "2024-03-15 14:30:00"),
        ("2024-03-15T14.30.15", "2024-03-15 14:30:15"),
        ("15 March 2024 10.11.12", "2024-03-15 10:11:12"),
        ("15/03/2024 14h30", "2024-03-15 14:30:00"),
        ("15.03.2024, 14.30 Uhr", "2024-03-15 14:30:00"),
        ("3/15/24, 2.30\u202fp.m.", "2024-03-15 14:30:00"),
        ("March 15th, 2024 at 12 am", "2024-03-15 00:00:00"),
        ("2024年3月15日 14:30", "2024-03-15 14:30:00"),
        ("2024:03:15 14:30:00", "2024-03-15 14:30:00"),
        ("2024-03-15 14:30:15,250", "2024-03-15 14:30:15.250000"),
        ("20240315143015250", "2024-03-15 14:30:15.250000"),
        ("20240315143015.25", "2024-03-15 14:30:15.250000"),
        ("20240315.0", "2024-03-15 00:00:00"),
        ("15032024", "2024-03-15 00:00:00"),
        ("2024-03-15 24:00", "2024-03-16 00:00:00"),
        ("97-09-16 00:19", "1997-09-16 00:19:00"),
        ("1710509400123456789", "2024-03-15 13:30:00.123456"),
        ("1710121530", "2024-03-11 01:45:30"),
        ("2024-03-15+01:00", "2024-03-15 00:00:00+01:00"),
        ("2024-03-15 14:30 CET+01:00", "2024-03-15 14:30:00+01:00"),
        ("2024-03-15 14:30 EST-5", "2024-03-15 14:30:00-05:00"),
        ("2024-03-15 14:30 (UTC+05:30)", "2024-03-15 14:30:00+05:30"),
        ("15 Mar 2024 2:30 PM GMT −03:00", "2024-03-15 14:30:00-03:00"),
        ("2024-03-15T14:30+01:00[Europe/Berlin]", "2024-03-15 14:30:00+01:00"),
    ],
)
def test_a_spelling_means_what_its_writer_meant(time, expected):
    assert read(time) == [expected]


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["24-03-15 14:30", "24-03-16 09:00"], r"2015-03-24 \(dmy\) or 2024-03-15 \(ymd\).*date_order="),
        (["24/03/15"], "ambiguous"),
        (["01 02 2024"], "ambiguous"),
        (["970916001949"], "ambiguous: it could be an epoch time, or a date.*date_order="),
        (["240315"], "ambiguous"),
        (["2403151430"], "ambiguous"),
        (["2024031514"], "ambiguous"),
        ([f"15030{day}1430" for day in range(1, 8)], "ambiguous"),
        (["20241301"], "cannot read the time"),
        (["50916001949"], "too large"),
        (["2024-03-15 14:30 (CST)"], "CST can mean several offsets"),
        (["2024-03-15 25:00"], "no such time"),
        (["15 March 2024 14"], "time of day is unclear"),
        (["2024-03-15 14:30 or so"], "no time of day"),
    ],
)
def test_what_could_be_misread_is_refused(times, message):
    with pytest.raises(JaxcaError, match=message):
        read(*times)


def test_a_long_column_proves_that_its_numbers_are_dates():
    moments = [datetime(1997, 9, 16, 0, 19, 49) + timedelta(minutes=47 * step) for step in range(30)]
    log = log_of(*(moment.strftime("%y%m%d%H%M%S") for moment in moments))
    assert ([moment.replace(tzinfo=None) for moment in moments_of(log)], log.date_order) == (moments, "ymd")


@pytest.mark.parametrize("mark", ["Z", "+00:00", "-0000", " UTC", " GMT", " +0000 UTC"])
def test_a_time_in_utc_takes_its_local_time_from_the_zone_given(mark):
    assert read(f"2024-03-15T03:30:00{mark}", timezone="America/Los_Angeles") == ["2024-03-14 20:30:00-07:00"]


def test_typed_times_in_utc_take_their_local_time_from_the_zone_given():
    frame = pd.DataFrame({"user": "u", "time": [pd.Timestamp("2024-03-15T03:30Z")], "text": "t"})
    for source in (frame, frame.to_dict("records")):
        assert read_log(source, timezone="America/Los_Angeles").offsets.tolist() == [-7 * 3600]


def test_zero_is_a_local_offset_in_a_log_that_has_others():
    log = log_of("2024-01-15T09:00+00:00", "2024-07-15T09:00+01:00", "2024-07-15T09:00Z", timezone="Asia/Tokyo")
    assert log.offsets.tolist() == [0, 3600, 9 * 3600]


@pytest.mark.parametrize(
    ("time", "options", "day", "order"),
    [
        ("13/03/2024", {}, "2024-03-13", "dmy"),
        ("01/01/2024", {}, "2024-01-01", None),
        ("2024-03-01", {}, "2024-03-01", None),
        ("2024-03-01", {"date_order": "mdy"}, "2024-03-01", "mdy"),
        ("01/03/2024", {"usual_date_order": "dmy"}, "2024-03-01", None),
        ("03/13/2024", {"usual_date_order": "dmy"}, "2024-03-13", "mdy"),
        ("970916001949", {"usual_date_order": "ymd"}, "1997-09-16", "ymd"),
    ],
)
def test_a_log_tells_its_order_and_an_earlier_one_settles_only_what_is_open(time, options, day, order):
    log = log_of(time, **options)
    assert (str(moments_of(log)[0].date()), log.date_order) == (day, order)
