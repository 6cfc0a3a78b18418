import gzip
import subprocess
import sys
import uuid
from pathlib import Path, PureWindowsPath

import fsspec
import pytest

from jaxca.data.pretrained import pretrained_vectors
from jaxca.data.read import copy_rows, read_documents, read_judgements, read_log, read_pairs, read_queries
from jaxca.data.urls import as_url, check_url, display_name, local_copy, uploading
from jaxca.errors import JaxcaError

STORE = fsspec.filesystem("memory")


@pytest.fixture
def remote():
    """Put a file into a folder of its own in memory, and return its URL."""
    root = f"memory://{uuid.uuid4().hex}"

    def remote(name, content=None):
        if content is not None:
            STORE.pipe_file(f"{root}/{name}", content if isinstance(content, bytes) else content.encode())
        return f"{root}/{name}"

    yield remote
    if STORE.exists(root):
        STORE.rm(root, recursive=True)


@pytest.mark.parametrize("url", ["xx://bucket/a.csv", "file:///data/a", "zip://a.txt::xx://b/c.zip", "cache::xx://b/c"])
def test_a_url_survives_being_made_a_path(url):
    assert as_url(url) == as_url(Path(url)) == as_url(PureWindowsPath(url)) == url


@pytest.mark.parametrize(
    "path", ["a.txt", "C:/data", r"C:\data", "tfds:imdb", "tfds:/data/1.0:test", "hf:a/b", "a/b://c"]
)
def test_paths_drives_and_dataset_names_are_no_urls(path):
    assert as_url(path) is as_url(Path(path)) is None


def test_messages_leave_out_passwords_and_tokens():
    assert display_name("https://me:secret@host.invalid/a.csv?token=secret") == "https://host.invalid/a.csv"


def test_what_cannot_be_served_is_refused_before_any_reading():
    fsspec.register_implementation("absent", "absentfs.FileSystem", clobber=True, errtxt="Install absentfs")
    with pytest.raises(JaxcaError, match="unknown scheme 'xx'"):
        read_documents([Path("missing.txt"), Path("xx://bucket/a.txt")])
    with pytest.raises(JaxcaError, match=r"not installed\. Install absentfs"):
        check_url("absent://bucket/model")


def test_every_reader_takes_a_url(remote):
    corpus = remote("a [1].csv.gz", gzip.compress(b"text\na\n"))
    for source in (corpus, Path(corpus), [Path(corpus)]):
        assert read_documents(source).texts == ["a"]
    assert read_pairs(remote("p.csv", "a,b,1")).first == ["a"]
    assert read_log(remote("l.csv", "user,time,text\nu,0,a")).users == ["u"]
    assert read_judgements(remote("qrels", "1 0 d 1")) == {"1": {"d": 1}}
    assert read_queries(remote("q.tsv", "1\ta")).ids == ["1"]
    assert pretrained_vectors(remote("v.txt", "a 1 2\n"), ["a"], list)[1].tolist() == [[1, 2]]


def test_a_url_in_a_list_is_a_document(remote):
    url = remote("a.txt", "fetched")
    assert read_documents([url]).texts == [url]


def test_a_remote_folder_is_copied_whole_and_removed_afterwards(remote):
    remote("c/a.txt", "a")
    remote("c/sub/b.txt", "b")
    assert read_documents(remote("c/")).ids == ["a.txt", "sub/b.txt"]
    with local_copy(remote("c")) as folder:
        assert (folder.name, (folder / "sub/b.txt").read_text()) == ("c", "b")
    assert not folder.exists()


def test_messages_name_the_url_and_not_the_copy(remote):
    remote("c/a.csv", "body\na\n")
    with pytest.raises(JaxcaError, match=f"^{remote('c/a.csv')} has no column"):
        read_documents(remote("c"))
    with pytest.raises(JaxcaError, match=f"^{remote('gone.txt')} does not exist"):
        read_documents(remote("gone.txt"))


def test_a_file_is_uploaded_only_if_it_was_finished(remote):
    with pytest.raises(KeyError), uploading(remote("out/a.txt")) as path:
        path.write_text("half")
        raise KeyError
    assert not STORE.exists(remote("out/a.txt"))
    copy_rows(remote("in.txt", "a\nb\n"), [False, True], remote("out/a.txt"))
    assert STORE.cat_file(remote("out/a.txt")) == b"b\n"


def test_local_files_need_no_fsspec(tmp_path):
    (tmp_path / "a.txt").write_text("a")
    code = "import sys, pathlib, jaxca.data.read as r; r.read_documents(pathlib.Path(sys.argv[1])); print(*sys.modules)"
    assert "fsspec" not in subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True).split()
