"""Killed writers, stores that fail for a moment, and file systems without locks."""

import errno
import os
import shutil
from pathlib import Path

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem

import jaxca
from jaxca import JaxcaError
from jaxca.cli.main import run
from jaxca.data import urls
from jaxca.storage import folder, leftovers, remote
from jaxca.storage.staging import staging_folder

FIXTURES = Path(__file__).parents[1] / "fixtures"
STORE = fsspec.filesystem("memory")


class KilledError(BaseException):
    pass


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@pytest.fixture
def url(tmp_path):
    yield f"memory://{tmp_path.name}/model"
    if STORE.exists(tmp_path.name):
        STORE.rm(tmp_path.name, recursive=True)


def data_files(place):
    store, path = fsspec.url_to_fs(place)
    return {Path(name).name for name in store.find(f"{path}/data")}


def kill_before_deleting(patch):
    def kill(*_):
        raise KilledError

    patch.setattr(folder, "_delete_leftovers", kill)
    patch.setattr(remote.urls, "delete", lambda place: STORE.rm(place) if place.endswith(".writable") else kill())


@pytest.mark.parametrize("is_remote", [False, True])
@pytest.mark.parametrize(
    ("name", "removal", "later"),
    [
        ("default", "remove MODEL T003", "remove MODEL T003"),
        ("default", "remove MODEL T003", "add MODEL absent.txt"),
        ("default", "remove MODEL T003", "train absent.txt -o MODEL"),
        ("default", "remove MODEL T003", lambda model: model.remove(["T003"])),
        ("topics", "topics forget MODEL u0001", "topics forget MODEL u0001"),
        ("topics", "topics forget MODEL u0001", "topics update MODEL absent.csv"),
        ("topics", "topics forget MODEL u0001", lambda model: model.forget("u0001")),
    ],
)
def test_what_a_killed_removal_left_is_cleared_by_a_later_writer_that_fails(url, is_remote, name, removal, later):
    place = url if is_remote else "model"
    jaxca.load(FIXTURES / "format-2" / name).save(place)
    before = data_files(place)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KilledError):
        kill_before_deleting(patch)
        run(removal.replace("MODEL", place).split())
    assert data_files(place) > before

    if callable(later):
        with pytest.raises(JaxcaError):
            later(jaxca.load(place))
    else:
        assert run(later.replace("MODEL", place).split()) == 2
    assert before - data_files(place)
    assert len(data_files(place)) == len(before)
    assert run(["info", place, "--verify"]) == 0


def test_forgetting_clears_the_models_checkpoints():
    shutil.copytree(FIXTURES / "format-2/topics", "model")
    own, other = (Path("checkpoints", f"{leftovers.run_prefix(name)}0") for name in ("model", "other"))
    own.mkdir(parents=True)
    other.mkdir()
    assert run(["topics", "forget", "model", "u0001"]) == 0
    assert list(Path("checkpoints").iterdir()) == [other]


@pytest.mark.parametrize("failing_call", range(8))
def test_a_passing_error_of_the_store_never_lets_a_stale_save_through(url, monkeypatch, failing_call):
    jaxca.load(FIXTURES / "format-2/default").save(url)
    stale = jaxca.load(url)
    jaxca.load(url).remove(["T003"]).save(url)
    calls = iter(range(1000))

    def flaky(method):
        def call(*arguments, **options):
            if next(calls) == failing_call:
                raise TimeoutError("try again")
            return method(*arguments, **options)

        return call

    with monkeypatch.context() as patch, pytest.raises(JaxcaError):
        for name in ("info", "cat_file", "ls"):
            patch.setattr(MemoryFileSystem, name, flaky(getattr(MemoryFileSystem, name)))
        stale.save(url)
    assert "T003" not in jaxca.load(url).labels.ids


def test_a_folder_that_cannot_be_listed_is_an_error_and_not_a_shorter_corpus(url, monkeypatch):
    STORE.pipe({f"{url}/a.txt": b"a", f"{url}/sub/b.txt": b"b"})
    listing = MemoryFileSystem.ls

    def fail_below(store, path, **options):
        if path.endswith("sub"):
            raise OSError("try again")
        return listing(store, path, **options)

    monkeypatch.setattr(MemoryFileSystem, "ls", fail_below)
    with pytest.raises(JaxcaError, match="try again"):
        urls.files_under(url)


@pytest.mark.parametrize("marker", ["/", "_$folder$", "/data_$folder$", "/data/"])
def test_a_buckets_folder_markers_are_no_files(url, marker):
    STORE.touch(f"{url}.seed")
    STORE.store[STORE._strip_protocol(url) + marker] = STORE.store.pop(STORE._strip_protocol(f"{url}.seed"))
    try:
        jaxca.load(FIXTURES / "format-2/int8").save(url)
        assert len(jaxca.load(url).vectors) == 23
        assert len(urls.files_under(url)) == 4
    finally:
        del STORE.store[STORE._strip_protocol(url) + marker]


def test_a_missing_bucket_is_never_created(url, monkeypatch):
    def no_such_bucket(*_, **__):
        raise FileNotFoundError("no such bucket")

    monkeypatch.setattr(MemoryFileSystem, "put_file", no_such_bucket)
    monkeypatch.setattr(MemoryFileSystem, "makedirs", lambda *_, **__: pytest.fail("s3fs would make the bucket"))
    with pytest.raises(JaxcaError, match="cannot write"):
        jaxca.load(FIXTURES / "format-2/int8").save(url)


@pytest.mark.parametrize("name", ["format-1/idf", "format-2/default"])
def test_a_store_with_real_folders_gets_them_made_and_serves_old_formats(tmp_path, name):
    model = jaxca.load((FIXTURES / name).as_uri())
    model.save(f"{tmp_path.as_uri()}/new/model")
    assert jaxca.load(tmp_path / "new/model").labels.ids == model.labels.ids


@pytest.mark.parametrize("address", ["corpus/", "corpus", "v1.2"])
def test_a_web_servers_index_page_is_not_read_as_a_corpus(monkeypatch, address):
    class Server(fsspec.AbstractFileSystem):
        protocol = "http"

        def info(self, path):
            return {"name": path, "type": "file", "mimetype": "text/html", "url": path.rstrip("/") + "/"}

    monkeypatch.setattr(urls, "check_url", lambda *_, **__: None)
    monkeypatch.setattr(fsspec, "url_to_fs", lambda place: (Server(), place))
    with pytest.raises(JaxcaError, match="folder's index"):
        jaxca.Doc2Vec().fit(f"http://host.invalid/{address}")


@pytest.mark.skipif(os.name == "nt", reason="Windows always has locks")
def test_without_locks_a_kill_leaves_no_marker_and_a_living_writer_is_spared(monkeypatch, tmp_path):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", unsupported)
    shutil.copytree(FIXTURES / "format-2/default", "model")
    Path("model/.lock").write_text("12345\nanother-host\n")
    stale = jaxca.load("model")
    with staging_folder(tmp_path) as living:
        assert run(["remove", "model", "T003"]) == 0
        assert run(["export", "model", "-o", "vectors.npy"]) == 0
        assert living.is_dir()
    with pytest.raises(JaxcaError, match="has changed since"):
        stale.save("model")
