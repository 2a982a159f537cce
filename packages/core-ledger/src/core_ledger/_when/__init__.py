"""Times as people write them, in questions and in turns."""

from core_ledger._text.calendar import Period
from core_ledger._text.dates import mentioned_periods
from core_ledger._when.query import Reading, read_query

__all__ = ["Period", "Reading", "mentioned_periods", "read_query"]
