"""Real cells, whose figures are compared with those of pytrec_eval, scikit-learn and SciPy."""

import json
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.cluster import KMeans
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import normalized_mutual_info_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize

import jaxca
from jaxca.bench.scores import Figure, nearest
from jaxca.data.read import read_judgements, read_pairs
from jaxca.topics.synthetic import synthetic_log

HOSTILE = "<script>alert(1)</script>"


@pytest.fixture(scope="module")
def results(run_here):
    recipe = {
        "seeds": [3],
        "baselines": ["bm25", "lsa"],
        "datasets": {"beir": "beir", HOSTILE: "labelled.jsonl", "pairs": "pairs.tsv"},
        "settings": {"vector_size": 32},
        "grid": {"weights": ["idf", "context"]},
    }
    return run_here(recipe)


@pytest.fixture(scope="module")
def runs(results):
    return pd.read_parquet(results.report.with_name("runs.parquet"))


def answers(results, row):
    table = pd.read_parquet(results.report.parent / "cells" / f"{row.cell}.answers.parquet")
    return table[table.system == row.system]


def test_runs_has_a_row_for_each_figure_and_skips_baselines_that_do_not_fit(results, runs):
    assert results.failures == {}
    assert list(runs.columns[:6]) == ["dataset", "system", "seed", "metric", "value", "weights"]
    assert not runs.duplicated(["dataset", "system", "metric", "weights"]).any()
    assert set(runs.seed) == {3}
    assert runs.groupby("dataset").system.agg(set).to_dict() == {
        "beir": {"jaxca", "jaxca-vectors", "bm25", "lsa"},
        HOSTILE: {"jaxca", "lsa"},
        "pairs": {"jaxca", "lsa"},
    }
    assert runs.weights.isna().equals(runs.system.isin(["bm25", "lsa"]))
    assert (runs.seconds > 0).all()
    assert (runs.peak_bytes > 1e7).all()


def test_search_figures_and_single_queries_equal_pytrec_evals(results, runs, data):
    pytrec_eval = pytest.importorskip("pytrec_eval")
    names = {"ndcg@10": "ndcg_cut_10", "recall@100": "recall_100", "mrr": "recip_rank"}
    evaluator = pytrec_eval.RelevanceEvaluator(read_judgements(data / "beir/qrels/test.tsv"), set(names.values()))
    single = pd.read_parquet(results.report.with_name("queries.parquet"))
    for row in runs[runs.dataset == "beir"].itertuples():
        found = answers(results, row).groupby("query")
        scores = evaluator.evaluate({query: dict(zip(own.answer, own.score, strict=True)) for query, own in found})
        expected = {query: own[names[row.metric]] for query, own in scores.items()}
        kept = single[(single.cell == row.cell) & (single.system == row.system) & (single.metric == row.metric)]
        assert len(expected) == 12
        assert dict(zip(kept["query"], kept.value, strict=True)) == pytest.approx(expected)
        assert row.value == pytest.approx(np.mean(list(expected.values())))


def test_a_cell_gives_what_training_and_evaluating_by_hand_gives(runs, data):
    model = jaxca.Doc2Vec(vector_size=32, weights="idf", seed=3)
    model.fit(data / "beir/corpus.jsonl", text_columns=["title", "text"], id_column="_id")
    expected = model.evaluate_search(data / "beir/queries.jsonl", data / "beir/qrels/test.tsv")
    own = runs[(runs.dataset == "beir") & (runs.system == "jaxca") & (runs.weights == "idf")]
    assert dict(zip(own.metric, own.value, strict=True)) == pytest.approx({name: expected[name] for name in own.metric})


def test_labelled_figures_equal_scikit_learns(runs, data):
    table = pd.read_json(data / "labelled.jsonl", lines=True)
    labels = table.label.to_numpy(str)
    vectors = normalize(jaxca.Doc2Vec(vector_size=32, weights="idf", seed=3).fit(list(table.text)).vectors)
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    by_neighbours = cross_val_predict(KNeighborsClassifier(10, metric="cosine"), vectors, labels, cv=folds)
    expected = {
        "knn_accuracy": np.mean(by_neighbours == labels),
        "nmi": normalized_mutual_info_score(labels, KMeans(4, n_init=1, random_state=3).fit_predict(vectors)),
        "accuracy": np.mean(cross_val_predict(RidgeClassifier(), vectors, labels, cv=folds) == labels),
    }
    own = runs[(runs.dataset == HOSTILE) & (runs.weights == "idf")]
    assert dict(zip(own.metric, own.value, strict=True)) == pytest.approx(expected)


def test_correlations_equal_scipys(results, runs, data):
    ratings = read_pairs(data / "pairs.tsv").scores
    for row in runs[runs.dataset == "pairs"].itertuples():
        reference = {"pearson": stats.pearsonr, "spearman": stats.spearmanr}[row.metric]
        assert row.value == pytest.approx(reference(answers(results, row).score, ratings).statistic)
        assert row.value > 0.3  # so each cosine is that of its own pair


def test_with_one_seed_the_interval_is_that_of_a_paired_t_test_against_the_best_baseline(results):
    lines = [line for line in results.summary if (line.dataset, line.metric) == ("beir", "ndcg@10")]
    best = max((line for line in lines if line.system in ("bm25", "lsa")), key=lambda line: line.mean)
    single = pd.read_parquet(results.report.with_name("queries.parquet")).query("metric == 'ndcg@10'")
    ours = single[(single.system == "jaxca") & (single.weights == "idf")].value.to_numpy()
    theirs = single[single.system == best.system].value.to_numpy()
    line = next(line for line in lines if (line.system, line.settings) == ("jaxca", "weights=idf"))
    assert line.baseline == best.system
    assert line.difference == pytest.approx(ours.mean() - theirs.mean())
    assert (line.low, line.high) == pytest.approx(tuple(stats.ttest_rel(ours, theirs).confidence_interval()))


def test_the_page_loads_nothing_and_shows_names_as_text(results):
    tags, texts = [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed(results.report.read_text("utf-8"))
    assert HOSTILE in texts
    assert "svg" in dict(tags)
    assert not [tag for tag, attributes in tags if tag == "script" or attributes.keys() & {"src", "href"}]


def test_the_summary_keeps_settings_versions_and_hardware(results):
    cell = json.loads(results.report.with_name("summary.json").read_text())["cells"][0]
    assert cell["settings"] == {"vector_size": 32, "weights": "idf"}
    assert cell["resolved_settings"]["epochs"] >= 1
    assert cell["versions"]["numpy"] == np.__version__
    assert cell["hardware"]["cores"] >= 1


def test_jaxcas_own_clusters_classes_and_copies_are_scored(run_here, corpus, tmp_path):
    letters = np.random.default_rng(0).choice(list("bcdfghklmnprstaeiou"), (40, 60, 5))
    texts = [" ".join(map("".join, words)) for words in letters]
    pd.DataFrame({"text": texts, "label": corpus.topics[:40]}).to_csv(tmp_path / "long.csv", index=False)
    datasets = {
        "short": {"path": "labelled.jsonl", "tasks": ["clusterer", "classifier"]},
        "long": {"path": tmp_path / "long.csv", "task": "copies"},
    }
    results = run_here({"datasets": datasets, "baselines": ["svm", "lsa"], "settings": {"vector_size": 32}})
    means = {(line.system, line.metric): line.mean for line in results.summary}
    assert {system for system, _ in means} == {"jaxca", "svm"}
    assert means["jaxca", "copies_found"] > 0.9
    assert means["jaxca", "clusterer_nmi"] > 0.2
    # Three labels in ten are random, so a classifier that scores near 1 has seen its test texts.
    for system in ("jaxca", "svm"):
        assert 0.5 < means[system, "classifier_accuracy"] < 0.93


def test_a_control_changes_the_weights_alone(run_here, gensim):
    grid = {"weights": ["idf", "context"], "control": ["default", "mean", "shuffled"]}
    runs = run_here({"datasets": {"pairs": "pairs.tsv"}, "grid": grid, "settings": {"vector_size": 32}}).runs
    values = runs.to_pandas().query("metric == 'pearson'").groupby("weights").value
    spans = values.max() - values.min()
    assert spans["idf"] < 1e-3  # it adds no factor to its prior
    assert spans["context"] > 1e-3


def test_a_logs_figures_are_those_of_its_evaluation(run_here, tmp_path):
    pd.DataFrame(synthetic_log(1500, 20, 30)).to_parquet(tmp_path / "log.parquet")
    settings = {"topics": 4, "vector_size": 32, "epochs": 1, "network": "logistic"}
    results = run_here({"datasets": {"log": tmp_path / "log.parquet"}, "settings": settings, "baselines": ["bm25"]})
    report = jaxca.NextTopicPredictor(**settings).evaluate(tmp_path / "log.parquet").report
    names = {"jaxca": "network", "counts": report["best_baseline"]}
    assert len(results.summary) == 6
    for line in results.summary:
        assert line.mean == pytest.approx(report["topic"][names[line.system]][line.metric]["value"])
    ours, counts = results.summary[:2]
    assert ours.low < ours.difference == pytest.approx(ours.mean - counts.mean)


@given(st.integers(1, 300), st.integers(1, 400), st.integers(1, 120), st.integers(0, 100))
def test_nearest_finds_the_scores_that_sorting_finds(queries, count, k, seed):
    random = np.random.default_rng(seed)
    first, second = (random.integers(-3, 4, (rows, 4)).astype(np.float32) for rows in (queries, count))
    rows, scores = nearest(first, second, k)
    products = first @ second.T
    np.testing.assert_array_equal(np.sort(scores), np.sort(products)[:, -k:])
    np.testing.assert_array_equal(np.take_along_axis(products, rows, 1), scores)
    assert (np.diff(np.sort(rows)) > 0).all()


def test_the_jackknife_gives_a_correlation_its_textbook_standard_error():
    errors = []
    for seed in range(30):
        x, y = np.random.default_rng(seed).multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 400).T
        figure = Figure.jackknifed("", "", lambda kept, x=x, y=y: np.corrcoef(x[kept], y[kept])[0, 1], 400)
        errors.append(stats.sem(figure.samples))
    assert np.mean(errors) == pytest.approx((1 - 0.6**2) / np.sqrt(400), rel=0.12)
