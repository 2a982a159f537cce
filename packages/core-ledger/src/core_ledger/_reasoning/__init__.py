"""The recall stages that use time, entities and claims."""

from core_ledger._reasoning.stages import Entities, Graph, ReadTime, Reinforcement
from core_ledger._reasoning.support import JudgeSupport, Shortcut
from core_ledger._reasoning.validity import Validity

__all__ = ["Entities", "Graph", "JudgeSupport", "ReadTime", "Reinforcement", "Shortcut", "Validity"]
