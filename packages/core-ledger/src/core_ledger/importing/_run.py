"""The importer's entry point."""

from __future__ import annotations

import codecs
import io
import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import UTC, tzinfo
from pathlib import Path
from typing import IO, Any, get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from core_ledger._base.errors import InvalidInputError
from core_ledger._base.events import check_name
from core_ledger._ledger import Ledger

from ._decoding import decode
from ._fields import CHOOSABLE
from ._file_import import FileImport
from ._model import DateOrder, Format, ImportOptions, Refusal, UnreadableError
from ._sources import READ_ERRORS, PassedOver, Source, describe, find_sources
from ._summary import Account, ImportSummary

_Path = str | os.PathLike[str]


def import_files(
    ledger: Ledger,
    paths: _Path | Iterable[_Path],
    namespace: str | None = None,
    options: ImportOptions | None = None,
    *,
    progress: Callable[[str, int, int], None] | None = None,
    on_refusal: Callable[[Refusal], None] | None = None,
) -> ImportSummary:
    """Store the messages in files, folders and archives; "-" is standard input.

    A bad record or file is counted in the summary and costs nothing else. Events are committed in batches,
    so after an interruption the same call goes on where it stopped. With no `namespace`, each record goes
    to the one that it names, or else to "default". `progress` gets a file's name, bytes read and size.
    """
    options = options or ImportOptions()
    zone = _check(options)
    if namespace is not None:
        check_name(namespace, "namespace")
    account = Account(on_refusal)
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        if ledger._database.is_own_file(Path(path)):
            account.refuse(
                Refusal(os.fspath(path), "", "is the ledger itself; name the files to import into it")
            )
            continue
        for found in find_sources(Path(path)):
            if isinstance(found, Refusal):
                account.refuse(found)
            elif isinstance(found, PassedOver):
                names = ", ".join(found.names[:3]) + (", ..." if len(found.names) > 3 else "")
                account.note(found.container, f"passed over {len(found.names)} other file(s): {names}")
            else:
                try:
                    text = decode(found, options.encoding)
                except (UnreadableError, *READ_ERRORS) as error:
                    reason = str(error) if isinstance(error, UnreadableError) else describe(error)
                    account.refuse(Refusal(found.name, "", reason))
                    continue
                if progress:
                    text = replace(text, source=_watched(found, progress))
                FileImport(ledger, text, namespace, options, zone, account).run()
    return account.summary


def _check(options: ImportOptions) -> tzinfo:
    """Refuse options that cannot work before anything is stored, and return the time zone."""
    for name, values, allowed in (
        ("format", [options.format], get_args(Format)),
        ("date order", [options.date_order], get_args(DateOrder)),
        ("field", list(options.fields), CHOOSABLE),
    ):
        for value in values:
            if value is not None and value not in allowed:
                raise InvalidInputError(f"unknown {name} {value!r}; choose from {', '.join(allowed)}")
    try:
        io.TextIOWrapper(io.BytesIO(), codecs.lookup(options.encoding or "utf-8").name)
    except LookupError:
        raise InvalidInputError(f"unknown encoding {options.encoding!r}; try utf-8 or cp1252") from None
    try:
        return ZoneInfo(options.timezone) if options.timezone else UTC
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InvalidInputError(
            f"unknown time zone {options.timezone!r}; name it like Europe/Lisbon"
        ) from None


def _watched(source: Source, progress: Callable[[str, int, int], None]) -> Source:
    def open_() -> IO[bytes]:
        reporting = _Reporting(source.open(), lambda done: progress(source.name, done, source.size))
        return io.BufferedReader(reporting, 2**16)

    return replace(source, open=open_)


class _Reporting(io.RawIOBase):
    def __init__(self, stream: IO[bytes], report: Callable[[int], None]) -> None:
        self._stream = stream
        self._report = report
        self._done = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(len(buffer))
        buffer[: len(data)] = data
        self._done += len(data)
        self._report(self._done)
        return len(data)

    def close(self) -> None:
        super().close()
        self._stream.close()
