"""Import chat exports, agents' logs, message lists, tables and notes into a ledger."""

from ._document import Document
from ._folders import Folder
from ._model import Bad, ImportOptions, Message, Note, Refusal, Skipped, UnreadableError, each
from ._run import import_files
from ._summary import ImportSummary
from .readers import Reader

__all__ = [
    "Bad",
    "Document",
    "Folder",
    "ImportOptions",
    "ImportSummary",
    "Message",
    "Note",
    "Reader",
    "Refusal",
    "Skipped",
    "UnreadableError",
    "each",
    "import_files",
]
