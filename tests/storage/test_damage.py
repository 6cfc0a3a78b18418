"""Damage to a stored file is refused before it changes a result."""

import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import jaxca
from jaxca import JaxcaError
from jaxca.storage import files, folder
from jaxca.storage.files import ArrayFile, TableFile

TABLE = np.random.default_rng(0).integers(1, 1000, (2000, 150)).astype(np.int16)
DAMAGED_ROW = 1500


@pytest.fixture(scope="module", autouse=True)
def _every_file_counts_as_large():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "CHECKED_BYTES", 0)
        yield


def overwrite(path, start, content):
    with path.open("r+b") as stream:
        stream.seek(start)
        stream.write(content)


@pytest.fixture(scope="module")
def intact(tmp_path_factory):
    return ArrayFile({"table": {"codes": TABLE}}).persist(tmp_path_factory.mktemp("files") / "intact").work_path


@pytest.fixture(scope="module")
def damaged(intact):
    path = shutil.copy(intact, intact.with_name("damaged"))
    overwrite(path, path.read_bytes().index(TABLE[DAMAGED_ROW].tobytes()), b"\0\0")
    return path


def lazy(path):
    return ArrayFile.reopen(path).lazy_arrays("codes")["table"]["codes"]


USES = {
    "index": lambda a: a[DAMAGED_ROW],
    "index from the end": lambda a: a[[DAMAGED_ROW - 2000], :3],
    "slice": lambda a: a[1600:1400:-1],
    "mask": lambda a: a[np.arange(2000) == DAMAGED_ROW],
    "column": lambda a: a[..., 0],
    "take": lambda a: a.take(np.array([[3, DAMAGED_ROW]]), 0, mode="clip"),
    "flat take": lambda a: np.take(a, [150 * DAMAGED_ROW]),
    "asarray": np.asarray,
    "operator": lambda a: a * 2,
    "ufunc": np.negative,
    "function": lambda a: np.concatenate([a, a]),
    "method": lambda a: a.astype(float),
    "attribute": lambda a: a.T,
    "iteration": lambda a: np.array(list(a)),
    "pickle": lambda a: pickle.loads(pickle.dumps(a)),
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_every_use_of_a_lazy_array_gives_numpys_result_or_refuses_damage(intact, damaged, use):
    assert_array_equal(use(lazy(intact)), use(TABLE), strict=True)
    with pytest.raises(JaxcaError, match="damaged"):
        use(lazy(damaged))


@given(st.lists(st.slices(2000) | st.lists(st.integers(-2000, 1999), min_size=1, max_size=4), max_size=6))
def test_no_order_of_reads_gets_past_the_check(damaged, keys):
    array = lazy(damaged)
    for key in keys:
        try:
            rows = array[key]
        except JaxcaError:
            continue
        assert_array_equal(rows, TABLE[key])


def test_only_the_blocks_that_are_read_are_checked(damaged):
    assert_array_equal(lazy(damaged).take([0, 700, 1999], 0), TABLE[[0, 700, 1999]])
    with pytest.raises(JaxcaError, match="damaged"):
        ArrayFile.reopen(damaged).arrays  # noqa: B018


@pytest.mark.parametrize("kind", [ArrayFile, TableFile])
def test_a_changed_bit_anywhere_in_a_file_is_refused(tmp_path, kind):
    file = ArrayFile({"a": np.arange(5)}) if kind is ArrayFile else TableFile.of({"a": list("abc")})
    path = file.persist(tmp_path / "file", {"rows": 5}).work_path
    for place, byte in enumerate(path.read_bytes()):
        overwrite(path, place, bytes([byte ^ 1]))
        with pytest.raises(JaxcaError, match="damaged"):
            opened = kind.reopen(path)
            opened.arrays if kind is ArrayFile else opened.parquet().read(use_threads=False)
        overwrite(path, place, bytes([byte]))


def test_a_table_gives_its_intact_rows_and_refuses_the_damaged_ones(tmp_path):
    numbers = np.random.default_rng(0).integers(2**62, size=50_000)
    path = TableFile.of_arrow(pa.table({"n": numbers})).persist(tmp_path / "table").work_path
    overwrite(path, 100, bytes(8))
    parquet = TableFile.reopen(path).parquet()
    assert_array_equal(parquet.read_row_group(50, use_threads=False)["n"], numbers[50 * 512 : 51 * 512])
    with pytest.raises(JaxcaError, match="damaged"):
        parquet.read_row_group(0, use_threads=False)


def test_damage_is_never_copied_into_a_new_file(damaged, tmp_path):
    with pytest.raises(JaxcaError, match="damaged"):
        ArrayFile.reopen(damaged).persist(tmp_path / "copy")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("version", [2, 3])
def test_zeros_in_any_file_of_a_model_are_refused_by_search(tmp_path, version):
    model = Path(__file__).parents[1] / "fixtures/format-2/default"
    if version == 2:
        shutil.copytree(model, tmp_path / "model")
    else:
        jaxca.load(model).save(tmp_path / "model")
    for path in (tmp_path / "model/data").iterdir():
        content = path.read_bytes()
        overwrite(path, len(content) // 2, bytes(200))
        with pytest.raises(JaxcaError, match=f"damaged: {path.name}"):
            jaxca.load(tmp_path / "model").search(["my card, a transfer, the login"], k=30)
        overwrite(path, 0, content)


@pytest.mark.skipif(os.name == "nt", reason="Windows reads files instead of mapping them")
def test_a_save_links_to_persisted_files_and_an_open_model_holds_no_descriptors(tmp_path):
    parts = {
        f"part-{n}": ArrayFile({"n": np.full(3, n)}).persist(tmp_path / f"work-{n}", {"shard": n}) for n in range(50)
    }
    (tmp_path / "work-0").unlink()  # which then has to be copied
    folder.save(tmp_path / "model", folder.Stored("toy", {}, parts))
    assert (tmp_path / "model/data" / parts["part-1"].name).samefile(tmp_path / "work-1")
    assert ArrayFile.reopen(tmp_path / "work-7").notes == {"shard": 7}

    descriptors = len(list(Path("/dev/fd").iterdir()))
    stored = folder.load(tmp_path / "model")
    assert [stored.arrays(role)["n"][0] for role in parts] == list(range(50))
    assert len(list(Path("/dev/fd").iterdir())) <= descriptors


@pytest.mark.parametrize("name", ["default", "dbow"])
def test_a_model_whose_arrays_are_checked_lazily_does_all_that_another_does(name, tmp_path, monkeypatch):
    def results(model, label):
        texts = ["my card was declined", 'wrong "password" zzqx']
        first = model.labels.ids[0]
        found = [
            model.search(texts, syntax=True),
            model.similar(ids=[first]),
            model.transform(texts).tolist(),
            model.infer_vector(texts[0]).tolist(),
            model.explain(texts[0], ids=[first]),
            model.duplicates(),
            model.sparse(texts).toarray().tolist(),
            model.export(tmp_path / f"{label}.npy", words=True),
            pickle.loads(pickle.dumps(model)).vectors.tolist(),
            jaxca.Clusterer(2).fit(model).labels_.tolist(),
        ]
        for number in range(8):  # enough for parts to be merged
            model.add([f"text {number}"], ids=[f"new-{number}"])
        model.remove([first]).save(tmp_path / label)
        return [*found, jaxca.load(tmp_path / label).search(texts)]

    jaxca.load(Path(__file__).parents[1] / "fixtures/format-2" / name).save(tmp_path / "model")
    lazily = results(jaxca.load(tmp_path / "model"), "lazily")
    monkeypatch.setattr(files, "CHECKED_BYTES", 1 << 30)
    assert lazily == results(jaxca.load(tmp_path / "model"), "at-once")


def test_a_lazily_checked_table_can_go_to_the_devices(tmp_path, monkeypatch):
    jaxca.load(Path(__file__).parents[1] / "fixtures/format-2/default").save(tmp_path)
    texts = ["my card was declined", "wrong password"]
    on_host = jaxca.load(tmp_path).transform(texts)
    monkeypatch.setattr("jaxca.embed.encoder.LEAST_ACCELERATED", 0)
    monkeypatch.setattr("jaxca.runtime.devices.Devices.accelerated", True)
    np.testing.assert_allclose(jaxca.load(tmp_path).transform(texts), on_host, atol=1e-4)
