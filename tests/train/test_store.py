import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import jaxca
from jaxca import JaxcaError
from jaxca.train import store


def version(number):
    return store.Stored("toy", {"number": number}, {"a": {"b": np.full(500, number)}}, {"names": [number, "é\n"]})


def number_of(path):
    """Which version a folder holds, provided that all its parts agree."""
    stored = store.load(path)
    (number,) = {stored.about["number"], stored.lists["names"][0], *stored.arrays["a"]["b"].tolist()}
    return number


@pytest.fixture
def folder(tmp_path):
    store.save(tmp_path / "model", version(1))
    return tmp_path / "model"


def test_saving_again_replaces_the_model_and_keeps_the_users_own_files(folder):
    (folder / "notes.txt").write_text("mine")
    store.save(folder, version(2))
    assert number_of(folder) == 2
    assert len(list(folder.glob("*data-*"))) == 1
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
    monkeypatch.setattr("os.fsync", fail)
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


def test_a_model_that_is_replaced_between_its_check_and_its_reading_is_read_again(folder, monkeypatch):
    checked = store._checked_folder

    def replace_after_checking(*arguments):
        monkeypatch.undo()
        result = checked(*arguments)
        saved = {file: file.read_bytes() for file in result.glob("*.json")}
        store.save(folder, version(2))
        result.mkdir()  # as if the writer had removed the arrays, and not yet the lists
        for file, content in saved.items():
            file.write_bytes(content)
        return result

    monkeypatch.setattr(store, "_checked_folder", replace_after_checking)
    assert number_of(folder) == 2


def test_of_two_writers_of_a_new_model_one_wins_whole(tmp_path):
    together = threading.Barrier(2)

    def write(number):
        together.wait()
        store.save(tmp_path / "model", version(number))

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write, [1, 2]))
    assert number_of(tmp_path / "model") in (1, 2)
    assert len(list(tmp_path.rglob("*data-*"))) == 1


@pytest.mark.parametrize("damage", ["truncated", "altered", "missing"])
def test_damage_to_any_file_is_named(folder, damage):
    files = [file for file in folder.rglob("*") if file.is_file() and file.stat().st_size]
    assert len(files) > 3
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


def test_the_arrays_of_another_model_are_noticed(folder, tmp_path):
    store.save(tmp_path / "other", version(2))
    (ours,), (theirs,) = folder.glob("data-*/arrays"), tmp_path.glob("other/data-*/arrays")
    shutil.rmtree(ours)
    theirs.rename(ours)
    with pytest.raises(JaxcaError, match=r"damaged.*arrays"):
        store.load(folder)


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


def test_what_is_read_without_orbax_is_what_orbax_reads(tmp_path):
    import jax
    import orbax.checkpoint as ocp

    tree = {
        "a b": {"c": {"d": np.arange(6, dtype=np.int16).reshape(2, 3)}, "e": np.zeros(3, bool)},
        "n": np.array(7),
    }
    store.save(tmp_path / "a #%20? folder", store.Stored("stage", {}, tree, {}))
    found = store.load(tmp_path / "a #%20? folder").arrays
    (checkpoint,) = (tmp_path / "a #%20? folder").rename(tmp_path / "model").glob("data-*/arrays")
    for expected in (tree, ocp.PyTreeCheckpointer().restore(checkpoint)):
        jax.tree.map(lambda a, b: np.testing.assert_array_equal(a, b, strict=True), found, expected)


@pytest.mark.parametrize("name", ["a\\b", "a\\b/model", "model.__lock"])
def test_a_path_that_the_storage_layer_would_misread_is_refused(tmp_path, name):
    model = store.Stored("stage", {}, {"a": np.ones(2)}, {})
    with pytest.raises(JaxcaError, match="Rename the folder"):
        store.save(tmp_path / name, model)
    assert not any(tmp_path.iterdir())
    store.save(tmp_path / "fine", model)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    with pytest.raises(JaxcaError, match="Rename the folder"):
        store.load((tmp_path / "fine").rename(tmp_path / name))
