import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxca import JaxcaError
from jaxca.analysis.retrieval_scores import retrieval_scores

labels = st.integers(0, 40).map(str)


@given(
    st.dictionaries(labels, st.integers(0, 5).map(float), min_size=1),
    st.dictionaries(labels, st.integers(0, 3), min_size=1),
)
def test_the_scores_equal_those_of_trec_eval_even_with_ties(scores, grades):
    trec = pytest.importorskip("pytrec_eval").RelevanceEvaluator(
        {"q": grades}, {"ndcg_cut.10", "recall.100", "recip_rank"}
    )
    expected = trec.evaluate({"q": scores})["q"]
    found = retrieval_scores(scores, grades)
    assert list(found.values()) == pytest.approx(
        [expected[name] for name in ("ndcg_cut_10", "recall_100", "recip_rank")]
    )


def test_a_model_is_scored_on_the_queries_that_are_judged(trained, corpus, caplog):
    second = trained().search([corpus.texts[1]])[0][1]["id"]
    queries = {1: corpus.texts[1], "empty": "", "unjudged": "the"}
    qrels = {1: {second: 2, "gone": 0}, "empty": {"absent": 1}, "not asked": {"doc-1": 1}}
    expected = {"queries": 2, "unjudged": 1, "ndcg@10": 0.5 / math.log2(3), "recall@100": 0.5, "mrr": 0.25}
    assert trained().evaluate_search(queries, qrels) == pytest.approx(expected)
    assert "lacks 1 of the 2 relevant" in caplog.text and "1 judged queries" in caplog.text


@pytest.mark.parametrize(("qrels", "message"), [({"2": {"doc-1": 1}}, "no query"), ({"1": {"7": 1}}, "doc-0")])
def test_ids_that_do_not_fit_are_refused(trained, qrels, message):
    with pytest.raises(JaxcaError, match=message):
        trained().evaluate_search({"1": "the"}, qrels)
