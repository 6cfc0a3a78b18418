"""Ids and kept columns: strings in Python, and the input's own types in Parquet."""

import datetime
import decimal
import json
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxca
from jaxca import Doc2Vec, JaxcaError
from jaxca.data.read import Documents, read_documents
from jaxca.data.read.cells import to_arrow
from jaxca.search.label_files import LabelReader, gather_labels, label_part
from jaxca.search.labels import Labels

TABLE = pa.table(
    {
        "id": pa.array([7, 2**31 - 1, -3], pa.int32()),
        "text": ["my card is late", "the card was declined", "I forgot my password"],
        "at": pa.array([1710509400_000000001, None, 0], pa.timestamp("ns", "Europe/Berlin")),
        "day": [datetime.date(2024, 3, 15), None, None],
        "price": pa.array([decimal.Decimal("9.50"), None, decimal.Decimal("1.25")]),
        "share": pa.array([0.1, 1.0, None], pa.float32()),
        "tags": [["cards", "post"], [], None],
        "place": [{"city": "Ulm", "floor": 2}, None, None],
        "note": pa.array(["a", None, ""], pa.large_string()),
    }
)
KEPT = TABLE.column_names[2:]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("typed")
    pq.write_table(TABLE, folder / "in.parquet")
    Doc2Vec(vector_size=16).fit(folder / "in.parquet", id_column="id", keep_columns=KEPT).save(folder / "model")
    return folder / "model"


def exported(model, folder):
    model.export(folder / "out.parquet", texts=True)
    return pq.read_table(folder / "out.parquet").drop_columns("vector")


def test_parquet_output_equals_the_input_also_after_changes(saved, tmp_path):
    model = jaxca.load(saved)
    assert exported(model, tmp_path).equals(TABLE)
    model.remove([7]).add(TABLE[:1]).retrain()
    assert exported(model, tmp_path).equals(TABLE.take([1, 2, 0]))


def test_python_gets_strings_and_lists_of_strings(saved):
    model = jaxca.load(saved)
    assert json.loads(json.dumps(model.labels.ids)) == ["7", "2147483647", "-3"]
    assert model.labels.columns["tags"] == [["cards", "post"], [], []]
    (hit,) = model.search(["card"], where="tags=POST")[0]
    assert {name: hit[name] for name in ["id", *KEPT]} == {
        "id": "7",
        "at": "2024-03-15 14:30:00+01:00",
        "day": "2024-03-15",
        "price": "9.50",
        "share": "0.1",
        "tags": ["cards", "post"],
        "place": '{"city": "Ulm", "floor": 2}',
        "note": "a",
    }


@pytest.mark.parametrize(("label", "ids"), [("12", [7, 2**31 - 1, -3, 12]), ("012", ["7", "2147483647", "-3", "012"])])
def test_added_strings_take_the_columns_type_only_if_they_read_back_the_same(saved, tmp_path, label, ids):
    table = exported(jaxca.load(saved).add(["a new card"], ids=[label]), tmp_path)
    assert table["id"].to_pylist() == ids
    assert table["at"].type == TABLE["at"].type


@pytest.mark.parametrize(
    ("written", "values"),
    [
        (["1", "2"], [1, 2]),
        (["1", "2.50", "null"], [1.0, 2.5, None]),
        (["true", "false"], [True, False]),
        (["7", '"7a"'], ["7", "7a"]),
        (['"2024-03-15"'], ["2024-03-15"]),
        (["[1, 2]", "[]"], [[1, 2], []]),
        (['["a"]', '"b"', "null"], [["a"], ["b"], []]),
        (['{"a": 1}'], [{"a": 1}]),
        (['{"a": 1}', "{}"], ['{"a": 1}', "{}"]),
        (["18446744073709551616"], ["18446744073709551616"]),
    ],
)
def test_a_json_column_gets_the_type_that_holds_all_of_it(tmp_path, written, values):
    (tmp_path / "a.jsonl").write_text("".join(f'{{"text": "a", "cell": {cell}}}\n' for cell in written))
    found = to_arrow(read_documents(tmp_path / "a.jsonl", keep_columns=["cell"]).columns["cell"]).to_pylist()
    assert found == values
    assert list(map(type, found)) == list(map(type, values))


def labels_of(*parts):
    made = [label_part(gather_labels([Documents([""] * len(ids), ids)], False), 0) for ids in parts]
    labels = Labels([part.file for part in made], np.cumsum([0, *map(len, parts)]))
    return labels, np.concatenate([part.keys for part in made])


@settings(derandomize=True, deadline=None, max_examples=25, database=None)
@given(st.lists(st.text("aé\udc80", min_size=1, max_size=4), min_size=2, unique=True), st.integers(0, 1500))
def test_finding_ids_agrees_with_a_dictionary(names, padding):
    ids = [*map(str, range(padding)), *names]
    labels, keys = labels_of(ids[:-1], ids[-1:])
    labels.check_unique(keys)
    assert labels.ids == ids
    assert labels.stored_ids[padding // 2 : -1] == ids[padding // 2 : -1]
    wanted = [*ids[::7], *names, "absent"]
    assert labels.find(wanted) == {label: row for row, label in enumerate(ids) if label in wanted}


def test_finding_one_id_reads_only_its_own_row_groups(monkeypatch):
    labels, _ = labels_of([f"a{n}" for n in range(5000)], [f"b{n}" for n in range(5000)])
    read = []
    array = LabelReader.array
    monkeypatch.setattr(LabelReader, "array", lambda *given: read.append(array(*given)) or read[-1])
    assert labels.find(["b77"]) == {"b77": 5077}
    assert sum(map(len, read)) <= 3 * 512


def test_an_id_that_two_parts_hold_is_named():
    labels, keys = labels_of(["a", "b"], ["c", "b"])
    with pytest.raises(JaxcaError, match="duplicate id 'b': documents 1 and 3"):
        labels.check_unique(keys)


def test_rows_without_ids_are_numbered_once_their_start_is_known():
    part = label_part(gather_labels([Documents(["a"]), Documents(["b"], ["90"])], True), 40)
    assert Labels([part.file], np.array([0, 2])).ids == ["40", "90"]
    assert (part.named, part.next_number) == (True, 91)


def test_searching_typed_columns_imports_no_pandas(saved):
    code = "import sys, jaxca; m = jaxca.load(sys.argv[1]); m.similar(ids=[7], where='share>0'); print(*sys.modules)"
    assert "pandas" not in subprocess.check_output([sys.executable, "-c", code, saved], text=True).split()
