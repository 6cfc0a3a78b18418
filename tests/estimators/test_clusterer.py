import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone, is_clusterer
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import jaxca
from jaxca import Clusterer, JaxcaError


@pytest.mark.parametrize("keep_texts", [True, False])
def test_the_topics_are_found_with_their_words_and_typical_texts(trained, corpus, keep_texts):
    model = Clusterer().fit(trained(keep_texts=keep_texts))
    assert adjusted_rand_score(corpus.topics, model.labels_) == 1
    for own in model.clusters_:
        topic = corpus.topics[model.labels_ == own["cluster"]][0]
        assert (own["size"], [corpus.topic_of[word] for word in own["words"]]) == (60, [topic] * 10)
        rows = [corpus.ids.index(record["id"]) for record in own["typical"]]
        assert corpus.topics[rows].tolist() == [topic] * 3
        assert [record.get("text") for record in own["typical"]] == [
            corpus.texts[r] if keep_texts else None for r in rows
        ]


def test_a_saved_clusterer_assigns_as_it_was_fitted_and_holds_only_typical_texts(corpus, tmp_path):
    texts = [*corpus.texts, ""]
    (model := Clusterer(9, vector_size=32)).fit(texts).save(tmp_path / "saved")
    loaded = jaxca.load(tmp_path / "saved")
    assert_array_equal(loaded.predict(texts), model.labels_)
    assert_array_equal(clone(loaded).fit_predict(texts), loaded.labels_)
    assert (loaded.clusters_, loaded.n_clusters_, loaded.labels_[-1]) == (model.clusters_, 9, -1)
    assert len(list((tmp_path / "saved").glob("data/*.parquet"))) == 1
    assert "text" not in Clusterer(keep_texts=False, vector_size=32).fit(texts).clusters_[0]["typical"][0]


@pytest.mark.parametrize("texts", [["alone"], ["same"] * 5, ["one", "two"], ["a b", "b c", "", "c d", "d e"]])
def test_a_few_texts_still_get_clusters(texts):
    model = Clusterer(vector_size=32).fit(texts)
    assert sum(own["size"] for own in model.clusters_) == sum(map(bool, texts))
    assert_array_equal(model.predict(texts), model.labels_)


SUBJECTS = {
    "en": (["My card hasn't arrived yet {}", "Hasn't the post arrived {}"], ["What is the exchange rate {}"]),
    "de": (["Die Straße ist nicht frei {}"], ["Wir haben eine Rechnung von ihm {}"]),
    "zh": (["我的密码是{}", "{}这个密码吗"], ["他的信用卡在{}", "{}信用卡呢"]),
    "th": (["{} รหัสผ่าน"], ["ธนาคาร {}"]),
}


@pytest.mark.parametrize(
    ("language", "expected"),
    [
        ("en", [{"arrived", "card", "post"}, {"exchange rate"}]),
        ("de", [{"straße", "frei"}, {"rechnung"}]),
        ("zh", [{"密码"}, {"信用卡"}]),
        ("th", [{"รหัสผ่าน"}, {"ธนาคาร"}]),
    ],
)
def test_names_are_whole_words_and_phrases_that_several_documents_hold(language, expected):
    first, second = SUBJECTS[language]
    texts = [frames[n % len(frames)].format(n) for frames, size in ((first, 12), (second, 8)) for n in range(size)]
    texts[0] += " zebra"
    texts.append(texts[0].upper())
    model = Clusterer(2, vector_size=32, weights="none").fit(texts)
    assert [{name.replace("post arrived", "post") for name in own["words"]} for own in model.clusters_] == expected


def test_clusters_of_a_teacher_assign_with_that_teacher(corpus, tmp_path):
    def teacher(texts):  # which sees only whether a text has more words of the odd topics
        sides = [sum((-1) ** corpus.topic_of[w] for w in text.split() if w in corpus.topic_of) < 0 for text in texts]
        return np.eye(16, dtype=np.float32)[np.array(sides, int)]

    model = Clusterer(2).fit(corpus.texts, teacher=teacher)
    assert adjusted_rand_score(teacher(corpus.texts).argmax(1), model.labels_) > 0.9
    model.save(tmp_path / "saved")
    with pytest.raises(JaxcaError, match="Pass the same function"):
        jaxca.load(tmp_path / "saved").predict(corpus.texts)
    assert_array_equal(jaxca.load(tmp_path / "saved").predict(corpus.texts, teacher=teacher), model.labels_)


@pytest.mark.parametrize("estimator", [Clusterer, jaxca.Classifier])
def test_only_everyday_settings_show_but_any_other_is_taken(estimator):
    assert {"seed", "vector_size"} <= estimator().get_params().keys()
    assert not {"negative", "regressor_epochs", "objective"} & estimator().get_params().keys()
    settings = clone(estimator(negative=3).set_params(min_count=2)).get_params()
    assert (settings["negative"], settings["min_count"]) == (3, 2)


def test_scikit_learn_searches_over_it(corpus):
    pipeline, grid = make_pipeline(Clusterer(vector_size=32)), {"clusterer__n_clusters": [2, 4]}
    for scoring in ("adjusted_rand_score", None):
        search = GridSearchCV(pipeline, grid, cv=2, scoring=scoring, refit=False).fit(corpus.texts, corpus.topics)
        assert search.best_params_ == {"clusterer__n_clusters": 4}
    assert is_clusterer(pipeline)


def test_no_texts_have_no_score(trained):
    with pytest.raises(JaxcaError, match="no texts"):
        Clusterer(2).fit(trained()).score([])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Clusterer().labels_, "not trained"),
        (lambda: Clusterer(0), "n_clusters"),
        (lambda: Clusterer(random_state=1), "no setting"),
        (lambda: Clusterer().fit(["a"], text_column="b"), "Did you mean 'text_columns'"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(JaxcaError, match=message):
        call()
