import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.metrics import adjusted_rand_score

from jaxca import JaxcaError
from jaxca.analysis.clusters import Clusters, find_clusters, telling_words, typical_members
from jaxca.data.corpus import Corpus, offsets_of
from jaxca.data.vectors import unit
from jaxca.storage.files import ArrayFile


def blobs(sizes, noise=0.15, seed=0):
    rng, labels = np.random.default_rng(seed), np.arange(len(sizes)).repeat(sizes)
    centres = unit(rng.standard_normal((len(sizes), 32)))
    return unit(centres[labels] + noise * rng.standard_normal((len(labels), 32))).astype(np.float32), labels


@pytest.mark.parametrize("sizes", [(400, 300, 200, 100, 80), (30, 20, 10)])
def test_planted_clusters_come_back_largest_first(sizes):
    vectors, planted = blobs(sizes, 0.1)
    assert_array_equal(find_clusters(vectors, len(sizes))[1], planted)


@pytest.mark.parametrize("count", [3, 6, 12])
def test_the_number_of_planted_clusters_is_found(count):
    vectors, planted = blobs([150] * count)
    clusters, labels = find_clusters(vectors)
    assert len(clusters) == count
    assert adjusted_rand_score(planted, labels) > 0.97


@pytest.mark.parametrize("count", [None, 6])
def test_vectors_with_little_structure_still_give_several_even_clusters(count):
    rng = np.random.default_rng(0)
    vectors = (rng.standard_normal((3000, 64)) + 3 * (rng.random((3000, 1)) < 0.6) * np.eye(64)[0]).astype(np.float32)
    sizes = np.bincount(find_clusters(vectors, count)[1])
    assert len(sizes) >= 3 and sizes.max() < 0.5 * len(vectors)


def test_many_clusters_split_the_planted_ones_evenly():
    vectors, planted = blobs([900, 450, 450])
    labels = find_clusters(vectors, 120)[1]
    assert len(set(zip(labels, planted, strict=True))) <= 130
    assert 0 < np.bincount(labels).min() <= np.bincount(labels).max() < 4 * len(labels) / 120


@settings(max_examples=25)
@given(st.integers(1, 800), st.floats(0, 1), st.integers(0, 9))
def test_any_vectors_get_as_many_clusters_as_asked_and_each_is_assigned_by_itself(rows, share, seed):
    vectors, count = blobs([rows], 1, seed)[0], max(round(share**2 * rows), 1)
    vectors = np.vstack([vectors, 0 * vectors[:1], 2 * vectors[:1]])
    clusters, labels = find_clusters(vectors, count, seed)
    assert set(labels) == {-1, *range(count)}
    assert labels[-2:].tolist() == [-1, labels[0]]
    assert_array_equal(clusters.assign(vectors), labels)
    assert [clusters.assign(vector[None])[0] for vector in vectors[::7]] == labels[::7].tolist()


def test_copies_do_not_move_the_clusters():
    vectors = blobs([300, 250, 100], 0.4)[0]
    flooded = np.vstack([vectors, vectors[:3].repeat(1000, 0)])
    assert adjusted_rand_score(find_clusters(vectors, 5)[1], find_clusters(flooded, 5)[1][:650]) == 1


def test_stored_clusters_assign_alike(tmp_path):
    vectors = blobs([300, 250, 100], 0.4)[0]
    clusters, labels = find_clusters(vectors, 7)
    with (tmp_path / "file").open("wb") as stream:
        checksum = ArrayFile(clusters.arrays()).write(stream)
    assert_array_equal(Clusters.restore(ArrayFile.open(tmp_path / "file", checksum, "").arrays).assign(vectors), labels)


def test_more_clusters_than_distinct_vectors_are_refused():
    with pytest.raises(JaxcaError, match="3 clusters of 2 distinct"):
        find_clusters(np.eye(2, dtype=np.float32).repeat(5, 0), 3)


def test_telling_words_are_common_inside_and_rare_outside():
    documents = [[0, 1, 2], [0, 1, 5, 5, 5], [0, 1, 2], [0, 3], [0, 3, 4], [0, 3, 4], [6, 6]]
    corpus = Corpus(np.concatenate(documents), offsets_of(np.array(list(map(len, documents)))))
    found = telling_words(corpus, np.array([0, 0, 0, 1, 1, 1, -1]), 3, most=2)
    assert [words.tolist() for words in found] == [[1, 2], [3, 4], []]


def test_typical_members_are_the_distinct_ones_nearest_to_the_mean():
    vectors, labels = blobs([40, 30], 0.3)
    means = np.stack([vectors[labels == label].mean(0) for label in (0, 1)])
    expected = [np.argsort(-np.where(labels == label, vectors @ means[label], -1))[:3] for label in (0, 1)]
    assert_array_equal(typical_members(np.vstack([vectors, vectors]), np.tile(labels, 2), 2), expected)
