import errno
import tempfile
from collections import Counter

import numpy as np
import psutil
import pytest

import jaxca
from jaxca.data import spool
from jaxca.data.read import limits
from jaxca.estimators import parts
from jaxca.shards import workspace


@pytest.fixture
def small_shards(monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_CHARS", 1000)
    monkeypatch.setattr(limits, "SHARD_CHARS", 3000)


@pytest.fixture
def tokenised(monkeypatch):
    """Gets an entry for each shard that is read and tokenised."""
    calls, tokenise = [], parts._tokenised
    monkeypatch.setattr(parts, "_tokenised", lambda *arguments: calls.append(1) or tokenise(*arguments))
    return calls


@pytest.mark.parametrize("weights", ["context", "cnn"])
def test_shards_on_disk_give_the_model_of_shards_in_memory(corpus, tiny, small_shards, monkeypatch, tmp_path, weights):
    expected = jaxca.Doc2Vec(weights=weights, **tiny).fit(corpus.texts)
    monkeypatch.setattr(workspace, "IN_MEMORY_BYTES", 0)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    model = jaxca.Doc2Vec(weights=weights, **tiny).fit(corpus.texts)
    assert len(model.model.collection.parts) > 2 and not any(tmp_path.iterdir())
    model.save(tmp_path / "model")
    loaded = jaxca.load(tmp_path / "model")
    assert loaded.labels.texts == corpus.texts and loaded.labels.ids == list(map(str, range(240)))
    np.testing.assert_array_equal(loaded.vectors, expected.vectors)
    np.testing.assert_allclose(loaded.transform(corpus.texts), loaded.vectors, atol=2e-3)


def test_counts_do_not_depend_on_where_shards_end(corpus, monkeypatch):
    texts = [*corpus.texts, "", *corpus.texts[:30], "only here"]
    whole = jaxca.Doc2Vec(vector_size=32, min_count=2).fit(texts).model
    monkeypatch.setattr(limits, "BLOCK_CHARS", 500)
    monkeypatch.setattr(limits, "SHARD_CHARS", 1000)
    cut = jaxca.Doc2Vec(vector_size=32, min_count=2).fit(texts).model
    assert len(whole.collection.parts) == 1 and len(cut.collection.parts) > 8
    assert cut.record.fingerprint == whole.record.fingerprint
    counts = dict(zip(cut.encoder.vocabulary.words, cut.encoder.vocabulary.word_counts.tolist(), strict=True))
    assert counts == {word: n for word, n in Counter(" ".join(texts).split()).items() if n >= 2}
    np.testing.assert_array_equal(cut.encoder.weighting.idf, whole.encoder.weighting.idf)
    np.testing.assert_array_equal(cut.encoder.weighting.word_logits, whole.encoder.weighting.word_logits)


def test_an_id_is_refused_that_another_shard_has(corpus, small_shards):
    rows = [{"id": label, "text": text} for label, text in zip(corpus.ids, corpus.texts, strict=True)]
    rows[-1]["id"] = rows[3]["id"]
    with pytest.raises(jaxca.JaxcaError, match="duplicate id 'doc-3'"):
        jaxca.Doc2Vec(vector_size=32).fit(rows, id_column="id")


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


def test_a_tokenised_corpus_is_reused_until_the_file_or_the_settings_change(corpus, tokenised, tmp_path):
    file = tmp_path / "corpus.txt"

    def fit(**settings):
        return jaxca.Doc2Vec(vector_size=32, **settings).fit(file, cache_dir=tmp_path / "cache")

    file.write_text("\n".join(corpus.texts))
    first, second = fit(), fit()
    np.testing.assert_array_equal(first.vectors, second.vectors)
    fit(seed=1)
    assert len(tokenised) == 1 and first.labels == second.labels
    fit(lowercase=False)
    file.write_text("\n".join(corpus.texts[::-1]) + "\n")
    assert fit().labels.texts == corpus.texts[::-1]
    assert len(tokenised) == 3


def test_only_the_changed_file_and_a_damaged_shard_are_read_again(corpus, small_shards, tokenised, tmp_path):
    files = [tmp_path / f"{number}.txt" for number in range(4)]
    for number, file in enumerate(files):
        file.write_text("\n".join(corpus.texts[number * 50 :][:50]))

    def fit():
        return jaxca.Doc2Vec(vector_size=32).fit(files, cache_dir=tmp_path / "cache")

    fit()
    assert len(tokenised) == 4
    files[0].write_text("\n".join(corpus.texts[:45]))
    expected = fit()
    assert len(tokenised) == 5 and expected.labels.ids == list(map(str, range(195)))
    for shard in (tmp_path / "cache").glob("corpus-*/*"):
        damaged = bytearray(shard.read_bytes())
        damaged[-2000:-1900] = bytes(100 * [255])
        shard.unlink()
        shard.write_bytes(damaged)
    np.testing.assert_array_equal(fit().vectors, expected.vectors)
    assert len(tokenised) == 9
