import csv
import json
from datetime import datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from jaxca.data.read import copy_rows, limits, read_documents
from jaxca.data.read.writers import write_blocks
from jaxca.errors import JaxcaError

KEEP = np.array([True, False, True])
ROWS = [
    {"id": "007", "text": 'a, "b"\n\tc', "team": "é"},
    {"id": "8", "text": "dropped", "team": "x"},
    {"id": "9", "text": "", "team": "NA"},
]


def cells(path):
    with path.open(encoding="utf-8", newline="") as stream:
        return list(csv.reader(stream))


@pytest.mark.parametrize("target", ["csv", "tsv", "jsonl", "json", "parquet", "csv.gz"])
@pytest.mark.parametrize("kind", ["csv", "tsv", "jsonl", "json", "parquet", "xlsx"])
def test_any_table_becomes_any_other_with_every_column(save, workbook, tmp_path, monkeypatch, kind, target):
    monkeypatch.setattr(limits, "BLOCK_CHARS", 1)
    source, grid = tmp_path / f"in.{kind}", [list(ROWS[0]), *(list(row.values()) for row in ROWS)]
    if kind in ("csv", "tsv"):
        with source.open("w", encoding="utf-8", newline="") as stream:
            csv.writer(stream, delimiter="," if kind == "csv" else "\t").writerows(
                [["Title"], *grid[:2], [], *grid[2:]]
            )
    elif kind == "parquet":
        pq.write_table(pa.Table.from_pylist(ROWS), source)
    elif kind == "xlsx":
        source = workbook(grid)
    else:
        save(source.name, json.dumps(ROWS, indent=2) if kind == "json" else "\n\n".join(map(json.dumps, ROWS)))
    copy_rows(source, KEEP, tmp_path / f"out.{target}")
    copy = read_documents(tmp_path / f"out.{target}", id_column="id", keep_columns=["team"])
    assert (copy.ids, copy.texts, copy.columns) == (["007", "9"], [ROWS[0]["text"], ""], {"team": ["é", "NA"]})


@pytest.mark.parametrize(
    ("name", "first", "dropped", "last"),
    [
        ("a.txt", " =a \n", "b\n", "\n"),
        ("a.csv", 'text,,\r\n"=1\r\n2",1.10,-x\r\n', "b,,\r\n", "@c, ,007\r\n"),
        ("a.csv", "n;text\r\n1,5;a\r\n", "2;b\r\n", "3;c\r\n"),
        ("a.tsv", 'n\ttext\n1\t"a\n', "2\tb\n", '3\t5" nail\n'),
        ("a.jsonl", '{"text":"\\u00e9", "n": 1.10}\n', '{"text": "b"}\n', '{"more": [{}], "text": null}\n'),
    ],
)
def test_rows_stay_as_written_in_their_own_format(save, tmp_path, name, first, dropped, last):
    copy_rows(save(name, first + dropped + last), KEEP, tmp_path / "new" / name)
    assert (tmp_path / "new" / name).read_bytes().decode() == first + last


def test_parquet_keeps_its_types_and_gives_them_to_json(tmp_path):
    table = pa.table(
        {
            "text": pa.array(["a", "b", "c"]).dictionary_encode(),
            "n": pa.array([1, 2, None], pa.int8()),
            "at": [datetime(2024, 3, 15)] * 3,
            "scores": [[0.5, float("inf")], [], None],
        }
    )
    pq.write_table(table, source := tmp_path / "in.parquet")
    copy_rows(source, KEEP, tmp_path / "out.parquet")
    copy = pq.read_table(tmp_path / "out.parquet")
    assert (copy.schema, copy.to_pylist()) == (table.schema, table.filter(KEEP).to_pylist())
    copy_rows(source, KEEP, tmp_path / "out.json")
    first = json.loads((tmp_path / "out.json").read_text())[0]
    assert first == {"text": "a", "n": 1, "at": "2024-03-15T00:00:00", "scores": [0.5, None]}


def test_json_gives_its_types_to_parquet_where_a_column_has_one(save, tmp_path):
    source = save("a.jsonl", '{"text": "a", "n": 1, "id": 7}\n{"text": "b", "id": "7a"}\n')
    copy_rows(source, [True, True], tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet").to_pydict() == {
        "text": ["a", "b"],
        "n": [1, None],
        "id": ["7", "7a"],
    }


def test_text_that_enters_a_csv_file_is_no_formula(save, tmp_path):
    source = save("a.jsonl", json.dumps({"text": "=1+1", "@name": " -x", "n": -2.0, "tags": ["a"]}))
    copy_rows(source, [True], tmp_path / "out.csv")
    assert cells(tmp_path / "out.csv") == [["text", "'@name", "n", "tags"], ["'=1+1", "' -x", "-2.0", '["a"]']]


def test_several_inputs_are_joined_by_column_name(save, tmp_path):
    save("c/1.csv", "id,body\n1,a\n2,b\n")
    save("c/2.csv", "Export\nbody;team;id\nc;x;3\n")
    for options in ({"text_columns": ["body"]}, {"usual": {"text_columns": ["body"]}}):
        copy_rows(sorted(tmp_path.glob("c/*")), KEEP, tmp_path / "out.csv", **options)
        assert cells(tmp_path / "out.csv") == [["id", "body", "team"], ["1", "a", ""], ["3", "c", "x"]]


def test_a_folder_of_texts_becomes_ids_and_texts(save, tmp_path):
    for name in "abc":
        save(f"c/{name}.txt", name)
    copy_rows([tmp_path / "c"], KEEP, tmp_path / "out.csv")
    assert cells(tmp_path / "out.csv") == [["id", "text"], ["a.txt", "a"], ["c.txt", "c"]]


def test_a_table_as_lines_has_one_line_for_each_text_and_one_notice(save, tmp_path, caplog):
    copy_rows(save("a.csv", 'n,text\n1,"a\nb"\n\n2,c\n3,d\n'), KEEP, tmp_path / "out.txt")
    assert (tmp_path / "out.txt").read_text() == "a b\nd\n"
    assert ["only the texts" in message for message in caplog.messages] == [True]


def test_a_copy_that_cannot_be_right_writes_nothing(save, tmp_path):
    source = save("a.txt", "a\nb\n")
    for path, output, message in [
        (source, tmp_path / "out.txt", "has 2 documents, not 3"),
        (source, tmp_path / "out.doc", r"must end in \.txt"),
        (source, source, "would overwrite the input"),
        (Path("-"), tmp_path / "out.txt", "read only once"),
    ]:
        with pytest.raises(JaxcaError, match=message):
            copy_rows(path, KEEP, output)
    assert [(path, path.read_text()) for path in tmp_path.iterdir()] == [(source, "a\nb\n")]


def test_a_copy_of_partitioned_files_gains_their_partitions(tmp_path):
    pq.write_to_dataset(pa.table({"text": ["a", "b", "c"], "year": [1, 2, 3]}), tmp_path / "c", partition_cols=["year"])
    copy_rows(tmp_path / "c", KEEP, tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet").to_pydict() == {"text": ["a", "c"], "year": [1, 3]}


def test_a_parquet_column_widens_to_fit_later_blocks(tmp_path):
    blocks = [{"id": [1], "price": [None]}, {"id": [], "price": []}, {"id": [2], "price": [3]}, {"id": ["x"]}]
    write_blocks(tmp_path / "out.parquet", ["id", "price"], iter(blocks))
    assert pq.read_table(tmp_path / "out.parquet").to_pydict() == {"id": ["1", "2", "x"], "price": [None, 3, None]}
