"""Import chat exports, agents' logs, message lists, tables and notes into a ledger."""

from ._model import Bad, ImportOptions, Message, Note, Refusal, Skipped, UnreadableError, each
from ._run import import_files
from ._summary import ImportSummary
from .readers import Reader
from .sources.document import Document
from .sources.folders import Folder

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
