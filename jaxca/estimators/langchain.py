"""The methods by which LangChain uses a model. Importing this module does not import LangChain."""

import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from jaxca.errors import JaxcaError

if TYPE_CHECKING:
    from jaxca.estimators.retriever import Retriever


class LangChainMethods:
    """A base class of `Doc2Vec`, which makes it LangChain's `Embeddings` and gives it a retriever."""

    transform: Any

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        # Some of LangChain's classes check the type of their embeddings. Only a program that uses it pays for that.
        if "langchain_core" in sys.modules:
            from langchain_core.embeddings import Embeddings

            Embeddings.register(LangChainMethods)
        return super().__new__(cls)

    def embed_documents(self, texts: Iterable[str]) -> list[list[float]]:
        """Return each text's vector as a list."""
        texts = list(texts)
        return np.asarray(self.transform(texts)).tolist() if texts else []

    def embed_query(self, text: str) -> list[float]:
        return self.embed_documents([text])[0]

    async def aembed_documents(self, texts: Iterable[str]) -> list[list[float]]:
        import asyncio

        return await asyncio.to_thread(self.embed_documents, texts)

    async def aembed_query(self, text: str) -> list[float]:
        return (await self.aembed_documents([text]))[0]

    def as_retriever(self, search_kwargs: Mapping[str, Any] | None = None, **options: Any) -> "Retriever":
        """Return a LangChain retriever of the stored documents. It passes its options on to `search`, with `k=4`."""
        try:
            from jaxca.estimators.retriever import Retriever
        except ModuleNotFoundError as error:
            raise JaxcaError("a retriever needs LangChain: pip install langchain-core") from error
        return Retriever(model=self, search_kwargs={**(search_kwargs or {}), **options})
