"""One small corpus and one small configuration for the document models, so that programs are compiled once."""

import copy
import functools
import os
import sys
from types import SimpleNamespace

import hypothesis
import jaxtyping
import numpy as np
import pytest

# Every call of the numerical core checks its shape annotations.
with jaxtyping.install_import_hook(
    ["jaxca.models.passages", "jaxca.models.dbow", "jaxca.models.pooling"], "beartype.beartype"
):
    import jaxca
    import jaxca.models.dbow
    import jaxca.models.passages
    import jaxca.models.pooling

collect_ignore = ["scale"] if os.name == "nt" else []  # those tests fork and send signals

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _compilation_cache(tmp_path_factory):
    import jax

    jax.config.update("jax_numpy_rank_promotion", "raise")
    if jax.config.jax_compilation_cache_dir is None:
        jax.config.update("jax_compilation_cache_dir", str(tmp_path_factory.mktemp("compiled")))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


@pytest.fixture(scope="session", autouse=True)
def _own_state_folder(tmp_path_factory):
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="session", autouse=True)
def _append_as_in_newer_numpy():
    """From 2.6 on, NumPy warns where a Python number changes the dtype of what it is appended to."""
    append = np.append

    def checked(array, values, axis=None):
        result = append(array, values, axis)
        if "jaxca" in sys._getframe(1).f_globals["__name__"]:
            parts = [part if type(part) in (int, float) else np.asarray(part) for part in (array, values)]
            assert result.dtype == np.result_type(*parts), "give np.append a NumPy scalar of the array's dtype"
        return result

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(np, "append", checked)
        yield


@pytest.fixture(scope="session")
def corpus():
    """240 tagged sentences on 4 topics. Words are random letters, so spelling says nothing about the topic."""
    rng = np.random.default_rng(0)
    letters = list("bcdfghklmnprstvzaeiou")
    pools = [
        {tag: ["".join(rng.choice(letters, 6)) for _ in range(count)] for tag, count in [("NOUN", 8), ("VERB", 4)]}
        for _ in range(4)
    ]
    shared = {"DET": ["the", "the", "a"], "ADP": ["of", "with"]}
    pattern = ["DET", "NOUN", "VERB", "DET", "NOUN", "ADP", "NOUN", "NOUN"]
    topics = np.arange(240) % 4
    tags = [pattern[: rng.integers(7, 9)] for _ in topics]
    tokens = [[str(rng.choice((pools[t] | shared)[tag])) for tag in row] for t, row in zip(topics, tags, strict=True)]
    return SimpleNamespace(
        texts=[" ".join(row) for row in tokens],
        tokens=tokens,
        tags=tags,
        topics=topics,
        ids=[f"doc-{number}" for number in range(len(topics))],
        topic_of={word: topic for topic, pool in enumerate(pools) for words in pool.values() for word in words},
    )


@pytest.fixture(scope="session")
def tiny():
    """Settings under which any weighting trains in a moment."""
    return {"vector_size": 32, "widths": (2, 3), "kernels": 8, "units": 16, "samples": 3, "regressor_epochs": 2}


@pytest.fixture(scope="session")
def trained(corpus, tiny):
    """`trained(weights, **settings)` is a model of `corpus`. A shallow copy will do: none is changed in place."""

    @functools.cache
    def fit(weights, **settings):
        return jaxca.Doc2Vec(weights=weights, **tiny | settings).fit(corpus.texts, ids=corpus.ids)

    return lambda weights=None, **settings: copy.copy(fit(weights, **settings))


@pytest.fixture(params=["context", "none", "idf", "cnn", "gru", "dbow"])
def any_model(request, trained):
    return trained("idf", objective="dbow") if request.param == "dbow" else trained(request.param)


@pytest.fixture
def pairs_file(corpus, tmp_path):
    """Pairs rated 5 within a topic and 0 across topics."""
    rows = [(i, i + 1 + i % 5) for i in range(120)]
    lines = (f"{5 * (corpus.topics[i] == corpus.topics[j])}\t{corpus.texts[i]}\t{corpus.texts[j]}\n" for i, j in rows)
    path = tmp_path / "pairs.tsv"
    path.write_text("".join(lines))
    return path


@pytest.fixture
def treebank(corpus, tmp_path):
    """`corpus` as CoNLL-U."""
    path = tmp_path / "corpus.conllu"
    with path.open("w") as stream:
        for words, tags in zip(corpus.tokens, corpus.tags, strict=True):
            for number, (word, tag) in enumerate(zip(words, tags, strict=True), 1):
                stream.write(f"{number}\t{word}\t_\t{tag}\t_\t_\t{number - 1}\tdep\t_\t_\n")
            stream.write("\n")
    return path


@pytest.fixture(scope="session")
def snapshot():
    """The content of every file of a folder, to show that nothing changed."""
    return lambda folder: {
        file: file.read_bytes() for file in folder.rglob("*") if file.is_file() and file.stat().st_size
    }


@pytest.fixture(scope="session")
def gensim():
    """It has no wheel for every Python."""
    return pytest.importorskip("gensim")
