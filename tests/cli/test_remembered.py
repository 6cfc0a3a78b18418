from pathlib import Path

import numpy as np
import pytest

import jaxca
from jaxca.cli.main import run
from jaxca.storage import folder as store

TICKETS = Path(__file__).parents[2] / "examples/tickets.csv"


@pytest.fixture
def folder(tmp_path):
    columns = {"id_column": "id", "text_columns": ["subject", "text"], "keep_columns": ["team"]}
    jaxca.Doc2Vec(vector_size=16).fit(TICKETS, **columns).save(tmp_path / "model")
    return tmp_path / "model"


def test_the_training_table_embeds_to_the_stored_vectors_without_naming_its_columns(folder, tmp_path):
    assert run(["embed", str(folder), str(TICKETS), "-o", str(tmp_path / "out.npy")]) == 0
    model = jaxca.load(folder)
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), model.vectors, atol=1e-5)
    np.testing.assert_allclose(model.transform(TICKETS), model.vectors, atol=1e-5)


def test_added_rows_are_read_by_the_training_columns_that_they_have(folder, caplog):
    model = jaxca.load(folder).add([{"id": "T101", "team": "app", "subject": "Crash", "text": "It stops"}])
    assert (model.labels.ids[-1], model.labels.texts[-1]) == ("T101", "Crash It stops")
    assert model.labels.columns["team"][-1] == "app"
    model.add([{"text": "Only a text"}])
    assert (model.labels.texts[-1], model.labels.columns["team"][-1]) == ("Only a text", "")
    assert "'subject', which this table lacks" in caplog.text


def test_a_model_of_another_kind_does_not_replace_it(folder):
    with pytest.raises(jaxca.JaxcaError, match="holds a document model"):
        store.save(folder, store.Stored("next-topic", {}, {"x": np.ones(1)}, {}))
    assert len(jaxca.load(folder).vectors) == 24


def test_a_model_inside_a_corpus_folder_is_not_read_as_text(folder, tmp_path):
    (tmp_path / "one.txt").write_text("the only document")
    assert jaxca.Doc2Vec(vector_size=16).fit(tmp_path).labels.ids == ["one.txt"]
