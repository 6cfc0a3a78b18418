import random
import shutil
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from jaxca.data.read import list_inputs, read_documents, remembered
from jaxca.errors import JaxcaError


@pytest.mark.parametrize(
    "other",
    [
        *("_SUCCESS", "_metadata", "_committed_123", ".part-00000.parquet.crc", "_temporary/0/part-00001.parquet"),
        *("README.md", "LICENSE", "SHA256SUMS", "dataset_info.json", "~$book.xlsx", "_delta_log/0.json"),
    ],
)
def test_files_about_a_table_are_not_the_corpus(save, tmp_path, other):
    save(f"c/{other}", "{}")
    pq.write_table(pa.table({"text": ["a", "b"]}), tmp_path / "c/part-00000.parquet")
    assert read_documents(tmp_path / "c").texts == ["a", "b"]


@pytest.mark.parametrize(("suffix", "header"), [("", ""), (".txt", ""), (".csv", "text\n")])
def test_a_cluster_jobs_parts_have_a_document_on_each_line(save, tmp_path, suffix, header):
    for name, content in {"part-00000": f"{header}a\nb\n", "part-00001": "", "part-00002": f"{header}c\n"}.items():
        save(f"c/{name}{suffix}", content)
    assert read_documents(save("c/_SUCCESS", "").parent).texts == ["a", "b", "c"]


def test_texts_stay_the_corpus_beside_a_table(save, tmp_path):
    for name in ("README.md", "_posts/_index.md", "12345", "index.csv", "_SUCCESS"):
        save(f"c/{name}", "text\n")
    assert read_documents(tmp_path / "c").ids == ["12345", "README.md", "_posts/_index.md"]


def test_a_delta_table_with_deleted_rows_is_refused(save, tmp_path):
    save("c/_delta_log/1.json", '{"remove":{"path":"old.parquet"}}')
    with pytest.raises(JaxcaError, match="Delta table"):
        read_documents(tmp_path / "c")


@pytest.mark.parametrize("data", [random.Random(0).randbytes(300), b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"], ids=len)
def test_a_binary_file_among_texts_is_skipped_and_counted(save, tmp_path, caplog, data):
    save("c/blob", data)
    save("c/a.txt", "a")
    save("c/b.txt", data)
    assert read_documents(tmp_path / "c").ids == ["a.txt"]
    assert "skipped 2 binary file(s), such as b.txt" in caplog.text


def test_only_jaxcas_own_model_folders_are_skipped(save, tmp_path):
    save("c/ours/model.json", '{"jaxca_format_version": 9}')
    save("c/ours/any/words.txt", "words")
    save("c/theirs/model.json", "{}")
    save("c/theirs/a.txt", "a")
    assert read_documents(tmp_path / "c").ids == ["theirs/a.txt"]


@pytest.fixture
def kb(save, tmp_path):
    for name in ("a.md", "sub/b.md", "sub/c.txt", "sub/tool.py"):
        save(f"kb/{name}", "one\ntwo\n")
    return tmp_path / "kb"


def test_a_file_has_one_id_and_one_reading_wherever_it_is_named(kb, monkeypatch, tmp_path):
    usual = remembered(list_inputs(kb, exclude=["*.txt"]), {})
    monkeypatch.chdir(kb / "sub")
    for named, ids in [(kb / "sub", ["sub/b.md"]), (kb / "a.md", ["a.md"]), (type(kb)("../a.md"), ["a.md"])]:
        documents = read_documents(named, usual=usual)
        assert (documents.ids, documents.texts) == (ids, ["one\ntwo"])
    assert read_documents(tmp_path, usual=usual).ids == ["a.md", "sub/b.md", "sub/c.txt"]
    monkeypatch.chdir(tmp_path)
    (tmp_path / "moved").mkdir()
    assert read_documents(kb.rename(tmp_path / "moved/kb") / "sub", usual=usual).ids == ["sub/b.md"]


def test_a_file_that_is_named_twice_is_read_once(kb):
    assert read_documents([kb / "sub/b.md", kb, kb / "sub"]).ids == ["kb/sub/b.md", "kb/a.md", "kb/sub/c.txt"]


@pytest.mark.parametrize(
    ("options", "ids"),
    [
        ({"include": ["*.md"]}, ["a.md", "sub/b.md"]),
        ({"include": ["*.py", "./a.*"]}, ["a.md", "sub/tool.py"]),
        ({"exclude": "sub"}, ["a.md"]),
        ({"include": ["sub/**"], "exclude": ["*.py", "c.*"]}, ["sub/b.md"]),
    ],
)
def test_globs_choose_among_the_files(kb, options, ids):
    assert read_documents(kb, **options).ids == ids


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_what_git_ignores_is_left_out(save, tmp_path):
    save(".gitignore", "build/\n*.txt\n/docs/top.md\n")
    save("docs/.gitignore", "!keep.txt\nsecret*\n!build/x.md\n")
    save("docs/sub/.gitignore", "*\n!*/\n!*.md\n")
    names = ["a.md", "top.md", "b.txt", "keep.txt", "build/x.md", "secret/y.md", "x/top.md", "sub/c.md", "sub/d.rst"]
    for name in [*names, "sub/e/f.md", "sub/e/g.rst"]:
        save(f"docs/{name}", "text")
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    command = ["git", "ls-files", "--others", "--exclude-per-directory=.gitignore"]
    expected = subprocess.check_output(command, cwd=tmp_path / "docs", text=True).split()
    assert sorted(read_documents(tmp_path / "docs").ids) == [name for name in expected if "gitignore" not in name]


def test_a_corpus_that_is_kept_out_of_git_is_still_read(save, tmp_path):
    save("c/.gitignore", "*")
    assert read_documents(save("c/a.txt", "a").parent).ids == ["a.txt"]


def test_a_link_that_leads_out_of_the_folder_is_left_out(kb, save):
    (kb / "out.md").symlink_to(save("private.md", "secret"))
    (kb / "in.md").symlink_to(kb / "a.md")
    assert read_documents(kb, include=["*.md"]).ids == ["a.md", "in.md", "sub/b.md"]


def test_beirs_layout_gives_its_corpus(save, tmp_path):
    save("c/corpus.jsonl", '{"_id": "d1", "title": "Card", "text": "lost"}\n')
    save("c/queries.jsonl", '{"_id": "q1", "text": "where"}\n')
    save("c/qrels/test.tsv", "query-id\tcorpus-id\tscore\nq1\td1\t1\n")
    documents = read_documents(tmp_path / "c")
    assert (documents.ids, documents.texts) == (["d1"], ["Card lost"])
    assert read_documents(tmp_path / "c/corpus.jsonl", usual=remembered(list_inputs(tmp_path / "c"), {})) == documents
    assert read_documents(tmp_path / "c", text_columns=["text"]).texts == ["lost"]


def test_tables_with_unlike_columns_are_joined_only_if_they_are_named(save, tmp_path):
    files = [save("c/answers.csv", "id,text,team\n1,a,x\n"), save("c/questions.jsonl", '{"id": 1, "text": "b"}')]
    with pytest.raises(JaxcaError, match=r"questions\.jsonl and .*answers\.csv have different columns \(team\)"):
        read_documents(tmp_path / "c")
    assert read_documents(files).texts == ["a", "b"]
    save("c/questions.jsonl", '{"id": 1, "text": "b"}\n{"ID": 2, "text": "c", "team": "y"}')
    assert read_documents(tmp_path / "c").texts == ["a", "b", "c"]


def test_a_hive_partition_is_a_column(tmp_path):
    table = pa.table({"text": ["a", "b", "c"], "lang": ["de/at", "en", None], "year": [2023, 2024, 2024]})
    pq.write_to_dataset(table, tmp_path / "c", partition_cols=["lang", "year"])
    documents = read_documents(tmp_path / "c", keep_columns=["Lang", "year"])
    rows = zip(documents.texts, *documents.columns.values(), strict=True)
    assert sorted(rows) == [("a", "de/at", "2023"), ("b", "en", "2024"), ("c", "", "2024")]
    assert read_documents(tmp_path / "c/lang=en", usual={"keep_columns": ["lang"]}, keep_columns=["lang"]).columns == {
        "lang": ["en"]
    }
