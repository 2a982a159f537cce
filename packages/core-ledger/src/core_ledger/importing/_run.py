"""The importer's entry point."""

import codecs
import io
import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import get_args
from zoneinfo import ZoneInfoNotFoundError

from core_ledger import InvalidInputError, Ledger

from ._model import DEFAULT_NAMESPACE, DateOrder, ImportOptions, Refusal
from ._summary import Account, ImportSummary
from .readers import Reader, all_readers, choose
from .readers._fields import CHOOSABLE
from .readers._times import zone_of
from .sources.document import Document
from .sources.files import READ_ERRORS, Found, PassedOver, Source, describe, find_sources, watched
from .sources.folders import choose_files
from .sync.file_import import FileImport
from .sync.notes import Notes
from .sync.target import Target

_Path = str | os.PathLike[str]


def import_files(
    ledger: Ledger | Callable[[], Ledger],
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
    A function in place of `ledger` is called once, when there is something to store.
    """
    options = options or ImportOptions()
    readers = all_readers()
    _check(options, readers)
    given = [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if "" in given:
        raise InvalidInputError("the path of a file to import is empty; name a file or a folder")
    if namespace == "":
        raise InvalidInputError("namespace must not be empty")
    account = Account(on_refusal)
    target = Target(ledger, namespace, options, account)
    notes = Notes(target, namespace or DEFAULT_NAMESPACE)
    layouts = [
        (layout, partial(_is_recognised, reader, options))
        for reader in readers
        if (declared := getattr(reader, "folder", None))
        for layout in (declared if isinstance(declared, tuple) else [declared])
    ]
    for path in given:
        if not callable(ledger) and ledger.is_own_file(path):
            account.refuse(Refusal(path, "", "is the ledger itself; name the files to import into it"))
            continue
        for each in find_sources(Path(path), partial(choose_files, layouts=layouts)):
            found = _relative(each, options.relative_to) if options.relative_to else each
            if isinstance(found, Refusal):
                account.refuse(found)
            elif isinstance(found, PassedOver):
                names = ", ".join(found.names[:3]) + (", ..." if len(found.names) > 3 else "")
                account.note(found.file, f"passed over {len(found.names)} other file(s): {names}")
            else:
                _import(watched(found, progress) if progress else found, readers, target, notes)
    notes.finish()
    return account.summary


def _relative(found: Found, folder: _Path) -> Found:
    def short(name: str) -> str:
        return name.removeprefix(f"{Path(folder)}{os.sep}")

    if not isinstance(found, Source):
        return replace(found, file=short(found.file))
    root, look_beside = Path(folder).resolve().as_posix(), found.beside

    def beside(name: str) -> Source | None:
        other = look_beside(name)
        return other if other and other.location.is_relative_to(root) else None

    location = PurePosixPath(str(found.location).removeprefix(f"{root}/"))
    return replace(found, name=short(found.name), location=location, beside=beside)


def _import(source: Source, readers: list[Reader], target: Target, notes: Notes) -> None:
    try:
        document = Document(source, target.options)
        reader = choose(readers, document)
    except READ_ERRORS as error:
        target.account.refuse(Refusal(source.name, "", describe(error)))
    else:
        FileImport(document, reader, target, notes).run()


def _is_recognised(reader: Reader, options: ImportOptions, source: Source) -> bool:
    try:
        return source.path.suffix == ".zip" or reader.recognises(Document(source, options))
    except READ_ERRORS:
        return False


def _check(options: ImportOptions, readers: list[Reader]) -> None:
    """Refuse options that cannot work before anything is stored."""
    for name, values, allowed in (
        ("format", [options.format], [reader.name for reader in readers]),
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
        zone_of(options)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InvalidInputError(f"unknown time zone {options.timezone!r}; try Europe/Lisbon") from None
