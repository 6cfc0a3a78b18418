import math
import pickle
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxca
from jaxca import JaxcaError
from jaxca.search import bm25, candidates, postings, query_terms, ranking

FORMAT_1 = Path(__file__).parents[1] / "fixtures/format-1"


def ids(hits):
    return [hit["id"] for hit in hits]


def slow_ranking(model, query):
    """The ranking of `docs/search.md`, document by document, for a short query and texts without variants."""
    reader = model.model.encoder.reader
    texts = [reader.search_terms(words) for words in reader.tokenize(model.labels.texts)]
    bags = [Counter(terms + terms[: postings.OPENING_WORDS]) for terms in texts]
    content_words = [word for word in query.split() if word not in ("the", "of")]
    weights = {}
    variance = 0
    for term, count in Counter(reader.search_terms(content_words or query.split())).items():
        holders = sum(term in bag for bag in bags)
        idf = math.log(1 + (len(bags) - holders + 0.5) / (holders + 0.5))
        weights[term] = count * idf * ((sum(bag[term] for bag in bags) + 1) / (holders + 1)) ** bm25.BURSTINESS
        share = holders / (len(bags) + query_terms.PRIOR_DOCUMENTS)
        variance += weights[term] ** 2 * share

    mean_length = np.mean([len(terms) for terms in texts])
    lexical = []
    for terms, bag in zip(texts, bags, strict=True):
        norm = bm25.K1 * (1 - bm25.B + bm25.B * len(terms) / mean_length)
        impacts = {term: math.ceil(255 * bag[term] / (bag[term] + norm)) / 255 for term in weights}
        lexical.append(sum(weights[term] * impacts[term] for term in weights))
    shares = ranking.RankingWeights()
    factor = shares.lexical / math.sqrt(variance)
    vectors = model.vectors / np.linalg.norm(model.vectors.astype(float), axis=1, keepdims=True)
    scores = vectors @ model.transform([query])[0] + factor * np.array(lexical)

    pool = np.argsort(-scores)[: ranking.POOL]
    leaders = pool[: ranking.LEADERS]
    top = scores.max()
    centre = np.average(vectors[leaders], 0, np.exp(scores[leaders] / top / ranking.LEADER_TEMPERATURE))
    scores[pool] += shares.feedback * np.maximum(vectors[pool] @ centre, 0)
    return scores * top / (top + shares.feedback) / (1 + factor * sum(weights.values()))


@pytest.fixture(scope="module")
def grown(trained, corpus):
    """A model in several parts, from which documents have come and gone, with words that are rare and common."""
    rng, words = np.random.default_rng(1), sorted(corpus.topic_of)
    texts = [f"{' '.join(rng.choice(words, rng.integers(2, 12)))} rare{'abcdefgh'[i % 8]}x" for i in range(90)]
    table = [{"text": text, "n": number} for number, text in enumerate(texts)]
    model = trained().add(table[:50], keep_columns=["n"]).add(table[50:], keep_columns=["n"])
    return model.remove([*corpus.ids[::3], "245"])


@given(data=st.data())
def test_the_ranking_equals_a_slow_one(grown, corpus, data):
    words = st.sampled_from([*sorted(corpus.topic_of), "the", "of", "rareax", "rarebx"])
    query = " ".join(data.draw(st.lists(words, min_size=1, max_size=6)))
    k = data.draw(st.sampled_from([1, 10, 45, 999]))
    expected = slow_ranking(grown, query)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ranking, "LEAST_FOR_CANDIDATES", data.draw(st.sampled_from([0, 10**9])))
        (hits,) = grown.search([query], k, exact=True)
    assert [hit["score"] for hit in hits] == pytest.approx(np.sort(expected)[::-1][:k], abs=1e-4)
    assert [hit["score"] for hit in hits] == pytest.approx(
        expected[grown.model.collection.rows_of(ids(hits))], abs=1e-4
    )


@pytest.mark.parametrize("least", [0, 10**9], ids=["candidates", "in full"])
def test_neither_the_batch_nor_a_filter_nor_a_thread_changes_a_score(grown, corpus, monkeypatch, least):
    monkeypatch.setattr(ranking, "LEAST_FOR_CANDIDATES", least)
    queries = [*corpus.texts[:20], "rareax", "the", "", "unheard"]
    together = grown.search(queries)
    with ThreadPoolExecutor(3) as pool:
        assert together == list(pool.map(lambda query: grown.search([query])[0], queries))
    assert pickle.loads(pickle.dumps(grown)).search(queries[::-1]) == together[::-1]
    everything, filtered = grown.search(queries, 999), grown.search(queries, 5, where={"n": {">=": 70}})
    assert filtered == [[hit for hit in hits if hit["n"] and int(hit["n"]) >= 70][:5] for hits in everything]


def test_candidates_agree_with_the_full_ranking_and_spare_the_scan(monkeypatch):
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("bcdfgklmnprtaiou"), 6)) for _ in range(1500)]
    chances = 1 / np.arange(3, 1503)
    texts = [" ".join(rng.choice(words, rng.integers(5, 25), p=chances / chances.sum())) for _ in range(2500)]
    model, queries = (
        jaxca.Doc2Vec(vector_size=128, epochs=1).fit(texts),
        [" ".join(text.split()[:5]) for text in texts[:100]],
    )
    monkeypatch.setattr(bm25, "LEAST_COMMON", 100)
    full = model.search(queries)
    monkeypatch.setattr(ranking, "LEAST_FOR_CANDIDATES", 0)
    assert model.search(queries, exact=True) == full

    scanned = []
    scan = candidates.by_scan
    monkeypatch.setattr(candidates, "by_scan", lambda some, *rest: scanned.extend(some) or scan(some, *rest))
    shared = [len({*ids(a)} & {*ids(b)}) for a, b in zip(model.search(queries), full, strict=True)]
    assert np.mean(shared) >= 9
    assert len(scanned) < 50


def test_copies_come_in_their_order(tickets):
    model = tickets()
    copies = [f"copy-{number}" for number in range(200)]
    model.add([model.search(["stolen wallet"])[0][0]["text"].upper()] * 200, ids=copies)
    assert ids(model.search(["stolen wallet"], 201)[0]) == ["T004", *copies]
    assert ids(model.search(["stolen wallet"], 2, where={"id": copies[7:]})[0]) == copies[7:9]


def test_documents_with_one_vector_are_told_apart_by_their_words(tickets):
    model = tickets(spelling=False).add(["card alpha", "card omega", "omega"], ids=["a", "b", "no vector"])
    assert ids(model.search(["card omega"], 1)[0]) == ["b"]
    assert sorted(ids(model.search(["omega"])[0])) == ["b", "no vector"]


@pytest.mark.parametrize("code", ["E-1042", "48213", "0x8007f", "AB-12-34", "#77120", "Z9K", "-5005", "v2.14.1"])
@pytest.mark.parametrize("keep_texts", [True, False])
def test_a_code_inside_a_question_finds_its_ticket_first(tickets, code, keep_texts):
    model = tickets(keep_texts=keep_texts).add([f"Printer jam, {code}.", "Error E-1043 or 5005"], ids=["coded", "near"])
    (hits,) = model.search([f"I forgot my password and the reset link shows {code}, why?"], syntax=True)
    assert ids(hits)[:2] == ["coded", "T017"] and 1 >= hits[0]["score"] >= 0.5 > hits[1]["score"]


def test_a_code_at_the_end_of_a_long_query_goes_first_unless_it_is_one_of_many(tickets):
    model = tickets().add(["Printer jam, E-1042"], ids=["coded"])
    story = "my wallet was stolen " * 8
    assert ids(model.search([f"{story} E-1042"], 1)[0]) == ["coded"]
    assert ids(model.search([f"{story} E-1042 256mb v2.14"], 1)[0]) == ["T004"]


def test_a_code_needs_its_parts_in_order_and_an_amount_is_no_code(tickets):
    model = tickets().add(["part AB-34-12", "part AB-12-34", "a fine of 1,000"], ids=["swapped", "right", "amount"])
    assert ids(model.search(["my stolen wallet has AB-12-34"], min_score=0.5)[0]) == ["right"]
    assert ids(model.search(["my stolen wallet has 1,000"], 1)[0]) == ["T004"]


@pytest.mark.parametrize("least", [0, 10**9], ids=["candidates", "in full"])
def test_one_paragraph_of_a_long_file_is_found_and_shown(tickets, monkeypatch, least):
    monkeypatch.setattr(ranking, "LEAST_FOR_CANDIDATES", least)
    model, rng = tickets(), np.random.default_rng(0)
    answer = "A frozen card is reactivated by phone within one hour."
    files = [list(rng.choice(model.labels.texts, 1100)) for _ in range(3)]
    files[1].insert(700, answer)
    for place, word in enumerate(["frozen", "reactivated", "hour"] * 3):  # more of the words, but far apart
        files[0].insert(100 * place, word)
    model.add(["\n\n".join(file) for file in files], ids=["scattered", "answer", "other"])
    hit = model.search(["can a frozen card be reactivated in an hour"])[0][0]
    assert hit["id"] == "answer" and answer in hit["passage"] and "**reactivated**" in hit["marked"]
    assert ids(model.search(["stolen wallet"], 1)[0]) == ["T004"]


def test_a_query_with_no_known_word_gets_a_notice_and_a_low_score(tickets, caplog):
    nonsense, empty, real = tickets().search(["xqzzy vrnk", "?!", "stolen wallet"])
    assert "2 of the 3 queries" in caplog.text and empty == [] and nonsense[0]["score"] < real[0]["score"]
    least = real[1]["score"]
    assert tickets().search(["stolen wallet"], min_score=least) == [real[:2]]
    assert all(hit["score"] >= 0.5 for hit in tickets().similar(["stolen wallet"], min_score=0.5)[0])


def test_queries_may_be_token_lists_and_the_space_w_dbow(trained, corpus):
    model = trained("idf", objective="dbow")
    assert [hits[0]["text"] for hits in model.search(corpus.tokens[:8], 1)] == corpus.texts[:8]


def test_a_model_of_format_1_is_searched_by_its_texts_or_else_by_its_vectors():
    model = jaxca.load(FORMAT_1 / "idf")
    text = model.labels.texts[3]
    assert model.search([f'"{text}"'], 1, syntax=True)[0][0]["text"] == text
    stored = jaxca.storage.locations.load(FORMAT_1 / "idf")
    stored.about["lists"]["documents"]["texts"] = None
    bare = jaxca.Doc2Vec.from_stored(stored).add(["one more"])
    assert bare.search([text]) == bare.similar([text])
    with pytest.raises(JaxcaError, match="keep_texts=false"):
        bare.search(["a -b"], syntax=True)


def test_a_search_of_a_stored_model_imports_nothing_heavy(tickets, tmp_path):
    tickets().save(tmp_path)
    code = (
        "import sys; from jaxca.cli.main import run\n"
        "for command in 'search', 'similar':\n"
        "    assert not run([command, sys.argv[1], '\"new card\" -post E-1042', '--where=team=cards'])\n"
        "assert not run(['explain', sys.argv[1], 'card', '--id', 'T001'])\n"
        "assert not {'jax', 'pandas', 'scipy'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code, tmp_path], capture_output=True, cwd=FORMAT_1.parents[2])
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [({"top": 3}, "'k'"), ({"k": 0}, "from 1"), ({"min_score": 50}, "up to 1"), ({"marks": "<b>"}, "two strings")],
)
def test_mistakes_are_named(tickets, options, message):
    with pytest.raises(JaxcaError, match=message):
        tickets().search(["card"], **options)


def test_the_words_that_frame_a_question_do_not_rank_but_a_name_in_capitals_does(tickets):
    texts = ["How do I do what I would?", "Frozen accounts", "The IT desk", "The front desk"]
    model = tickets().add(texts, ids=["chat", "answer", "it", "front"])
    assert ids(model.search(["How do I do it, what would I do when frozen?"], 1)[0]) == ["answer"]
    assert ids(model.search(["what would I do"], 1)[0]) == ["chat"]
    assert model.search(["where is IT desk"], 1)[0][0]["marked"] == "The **IT desk**"


def test_the_opening_counts_more_in_a_document_and_in_a_long_query(tickets):
    filler = "and so on " * 12
    model = tickets(spelling=False).add([f"{filler} zorblat quux", f"zorblat {filler} quux"], ids=["late", "early"])
    assert ids(model.search(["zorblat"], 2)[0]) == ["early", "late"]
    model.add(["alpha", "omega"], ids=["alpha", "omega"])
    for first, last in ("alpha", "omega"), ("omega", "alpha"):
        (hits,) = model.search([f"{first} {filler} {last} {filler}"], where={"id": [first, last]})
        assert ids(hits) == [first, last]


@pytest.mark.parametrize("k", [1, 2, 3, 50])
def test_distinct_gives_the_best_hit_of_each_value(tickets, k):
    model = tickets()
    (everything,) = model.search(["my card was stolen"], 999)
    best = {}
    for hit in everything:
        best.setdefault(hit["team"], hit)
    assert model.search(["my card was stolen"], k, distinct="team") == [list(best.values())[:k]]
    with pytest.raises(JaxcaError, match="kept: team"):
        model.search(["card"], distinct="file")
