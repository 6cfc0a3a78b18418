from collections import Counter
from datetime import datetime, timedelta, timezone

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxca.data.read import read_log
from jaxca.topics.queries import DAY, Lexicon, encode_log, merged, unseen
from jaxca.topics.slices import slice_days

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)


def encoded(rows, lexicon=None, **options):
    columns = {name: [row[i] for row in rows] for i, name in enumerate(("user", "time", "text"))}
    return encode_log(read_log(columns, **options), lexicon or Lexicon.of_times(6), 2)


def sentences(queries, lexicon):
    corpus = queries.sentences(np.arange(len(queries)), 6)
    return [[lexicon.tokens[token] for token in corpus[i : i + 1].tokens] for i in range(len(corpus))]


def test_rows_are_ordered_by_instant_and_tokens_follow_their_own_local_time():
    rows = [
        ("b", "2024-01-07T23:30:00-08:00", "Late Sunday"),
        ("", "2024-01-08T09:00:00+09:00", "tie one"),
        ("a", "2024-01-08T00:00:00Z", "tie two"),
    ]
    assert sentences(*encoded(rows)) == [
        ["tie", "one", "weekday 0", "bucket 2"],
        ["user a", "tie", "two", "weekday 0", "bucket 0"],
        ["user b", "late", "sunday", "weekday 6", "bucket 5"],
    ]


def test_the_timezone_places_times_that_have_no_offset():
    rows = [("a", "2024-07-01T12:00:00Z", "utc"), ("a", "2024-07-01 13:00", "tokyo")]
    assert [words[1] for words in sentences(*encoded(rows, timezone="Asia/Tokyo"))] == ["tokyo", "utc"]


@quick
@given(st.datetimes(datetime(1950, 1, 1), datetime(2100, 1, 1)), st.integers(-48, 56), st.integers(2, 48))
def test_weekday_and_bucket_agree_with_datetime(wall, quarters, buckets):
    time = wall.replace(tzinfo=timezone(timedelta(minutes=15 * quarters))).isoformat()
    queries, _ = encoded([("a", time, "")], Lexicon.of_times(buckets))
    seconds = 3600 * wall.hour + 60 * wall.minute + wall.second
    assert queries.sentences(np.arange(1), buckets).tokens[1:].tolist() == [
        wall.weekday(),
        7 + seconds * buckets // 86400,
    ]


row_lists = st.lists(
    st.tuples(
        st.sampled_from(["", "a", "b"]),
        st.sampled_from(["2024-01-01T00:00:00Z", "2024-01-01T00:00:01Z"]),
        st.sampled_from(["", "x", "x y", "y x"]),
    ),
    max_size=12,
)


@quick
@given(row_lists, row_lists)
def test_a_row_is_held_as_often_as_any_one_file_repeats_it(first, second):
    old, lexicon = encoded(first)
    new, lexicon = encoded(second, lexicon)
    both, added = merged(old, new.take(unseen(old, new)))
    expected, _ = encoded(list((Counter(first) | Counter(second)).elements()), lexicon)
    held = [sorted(zip(q.instants.tolist(), sentences(q, lexicon), strict=True)) for q in (both, expected)]
    assert held[0] == held[1]
    assert len(added) == len(both) - len(old)
    assert (np.diff(both.instants) >= 0).all()


@pytest.mark.parametrize(("days", "width"), [(0, 1 / 24), (7, 1), (365, 7), (20 * 365, 91), (200 * 365, 364)])
def test_the_default_slice_suits_the_span(days, width):
    assert slice_days(np.linspace(0, days * DAY, 1000).astype(np.int64)) == width


def test_a_stray_date_does_not_set_the_slice():
    assert slice_days(np.append(0, np.linspace(20_000 * DAY, 20_007 * DAY, 1000).astype(np.int64))) == 1
