"""Starting from pretrained vectors, in files written by the libraries that make them."""

import gzip
import logging
import pickle
import sys

import numpy as np
import pytest
from gensim.models import FastText, KeyedVectors, Word2Vec
from gensim.models.fasttext import save_facebook_model
from numpy.testing import assert_allclose, assert_array_equal

from jaxca import Doc2Vec, JaxcaError
from jaxca.data.pretrained import pretrained_vectors

KEYS = ["The", "café", "the", "other"]
VECTORS = np.random.default_rng(0).standard_normal((4, 5), np.float32)


def table_of(keys=KEYS, vectors=VECTORS):
    table = KeyedVectors(vectors.shape[1])
    table.add_vectors(keys, vectors)
    return table


def rewritten(change, **options):
    def write(path):
        table_of().save_word2vec_format(path.with_name("plain"), **options)
        path.write_bytes(change(path.with_name("plain").read_bytes()))

    return write


WRITERS = {
    "word2vec.txt": rewritten(bytes),
    "word2vec.bin": rewritten(bytes, binary=True),
    "binary-named.txt": rewritten(bytes, binary=True),
    "binary-named.w2v.bin": rewritten(bytes, binary=True),
    "word2vec.bin.gz": rewritten(gzip.compress, binary=True),
    "glove.txt": rewritten(bytes, write_header=False),
    "glove.txt.gz": rewritten(gzip.compress, write_header=False),
    "fasttext.vec": rewritten(lambda text: text.replace(b"\n", b" \n")),
    "windows.txt": rewritten(lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n")),
    "repeated-key.txt": rewritten(lambda text: text.replace(b"other", b"The")),
    "gensim.kv": lambda path: table_of().save(str(path)),
    "separate-arrays.kv": lambda path: table_of().save(str(path), separately=["vectors"]),
}
DAMAGED = {
    "empty.txt": lambda path: path.touch(),
    "prose.txt": lambda path: path.write_text("Once upon a time\nthere was no vector\n"),
    "short.txt": rewritten(lambda text: text[: len(text) // 2]),
    "short.bin": rewritten(lambda text: text[:-7], binary=True),
    "short.gz": rewritten(lambda text: gzip.compress(text)[:-20]),
    "ragged-glove.txt": rewritten(lambda text: text + b"word 1 2\n", write_header=False),
    "nan.txt": lambda path: path.write_text("1 2\nthe nan 1\n"),
    "short.kv": lambda path: path.write_bytes(pickle.dumps(table_of())[:100]),
    "something-else.kv": lambda path: path.write_bytes(pickle.dumps({"the": 1})),
    "short-fasttext.bin": lambda path: path.write_bytes((793712314).to_bytes(4, "little") + bytes(9)),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_vectors_of_the_words_that_it_knows(tmp_path, name):
    WRITERS[name](tmp_path / name)
    found, vectors = pretrained_vectors(str(tmp_path / name), ["none", "café", "the"], lowercase=True)
    assert found.tolist() == [1, 2]
    assert_array_equal(vectors, VECTORS[[1, 0]])  # "The" comes first in the file, so it is the commoner


def test_letter_case_is_kept_where_the_model_keeps_it(tmp_path):
    table_of().save_word2vec_format(tmp_path / "v.txt")
    assert_array_equal(pretrained_vectors(str(tmp_path / "v.txt"), ["the", "The"], lowercase=False)[1], VECTORS[[2, 0]])


def test_a_whole_gensim_model_gives_its_word_vectors(corpus, tmp_path):
    model = Word2Vec(corpus.tokens, vector_size=8, epochs=1, workers=1)
    model.save(str(tmp_path / "word2vec.model"))
    assert_array_equal(
        pretrained_vectors(str(tmp_path / "word2vec.model"), ["of", "the"], True)[1], model.wv["of", "the"]
    )


def test_a_fasttext_model_also_covers_words_that_it_never_saw(corpus, tmp_path):
    model, words = FastText(corpus.tokens, vector_size=8, epochs=1, bucket=100, workers=1), ["the", "unheardof"]
    save_facebook_model(model, str(tmp_path / "cc.bin"))
    assert_allclose(pretrained_vectors(str(tmp_path / "cc.bin"), words, True)[1], model.wv[words], atol=1e-6)


@pytest.mark.parametrize("name", DAMAGED)
def test_a_damaged_file_is_named(tmp_path, name):
    DAMAGED[name](tmp_path / name)
    with pytest.raises(JaxcaError, match=f"{name} is damaged"):
        pretrained_vectors(str(tmp_path / name), ["the"], True)


def test_a_pickle_is_opened_only_under_a_name_that_says_so(tmp_path):
    table_of().save(str(tmp_path / "vectors.txt"))
    with pytest.raises(JaxcaError, match="pickle"):
        pretrained_vectors(str(tmp_path / "vectors.txt"), ["the"], True)


def test_a_mistyped_path_is_not_a_download():
    with pytest.raises(JaxcaError, match="no vector file models/minilm"):
        pretrained_vectors("models/minilm", ["the"], True)


def test_vectors_for_another_language_are_refused(tmp_path):
    table_of().save(str(tmp_path / "v.kv"))
    with pytest.raises(JaxcaError, match="none of the corpus's words"):
        Doc2Vec(init_vectors=tmp_path / "v.kv").fit(["ein Satz", "noch einer"])


@pytest.mark.parametrize("width", [8, 32, 100])
def test_vectors_of_any_width_carry_their_neighbours_into_the_model(corpus, tiny, tmp_path, caplog, width):
    rng, words = np.random.default_rng(0), list(corpus.topic_of)
    twins = rng.standard_normal((24, width), np.float32)  # word i and word i + 24 have different topics
    table_of(words, np.tile(twins, (2, 1))).save(str(tmp_path / "v.kv"))
    with caplog.at_level(logging.INFO, "jaxca"):
        model = Doc2Vec(init_vectors=tmp_path / "v.kv", init_share=0.95, context_rate=0, **tiny).fit(corpus.texts)
    assert "covers 48 of 52 words" in caplog.text
    assert model.wv.vectors.shape == (52, 32)
    assert [model.wv.most_similar(word, topn=1)[0][0] for word in words[:24]] == words[24:]


def test_a_missing_extra_gives_its_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(JaxcaError, match=r"pip install.*\[sentence-transformers\]"):
        pretrained_vectors(str(tmp_path), ["the"], True)


def test_a_sentence_transformers_folder_encodes_the_vocabulary(trained, corpus, tiny, tmp_path, capsys):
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
    table_of(words, encoder.encode(words)).save(str(tmp_path / "same.kv"))
    capsys.readouterr()

    found, expected = (
        Doc2Vec(init_vectors=tmp_path / name, **tiny).fit(corpus.texts) for name in ("encoder", "same.kv")
    )
    assert_allclose(found.vectors, expected.vectors, atol=1e-3)
    assert not capsys.readouterr().err
    (tmp_path / "empty").mkdir()
    with pytest.raises(JaxcaError, match=r"cannot load the sentence-transformers model.*empty"):
        pretrained_vectors(str(tmp_path / "empty"), words, True)
