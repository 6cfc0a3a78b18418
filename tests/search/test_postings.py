from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from jaxca.config.documents import WordSettings
from jaxca.data.corpus import Corpus, offsets_of
from jaxca.data.text.hashing import keys_of
from jaxca.data.text.reader import TextReader
from jaxca.data.text.vocabulary import Vocabulary
from jaxca.search.postings import OPENING_WORDS, Postings, WordKeys

WORDS = ["card", "cards", "pin", "pay", "paying", "pays"]
KEYS = WordKeys.of(WORDS, [word[:3] for word in WORDS])
corpora = st.lists(st.lists(st.integers(0, 5), max_size=8), min_size=1, max_size=6)


def index_of(documents):
    tokens = np.array([word for document in documents for word in document], np.int32)
    return Postings.of(Corpus(tokens, offsets_of(np.array(list(map(len, documents))))), KEYS)


@given(corpora)
def test_the_index_counts_each_term_in_each_document_and_knows_its_forms(documents):
    index, found = index_of(documents), Counter()
    for term, document, count in zip(index.entry_keys().terms, index.documents, index.counts, strict=True):
        found[term, document] += int(count)
    assert found == Counter((KEYS.terms[word], i) for i, document in enumerate(documents) for word in document)
    assert index.holds(KEYS).tolist() == [any(word in document for document in documents) for word in range(6)]


@given(corpora, corpora)
def test_joining_and_dropping_give_the_index_of_what_is_left(first, second):
    whole, kept = Postings.join([index_of(first), index_of(second)]), np.arange(len(first + second)) >= len(first)
    for found, expected in (whole, index_of(first + second)), (whole.keeping(kept), index_of(second)):
        assert all(np.array_equal(a, b) for a, b in zip(found, expected, strict=True))


@given(st.lists(st.lists(st.sampled_from(["user", "users", "getUser", "name", "E-1042"]), max_size=30), min_size=1))
def test_search_counts_the_opening_twice_and_a_variant_only_without_its_word(documents):
    reader = TextReader(WordSettings())
    cut = reader.cut(map(" ".join, documents), variants=True)
    index = Postings.of_words(cut, cut.words, reader, variants=cut.variants)
    expected = {}
    spellings = zip(cut.spelled_out(cut.words), cut.variants.spelled_out(cut.variants.words), strict=True)
    for number, (words, variants) in enumerate(spellings):
        halves = Counter(reader.search_terms(variants))
        for term, count in Counter(reader.search_terms(words + words[:OPENING_WORDS])).items():
            halves[term] = 2 * count
        expected |= {(keys_of([term])[0], number): count for term, count in halves.items()}
    entries = zip(index.entry_keys().terms, index.documents, index.half_counts, strict=True)
    assert {(term, document): halves for term, document, halves in entries if halves} == expected
    assert index.counts[~index.is_variant()].sum() == len(cut.tokens)


words = st.lists(st.sampled_from(["cards", "card", "häusern", "книгами", "книга", "b12", "银"]), unique=True)


@given(words, words, st.sampled_from(["en", "de", "ru", "zh"]), st.booleans())
def test_a_vocabulary_gives_the_keys_and_the_rows_that_stemming_gives(known, asked, language, stems):
    reader = TextReader.new(WordSettings(language=language, stems=stems))
    vocabulary = Vocabulary.of(known, reader.terms(known), np.ones(len(known), int))
    assert reader.search_keys(asked, vocabulary).tolist() == keys_of(reader.search_terms(asked)).tolist()
    tokens, unseen = vocabulary.look_up(asked, reader.terms)
    expected = [token if token < len(vocabulary) else unseen[token - len(vocabulary)] for token in tokens]
    assert [vocabulary.row_or_term(word, reader.terms) for word in asked] == expected
