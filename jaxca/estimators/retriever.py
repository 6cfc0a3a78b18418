"""A model's `search` as a LangChain retriever."""

from typing import Any

from langchain_core.callbacks import AsyncCallbackManagerForRetrieverRun, CallbackManagerForRetrieverRun
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables.config import run_in_executor

from jaxca.errors import JaxcaError

_USUAL_OPTIONS = {"k": 4, "marks": None}
"""As many documents as LangChain's own retrievers give, and no passages, since a document's text is handed on whole."""


class Retriever(BaseRetriever):
    """A hit's text becomes a document's `page_content`, and its other fields the `metadata`."""

    model: Any
    search_kwargs: dict[str, Any]

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun, **options: Any
    ) -> list[Document]:
        return self._search(query, options)

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun, **options: Any
    ) -> list[Document]:
        return await run_in_executor(None, self._search, query, options)

    def _search(self, query: str, options: dict[str, Any]) -> list[Document]:
        if not self.model.labels.has_texts:
            raise JaxcaError("a retriever returns texts, but this model was trained with keep_texts=false.")
        (hits,) = self.model.search([query], **_USUAL_OPTIONS | self.search_kwargs | options)
        return [Document(hit.pop("text"), id=hit["id"], metadata=hit) for hit in hits]
