"""Answers that may be too long to hold in memory: a whole list, and an export."""

import io
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack
from functools import partial
from typing import IO, Any

from starlette.responses import Response, StreamingResponse

from core_ledger import Event, LedgerError
from core_ledger._protocol.errors import to_fields
from core_ledger._protocol.records import to_json
from core_ledger._protocol.routes import EVENT_COUNT_HEADER
from core_ledger.server._caller import Caller
from core_ledger.server._http import JSON_LINES

_BLOCK_BYTES = 1 << 17


def stream_events(caller: Caller, namespace: str, **filters: Any) -> Response:
    """Every event that passes the filters, as they stood at the start, one a line.

    If the list fails part of the way, its last line is the error.
    """
    events = caller.ledger.events(namespace, **filters)
    first = _block(events)
    if len(first) < _BLOCK_BYTES:
        return Response(first, media_type=JSON_LINES)

    async def blocks() -> AsyncIterator[bytes]:
        block = first
        try:
            while block:
                yield block
                caller.require_unrevoked()
                block = await caller.server.read(partial(_block, events))
        except LedgerError as error:
            yield to_json(to_fields(error)) + b"\n"

    return StreamingResponse(blocks(), media_type=JSON_LINES)


def _block(events: Iterator[Event]) -> bytes:
    block = bytearray()
    while len(block) < _BLOCK_BYTES and (event := next(events, None)):
        block += to_json(event) + b"\n"
    return bytes(block)


def export(caller: Caller, namespace: str | None = None) -> Response:
    """One namespace, or all that the token reaches, as JSON Lines that import again with nothing lost."""
    is_one_call = namespace is not None or caller.grant.reaches_all
    # It goes through a nameless file, since a read held open for a slow client would hold up `forget`.
    with ExitStack() as cleanup:
        file = cleanup.enter_context(tempfile.TemporaryFile())
        text = io.TextIOWrapper(file, "utf-8", newline="\n")
        names = [namespace] if is_one_call else [*caller.namespaces()]
        events = sum(caller.ledger.export(text, name) for name in names)
        size = text.detach().tell()
        cleanup.pop_all()
    headers = {
        "Content-Length": str(size),
        "Content-Disposition": 'attachment; filename="memory.jsonl"',
        EVENT_COUNT_HEADER: str(events),
    }
    return StreamingResponse(_read_back(file), headers=headers, media_type=JSON_LINES)


def _read_back(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(partial(file.read, 8 * _BLOCK_BYTES), b"")
