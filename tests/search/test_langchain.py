import asyncio

import pytest

from jaxca import JaxcaError

pytest.importorskip("langchain_core")

from langchain_core.embeddings import Embeddings
from langchain_core.retrievers import BaseRetriever
from langchain_core.vectorstores import InMemoryVectorStore


def test_a_model_is_the_embeddings_of_a_vector_store(tickets):
    model = tickets()
    assert isinstance(model, Embeddings)
    store = InMemoryVectorStore.from_texts(model.labels.texts, model, ids=model.labels.ids)
    (expected,) = model.similar(["stolen wallet"], 3)
    found = store.similarity_search_with_score("stolen wallet", 3)
    assert [document.id for document, _ in found] == [hit["id"] for hit in expected]
    assert [score for _, score in found] == pytest.approx([hit["score"] for hit in expected], abs=1e-4)
    assert asyncio.run(store.asimilarity_search("stolen wallet", 3)) == [document for document, _ in found]
    assert model.embed_documents([]) == []


def test_a_retriever_gives_the_hits_of_search_and_joins_a_chain(tickets):
    model = tickets()
    retriever = model.as_retriever(search_kwargs={"k": 2}, where={"team": "cards"})
    assert isinstance(retriever, BaseRetriever)
    (hits,) = model.search(["stolen wallet"], 2, where={"team": "cards"}, marks=None)
    documents = retriever.invoke("stolen wallet")
    assert [{"text": document.page_content, **document.metadata} for document in documents] == hits
    assert len(retriever.invoke("stolen wallet", k=3)) == 3
    assert asyncio.run(retriever.ainvoke("stolen wallet", k=1)) == documents[:1]
    chain = model.as_retriever() | (lambda found: (found[0].id, len(found)))
    assert chain.batch(["stolen wallet"]) == [("T004", 4)]


def test_a_retriever_needs_texts(tickets):
    with pytest.raises(JaxcaError, match="keep_texts=false"):
        tickets(keep_texts=False).as_retriever().invoke("card")
