"""The `import` command."""

import sys
from contextlib import ExitStack, closing, suppress
from functools import cache
from typing import TYPE_CHECKING

import apsw
import click

from core_ledger import InvalidInputError, remote
from core_ledger._store.schema import is_current
from core_ledger.cli import _options as options
from core_ledger.cli._creating import is_new
from core_ledger.cli._terminal import counted, one_line, progress_bar, say, say_json, warn

if TYPE_CHECKING:
    from core_ledger.importing import ImportSummary
    from core_ledger.importing._model import DateOrder


@click.command("import")
@options.database
@click.argument("files", metavar="FILE...", nargs=-1, required=True, callback=options.matching_files)
@options.any_namespace("Store everything here, and not where each record says or in 'default'.")
@click.option(
    "--format", "format_", metavar="NAME", help="Skip detection: json, csv, text, whatsapp and so on."
)
@click.option("--encoding", metavar="NAME", help="Skip detection: cp1251, for example.")
@click.option("--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="How to read 01/02/03.")
@click.option("--timezone", metavar="ZONE", help="The zone of times that carry none.  [default: UTC]")
@click.option("--session", metavar="NAME", help="The session of records that name none.")
@click.option(
    "--field",
    multiple=True,
    metavar="PART=NAME",
    help="The column or key for text, speaker, session, time, id or namespace.",
)
@click.option("--restore-forgotten", is_flag=True, help="Store again what was forgotten.")
@click.option("--dry-run", is_flag=True, help="Show what would be stored, and write nothing.")
@options.embedder
@options.as_json
def import_(
    database: str,
    files: tuple[str, ...],
    namespace: str | None,
    format_: str | None,
    encoding: str | None,
    date_order: "DateOrder | None",
    timezone: str | None,
    session: str | None,
    field: tuple[str, ...],
    restore_forgotten: bool,
    dry_run: bool,
    embedder: str | None,
    as_json: bool,
) -> None:
    """Store chat exports, agents' logs, message lists, tables and notes.

    FILE may be a folder, a zip or gzip file, or - for standard input. Running it again adds only what is new.
    """
    from core_ledger.importing import ImportOptions, import_files
    from core_ledger.importing._summary import FORGOTTEN

    chosen = ImportOptions(
        format=format_,
        encoding=encoding,
        date_order=date_order,
        timezone=timezone,
        session=session,
        fields=options.pairs(field, "--field"),
        restore_forgotten=restore_forgotten,
        dry_run=dry_run,
    )
    if not database:
        raise InvalidInputError("the path of the ledger is empty; name a file, such as memory.db")
    if dry_run and _needs_upgrading(database):
        warn("Note: opening the ledger would upgrade its file, so the counts are for an empty one")
        database = ":memory:"
    model = options.load_embedder(embedder)
    path = ":memory:" if dry_run and is_new(database) else database
    with ExitStack() as stack, progress_bar() as progress:
        # A new file is made when there is something to store, so that a refused import leaves none.
        opened = cache(lambda: stack.enter_context(remote.open_ledger(path, model)))
        summary = import_files(
            opened if is_new(path) else opened(),
            files,
            namespace,
            chosen,
            progress=progress,
            on_refusal=lambda refusal: warn(f"Refused {refusal}"),
        )
        if not summary.refused:
            opened()  # An empty export still gives a ledger that the next command can open.
    for note in summary.notes:
        warn(f"Note: {note}")
    if FORGOTTEN in summary.skipped_by_reason:
        warn("Note: forgotten events were left out; --restore-forgotten stores them again")
    if as_json:
        say_json(summary.to_mapping())
    elif dry_run:
        _show_plan(summary)
    else:
        say(str(summary))
    if summary.refused:
        sys.exit(1)


def _needs_upgrading(path: str) -> bool:
    with suppress(apsw.Error), closing(apsw.Connection(path, flags=apsw.SQLITE_OPEN_READWRITE)) as db:
        return not is_current(db, path)
    return False


def _show_plan(summary: "ImportSummary") -> None:
    formats = ", ".join(f"{name} ({counted(files, 'file')})" for name, files in summary.formats.items())
    say(f"format: {formats or 'none'}")
    say(f"dates: {summary.first_day} to {summary.last_day}" if summary.first_day else "dates: none")
    for event in summary.preview:
        speaker = f"{event['speaker']}: " if event["speaker"] else ""
        say(
            one_line(f"  {event['time'] or 'undated'}  [{event['session'] or '-'}]  {speaker}{event['text']}")
        )
    say(f"dry run, nothing written; it would have {summary}")
