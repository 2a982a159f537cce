"""Putting several capsules before a model, so that no excerpt stands twice and no mark does."""

import re
from collections.abc import Callable, Iterator

from core_ledger import Capsule, CapsuleItem

# Stored text that looks like a header or a mark is escaped, so each of these lines is the capsule's own.
_BLOCK = re.compile(r"^(?=# (?:\d{4}|undated)|\[\d+[ \]])", re.MULTILINE)
_MARK = re.compile(r"\[(\d+)")


def covers(item: CapsuleItem, other: CapsuleItem) -> bool:
    return (
        item.source_id == other.source_id and item.span[0] <= other.span[0] and other.span[1] <= item.span[1]
    )


def thinned(capsule: Capsule, is_known: Callable[[CapsuleItem], bool], marks: Iterator[int]) -> str:
    """The capsule's text without the known excerpts, and with the next `marks` for the others."""
    wanted = {item.mark for item in capsule.items if not is_known(item)}
    text = header = ""
    for block in _BLOCK.split(capsule.text):
        if not (mark := _MARK.match(block)):
            header = block
        elif int(mark[1]) in wanted:
            text += f"{header}[{next(marks)}{block[mark.end() :]}"
            header = ""
    return text.rstrip("\n")
