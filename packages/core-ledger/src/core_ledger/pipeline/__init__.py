"""Recall as a row of small stages that can be switched off, swapped or added to."""

from core_ledger._passages import embedded_text, passages
from core_ledger._reasoning import Entities, Graph, JudgeSupport, ReadTime, Reinforcement, Validity
from core_ledger._when import mentioned_periods, read_query
from core_ledger._words import terms, words
from core_ledger.pipeline._fusion import Fusion
from core_ledger.pipeline._packing import Packing
from core_ledger.pipeline._pipeline import Pipeline, Stage
from core_ledger.pipeline._rerank import Rerank
from core_ledger.pipeline._state import Candidate, RecallState, Request

__all__ = [
    "Candidate",
    "Entities",
    "Fusion",
    "Graph",
    "JudgeSupport",
    "Packing",
    "Pipeline",
    "ReadTime",
    "RecallState",
    "Reinforcement",
    "Request",
    "Rerank",
    "Stage",
    "Validity",
    "embedded_text",
    "mentioned_periods",
    "passages",
    "read_query",
    "terms",
    "words",
]
