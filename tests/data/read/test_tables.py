import csv
import io
import json
import unicodedata

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxca.data.read import Documents, read_documents
from jaxca.errors import JaxcaError

CLEAN = 'id,text,catégorie\n007,"Café, crème",x\n8,NA,\n'
EXPECTED = Documents(["Café, crème", "NA"], ["007", "8"], None, {"catégorie": ["x", ""]})
SAVED_AS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "semicolons": "id;text;catégorie\n007;Café, crème;x\n8;NA;",
    "tabs": "id\ttext\tcatégorie\n007\tCafé, crème\tx\n8\tNA\t\n",
    "quoted tabs": '"id"\t"text"\t"catégorie"\n"007"\t"Café, crème"\t"x"\n"8"\t"NA"\t""\n',
    "pipes": "id|text|catégorie\n007|Café, crème|x\n8|NA|\n",
    "spaces after commas": 'id, text, catégorie\n007, "Café, crème", x\n8, NA, \n',
    "spaces except before quotes": 'id, text, catégorie\n007,"Café, crème", x\n8, NA, \n',
    "title": "Tickets; all, of them\n\n" + CLEAN,
    "padded title": "Tickets,,\n,,\n" + CLEAN,
    "excel's sep line": "sep=,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n8", "\n\n,,\n  \n8") + "\n\n",
    "header case": CLEAN.replace("id,text,catégorie", "ID, Text ,CATÉGORIE"),
    "decomposed header": CLEAN.replace("catégorie", unicodedata.normalize("NFD", "catégorie")),
    "index column": ',id,text,catégorie\n0,007,"Café, crème",x\n1,8,NA,\n',
}


def read(path):
    return read_documents(path, id_column="id", keep_columns=["catégorie"])


@pytest.mark.parametrize("variant", SAVED_AS)
def test_a_csv_file_as_people_save_it_gives_the_clean_result(save, variant):
    assert read(save("a.csv", SAVED_AS[variant])) == EXPECTED


def test_other_formats_give_the_same_result(save, workbook, tmp_path):
    rows = [{"id": "007", "Text": "Café, crème", "catégorie": "x"}, {"id": "8", "Text": "NA", "catégorie": None}]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet")
    sheet = [["Tickets"], [], ["id", "Text", "catégorie"], ["007", "Café, crème", "x"], [], [8, "NA"]]
    assert read(tmp_path / "a.parquet") == EXPECTED
    assert read(save("a.jsonl", "\n\n".join(map(json.dumps, rows)))) == EXPECTED
    assert read(save("a.json", json.dumps(rows, indent=1))) == EXPECTED
    assert read(workbook([["Notes"]], sheet)) == EXPECTED


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.lists(st.text('a é,;|"\n', max_size=8), min_size=1, max_size=6), st.sampled_from(",;\t"), st.booleans())
def test_what_a_csv_writer_wrote_reads_back(tmp_path_factory, texts, delimiter, alone):
    rows = [["text"], *([text] for text in texts)] if alone else [["n", "text"], *enumerate(texts)]
    csv.writer(buffer := io.StringIO(), delimiter=delimiter).writerows(rows)
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(buffer.getvalue().encode())
    assert read_documents(path).texts == texts


@pytest.mark.parametrize(
    "texts",
    [['"Open', "middle", 'closed"'], ['"Never closed', "next"], ['"Quoted" start', 'a 5" nail'], ['"Whole"', "next"]],
)
def test_bare_quotes_in_a_tsv_are_text(save, texts):
    content = "n\ttext\n" + "".join(f"{n}\t{text}\n" for n, text in enumerate(texts))
    assert read_documents(save("a.tsv", content)).texts == texts


def test_a_single_column_keeps_its_commas_and_tabs(save):
    assert read_documents(save("a.csv", 'text\na, b\tc\n""\n"d, e"\n')).texts == ["a, b\tc", "", "d, e"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,subject,body\n1,a,b\n", r"no column 'text' \(found: id, subject, body\).*text_columns="),
        ("a.csv", "kind,body\nimage,a\ntext,b\nimage,c\n", r"no column 'text' \(found: kind, body\)"),
        ("a.csv", "text,text\na,b\n", "2 columns named 'text'"),
        ("a.csv", 'id,text\n1,"a\nb"\n2,c,d\n', r"line 4 has 3 cell\(s\), but the header has 2"),
        ("a.csv", "id,text\n1,broken\nline\n", "line 3 has 1 cell"),
        ("a.csv", 'id,text\n1,"open\n2,b\n', "line 2: .*Close each quoted text"),
        ("a.csv", "", "is empty"),
        ("a.jsonl", '{"text": "a"}\n{"text": \n', "line 2 is not JSON"),
        ("a.jsonl", '{"body": "a"}\n', r"no column 'text' \(found: body\)"),
        ("a.jsonl", '{"text": "a"}\n"b"\n', "line 2 is 'b'"),
        ("a.jsonl", '{"text": {"a": 1}}\n', "line 1 is not text, but dict"),
        ("a.parquet", "text\na\n", r"cannot read .*a\.parquet"),
        ("a.xlsx", "text\na\n", r"cannot read .*a\.xlsx"),
    ],
)
def test_a_broken_table_is_refused_with_the_place_and_cause(save, name, content, message):
    with pytest.raises(JaxcaError, match=message):
        read_documents(save(name, content))


@pytest.mark.parametrize(
    ("name", "content", "notice"),
    [
        ("a.csv", "Title\nid,text\n1,a\n", "skipped 1 line(s) above"),
        ("a.csv", "id,text\n,\n1,a\n\n", "skipped 2 empty row(s)"),
        ("a.csv", "text,label\na\n", "check line 2"),
        ("a.csv", "text,label\na, b,\n", "check line 2"),
        ("a.jsonl", '{"id": 1}\n{"text": "a"}\n', "1 row(s) have no 'text'"),
    ],
)
def test_nothing_is_skipped_or_filled_in_without_a_notice(save, caplog, name, content, notice):
    assert read_documents(save(name, content)).texts[-1] == "a"
    assert notice in caplog.text


def test_json_numbers_stay_as_written(save):
    documents = read_documents(save("a.jsonl", '{"id": 1.10, "text": 42}'), id_column="id")
    assert (documents.ids, documents.texts) == (["1.10"], ["42"])


def test_text_columns_are_joined_and_an_id_column_is_used_only_when_named(save):
    documents = read_documents(save("a.csv", "id,body,subject\n1,b,s\n2,c,\n"), text_columns=["subject", "body"])
    assert (documents.texts, documents.ids) == (["s b", "c"], None)


@pytest.mark.parametrize(
    ("second", "message"), [("007", "duplicate id '007': documents 0 and 1"), (" ", "line 3 has a blank id")]
)
def test_a_duplicate_or_blank_id_is_named(save, second, message):
    with pytest.raises(JaxcaError, match=message):
        read_documents(save("a.csv", f"id,text\n007,a\n{second},b\n"), id_column="id")
