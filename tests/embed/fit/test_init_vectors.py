"""Starting from pretrained vectors, in files written by the libraries that make them."""

import logging
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from jaxca import Doc2Vec, JaxcaError
from jaxca.data.pretrained import pretrained_vectors

KEYS = ["The", "café", "the", "other"]
VECTORS = np.random.default_rng(0).standard_normal((4, 5), np.float32)


def table_of(gensim, keys=KEYS, vectors=VECTORS):
    table = gensim.models.KeyedVectors(vectors.shape[1])
    table.add_vectors(keys, vectors)
    return table


def test_vectors_for_another_language_are_refused(gensim, tmp_path):
    table_of(
        gensim,
    ).save(str(tmp_path / "v.kv"))
    with pytest.raises(JaxcaError, match="none of the corpus's words"):
        Doc2Vec(init_vectors=tmp_path / "v.kv").fit(["ein Satz", "noch einer"])


@pytest.mark.parametrize("width", [8, 32, 100])
def test_vectors_of_any_width_carry_their_neighbours_into_the_model(gensim, corpus, tiny, tmp_path, caplog, width):
    rng, words = np.random.default_rng(0), list(corpus.topic_of)
    twins = rng.standard_normal((24, width), np.float32)  # word i and word i + 24 have different topics
    table_of(gensim, words, np.tile(twins, (2, 1))).save(str(tmp_path / "v.kv"))
    with caplog.at_level(logging.INFO, "jaxca"):
        model = Doc2Vec(init_vectors=tmp_path / "v.kv", init_share=0.95, context_rate=0, **tiny).fit(corpus.texts)
    assert "covers 48 of 52 words" in caplog.text
    assert model.wv.vectors.shape == (52, 32)
    assert [model.wv.most_similar(word, topn=1)[0][0] for word in words[:24]] == words[24:]


def test_a_missing_extra_gives_its_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(JaxcaError, match=r"pip install.*\[sentence-transformers\]"):
        pretrained_vectors(str(tmp_path), ["the"], True)


def test_a_sentence_transformers_folder_encodes_the_vocabulary(gensim, trained, corpus, tiny, tmp_path, capsys):
    library = pytest.importorskip("sentence_transformers")
    import torch
    import transformers

    words = trained().wv.index_to_key
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
    sizes = {"hidden_size": 12, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    torch.manual_seed(0)
    transformers.BertModel(transformers.BertConfig(vocab_size=len(pieces), **sizes)).save_pretrained(tmp_path / "bert")
    transformers.BertTokenizer({piece: i for i, piece in enumerate(pieces)}).save_pretrained(tmp_path / "bert")
    encoder = library.SentenceTransformer(str(tmp_path / "bert"), local_files_only=True)
    encoder.save(str(tmp_path / "encoder"), create_model_card=False)
    table_of(gensim, words, encoder.encode(words)).save(str(tmp_path / "same.kv"))
    capsys.readouterr()

    found, expected = (
        Doc2Vec(init_vectors=tmp_path / name, **tiny).fit(corpus.texts) for name in ("encoder", "same.kv")
    )
    assert_allclose(found.vectors, expected.vectors, atol=1e-3)
    assert not capsys.readouterr().err
    (tmp_path / "empty").mkdir()
    with pytest.raises(JaxcaError, match=r"cannot load the sentence-transformers model.*empty"):
        pretrained_vectors(str(tmp_path / "empty"), words, True)
