"""Readers for corpora, pairs, queries, judgements and logs. A format's library is imported when it is first met."""

from jaxca.data.read.copying import copy_rows
from jaxca.data.read.corpus import input_shards, iter_documents, list_inputs, read_documents, remembered
from jaxca.data.read.documents import Documents, check_ids
from jaxca.data.read.judgements import read_judgements
from jaxca.data.read.logs import Log, read_log
from jaxca.data.read.pairs import Pairs, read_pairs
from jaxca.data.read.queries import read_queries
from jaxca.data.read.shards import InputShard, ListedInput

__all__ = [
    "Documents",
    "InputShard",
    "ListedInput",
    "Log",
    "Pairs",
    "check_ids",
    "copy_rows",
    "input_shards",
    "iter_documents",
    "list_inputs",
    "read_documents",
    "read_judgements",
    "read_log",
    "read_pairs",
    "read_queries",
    "remembered",
]
