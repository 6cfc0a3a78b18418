import copy
import json
import pickle
import re
import subprocess
import sys
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import jaxca
from jaxca import Doc2Vec, JaxcaError
from jaxca.cli.main import run
from jaxca.embed.teacher import Teacher

SYNONYMS = ["quokka", "zeppelin", "juniper", "fjord"]
"""One for each topic. Only the teacher knows them."""


class ToyTeacher:
    """Adds up a vector for each word's topic and one for the word itself, and cuts long texts off."""

    vocabulary = SYNONYMS
    max_seq_length = 64

    def __init__(self, corpus, seed=0, shared=0.0):
        self.topic_of = corpus.topic_of | {word: topic for topic, word in enumerate(SYNONYMS)}
        self.seed = seed
        self.shared = shared
        self.read = []

    def __call__(self, texts):
        self.read += texts
        vectors = np.zeros((len(texts), 32))
        for vector, text in zip(vectors, texts, strict=True):
            for word in re.findall(r"\w+", text.lower())[: self.max_seq_length]:
                vector += 0.1 * np.random.default_rng([self.seed, zlib.crc32(word.encode())]).normal(size=32)
                if word in self.topic_of:
                    vector[self.topic_of[word]] += 1
        return unit(vectors) + self.shared


def unit(vectors):
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


@pytest.fixture(scope="module")
def fitted(corpus):
    teacher = ToyTeacher(corpus)
    return Doc2Vec().fit(corpus.texts, ids=corpus.ids, teacher=teacher), teacher


@pytest.fixture
def taught(fitted):
    return copy.copy(fitted[0])


@pytest.fixture
def teacher(fitted):
    fitted[1].read.clear()
    return fitted[1]


@pytest.fixture
def reopened(taught, tmp_path):
    taught.save(tmp_path / "model")
    return jaxca.load(tmp_path / "model")


def topics_found(model, corpus, queries, **options):
    topic_of = dict(zip(corpus.ids, corpus.topics.tolist(), strict=True))
    return [{topic_of[hit["id"]] for hit in hits} for hits in model.search(queries, **options)]


def test_words_that_only_the_teacher_knows_find_their_topic_without_it(reopened, teacher, trained, corpus):
    expected = [{0}, {1}, {2}, {3}]
    assert topics_found(reopened, corpus, SYNONYMS) == expected
    assert topics_found(reopened, corpus, [f"{word}land" for word in SYNONYMS]) == expected
    assert not teacher.read
    assert topics_found(trained(), corpus, SYNONYMS) != expected


def test_the_stored_vectors_are_the_teachers_and_the_table_comes_close(taught, teacher, corpus):
    expected = teacher(corpus.texts)
    assert np.vecdot(taught.vectors, expected).min() > 0.97
    assert np.vecdot(taught.transform(corpus.texts), expected).mean() > 0.85
    assert_allclose(taught.transform(corpus.texts, teacher=True), taught.vectors, atol=1e-3)


def test_a_teacher_whose_vectors_all_point_one_way_serves_as_well(corpus):
    model = Doc2Vec().fit(corpus.texts, ids=corpus.ids, teacher=ToyTeacher(corpus, shared=1.0))
    assert topics_found(model, corpus, SYNONYMS) == [{0}, {1}, {2}, {3}]
    assert (model.vectors[0] @ model.vectors[1:4].T).max() < 0.7


def test_a_text_has_one_vector_alone_or_in_a_batch_and_in_a_pipeline(taught, teacher, corpus):
    texts = [corpus.texts[0], "quokkaland of 12345 xq"]
    assert_array_equal(np.vstack([taught.transform([text]) for text in texts]), taught.transform(texts))
    assert_array_equal(Doc2Vec().fit_transform(iter(corpus.texts), teacher=teacher), taught.transform(corpus.texts))


def test_the_teacher_reads_queries_only_when_it_is_given(reopened, teacher, corpus):
    teacher.topic_of["walrus"] = 2  # in neither the corpus nor the teacher's list
    assert topics_found(reopened, corpus, ["walrus"], teacher=teacher) == [{2}]
    teacher.read.clear()
    assert topics_found(reopened, corpus, ["walrus"]) != [{2}]
    assert not teacher.read


def test_explain_accounts_for_a_match_word_by_word(taught, corpus):
    (hit,) = taught.similar(["the zeppelin"], 1)[0]
    words = taught.explain("the zeppelin", ids=[hit["id"]])["words"]
    assert words[0]["word"] == "zeppelin"
    assert sum(word["part"] for word in words) == pytest.approx(hit["score"], abs=1e-3)


def test_searching_a_taught_model_loads_no_jax_and_no_torch(reopened, tmp_path):
    code = (
        "import sys, jaxca; jaxca.load(sys.argv[1]).search(['fjordland']); "
        "assert not {'jax', 'torch', 'sentence_transformers'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "model"], check=True)


def test_the_end_of_a_long_document_counts(taught, corpus):
    of_topic = [" ".join(corpus.texts[topic::4][:20]) for topic in range(4)]
    vector = taught.add([f"{of_topic[0]}. {of_topic[3]}"]).vectors[-1]
    assert vector[3] == pytest.approx(vector[0], abs=0.15) and vector[3] > 0.5


@given(st.text("ab .\n漢", max_size=400), st.integers(2, 40))
def test_passages_fit_the_teacher_and_leave_nothing_out(text, limit):
    passages = Teacher(None, None, len, limit, list).passages(text)
    assert "".join("".join(passages).split()) == "".join(text.split())
    assert max(map(len, passages)) <= limit


def test_added_documents_get_the_vectors_that_fit_would_give(taught, reopened, teacher, corpus):
    reopened.add([corpus.texts[5], ""], teacher=teacher)
    assert_allclose(reopened.vectors[-2], taught.vectors[5], atol=1e-4)
    assert not reopened.vectors[-1].any()


def test_vectors_of_two_kinds_are_never_mixed(reopened, taught, trained, teacher, corpus):
    for change in (lambda model: model.add(["new"]), Doc2Vec.retrain, lambda model: model.search(["a"], teacher=True)):
        for model in (reopened, pickle.loads(pickle.dumps(taught))):
            with pytest.raises(JaxcaError, match="Pass the same function as teacher="):
                change(model)
    for method in (Doc2Vec.add, Doc2Vec.search, Doc2Vec.transform):
        with pytest.raises(JaxcaError, match="not those of the function"):
            method(reopened, ["new"], teacher=ToyTeacher(corpus, seed=1))
        with pytest.raises(JaxcaError, match="trained without one"):
            method(trained(), ["new"], teacher=teacher)
    assert len(reopened.vectors) == len(corpus.texts)


def test_retraining_keeps_the_teacher_unless_told_otherwise(taught, fitted):
    assert_array_equal(taught.retrain().vectors, fitted[0].vectors)
    assert taught.retrain(teacher=False, vector_size=32).model.encoder.teacher is None


def test_removal_takes_a_documents_words_and_leaves_the_teachers(corpus, teacher, tmp_path, snapshot):
    model = Doc2Vec(keep_texts=False).fit([*corpus.texts, "Secretname"], ids=[*corpus.ids, "x"], teacher=teacher)
    assert model.labels.texts is None
    model.remove(["x"]).save(tmp_path / "model")
    assert not any(b"secretname" in content.lower() for content in snapshot(tmp_path / "model").values())
    assert topics_found(model, corpus, ["fjordland"]) == [{3}]


def test_a_stopped_fit_does_not_read_the_documents_again(taught, teacher, corpus, tmp_path):
    def stop(stage):
        if stage.name == "teacher on phrases":
            raise RuntimeError("stopped")

    texts = [f"{text}." for text in corpus.texts]  # no run of words ends with a full stop
    with pytest.raises(RuntimeError), jaxca.checkpointing(tmp_path, every=0):
        Doc2Vec().fit(texts, teacher=teacher, callback=stop)
    teacher.read.clear()
    with jaxca.checkpointing(tmp_path, every=0):
        resumed = Doc2Vec().fit(texts, teacher=teacher)
    assert SYNONYMS[0] not in teacher.read and not set(texts) & set(teacher.read)
    assert_array_equal(resumed.vectors, taught.vectors)


def test_a_corpus_of_one_word_can_be_taught(teacher):
    model = Doc2Vec().fit(["fjord"], teacher=teacher)
    assert model.search(["fjord"])[0][0]["score"] > 0.3


@pytest.mark.parametrize(
    ("settings", "bad", "message"),
    [
        ({}, 7, "must be a sentence-transformers name"),
        ({}, "./no-such-folder", "no teacher folder"),
        ({}, lambda texts: np.ones(len(texts)), "a row for each text"),
        ({}, lambda texts: np.ones((3, 4)), "a row for each text"),
        ({}, lambda texts: texts, "array of numbers"),
        ({}, lambda texts: np.full((len(texts), 4), np.nan), "NaN"),
        ({"vector_size": 64}, lambda texts: np.ones((len(texts), 4)), "4 dimensions"),
        ({"objective": "dbow"}, lambda texts: np.ones((len(texts), 4)), "takes the place of the objective"),
    ],
)
def test_a_teacher_that_cannot_work_is_refused(corpus, settings, bad, message):
    with pytest.raises(JaxcaError, match=message):
        Doc2Vec(**settings).fit(corpus.texts, teacher=bad)


def test_a_sentence_transformers_folder_teaches_with_its_prompts(corpus, tmp_path, monkeypatch, capsys):
    library = pytest.importorskip("sentence_transformers")
    import torch
    import transformers

    monkeypatch.chdir(tmp_path)
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "##s", "ask", "tell", *SYNONYMS, *corpus.topic_of]
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    torch.manual_seed(0)
    transformers.BertModel(transformers.BertConfig(vocab_size=len(pieces), **sizes)).save_pretrained("bert")
    transformers.BertTokenizer({piece: number for number, piece in enumerate(pieces)}).save_pretrained("bert")
    encoder = library.SentenceTransformer("bert", local_files_only=True, prompts={"query": "ask ", "passage": "tell "})
    encoder.save("encoder", create_model_card=False)
    loaded = Teacher.of("encoder")
    text = corpus.texts[0]
    assert_allclose(loaded.queries([text]), unit(encoder.encode([f"ask {text}"])), atol=1e-5)
    assert_allclose(loaded.documents([text]), unit(encoder.encode([f"tell {text}"])), atol=1e-5)

    (tmp_path / "corpus.txt").write_text("\n".join(corpus.texts[:40]))
    (tmp_path / "more.txt").write_text(text)
    assert run(["train", "corpus.txt", "-o", "model", "--teacher", "encoder"]) == 0
    assert run(["add", "model", "more.txt"]) == 0
    model = jaxca.load("model")
    assert_allclose(model.vectors[-1], model.vectors[0], atol=1e-4)
    assert "fjord" in model.model.encoder.vocabulary.words
    capsys.readouterr()
    assert run(["search", "model", text, "--teacher", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == model.search([text], teacher=encoder, syntax=True)[0]

    (tmp_path / "encoder").rename("moved")
    assert run(["add", "model", "more.txt"]) != 0
    assert "no teacher folder" in capsys.readouterr().err
    assert run(["add", "model", "more.txt", "--teacher", "moved"]) == 0
    assert run(["search", "model", text, "--teacher"]) == 0


@pytest.mark.parametrize("kind", ["cnn", "gru"])
def test_a_network_learns_that_a_word_counts_less_after_another(corpus, kind, tmp_path):
    plain = ToyTeacher(corpus)

    def teacher(texts):
        return plain([re.sub(r"\bof \w+", "of", text) for text in texts])

    rng = np.random.default_rng(0)
    nouns = list(corpus.topic_of)
    texts = [" ".join(f"{rng.choice(['of', 'with'])} {noun}" for noun in rng.choice(nouns, 5)) for _ in range(300)]
    Doc2Vec(weights=kind).fit(texts, teacher=teacher).save(tmp_path / "model")
    model = jaxca.load(tmp_path / "model")
    text = f"with {nouns[0]} of {nouns[12]} with {nouns[24]}"
    ((_, weights),) = model.word_weights([text])
    assert weights[3] < 0.5 * min(weights[1], weights[5])
    assert sum(word["part"] for word in model.explain(text, text)["words"]) == pytest.approx(1, abs=1e-3)
    assert_allclose(model.transform([text]), model.transform([text, " ".join(texts)])[:1], atol=1e-4)
