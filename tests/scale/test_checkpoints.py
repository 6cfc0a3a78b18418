import os
import signal

import filelock
import numpy as np
import pytest

import jaxca
from jaxca.cli.main import run
from jaxca.runtime import progress
from jaxca.runtime.devices import Devices

SETTINGS = {"vector_size": 32, "epochs": 3}


class Crash(Exception):
    pass


@pytest.fixture
def fit(corpus, tmp_path):
    def fit(texts=corpus.texts, crash=False, output="model", every=0, directory="checkpoints", **settings):
        def listen(stage):
            if crash and stage.epoch == 2:
                raise Crash

        with jaxca.checkpointing(tmp_path / directory, tmp_path / output, every), progress.listening(listen):
            return jaxca.Doc2Vec(**SETTINGS | settings).fit(texts)

    return fit


@pytest.fixture
def left(fit, tmp_path, caplog):
    """The folder of a run that crashed in its second epoch."""
    caplog.set_level("INFO", "jaxca")
    with pytest.raises(Crash):
        fit(crash=True)
    (folder,) = (tmp_path / "checkpoints").iterdir()
    return folder


def test_a_short_run_writes_nothing_and_restores_the_signal_handlers(fit, tmp_path):
    before = signal.getsignal(signal.SIGTERM), signal.getsignal(signal.SIGINT)
    fit(every=3600)
    assert not any(tmp_path.iterdir())
    assert before == (signal.getsignal(signal.SIGTERM), signal.getsignal(signal.SIGINT))


def test_a_folder_that_cannot_be_written_costs_a_warning_and_not_the_run(fit, tmp_path, caplog):
    (tmp_path / "file").touch()
    np.testing.assert_array_equal(fit(directory="file/checkpoints").vectors, fit(every=3600).vectors)
    assert caplog.text.count("Cannot write a checkpoint") == 1


def test_other_data_settings_seeds_and_outputs_never_meet_a_run(fit, left, corpus, caplog):
    for change in ({"texts": corpus.texts[::-1]}, {"seed": 1}, {"epochs": 4}, {"output": "other"}):
        with pytest.raises(Crash):
            fit(every=3600, crash=True, **change)
    fit(every=3600, output="other")
    assert "Resuming" not in caplog.text and left.stat().st_mode & 0o077 == 0
    fit(every=3600)
    assert "Resuming" in caplog.text and not left.exists()


def test_success_clears_the_older_checkpoints_of_its_model_wherever_they_are(fit, left):
    fit(every=3600, seed=1, directory="elsewhere")
    assert not left.exists()


def test_removing_a_document_clears_the_checkpoints_that_hold_it(trained, tmp_path):
    def crash(stage):
        if stage.epoch == 2:
            raise Crash

    folder = tmp_path / "model"
    trained().save(folder)
    with pytest.raises(Crash), jaxca.checkpointing(tmp_path / "somewhere", folder, 0):
        jaxca.load(folder).retrain(callback=crash)
    jaxca.load(folder).add(["nothing is removed"]).save(folder)
    assert any((tmp_path / "somewhere").iterdir())
    assert run(["remove", str(folder), "doc-7"]) == 0
    assert not any((tmp_path / "somewhere").iterdir())


def test_a_run_that_is_going_on_is_not_joined(fit, left):
    with filelock.FileLock(left / ".lock"), pytest.raises(jaxca.JaxcaError, match="already going on"):
        fit()
    assert any(left.glob("passages-0/*"))


def test_a_run_keeps_the_batch_size_of_the_device_that_it_began_on(fit, left):
    assert (left / "notes.json").read_text() == f'{{"platform": "{Devices().platform}"}}'
    (left / "notes.json").write_text('{"platform": "tpu"}')
    assert fit(every=3600).settings["batch_size"] == 1 << 20


def test_a_damaged_checkpoint_is_named(fit, left):
    for file in left.glob("**/arrays/**/d/*"):
        os.truncate(file, 10)
    with pytest.raises(jaxca.JaxcaError, match=r"cannot read the checkpoint in .*Delete that folder"):
        fit()


def test_checkpoints_inside_the_output_are_refused(fit):
    with pytest.raises(jaxca.JaxcaError, match="inside the output"):
        fit(directory="model/checkpoints")


def test_a_resumed_run_indexes_the_spelling_that_the_texts_have_now(corpus, tmp_path):
    def crash(stage):
        if stage.name == "embedding" and stage.done:
            raise Crash

    with pytest.raises(Crash), jaxca.checkpointing(tmp_path, every=0):
        jaxca.Doc2Vec(**SETTINGS).fit([*corpus.texts, "getusername fails"], callback=crash)
    with jaxca.checkpointing(tmp_path, every=0):
        model = jaxca.Doc2Vec(**SETTINGS).fit([*corpus.texts, "getUserName fails"])
    fresh = jaxca.Doc2Vec(**SETTINGS).fit([*corpus.texts, "getUserName fails"])
    assert model.search(["user name"], k=1) == fresh.search(["user name"], k=1)
