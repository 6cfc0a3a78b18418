import numpy as np
import pytest

from jaxca.data.read import read_pairs
from jaxca.errors import JaxcaError

SAVED_AS = {
    "score first.tsv": "4.5\tA café, open\tA shop\n1\tNA\t12\n",
    "score last.csv": '"A café, open",A shop,4.5\nNA,12,1',
    "header.csv": 'left,right,Score (0-5)\n"A café, open",A shop,4.5\nNA,12,1\n',
    "decimal commas.csv": "A café, open;A shop;4,5\r\nNA;12;1,0\r\n".encode("cp1252"),
    "title.tsv": "Ratings, 2024\n\ngold\ta\tb\n4,5\tA café, open\tA shop\n\t\t\n１\tNA\t12\n".encode("utf-16"),
    "named among others.csv": 'id,sentence2,Score,sentence1,source\n1,A shop,4.5,"A café, open",x\n2,12,1,NA,y\n',
    "records.jsonl": '{"a": "A café, open", "b": "A shop", "s": 4.5}\n{"b": "12", "a": "NA", "s": 1}\n',
}


def rows(pairs):
    assert pairs.scores.dtype == np.float64
    return list(zip(pairs.first, pairs.second, pairs.scores.tolist(), strict=True))


@pytest.mark.parametrize("name", SAVED_AS)
def test_pairs_as_people_save_them_give_one_result(save, name):
    assert rows(read_pairs(save(name, SAVED_AS[name]))) == [("A café, open", "A shop", 4.5), ("NA", "12", 1.0)]


def test_pairs_come_from_spreadsheets_and_parquet(workbook, tmp_path):
    import pyarrow as pa
    import pyarrow.parquet as pq

    pq.write_table(pa.table({"x": ["a"], "y": ["b"], "z": [2.5]}), tmp_path / "a.parquet")
    assert (
        rows(read_pairs(tmp_path / "a.parquet")) == rows(read_pairs(workbook([["a", "b", 2.5]]))) == [("a", "b", 2.5)]
    )


def test_unrated_pairs_are_counted_and_bare_quotes_kept(save, caplog):
    path = save("a.tsv", '\ta\tb\n3\t"c\td\nn/a\te\tf\n0\tg\th"\n')
    assert rows(read_pairs(path)) == [('"c', "d", 3.0), ("g", 'h"', 0.0)]
    assert "skipped 2 pair(s) with no score" in caplog.text


def test_a_row_of_totals_gets_a_notice(save, caplog):
    read_pairs(save("a.csv", "a,b,1\nTotal,,1\n"))
    assert "empty text; check line 2" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,1\nc,d,high\n", "line 2: the score 'high'"),
        ("a,b,about 4\nc,d,1\n", "line 1: the score 'about 4'"),
        ("a,b,inf\nc,d,1\n", "line 1: the score 'inf'"),
        ("a,b,1\nc,d,e,2\n", "line 2 has 4 cell"),
        ("a,b\nc,d\n", "no rated pairs"),
        ("", "no rated pairs"),
    ],
)
def test_a_broken_pair_is_refused_with_its_line(save, content, message):
    with pytest.raises(JaxcaError, match=message):
        read_pairs(save("a.csv", content))
