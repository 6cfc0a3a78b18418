from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxca.data.read import limits, read_log
from jaxca.errors import JaxcaError

MOMENT = datetime(2024, 3, 15, 13, 30, tzinfo=UTC)  # 14:30 in Berlin


def micros(moment):
    return (moment - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)


def stamps(log):
    assert (log.instants.dtype, log.offsets.dtype) == (np.int64, np.int32)
    return list(zip(log.instants.tolist(), log.offsets.tolist(), strict=True))


def read_times(*times, **options):
    return stamps(read_log([{"user": "u", "time": time, "text": "t"} for time in times], **options))


def test_rows_stay_in_file_order_with_their_own_offsets(save, caplog):
    content = 'Who\tTime\ttext\n007\t2024-03-15T14:30:00+01:00\t"a\n \t2024-03-15T08:29:59-05:00\tNA\n'
    log = read_log(str(save("a.log", content)), user_column="who")
    assert (log.users, log.texts) == (["007", ""], ['"a', "NA"])
    assert stamps(log) == [(micros(MOMENT), 3600), (micros(MOMENT) - 10**6, -18000)]
    assert not caplog.text


@pytest.mark.parametrize(
    "time",
    [
        *("2024-03-15 14:30", " 2024-03-15T14:30:00.000+0100 ", "2024/03/15 14:30:00", "20240315143000"),
        *("15.03.2024 14:30", "15/3/24 14:30", "3/15/2024 2:30 PM", "14:30 15-03-2024", "15 March 2024, 14:30"),
        *("Mar 15, 2024 2:30pm", "Fri, 15 Mar 2024 14:30:00 +0100", "[15/Mar/2024:14:30:00 +0100]"),
        *("Fri Mar 15 2024 14:30:00 GMT+0100 (Central European Time)", "2024-03-15 14:30:00 UTC+1"),
        *("1710509400", "1710509400.0", 1710509400, 1710509400000, "1710509400000000", 1710509400 * 10**9),
        *(datetime(2024, 3, 15, 14, 30), np.datetime64("2024-03-15T14:30"), pd.Timestamp("2024-03-15T14:30+01:00")),
    ],
    ids=repr,
)
def test_every_spelling_gives_the_same_time(time):
    assert read_times(time, timezone="Europe/Berlin") == [(micros(MOMENT), 3600)]


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    st.lists(st.datetimes(datetime(1990, 1, 1), datetime(2036, 1, 1)), min_size=1, max_size=5),
    st.sampled_from([ZoneInfo("Europe/Berlin"), ZoneInfo("Australia/Lord_Howe"), timezone(timedelta(hours=-9.5))]),
)
def test_the_fast_and_slow_paths_agree_with_datetime(naive, zone):
    aware = [moment.replace(tzinfo=zone, fold=0) for moment in naive]
    expected = [(micros(moment), moment.utcoffset().total_seconds()) for moment in aware]
    assert read_times(*(moment.isoformat() for moment in aware)) == expected
    assert read_times(*(moment.isoformat() for moment in naive), timezone=str(zone)) == expected
    assert read_times(*naive, timezone=str(zone)) == expected


def test_a_change_of_clocks_is_followed():
    times = read_times("2024-03-31T01:59", "2024-03-31T03:00", 1711846799, 1711846800, timezone="Europe/Berlin")
    assert [offset for _, offset in times] == [3600, 7200, 3600, 7200]


def test_utc_is_announced_for_times_without_an_offset(caplog):
    assert read_times("2024-03-15T13:30", "2024-03-15T13:30Z") == [(micros(MOMENT), 0)] * 2
    assert "1 time(s) have no offset, and are taken as UTC" in caplog.text


def test_any_row_can_settle_the_order_of_day_and_month(monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_CHARS", 1)
    assert read_times("01/02/2024", "13/02/2024")[:1] == read_times("2024-02-01")
    assert read_times("01/02/2024", "02/13/2024")[:1] == read_times("2024-01-02")
    assert read_times("01/02/2024", date_order="dmy") == read_times("2024-02-01")


@pytest.mark.parametrize(
    ("times", "options", "message"),
    [
        (["01/01/2024", "01/02/2024"], {}, r"'01/02/2024' \(the data, row 1\) is ambiguous.*date_order="),
        (["13/01/2024", "01/13/2024"], {}, "day comes first in '13/01/2024'.*month in '01/13/2024'"),
        (["13/01/2024"], {"date_order": "mdy"}, "cannot read the time '13/01/2024'"),
        (["2024-03-15", "soon"], {}, "row 1: cannot read the time 'soon'.*Write it like"),
        (["2024-13-01 10:00"], {}, "cannot read the time"),
        ([None], {}, "cannot read the time ''"),
        (["14:30"], {}, "needs a year, a month and a day"),
        (["March 2024"], {}, "needs a year, a month and a day"),
        (["2024-03-15 14:30 CST"], {}, "CST can mean several offsets"),
        (["45366.6041"], {}, "spreadsheet's day number"),
        (["45366"], {}, "spreadsheet's day number"),
        (["2024-03-15"], {"timezone": "Berlin"}, "unknown time zone 'Berlin'"),
        (["2024-03-15"], {"date_order": "ydm"}, "Choose 'dmy', 'mdy' or 'ymd'"),
        (["2024-03-15"], {"time_column": "when"}, "no column 'when'.*time_column="),
    ],
)
def test_an_unclear_time_is_refused_with_row_value_and_fix(times, options, message):
    with pytest.raises(JaxcaError, match=message):
        read_times(*times, **options)


def test_small_epoch_times_are_seconds():
    assert read_times(0, 40_000) == [(0, 0), (40_000 * 10**6, 0)]


@pytest.mark.parametrize("aware", [False, True])
def test_typed_timestamps_keep_their_zone(tmp_path, aware):
    time = pd.Timestamp("2024-03-15T14:30", tz="Europe/Berlin" if aware else None)
    frame = pd.DataFrame({"user": [7, None], "time": [time] * 2, "text": ["a", None]})
    pq.write_table(pa.table(frame), tmp_path / "a.parquet")
    for source in (frame, pa.table(frame), tmp_path / "a.parquet"):
        log = read_log(source, timezone="Asia/Tokyo" if aware else "+01:00")
        assert (log.users, log.texts, stamps(log)) == (["7", ""], ["a", ""], [(micros(MOMENT), 3600)] * 2)


def test_a_missing_timestamp_is_named():
    frame = pd.DataFrame({"user": "u", "time": [pd.Timestamp(MOMENT), pd.NaT], "text": "a"})
    with pytest.raises(JaxcaError, match="row 1: cannot read the time"):
        read_log(frame)


def test_a_spreadsheet_date_is_a_time(workbook):
    path = workbook([["user", "time", "text"], [7, MOMENT.replace(tzinfo=None), "a"]])
    assert stamps(read_log(path)) == [(micros(MOMENT), 0)]


def test_a_log_may_have_no_rows(save):
    assert stamps(read_log(save("a.csv", "user,time,text\n"), timezone="Europe/Berlin")) == []
