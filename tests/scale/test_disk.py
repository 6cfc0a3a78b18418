import errno
import tempfile

import numpy as np
import psutil
import pytest

import jaxca
from jaxca.data import spool
from jaxca.embed.fit.training_set import Written


def test_arrays_on_disk_give_the_same_model_and_load_mapped(corpus, trained, tiny, monkeypatch, tmp_path):
    expected = trained("cnn")
    monkeypatch.setattr(spool, "IN_MEMORY_BYTES", 1000)
    monkeypatch.setattr(spool, "_PIECE_BYTES", 1000)
    jaxca.Doc2Vec(weights="cnn", **tiny).fit(corpus.texts).save(tmp_path / "model")
    model = jaxca.load(tmp_path / "model")
    assert isinstance(model.vectors.base, np.memmap) and model.labels.texts == corpus.texts
    np.testing.assert_array_equal(model.vectors, expected.vectors)
    np.testing.assert_array_equal(model.transform(corpus.texts), expected.transform(corpus.texts))
    model.vectors[:] = 0
    model.export(tmp_path / "zeros.npy")
    assert not np.load(tmp_path / "zeros.npy").any() and jaxca.load(tmp_path / "model").vectors.any()


def test_a_pass_over_a_spooled_array_does_not_keep_it_in_memory(monkeypatch):
    monkeypatch.setattr(spool, "IN_MEMORY_BYTES", 0)
    monkeypatch.setattr(spool, "_PIECE_BYTES", 1 << 20)
    array = spool.spooled([np.ones(1 << 18, np.float32)] * 64, np.float32)
    before = psutil.Process().memory_info().rss
    assert sum(piece.sum() for piece in spool.pieces(array)) == len(array)
    assert psutil.Process().memory_info().rss - before < array.nbytes / 2


def test_a_full_temporary_folder_names_the_remedy(monkeypatch):
    def full():
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(spool, "IN_MEMORY_BYTES", 0)
    monkeypatch.setattr(tempfile, "TemporaryFile", full)
    with pytest.raises(jaxca.JaxcaError, match=r"No space left.*TMPDIR"):
        spool.spooled([np.ones(3)], np.float32)


@pytest.mark.parametrize("large", [False, True])
def test_a_tokenised_corpus_is_reused_until_the_file_or_the_settings_change(corpus, monkeypatch, tmp_path, large):
    file, reads, read = tmp_path / "corpus.txt", [], Written.read
    monkeypatch.setattr(Written, "read", lambda *arguments: reads.append(1) or read(*arguments))
    monkeypatch.setattr(spool, "IN_MEMORY_BYTES", 100 if large else 1 << 27)

    def fit(**settings):
        return jaxca.Doc2Vec(vector_size=32, **settings).fit(file, cache_dir=tmp_path / "cache")

    file.write_text("\n".join(corpus.texts))
    first, second = fit(), fit()
    np.testing.assert_array_equal(first.vectors, second.vectors)
    fit(seed=1)
    assert len(reads) == 1 and first.labels == second.labels
    fit(lowercase=False)
    file.write_text("\n".join(corpus.texts[::-1]) + "\n")
    fit()
    assert len(reads) == 3
