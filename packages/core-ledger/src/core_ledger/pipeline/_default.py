"""The stages that a ledger runs unless told otherwise."""

from core_ledger._reasoning import Entities, Graph, JudgeSupport, ReadTime, Shortcut, Validity
from core_ledger._search.dates import Dates
from core_ledger._search.dense import DenseSearch
from core_ledger._search.diversity import Diversity
from core_ledger._search.lexical import Lexical
from core_ledger._search.links import Links
from core_ledger._search.names import Names
from core_ledger._search.neighbours import Neighbours
from core_ledger._search.sessions import Sessions
from core_ledger._search.style import Style
from core_ledger._search.subjects import Subjects
from core_ledger._search.updates import Updates
from core_ledger._search.word_match import WordMatch
from core_ledger.pipeline._fusion import Fusion
from core_ledger.pipeline._packing import Packing
from core_ledger.pipeline._pipeline import Stage


def default_stages() -> list[Stage]:
    return [
        ReadTime(),
        Entities(),
        Graph(),
        Shortcut(),
        Names(),
        Lexical(),
        Subjects(),
        Dates(),
        DenseSearch(),
        WordMatch(),
        Neighbours(),
        Sessions(),
        Style(),
        Fusion(),
        Links(),
        Updates(),
        Diversity(),
        JudgeSupport(),
        Validity(),
        Packing(),
    ]
