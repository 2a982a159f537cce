"""The bounds that both kinds of model keep."""

import math
import re

from core_ledger._base.errors import InvalidInputError

DEFAULT_TIMEOUT = 300.0
"""Seconds for one call. A local model can take minutes over a long prompt."""

# Servers have no common code for a prompt that is too long, so their words are matched.
TOO_LONG = re.compile(
    r"context[ _](?:length|size|window)|maximum (?:model|prompt) length|model token limit|input token count"
    r"|(?:prompt|input|messages?|request)(?: is| are)? too (?:long|large)|string_above_max_length"
    r"|reduce the length",
    re.IGNORECASE,
)


def checked_timeout(timeout: float) -> float:
    if not isinstance(timeout, int | float) or not 0 < timeout < math.inf:
        raise InvalidInputError(f"timeout must be a number of seconds above 0, not {timeout!r}")
    return timeout
