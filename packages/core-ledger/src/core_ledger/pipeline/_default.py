"""The stages that a ledger runs unless told otherwise."""

from core_ledger._reasoning import Entities, Graph, JudgeSupport, ReadTime, Validity
from core_ledger.pipeline._fusion import Fusion
from core_ledger.pipeline._lexical import Lexical
from core_ledger.pipeline._packing import Packing
from core_ledger.pipeline._pipeline import Stage


def default_stages() -> list[Stage]:
    return [
        ReadTime(),
        Entities(),
        Graph(),
        Lexical(),
        Fusion(),
        Validity(),
        JudgeSupport(),
        Packing(),
    ]
