import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from jaxca.data.read import read_documents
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
    with pytest.raises(JaxcaError, match="only binary files, such as blob"):
        read_documents(tmp_path / "c")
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
