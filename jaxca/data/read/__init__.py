"""One reader behind corpora, pairs and logs. A format's library is imported when that format is first met."""

from jaxca.data.read.corpus import iter_documents, read_documents
from jaxca.data.read.documents import Documents, check_ids
from jaxca.data.read.logs import Log, read_log
from jaxca.data.read.pairs import Pairs, read_pairs

__all__ = ["Documents", "Log", "Pairs", "check_ids", "iter_documents", "read_documents", "read_log", "read_pairs"]
