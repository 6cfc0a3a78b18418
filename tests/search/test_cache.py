import pickle

from hypothesis import given
from hypothesis import strategies as st

from jaxca.search.cache import Cache


@given(st.lists(st.integers(0, 7), max_size=40))
def test_it_keeps_the_values_used_last_as_far_as_they_fit(uses):
    cache = Cache(10)
    kept = []
    for key in uses:
        assert cache.get(key) == (str(key) if key in kept else None)
        cache.put(key, str(key), size=key + 1)
        kept = [*(other for other in kept if other != key), key]
        while sum(other + 1 for other in kept) > 10:
            kept.pop(0)
    assert [key for key in range(8) if key in cache] == sorted(kept)


def test_a_pickled_cache_is_empty():
    cache = Cache(10)
    cache.put("key", "value")
    assert "key" not in pickle.loads(pickle.dumps(cache))
