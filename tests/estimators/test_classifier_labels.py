"""Several labels, none of these, corrections and weights."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

import jaxca
from jaxca import Classifier, JaxcaError
from jaxca.cli.main import run

NAMES = ["billing", "cards", "login", "post"]
FORMAT_2 = Path(__file__).parents[1] / "fixtures" / "format-2" / "classifier"
FOREIGN = ["zebras graze beyond the river", "a violin sonata", "volcanic basalt"]


@pytest.fixture(scope="module")
def vectors(trained):
    return trained()


@pytest.fixture(scope="module")
def pools(corpus):
    return [[word for word, own in corpus.topic_of.items() if own == topic] for topic in range(4)]


def tickets(pools, count, seed, most=1):
    """Return texts about one or more topics, and the list of each one's labels."""
    rng = np.random.default_rng(seed)
    topics = [sorted(rng.choice(len(pools), rng.integers(1, most + 1), replace=False)) for _ in range(count)]
    texts = [" ".join(word for topic in own for word in rng.choice(pools[topic], 5)) for own in topics]
    return texts, [[NAMES[topic] for topic in own] for own in topics]


def single(pools, count, seed):
    texts, labels = tickets(pools, count, seed)
    return texts, [label for (label,) in labels]


@pytest.fixture(scope="module")
def tagger(pools, vectors):
    return Classifier(multi_label=True).fit(*tickets(pools, 300, 0, most=2), vectors=vectors)


def test_a_text_gets_all_its_labels_each_with_its_own_words(tagger, pools, corpus, tmp_path):
    texts, labels = tickets(pools, 50, 1, most=2)
    tagger.save(tmp_path / "saved")
    assert jaxca.load(tmp_path / "saved").predict(texts) == tagger.predict(texts) == labels
    reached = tagger.predict_proba(texts) >= tagger.thresholds_
    assert [tagger.classes_[own].tolist() for own in reached] == labels
    for explanation in tagger.explain(texts, 1):
        assert all(NAMES[corpus.topic_of[own["words"][0]["word"]]] == own["label"] for own in explanation["labels"])


def test_micro_and_macro_f1_equal_scikit_learns(tagger, pools):
    texts, labels = tickets(pools, 60, 2, most=2)
    labels[:10] = [["post", "new"]] * 10
    binarizer = MultiLabelBinarizer().fit(labels)
    truth, predicted = binarizer.transform(labels), binarizer.transform(tagger.predict(texts))
    scores = tagger.evaluate(texts, labels)
    for average in ("micro", "macro"):
        assert scores[f"{average}_f1"] == pytest.approx(f1_score(truth, predicted, average=average))


@pytest.mark.parametrize(
    "write", [", ".join, "; ".join, json.dumps, repr, set, tuple, np.array, lambda x: str(np.array(x))]
)
def test_labels_are_the_same_however_a_cell_writes_them(tagger, pools, write):
    texts, labels = tickets(pools, 20, 1, most=2)
    assert tagger.score(texts, [write([label.title() for label in own]) for own in labels]) == 1


def test_an_empty_list_teaches_that_no_label_applies(pools, vectors):
    texts, labels = tickets(pools, 200, 0)
    labels = [[label for label in own if label != "post"] for own in labels]
    assert Classifier(multi_label=True).fit(texts, labels, vectors=vectors).predict(texts) == labels


@pytest.mark.parametrize("ending", ["jsonl", "parquet", "csv"])
def test_lists_in_a_file_need_multi_label(pools, vectors, tmp_path, monkeypatch, capsys, ending):
    monkeypatch.chdir(tmp_path)
    texts, labels = tickets(pools, 200, 0, most=2)
    table = pd.DataFrame({"text": texts, "label": [*labels[:-1], None]})
    writers = {"jsonl": lambda path: table.to_json(path, orient="records", lines=True)}
    (writers | {"parquet": table.to_parquet, "csv": table.to_csv})[ending](f"t.{ending}")
    vectors.save("vectors")
    train = f"classify train t.{ending} -o tags --vectors vectors".split()
    assert run(train) != 0
    assert "--multi-label" in capsys.readouterr().err
    assert run([*train, "--multi-label", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["unlabelled"] == 1
    assert run(f"classify predict tags t.{ending} -o out.{ending}".split()) == 0
    assert list(map(sorted, _written_labels(Path(f"out.{ending}")))) == labels
    assert run(f"classify evaluate tags t.{ending}".split()) == run(["classify", "predict", "tags", "--text", "a"]) == 0
    assert "micro F1 1.000" in capsys.readouterr().out


def _written_labels(path):
    if path.suffix == ".csv":
        return [json.loads(row["label"]) for row in csv.DictReader(path.read_text("utf-8-sig").splitlines())]
    return (pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_json(path, lines=True))["label"]


def test_case_and_spacing_make_no_new_class(pools, vectors):
    texts, labels = single(pools[:2], 60, 0)
    spellings = {"billing": ["Tier 1", "Tier 1", "tier  1 "], "cards": ["Tier 2", "Tier 2", "TIER 2"]}
    labels = [spellings[label][number % 3] for number, label in enumerate(labels)]
    assert Classifier().fit(texts, labels, vectors=vectors).classes_.tolist() == ["Tier 1", "Tier 2"]


@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize("abstain", [False, True])
def test_a_text_unlike_all_others_is_never_sure_and_may_be_refused(pools, vectors, tmp_path, abstain, multi_label):
    model = Classifier(abstain=abstain, multi_label=multi_label).fit(*single(pools, 400, 0), vectors=vectors)
    model.save(tmp_path / "saved")
    model = jaxca.load(tmp_path / "saved")
    foreign = [f"{text} {pools[0][0]}" for text in FOREIGN]
    assert model.predict_proba(foreign).max() < 0.4
    assert [bool(label) for label in model.predict(foreign)] == [not abstain] * 3
    assert not any(own["familiar"] for own in model.explain(foreign))

    texts, labels = single(pools, 500, 1)
    scores = model.evaluate(texts + foreign, labels + ["other"] * 3)
    assert scores["refused"] == (pytest.approx(0.05, abs=0.035) if abstain else 0)
    assert scores["accuracy"] == pytest.approx(1 - scores["refused"] + (3 if abstain else -3) / 503, abs=0.005)


def test_an_update_equals_training_on_the_corrected_table(pools, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    texts, labels = single(pools, 120, 0)
    first = pd.DataFrame({"body": texts, "team": labels}).query("team != 'post'")
    new = pd.DataFrame({"body": texts, "team": labels}).query("team == 'post'")
    correction = first[first.team == "cards"][:1].assign(team="LOGIN", body=lambda own: own.body.str.upper())
    first.to_csv("first.csv", index=False)
    pd.concat([new, correction]).to_csv("new.csv", index=False)
    options = "--text-column body --label-column team --set vector_size=32 --updatable"
    assert run(f"classify train first.csv -o teams {options}".split()) == 0
    Path("first.csv").unlink()
    stale = jaxca.load("teams")
    assert run(["classify", "update", "teams", "new.csv"]) == run(["info", "teams"]) == 0
    assert "Every training text" in capsys.readouterr().out

    whole = pd.concat([first.drop(correction.index), new, correction.assign(team="login")])
    expected = Classifier(vector_size=32).fit(whole.body, whole.team)
    assert jaxca.load("teams").classes_.tolist() == NAMES
    assert_array_equal(jaxca.load("teams").predict_proba(texts), expected.predict_proba(texts))
    with pytest.raises(JaxcaError, match="changed"):
        stale.save("teams")


def test_an_update_needs_neither_the_vectors_nor_the_teacher_again(pools, vectors, tmp_path):
    texts, labels = single(pools, 120, 0)
    for source in ({"vectors": vectors}, {"teacher": vectors.transform}):
        Classifier(updatable=True).fit(texts, labels, **source).save(tmp_path / "saved")
        model = jaxca.load(tmp_path / "saved").update([*FOREIGN, texts[0]], ["other"] * 3 + [None])
        assert model.predict(["zebras by the river", *texts]).tolist() == ["other", *labels]


def test_an_update_with_weight_0_removes_a_text(pools, vectors, tmp_path):
    texts, labels = single(pools, 60, 0)
    model = Classifier(updatable=True).fit([*texts, FOREIGN[0]], [*labels, "other"], vectors=vectors)
    model.update(FOREIGN[:1], sample_weight=0)
    assert_array_equal(
        model.predict_proba(texts), Classifier().fit(texts, labels, vectors=vectors).predict_proba(texts)
    )


def test_a_classifier_that_kept_no_texts_says_how_to_get_updates(tmp_path, snapshot, capsys):
    folder = shutil.copytree(FORMAT_2, tmp_path / "old")
    (tmp_path / "new.csv").write_text("text,label\nlost card,cards\n")
    before = snapshot(folder / "data")
    assert run(["classify", "update", str(folder), str(tmp_path / "new.csv")]) != 0
    assert "--updatable" in capsys.readouterr().err
    assert snapshot(folder / "data") == before


def test_weights_decide_between_labels_that_disagree(pools, vectors):
    texts, labels = single(pools[:2], 100, 0)
    disputed, _ = single(pools[2:3], 60, 1)
    texts += disputed * 2
    labels += ["billing"] * 60 + ["cards"] * 60
    for favoured in ("billing", "cards"):
        by_sample = np.where(np.array(labels) == favoured, 3, 1)
        models = [
            Classifier().fit(texts, y=labels, sample_weight=by_sample, vectors=vectors),
            Classifier().fit(texts, labels, class_weight={favoured: 3}, vectors=vectors),
            clone(Classifier(class_weight={favoured.upper(): 3})).fit(texts, labels, vectors=vectors),
        ]
        assert set(models[0].predict(disputed)) == {favoured}
        for model in models[1:]:
            assert_allclose(model.predict_proba(disputed), models[0].predict_proba(disputed))


def test_balanced_weights_are_scikit_learns(pools, vectors):
    from sklearn.utils.class_weight import compute_sample_weight

    texts, labels = single(pools, 100, 0)
    labels = ["billing" if label == "billing" else "other" for label in labels]
    expected = Classifier().fit(texts, labels, sample_weight=compute_sample_weight("balanced", labels), vectors=vectors)
    found = Classifier(class_weight="balanced").fit(texts, labels, vectors=vectors)
    assert_allclose(found.predict_proba(texts), expected.predict_proba(texts), atol=1e-3)


def test_an_untrained_classifier_raises_scikit_learns_error():
    with pytest.raises(NotFittedError):
        Classifier().update(["a"], ["b"])


@pytest.mark.parametrize(
    ("settings", "labels", "keywords", "message"),
    [
        ({}, [1, 2], {"y": [1, 2]}, "one of the two"),
        ({}, [1, 2], {"sample_weight": [1, 2, 3]}, "one number for each of the 2"),
        ({}, [1, 2], {"sample_weight": [1, np.nan]}, "sample_weight 1"),
        ({}, [1, 2], {"sample_weight": [1, 0]}, "every label is 1"),
        ({}, [1, 2], {"class_weight": "even"}, "'balanced'"),
        ({}, [1, 2], {"class_weight": {1: -1}}, "above 0"),
        ({}, ["cards", "post"], {"class_weight": {"card": 2}}, "Did you mean 'cards'"),
        ({}, [1, 2], {"teacher": "any"}, "not both"),
        ({"multi_label": True}, np.eye(2), {}, "zeros and ones"),
        ({"multi_label": True}, [[["a"]], ["b"]], {}, "flat list"),
    ],
)
def test_mistakes_are_named(vectors, settings, labels, keywords, message):
    with pytest.raises(JaxcaError, match=message):
        Classifier(**settings).fit(["a", "b"], labels, vectors=vectors, **keywords)
