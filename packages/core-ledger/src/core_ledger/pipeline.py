"""Recall as a row of small stages that can be switched off, swapped or added to."""

from typing import Self

from core_ledger._index.vectors import closest_words
from core_ledger._recall import pipeline
from core_ledger._recall.pipeline import Stage
from core_ledger._recall.question import Question
from core_ledger._recall.request import Request
from core_ledger._recall.state import Candidate, Product, RecallState
from core_ledger._stages.dates import Dates
from core_ledger._stages.dense import DenseSearch
from core_ledger._stages.diversity import Diversity
from core_ledger._stages.entities import Entities
from core_ledger._stages.facts import Facts
from core_ledger._stages.fusion import Fusion, RankFusion
from core_ledger._stages.lexical import Lexical
from core_ledger._stages.links import Links
from core_ledger._stages.names import Names
from core_ledger._stages.neighbours import Neighbours
from core_ledger._stages.packing import Packing, PlainPacking
from core_ledger._stages.reinforcement import Reinforcement
from core_ledger._stages.rerank import Rerank
from core_ledger._stages.sessions import Sessions
from core_ledger._stages.shortcut import Shortcut
from core_ledger._stages.style import Style
from core_ledger._stages.successors import Successors
from core_ledger._stages.support import JudgeSupport
from core_ledger._stages.updates import Updates
from core_ledger._stages.validity import Validity
from core_ledger._stages.word_match import WordMatch
from core_ledger._text.analysis import traits_of
from core_ledger._text.dates import mentioned_periods
from core_ledger._text.foreign_dates import with_english_dates
from core_ledger._text.languages import script_languages
from core_ledger._text.passages import embedded_text, passages, sentences
from core_ledger._text.related import related_terms
from core_ledger._text.repeats import Traces
from core_ledger._text.traits import Trait
from core_ledger._text.when import read_query
from core_ledger._text.words import terms, words

__all__ = [
    "Candidate",
    "Dates",
    "DenseSearch",
    "Diversity",
    "Entities",
    "Facts",
    "Fusion",
    "JudgeSupport",
    "Lexical",
    "Links",
    "Names",
    "Neighbours",
    "Packing",
    "Pipeline",
    "PlainPacking",
    "Product",
    "Question",
    "RankFusion",
    "RecallState",
    "Reinforcement",
    "Request",
    "Rerank",
    "Sessions",
    "Shortcut",
    "Stage",
    "Style",
    "Successors",
    "Traces",
    "Trait",
    "Updates",
    "Validity",
    "WordMatch",
    "closest_words",
    "embedded_text",
    "mentioned_periods",
    "passages",
    "read_query",
    "related_terms",
    "script_languages",
    "sentences",
    "terms",
    "traits_of",
    "with_english_dates",
    "words",
]


class Pipeline(pipeline.Pipeline):
    """Stages that run in order. Every edit returns a new pipeline, or refuses one that lacks something."""

    @classmethod
    def default(cls) -> Self:
        find: list[Stage] = [Entities(), Names(), Lexical(), Dates(), DenseSearch(), WordMatch()]
        follow: list[Stage] = [Links(), Neighbours(), Sessions(), Successors(), Style()]
        judge: list[Stage] = [Shortcut(), Updates(), Diversity(), JudgeSupport(), Validity()]
        return cls([*find, *follow, Fusion(), Facts(), *judge, Packing()])
