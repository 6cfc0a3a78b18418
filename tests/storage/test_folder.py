import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file

import jaxca
from jaxca import JaxcaError
from jaxca.storage import folder as store
from jaxca.storage.files import ArrayFile, TableFile


def version(number):
    return store.Stored(
        "toy",
        {"number": number},
        {
            "arrays": ArrayFile({"a": {"b": np.full(500, number)}}),
            "names": TableFile.of({"name": [str(number), "é\n\udc80"]}),
        },
    )


def number_of(path):
    """Which version a folder holds, provided that all its parts agree."""
    stored = store.load(path)
    (number,) = {
        stored.about["number"],
        int(stored.table("names").read("name")[0]),
        *stored.arrays("arrays")["a"]["b"].tolist(),
    }
    return number


@pytest.fixture
def folder(tmp_path):
    store.save(tmp_path / "model", version(1))
    return tmp_path / "model"


def test_saving_again_replaces_the_model_and_keeps_the_users_own_files(folder):
    (folder / "notes.txt").write_text("mine")
    store.save(folder, version(2))
    assert number_of(folder) == 2
    assert len(list(folder.glob("data/*"))) == 2
    assert (folder / "notes.txt").read_text() == "mine"
    assert list(folder.parent.iterdir()) == [folder]


@pytest.mark.parametrize("name", ["empty", "new/nested/model"])
def test_an_empty_or_absent_folder_becomes_a_model(tmp_path, name):
    (tmp_path / "empty").mkdir()
    store.save(tmp_path / name, version(3))
    assert number_of(tmp_path / name) == 3


@pytest.mark.parametrize("existing", ["target", "target/thesis.tex", "target/model.json", "target/.git/HEAD"])
def test_what_is_not_a_model_is_never_replaced(tmp_path, snapshot, existing):
    (tmp_path / existing).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / existing).write_text('{"format": "another tool"}')
    before = snapshot(tmp_path)
    with pytest.raises(JaxcaError, match="not a jaxca model"):
        store.save(tmp_path / "target", version(1))
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()], ids=repr)
@pytest.mark.parametrize("name", ["model", "new"])
def test_a_failed_save_leaves_everything_as_it_was(folder, snapshot, monkeypatch, failure, name):
    def fail(*_):
        raise failure

    before = snapshot(folder.parent)
    monkeypatch.setattr(TableFile, "write", fail)
    with pytest.raises(JaxcaError if isinstance(failure, OSError) else KeyboardInterrupt):
        store.save(folder.parent / name, version(2))
    assert snapshot(folder.parent) == before
    assert list(folder.parent.iterdir()) == [folder]


def test_two_writers_lose_no_update_and_a_reader_always_gets_a_whole_version(folder):
    def count_up():
        for _ in range(3):
            with store.locked(folder):
                store.save(folder, version(number_of(folder) + 1))

    with ThreadPoolExecutor(2) as pool:
        writers, seen = [pool.submit(count_up) for _ in range(2)], []
        while not all(writer.done() for writer in writers):
            seen.append(number_of(folder))
    assert [writer.result() for writer in writers] == [None, None]
    assert seen == sorted(seen)
    assert number_of(folder) == 7


def test_a_model_that_is_replaced_while_it_is_opened_is_opened_again(folder, monkeypatch):
    def replace_first(*arguments):
        monkeypatch.undo()
        store.save(folder, version(2))
        return store._open(*arguments)

    monkeypatch.setattr(store, "_open", replace_first)
    assert number_of(folder) == 2


def test_of_two_writers_of_a_new_model_one_wins_whole(tmp_path):
    together = threading.Barrier(2)

    def write(number):
        together.wait()
        store.save(tmp_path / "model", version(number))

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write, [1, 2]))
    assert number_of(tmp_path / "model") in (1, 2)
    assert len(list(tmp_path.rglob("data/*"))) == 2


@pytest.mark.parametrize("damage", ["truncated", "altered", "missing"])
def test_damage_to_any_file_is_named(folder, damage):
    files = [file for file in folder.rglob("*") if file.is_file() and file.stat().st_size]
    assert len(files) == 3
    for file in files:
        content = file.read_bytes()
        half = len(content) // 2
        file.unlink()
        if damage != "missing":
            file.write_bytes(content[:half] + (b"" if damage == "truncated" else b"\x01\x02" + content[half + 2 :]))
        with pytest.raises(JaxcaError, match=file.name):
            store.load(folder)
        file.write_bytes(content)
    assert number_of(folder) == 1


@pytest.mark.parametrize("change", [{"about": {"number": 2}}, {"jaxca_format_version": "one"}, {"data": "../other"}])
def test_an_edited_manifest_is_noticed(folder, change):
    file = folder / "model.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(JaxcaError, match=r"model\.json is damaged"):
        store.load(folder)


def test_a_damaged_model_can_be_replaced(folder):
    (folder / "model.json").write_bytes((folder / "model.json").read_bytes()[:100])
    store.save(folder, version(2))
    assert number_of(folder) == 2


def test_a_model_of_another_kind_is_refused(folder):
    for load in (jaxca.load, jaxca.Doc2Vec.load):
        with pytest.raises(JaxcaError, match="holds a toy"):
            load(folder)


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(JaxcaError, match=r"absent.*no such folder"):
        jaxca.load(tmp_path / "absent")


def test_other_libraries_read_the_files(tmp_path):
    flat = {"a b/c": np.arange(6, dtype=np.int16).reshape(2, 3).T, "a b/e": np.ones(3, bool), "n": np.array(7.5)}
    tree = {"a b": {"c": flat["a b/c"], "e": flat["a b/e"]}, "n": flat["n"]}
    files = {"arrays": ArrayFile(tree), "names": TableFile.of({"name": ["é", ""]})}
    store.save(folder := tmp_path / "a #%20 folder", store.Stored("stage", {}, files))
    by_library = load_file(*folder.glob("*/*.safetensors"))
    for found, expected in (
        (store.load(folder).arrays("arrays"), tree),
        ({name: by_library[name] for name in flat}, flat),
    ):
        jax.tree.map(lambda a, b: np.testing.assert_array_equal(a, b, strict=True), found, expected)
    assert pd.read_parquet(*folder.glob("*/*.parquet")).name.tolist() == ["é", ""]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no modes")
def test_a_private_model_stays_private(folder):
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o700 if path.is_dir() else 0o600)
    store.save(folder, version(2))
    assert {path.stat().st_mode & 0o077 for path in (folder, *folder.rglob("*")) if path.name != ".lock"} == {0}
