import csv
import gzip
import io
import json
import os
from concurrent.futures import ThreadPoolExecutor

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxca.data.read import input_shards, limits, read_documents
from jaxca.errors import JaxcaError

TEXTS = [f"café number {n}" for n in range(300)]


@pytest.fixture(autouse=True, scope="module")
def small_shards():
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"SHARD_CHARS": 400, "SHARD_DOCUMENTS": 40, "BLOCK_CHARS": 100, "BATCH_ROWS": 4}.items():
            patch.setattr(limits, name, value)
        yield


def texts_of(shard):
    return [text for block in shard.read() for text in block.texts]


def lines(rows):
    return "".join(f"{row}\n" for row in rows)


def parquet(group_size):
    pq.write_table(pa.table({"text": TEXTS}), buffer := io.BytesIO(), row_group_size=group_size, use_dictionary=False)
    return buffer.getvalue()


FILES = {
    "a.txt": lines(TEXTS),
    "crlf.txt": lines(TEXTS).replace("\n", "\r\n"),
    "cr.txt": lines(TEXTS).replace("\n", "\r"),
    "wide.txt": lines(TEXTS).encode("utf-16"),
    "windows.txt": lines(TEXTS).encode("cp1252"),
    "a.txt.gz": gzip.compress(lines(TEXTS).encode(), mtime=0),
    "a.jsonl": lines(json.dumps({"text": text}) for text in TEXTS),
    "a.json": json.dumps([{"text": text} for text in TEXTS], indent=1),
    "a.csv": "Title\nn,text\n" + lines(f'1,"{text}"' for text in TEXTS),
    "a.tsv": "n\ttext\n" + lines(f"1\t{text}" for text in TEXTS),
    "groups.parquet": parquet(5),
    "one-group.parquet": parquet(1000),
}


@pytest.mark.parametrize("name", FILES)
def test_a_large_file_is_cut_into_shards_that_read_in_any_order_and_thread(save, name):
    shards = list(input_shards(save(name, FILES[name])))
    with ThreadPoolExecutor(3) as pool:
        texts = list(pool.map(texts_of, shards[::-1]))[::-1]
    assert [text for part in texts for text in part] == TEXTS
    assert max(map(len, texts)) <= 40
    assert 0.5 < sum(shard.size for shard in shards) / len("".join(TEXTS)) < 5
    assert len({shard.name for shard in shards}) == len({shard.version for shard in shards}) == len(shards)


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(st.lists(st.text('aé ,"\n', max_size=300), min_size=5, max_size=30), st.sampled_from([".csv", ".csv.gz"]))
def test_a_quoted_cell_is_never_cut(tmp_path_factory, texts, suffix):
    csv.writer(buffer := io.StringIO()).writerows([["n", "text"], *enumerate(texts)])
    data = buffer.getvalue().encode() + b'9,a 5" nail\r\n' * 50
    path = tmp_path_factory.getbasetemp() / f"quoted{suffix}"
    path.write_bytes(gzip.compress(data) if suffix.endswith("gz") else data)
    assert read_documents(path).texts == texts + ['a 5" nail'] * 50


def test_short_lines_fill_a_shard_by_their_number_and_later_shards_grow(save):
    sizes = [len(texts_of(shard)) for shard in input_shards(save("a.txt", "a\n" * 4000))]
    assert sum(sizes) == 4000
    assert 35 <= min(sizes[:64]) <= max(sizes[:64]) <= 42
    assert 70 <= sizes[64] <= 84


def test_small_text_files_are_grouped_and_tables_are_not(save, tmp_path):
    for n in range(50):
        save(f"texts/{n:02}.txt", "a")
    save("tables/1.csv", "text\na\n")
    save("tables/2.csv", "text\nb\n")
    assert [len(texts_of(shard)) for shard in input_shards(tmp_path / "texts")] == [40, 10]
    assert list(map(texts_of, input_shards(tmp_path / "tables"))) == [["a"], ["b"]]


def test_python_data_has_shards_without_versions():
    shards = list(input_shards(iter(TEXTS)))
    assert [text for shard in shards for text in texts_of(shard)] == TEXTS
    assert len(shards) > 5
    assert {shard.version for shard in shards} == {None}


def test_the_version_follows_the_content_and_the_options(save):
    def version(**options):
        return next(input_shards(path, **options)).version

    path = save("a.csv", "id,text\n1,a\n")
    first = version()
    assert first == version() != version(id_column="id")
    os.utime(save("a.csv", "id,text\n1,b\n"), (1, 1))
    assert version() != first


def test_a_remote_file_is_read_in_ranges():
    store = fsspec.filesystem("memory")
    store.pipe_file("/shards/a.txt", lines(TEXTS).encode())
    shards = list(input_shards("memory://shards/a.txt"))
    assert [text for shard in shards for text in texts_of(shard)] == TEXTS
    store.rm("/shards", recursive=True)


@pytest.mark.parametrize("name", ["a.parquet", "a.txt.gz", "a.csv"])
def test_a_broken_file_fails_only_when_it_is_read(save, name):
    broken, whole = input_shards([save(name, "broken\n" * 100), save("b.txt", "b")])
    assert texts_of(whole) == ["b"]
    with pytest.raises(JaxcaError, match=name):
        texts_of(broken)


def test_a_fault_in_a_later_shard_is_named_by_its_line_in_the_file(save):
    with pytest.raises(JaxcaError, match="line 301 is not JSON"):
        read_documents(save("a.jsonl", FILES["a.jsonl"] + "{\n"))
