import bz2
import gzip
import io
import pickle
import re
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jaxca import Doc2Vec
from jaxca.data.pretrained import pretrained_vectors, word2vec
from jaxca.errors import JaxcaError

KEYS = ["The", "café", "the", "other"]
VECTORS = np.random.default_rng(0).standard_normal((4, 25), np.float32)
SENTENCES = [[f"w{number}" for number in row] for row in np.random.default_rng(0).integers(30, size=(60, 12))]
WORDS = [f"w{number}" for number in range(30)]


def tokenize(texts):
    """Lower a token; cut a string at hyphens, and into characters if it is Chinese."""

    def cut(text):
        return list(text) if max(text) > "\u4dff" else text.lower().split("-")

    return [cut(text) if isinstance(text, str) else [word.lower() for word in text if word.strip()] for text in texts]


def as_text(keys=KEYS, header=True, count=None):
    rows = (f"{key} {' '.join(map(str, vector))}\n" for key, vector in zip(keys, VECTORS, strict=False))
    return (f"{count or len(keys)} 25\n" * header + "".join(rows)).encode()


def as_binary(keys=KEYS, end=b"", count=None):
    rows = (f"{key} ".encode() + vector.tobytes() + end for key, vector in zip(keys, VECTORS, strict=False))
    return f"{count or len(keys)} 25\n".encode() + b"".join(rows)


def zipped(**members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.fixture
def load(tmp_path):
    def load(name, content=None, words=("none", "café", "the")):
        if content is not None:
            (tmp_path / name).write_bytes(content)
        return pretrained_vectors(str(tmp_path / name), list(words), tokenize)

    return load


@pytest.fixture
def models():
    return pytest.importorskip("gensim.models")


@pytest.fixture
def without_gensim(monkeypatch):
    for name in ["gensim", *(name for name in sys.modules if name.startswith("gensim."))]:
        monkeypatch.setitem(sys.modules, name, None)


FORMATS = {
    "word2vec.txt": as_text(),
    "word2vec.bin": as_binary(),
    "lines.bin": as_binary(end=b"\n"),
    "binary-named.txt": as_binary(),
    "word2vec.bin.gz": gzip.compress(as_binary()),
    "glove.txt": as_text(header=False),
    "glove.txt.bz2": bz2.compress(as_text(header=False)),
    "fasttext.vec": as_text().replace(b"\n", b" \n"),
    "fasttext.vec.zip": zipped(vectors=as_text(), README="about"),
    "tabs.tsv": as_text(header=False).replace(b" ", b"\t"),
    "windows.txt": b"\xef\xbb\xbf" + as_text().replace(b"\n", b"\r\n") + b"\r\n",
    "repeated-key.txt": as_text().replace(b"other", b"The"),
}


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_gives_the_vectors_of_the_words_that_it_knows(load, without_gensim, name):
    found, vectors = load(name, FORMATS[name])
    assert (found.tolist(), vectors.dtype) == ([1, 2], np.float32)
    assert_array_equal(vectors, VECTORS[[1, 0]])  # "The" comes first in the file, so it is the commoner


@pytest.mark.parametrize("write", [as_text, as_binary, lambda keys: as_text(keys, header=False)])
@pytest.mark.parametrize("odd", [" ", "", "\xa0", "\n", "new york", "new car", ". . .", "route 66", "66"])
@pytest.mark.parametrize("at", [0, 1, 2])
def test_a_key_may_be_a_space_or_hold_one(load, write, odd, at):
    keys = ["a", "b"]
    keys.insert(at, odd)
    found, vectors = load("v", write(keys), ["a", "b", "new"])
    assert found.tolist() == [0, 1]
    assert_array_equal(vectors, VECTORS[[keys.index("a"), keys.index("b")]])


@pytest.mark.parametrize("binary", [False, True])
def test_a_file_of_many_reads_agrees_with_gensim(load, models, tmp_path, monkeypatch, binary):
    monkeypatch.setattr(word2vec, "_READ_BYTES", 999)
    monkeypatch.setattr(word2vec, "_LONGEST_KEY", 10)
    monkeypatch.setattr(word2vec, "BATCH_KEYS", 7)
    table, words = models.KeyedVectors(12), [f"w{number}" for number in range(3000)]
    rng = np.random.default_rng(0)
    table.add_vectors(words, rng.standard_normal((3000, 12)) * 10.0 ** rng.integers(-20, 8, (3000, 12)))
    table.save_word2vec_format(tmp_path / "v", binary=binary)
    assert_array_equal(load("v", words=words)[1], table.vectors)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "it is empty"),
        (b"Once upon a time\nthere was no vector\n", "not a word followed by 3 numbers"),
        (as_text(count=1000), "counts 1,000 vectors, but it holds 4"),
        (as_binary(count=10**12), "counts 1,000,000,000,000 vectors, but it holds 4"),
        (as_binary()[:-7], "counts 4 vectors, but it holds 3"),
        (as_text().replace(b"4 25", b"4 20"), "says 20 values.*have 25"),
        (as_text().replace(b"4 25", b"4 24"), "says 24 values.*have 25"),
        (as_text().replace(b"4 25", b"4 30"), "30 numbers"),
        (as_text(header=False) + b"word 1 2\n", "line 5 has 2 values, not 25"),
        (gzip.compress(as_text())[:-20], ""),
        (b"1 2\nthe nan 1\n", "not finite"),
        (pickle.dumps({"the": 1}), "something other than gensim's vectors"),
        (pickle.dumps(VECTORS)[:100], ""),
    ],
    ids=range(13),
)
def test_a_damaged_file_is_named_with_the_cause(load, content, message):
    with pytest.raises(JaxcaError, match=f"broken is damaged.*{message}"):
        load("broken", content)


def test_an_archive_of_several_tables_is_not_guessed_at(load):
    with pytest.raises(JaxcaError, match=r"2 files \(small, large\). Unpack"):
        load("v.zip", zipped(small=as_text(), large=as_text()))


def test_a_word_without_a_key_takes_the_mean_of_the_keys_that_are_cut_into_it(load):
    found, vectors = load("v.txt", as_text(["银行", "行人", "人", "e-mail"]), ["银", "行", "人", "码", "e"])
    assert found.tolist() == [0, 1, 2]
    assert_allclose(vectors, [VECTORS[0], VECTORS[:2].mean(0), VECTORS[2]])


@pytest.mark.parametrize("keys", [["银行", "密码"], ["ธนาคาร", "รหัส"], ["ぎんこう", "パスワード"]])
def test_vectors_of_whole_words_serve_text_without_spaces(tmp_path, caplog, keys):
    (tmp_path / "v.txt").write_bytes(as_text(keys))
    with caplog.at_level("INFO", "jaxca"):
        Doc2Vec(init_vectors=tmp_path / "v.txt", vector_size=8, epochs=1).fit(["".join(keys), keys[0]])
    found, words = map(int, re.search(r"covers (\d+) of (\d+) words", caplog.text).groups())
    assert found >= max(words - 1, 2)  # a pair of Thai letters may span both words


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("name", ["v.kv", "v.model", "vectors.w2v.bin", "vectors.model.txt", "v.kv.gz", "v.zip"])
def test_no_name_makes_a_pickle_run(load, tmp_path, name):
    content = pickle.dumps(Touches(tmp_path / "ran"))
    content = gzip.compress(content) if name.endswith("gz") else zipped(v=content) if name.endswith("zip") else content
    with pytest.raises(JaxcaError, match="is a pickle that names 'pathlib"):
        load(name, content)
    assert not (tmp_path / "ran").exists()


def test_a_side_file_is_never_unpickled(load, models, tmp_path):
    models.Word2Vec(SENTENCES, vector_size=8, workers=1).save(str(tmp_path / "m"), sep_limit=1)
    np.save(tmp_path / "m.wv.vectors.npy", np.array([Touches(tmp_path / "ran")]))
    with pytest.raises(JaxcaError, match="damaged"):
        load("m")
    assert not (tmp_path / "ran").exists()
    (tmp_path / "m.wv.vectors.npy").unlink()
    with pytest.raises(JaxcaError, match=r"m\.wv\.vectors\.npy, which is missing"):
        load("m")


@pytest.mark.parametrize("options", [{}, {"sep_limit": 1}, {"pickle_protocol": 2}, {"pickle_protocol": 5}], ids=str)
@pytest.mark.parametrize("name", ["any.txt", "m.gz"])
@pytest.mark.parametrize("kind", ["Word2Vec", "FastText", "KeyedVectors"])
def test_gensims_own_files_load_under_any_name(load, models, tmp_path, kind, name, options):
    sizes = {"vector_size": 8, "workers": 1, "epochs": 30, "sample": 0}
    sentences = np.array(SENTENCES)  # its words are NumPy's strings
    sentences = list(map(list, sentences))
    model = (
        models.FastText(SENTENCES, bucket=50, **sizes) if kind == "FastText" else models.Word2Vec(sentences, **sizes)
    )
    (model.wv if kind == "KeyedVectors" else model).save(str(tmp_path / name), **options)
    assert_allclose(load(name, words=WORDS)[1], model.wv[WORDS], atol=1e-6)


def doc2vec(models, **settings):
    documents = [models.doc2vec.TaggedDocument(words, [tag]) for tag, words in enumerate(SENTENCES)]
    return models.Doc2Vec(documents, vector_size=16, workers=1, sample=0, **settings)


@pytest.mark.parametrize("settings", [{"dm": 1}, {"dm": 0, "dbow_words": 1}, {"dm": 0}], ids=str)
def test_a_doc2vec_model_gives_the_word_vectors_that_it_trained(load, models, tmp_path, settings):
    (model := doc2vec(models, **settings)).save(str(tmp_path / "m"))
    trained = model.syn1neg if settings == {"dm": 0} else model.wv.vectors
    assert_array_equal(load("m", words=model.wv.index_to_key)[1], trained)


def test_word_vectors_that_were_never_trained_are_refused_in_any_format(load, models, tmp_path):
    (model := doc2vec(models, dm=0, hs=1, negative=0)).save(str(tmp_path / "whole"))
    model.wv.save(str(tmp_path / "keyed"))
    model.wv.save_word2vec_format(tmp_path / "exported")
    for name in ("whole", "keyed", "exported"):
        with pytest.raises(JaxcaError, match="dbow_words=1"):
            load(name, words=WORDS)


@pytest.mark.parametrize("width", [10, 300])
def test_a_little_training_tells_vectors_from_their_start(load, models, tmp_path, width):
    model = models.Word2Vec(vector_size=width, workers=1)
    model.build_vocab(SENTENCES)
    model.wv.save_word2vec_format(tmp_path / "v")
    with pytest.raises(JaxcaError, match="random word vectors"):
        load("v", words=WORDS)
    model.train(SENTENCES, total_examples=60, epochs=1)
    model.wv.save_word2vec_format(tmp_path / "v")
    assert_array_equal(load("v", words=WORDS)[1], model.wv[WORDS])


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda content: zipped(model=content)])
def test_a_fasttext_model_also_covers_words_that_it_never_saw(load, models, tmp_path, pack):
    model, words = models.FastText(SENTENCES, vector_size=8, epochs=1, bucket=100, workers=1), ["w1", "unheardof"]
    models.fasttext.save_facebook_model(model, str(tmp_path / "cc.bin"))
    name = "cc.bin.gz" if pack is gzip.compress else "packed"
    assert_allclose(load(name, pack((tmp_path / "cc.bin").read_bytes()), words)[1], model.wv[words], atol=1e-6)


def test_what_needs_gensim_says_so(load, without_gensim):
    with pytest.raises(JaxcaError, match=r"pip install.*\[gensim\]"):
        load("cc.bin", (793712314).to_bytes(4, "little"))


def test_a_mistyped_path_is_not_a_download():
    with pytest.raises(JaxcaError, match="no vector file models/minilm"):
        pretrained_vectors("models/minilm", ["the"], tokenize)
