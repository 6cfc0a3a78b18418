import bz2
import gzip
import io
import lzma
import random
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxca.data.read import iter_documents, limits, read_documents
from jaxca.errors import JaxcaError


@pytest.mark.parametrize(
    ("content", "texts"), [("", []), ("\n", [""]), ("a\n\nb", ["a", "", "b"]), ("a\n\n", ["a", ""])]
)
def test_every_line_is_a_document(save, content, texts):
    documents = read_documents(save("a.txt", content))
    assert (documents.texts, documents.ids) == (texts, None)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.lists(st.text('ab ,"\té日😀\u2028\x85', max_size=12), max_size=8), st.sampled_from(["\n", "\r\n", "\r"]))
def test_only_line_endings_end_lines_at_any_block_size(tmp_path_factory, lines, ending):
    path = tmp_path_factory.getbasetemp() / "lines.txt"
    path.write_bytes("".join(line + ending for line in lines).encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, "BLOCK_CHARS", 5)
        assert read_documents(path).texts == lines


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_files_keep_their_format(save, suffix, module):
    data = module.compress("text,n\ncafé,1\n".encode("utf-16"))
    assert read_documents(save(f"A.CSV.{suffix}", data)).texts == ["café"]
    with pytest.raises(JaxcaError, match=r"cannot read .*cut\.csv"):
        read_documents(save(f"cut.csv.{suffix}", data[:-9]))


@pytest.mark.parametrize(
    ("data", "columns", "texts"),
    [
        (b"a,b\nc\n", [], ["a,b", "c"]),
        (gzip.compress(b"a\n", mtime=0), [], ["a"]),
        (b"n;body\n1;a,b\n", ["body"], ["a,b"]),
        (b'{"body": "a"}\n', ["body"], ["a"]),
    ],
)
def test_standard_input_is_lines_unless_a_column_is_named(monkeypatch, data, columns, texts):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert read_documents(Path("-"), text_columns=columns).texts == texts


@pytest.mark.parametrize("data", [random.Random(0).randbytes(2000), b"%PDF-1.4\n", bytes(500)], ids=len)
def test_binary_is_refused(save, data):
    with pytest.raises(JaxcaError, match="binary"):
        read_documents(save("a.txt", data))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(JaxcaError, match=r"gone\.txt does not exist"):
        read_documents(tmp_path / "gone.txt")


def test_a_document_of_millions_of_words_is_whole(save):
    text = "word " * 3_000_000
    assert read_documents(save("a.csv", f"n,text\n1,{text}\n")).texts == [text]


def test_a_line_over_the_limit_is_refused(save, monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_CHARS", 10)
    monkeypatch.setattr(limits, "MAX_DOCUMENT_CHARS", 100)
    assert len(read_documents(save("a.txt", "a\n" + "x" * 100 + "\n")).texts) == 2
    with pytest.raises(JaxcaError, match=r"b\.txt is over the limit of 100"):
        read_documents(save("b.txt", "a\n" + "x" * 101))


@pytest.mark.parametrize(
    ("name", "header", "row"),
    [("a.txt", "", "{}\n"), ("a.csv", "text\n", "{}\n"), ("a.jsonl", "", '{{"text": "{}"}}\n')],
)
def test_a_corpus_streams_in_bounded_blocks(save, monkeypatch, name, header, row):
    monkeypatch.setattr(limits, "BLOCK_CHARS", 100)
    texts = [f"document {n}" for n in range(200)]
    blocks = list(iter_documents(save(name, header + "".join(map(row.format, texts)))))
    assert max(sum(map(len, block.texts)) for block in blocks) < 120
    assert [text for block in blocks for text in block.texts] == texts


def test_each_text_file_of_a_folder_is_a_document_named_by_its_path(save, tmp_path, caplog):
    save("c/b.txt", "two\r\nlines\r\n")
    save("c/sub/a.md", "café", "utf-16")
    save("c/empty.txt", "")
    save("c/.git/config", "hidden")
    save("c/photo.png", b"\x89PNG")
    documents = read_documents(tmp_path / "c")
    assert (documents.ids, documents.texts) == (["b.txt", "empty.txt", "sub/a.md"], ["two\nlines", "", "café"])
    assert "skipped 1 file(s) of another kind, such as photo.png" in caplog.text


def test_folders_given_together_may_repeat_file_names(save):
    folders = [save(f"{name}/1.txt", name).parent for name in ("pos", "neg")]
    assert read_documents(folders).ids == ["pos/1.txt", "neg/1.txt"]


def test_a_folder_of_tables_is_read_as_shards(save, tmp_path):
    save("c/1.csv", "text\na\n")
    save("c/2.jsonl", '{"text": "b"}')
    assert read_documents(tmp_path / "c").texts == ["a", "b"]


def test_an_empty_folder_is_refused(tmp_path):
    with pytest.raises(JaxcaError, match="holds no text files"):
        read_documents(tmp_path)


def test_sources_without_ids_are_numbered_by_overall_position(save):
    paths = [save("a.txt", "a\n"), save("b.csv", "id,text,label\nx,b,L\n"), save("c.txt", "c\n")]
    documents = read_documents(paths, id_column="id", keep_columns=["label"])
    assert (documents.ids, documents.columns) == (["0", "x", "2"], {"label": ["", "L", ""]})
    assert [block.ids for block in iter_documents(paths, id_column="id")] == [None, ["x"], None]


def test_reading_text_imports_no_heavy_library(save):
    code = (
        "import sys, pathlib; from jaxca.data.read import read_documents;"
        "read_documents([pathlib.Path(name) for name in sys.argv[1:]]);"
        "print(*{'jax', 'pandas', 'pyarrow', 'gensim', 'dateutil', 'python_calamine'} & set(sys.modules))"
    )
    paths = [save("a.txt", "a"), save("a.csv", "text\na"), save("a.jsonl", '{"text": "a"}')]
    assert subprocess.check_output([sys.executable, "-c", code, *paths], text=True).strip() == ""
