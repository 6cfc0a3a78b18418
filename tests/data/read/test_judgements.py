import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from jaxca.data.read import read_judgements, read_pairs
from jaxca.errors import JaxcaError

GRADES = {"1": {"007": 2, "d-8": 0}, "q2": {"007": 1}}
ROWS = [(query, key, grade) for query in GRADES for key, grade in GRADES[query].items()]


def lines(pattern):
    return "".join(pattern.format(*row) for row in ROWS)


SAVED_AS = {
    "beir.tsv": "query-id\tcorpus-id\tscore\n" + lines("{}\t{}\t{}\n"),
    "bare.tsv": lines("{}\t{}\t{}\n"),
    "trec.txt": lines("{} 0 {} {}\n"),
    "aligned.qrels": lines("  {}   Q0  {}   {} \r\n\r\n"),
    "tabs.qrels": lines("{}\t0\t{}\t{}\n"),
    "mixed.qrels": lines("{} 0 {}\t{}\n"),
    "numpy.txt": lines("{} 0 {} {:.3e}\n"),
    "three.txt": lines("{} {} {}\n"),
    "spaced header.txt": "qid iter docno rel\n" + lines("{} 0 {} {}\n"),
    "pandas.csv": ",doc_id,query_id,relevance\n" + lines("5,{1},{0},{2}.0\n"),
    "excel.csv": ("Judged in March 2024;;\nQuery ID;Doc ID;Grade;\n" + lines("{};{};{},0;\n")).encode("utf-16"),
    "other names.csv": "Frage,Dokument,Note\n" + lines('"{}","{}",{}\n'),
    "rows.jsonl": lines('{{"query-id": "{}", "corpus-id": "{}", "score": {}}}\n'),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_judgements_as_people_save_them_give_one_result(save, name):
    assert read_judgements(save(name, SAVED_AS[name])) == GRADES


def test_judgements_come_from_nested_json_spreadsheets_and_parquet(save, workbook, tmp_path):
    pq.write_table(pa.table(list(zip(*ROWS, strict=True)), ["qid", "pid", "label"]), tmp_path / "a.parquet")
    for path in (save("a.json", json.dumps(GRADES, indent=1)), workbook(ROWS), tmp_path / "a.parquet"):
        assert read_judgements(path) == GRADES


def test_ids_keep_their_commas_and_grades_their_sign(save):
    assert read_judgements(save("a.qrels", "1 0 Paris,_Texas,1 1\n1 0 a|b|2 -2\n")) == {
        "1": {"Paris,_Texas,1": 1, "a|b|2": -2}
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no relevance judgements"),
        ("query-id\tcorpus-id\tscore\n", "no relevance judgements"),
        ("1 Q0 d1 1 12.5 bm25\n", "no relevance judgements"),
        ("1\td1\thigh\n1\td2\t1\n", "line 1: the grade 'high'"),
        ("1\td1\t1\n1\td2\t0.5\n", "line 2: the grade '0.5'"),
        ("1 0 d1 1\n1 d2 1\n1 0 d3 1\n", "line 2 has 3 cell"),
        ("1\td1\t1\n1\t\t1\n", "line 2 has a blank id"),
        ("1\td1\t1\n1\td1\t2\n", "line 2 gives document 'd1' the grade 2.*gave it 1"),
        ("1 28 0 0.0\n1 35 0 0.0\n", "no document above 0"),
    ],
)
def test_broken_judgements_are_refused_with_the_line(save, content, message):
    with pytest.raises(JaxcaError, match=message):
        read_judgements(save("a.tsv", content))


@pytest.mark.parametrize("name", SAVED_AS)
def test_judgements_are_not_scored_as_pairs_of_texts(save, name):
    with pytest.raises(JaxcaError, match=r"relevance judgements.*--qrels"):
        read_pairs(save(name, SAVED_AS[name]))


@pytest.mark.parametrize(
    "content",
    [
        "tiger\tcat\t7\nbook\tpaper\t5\n",
        "room 1\troom 2\t3\nbus 4\tbus 5\t1\n",
        "4\ttiger\tcat\n1\tbook\t12\n",
        "qid\tdocid\tsentence1\tsentence2\tscore\n1\t2\ta\tb\t1\n1\t3\ta\tc\t0\n",
    ],
)
def test_pairs_with_whole_scores_are_still_pairs(save, content):
    assert len(read_pairs(save("a.tsv", content)).scores) == 2


def test_a_query_with_no_entries_is_kept_so_that_it_can_be_counted(save):
    assert read_judgements(save("a.json", '{"q1": {"d1": 1}, "q2": {}}')) == {"q1": {"d1": 1}, "q2": {}}
