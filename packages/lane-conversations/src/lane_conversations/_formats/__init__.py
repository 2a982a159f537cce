"""Turns a file's records into conversations, telling the format of each from its keys."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from lane_conversations._formats import custom, locomo, longmemeval, memoryagentbench
from lane_conversations._model import Conversation, DataError
from lane_conversations._records import read_records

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
        for number, (place, record) in enumerate(read_records(Path(path)), 1):
            yield _parse(record, number, place)
        if not number:
            raise DataError("it holds no conversations")
    except DataError as error:
        raise DataError(f"{os.fspath(path)}: {error}") from error


def _parse(record: object, number: int, place: str) -> Conversation:
    if not isinstance(record, dict):
        raise DataError(f"{place} is a JSON {type(record).__name__}; each conversation must be an object")
    parser = next((parser for key, parser in _PARSER_BY_KEY.items() if key in record), None)
    if parser is None:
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
