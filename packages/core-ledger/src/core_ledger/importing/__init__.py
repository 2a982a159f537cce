"""Import chat exports, message lists, tables and notes into a ledger."""

from ._model import ImportOptions, Refusal
from ._run import import_files
from ._summary import ImportSummary

__all__ = ["ImportOptions", "ImportSummary", "Refusal", "import_files"]
