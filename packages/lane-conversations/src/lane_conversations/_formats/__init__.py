"""Turns a file's records into conversations, telling the format of each from its keys."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from lane_conversations._formats import custom, locomo, longmemeval, memoryagentbench
from lane_conversations._model import Conversation, DataError
from lane_conversations._records import Record, read_records

_Parser = Callable[[dict[str, Any], int], Conversation]

_PARSER_BY_KEY: dict[str, _Parser] = {
    "qa": locomo.parse,
    "haystack_sessions": longmemeval.parse,
    "turns": custom.parse,
    "messages": custom.parse,
    "context": memoryagentbench.parse,
}


def load(path: str | os.PathLike[str]) -> Iterator[Conversation]:
    """Stream the conversations of a LoCoMo, LongMemEval, MemoryAgentBench or JSON Lines file.

    Raises `DataError`, naming the file and the record, when it comes to one that it cannot read.
    """
    number = 0
    try:
        for number, (place, record) in enumerate(_unwrapped(read_records(Path(path))), 1):
            yield _parse(record, number, place)
        if not number:
            raise DataError("it holds no conversations")
    except DataError as error:
        raise DataError(f"{os.fspath(path)}: {error}") from error


def _unwrapped(records: Iterator[Record]) -> Iterator[Record]:
    """Exports often put the list of conversations under one key, as in {"data": [...]}."""
    for place, record in records:
        values = record.values() if isinstance(record, dict) and not _parser(record) else ()
        lists = [value for value in values if isinstance(value, list) and value and _parser(value[0])]
        if len(lists) == 1:
            yield from ((f"{place}, item {number}", item) for number, item in enumerate(lists[0], 1))
        else:
            yield place, record


def _parser(record: object) -> _Parser | None:
    keys = record if isinstance(record, dict) else ()
    return next((parser for key, parser in _PARSER_BY_KEY.items() if key in keys), None)


def _parse(record: object, number: int, place: str) -> Conversation:
    if not isinstance(record, dict):
        raise DataError(f"{place} is a JSON {type(record).__name__}; each conversation must be an object")
    if (parser := _parser(record)) is None:
        raise DataError(
            f"{place} is not LoCoMo, LongMemEval or MemoryAgentBench (its keys are {list(record)[:8]}); "
            'a conversation of your own is one object with "turns" and "questions"'
        )
    try:
        return parser(record, number)
    except ValidationError as error:
        first = error.errors()[0]
        field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in first["loc"])
        message = first["msg"].removeprefix("Value error, ")
        raise DataError(f"{place}: {field.lstrip('.')}: {message}") from error
    except DataError as error:
        raise DataError(f"{place}: {error}") from error
