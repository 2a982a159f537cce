"""Importing a file that is uploaded as a request's body, with its progress if the client wants that."""

import asyncio
import re
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from core_ledger import InvalidInputError, LedgerError, StorageError
from core_ledger._base.events import check_flag, check_text
from core_ledger._protocol.errors import to_fields
from core_ledger._protocol.records import to_json
from core_ledger._protocol.routes import NAMESPACE, Route
from core_ledger.server._caller import Caller
from core_ledger.server._endpoint import Operation
from core_ledger.server._http import JSON_LINES, answer

_REPORT_SECONDS = 0.2


def _arguments(
    caller: Caller,
    namespace: str,
    filename: str = "upload",
    *,
    dry_run: bool = False,
    format: str | None = None,
    encoding: str | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    timezone: str | None = None,
    session: str | None = None,
    fields: dict[str, Any] | None = None,
    restore_forgotten: bool = False,
) -> dict[str, Any]:
    """Import the file in the body, as `core-ledger import` does, and give the summary.

    Everything goes to this namespace, whatever the file says. With `Accept: application/x-ndjson`, lines of
    `{"done": BYTES, "total": BYTES}` come first, and the last is the summary or an error.
    """
    texts = {"format": format, "encoding": encoding, "timezone": timezone, "session": session}
    flags = {"dry_run": dry_run, "restore_forgotten": restore_forgotten}
    if not isinstance(fields, dict | None):
        raise InvalidInputError('fields must be a JSON object, such as {"text": "Body"}')
    return {
        "date_order": date_order,
        "fields": {role: check_text(column, "a column") for role, column in (fields or {}).items()},
        **{name: check_text(text, name) for name, text in texts.items() if text is not None},
        **{name: check_flag(flag, name) for name, flag in flags.items()},
    }


OPERATION = Operation(Route("import", "POST", NAMESPACE + "/import", writes=True), _arguments)


async def upload(request: Request) -> Response:
    caller: Caller = request.scope["caller"]
    namespace = OPERATION.admit(request)["namespace"]
    given = OPERATION.arguments(request, b"")
    options = _arguments(caller, namespace, **given)
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise InvalidInputError("send the file itself as the body, not a form: curl --data-binary @FILE")
    with ExitStack() as cleanup:
        folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="core-ledger-upload-"))
        file = Path(folder, _safe_name(check_text(given.get("filename", "upload"), "filename")))
        await _receive(request, file)
        job = _Import(caller, namespace, file, options, cleanup.pop_all().close)
    running = asyncio.ensure_future(caller.server.wait_for(job.run))
    if JSON_LINES in request.headers.get("accept", ""):
        return StreamingResponse(_reports(job, running), media_type=JSON_LINES)
    return answer(await running)


async def _receive(request: Request, file: Path) -> None:
    try:
        with file.open("wb") as stream:
            async for block in request.stream():
                await asyncio.to_thread(stream.write, block)
    except OSError as error:
        raise StorageError(f"the server cannot keep the upload ({error.strerror}); free some space") from None


def _safe_name(name: str) -> str:
    """Readers go by a file's name, so it is kept, less any folders and what a file system refuses."""
    last = re.split(r"[/\\]", name)[-1]
    return (
        re.sub(r'[\0-\x1f<>:"|?*]', "_", last).encode()[-200:].decode(errors="ignore").strip(". ") or "upload"
    )


class _Import:
    """It goes on if the client leaves, and stops if the token is revoked or the server is stopping."""

    def __init__(
        self, caller: Caller, namespace: str, file: Path, options: dict[str, Any], remove: Callable[[], None]
    ) -> None:
        self._caller, self._namespace, self._file = caller, namespace, file
        self._options, self._remove = options, remove
        self.progress = {"done": 0, "total": file.stat().st_size}

    def run(self) -> dict[str, Any]:
        from core_ledger.importing import (  # It is slow to import, and rarely used.
            ImportOptions,
            import_files,
        )

        try:
            self._caller.may_go_on()
            options = ImportOptions(**self._options, relative_to=self._file.parent)
            ledger = self._caller.ledger
            return import_files(
                ledger, self._file, self._namespace, options, progress=self._note
            ).to_mapping()
        finally:
            self._remove()

    def _note(self, name: str, done: int, total: int) -> None:
        self._caller.may_go_on()
        self.progress = {"done": done, "total": total}


async def _reports(job: _Import, running: "asyncio.Future[dict[str, Any]]") -> AsyncIterator[bytes]:
    while not running.done():
        yield to_json(job.progress) + b"\n"
        await asyncio.wait([running], timeout=_REPORT_SECONDS)
    try:
        yield to_json(running.result()) + b"\n"
    except LedgerError as error:
        yield to_json(to_fields(error)) + b"\n"
