"""Recall as a row of small stages that can be switched off, swapped or added to."""

from core_ledger._index.vectors.signs import closest_words
from core_ledger._reasoning import Entities, Graph, JudgeSupport, ReadTime, Reinforcement, Shortcut, Validity
from core_ledger._search.dates import Dates
from core_ledger._search.dense import DenseSearch
from core_ledger._search.diversity import Diversity
from core_ledger._search.lexical import Lexical
from core_ledger._search.links import Links
from core_ledger._search.names import Names
from core_ledger._search.neighbours import Neighbours
from core_ledger._search.related import related_terms
from core_ledger._search.sessions import Sessions
from core_ledger._search.style import Style
from core_ledger._search.subjects import Subjects
from core_ledger._search.updates import Updates
from core_ledger._search.word_match import WordMatch
from core_ledger._text.passages import embedded_text, passages, sentences
from core_ledger._text.words import terms, words
from core_ledger._when import mentioned_periods, read_query
from core_ledger.pipeline._fusion import Fusion, RankFusion
from core_ledger.pipeline._packing import Packing, PlainPacking
from core_ledger.pipeline._pipeline import Pipeline, Stage
from core_ledger.pipeline._rerank import Rerank
from core_ledger.pipeline._state import Candidate, RecallState, Request

__all__ = [
    "Candidate",
    "Dates",
    "DenseSearch",
    "Diversity",
    "Entities",
    "Fusion",
    "Graph",
    "JudgeSupport",
    "Lexical",
    "Links",
    "Names",
    "Neighbours",
    "Packing",
    "Pipeline",
    "PlainPacking",
    "RankFusion",
    "ReadTime",
    "RecallState",
    "Reinforcement",
    "Request",
    "Rerank",
    "Sessions",
    "Shortcut",
    "Stage",
    "Style",
    "Subjects",
    "Updates",
    "Validity",
    "WordMatch",
    "closest_words",
    "embedded_text",
    "mentioned_periods",
    "passages",
    "read_query",
    "related_terms",
    "sentences",
    "terms",
    "words",
]
