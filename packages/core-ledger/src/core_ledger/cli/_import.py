"""The `import` command."""

import sys
from typing import TYPE_CHECKING

import click

from core_ledger.cli import _options as options
from core_ledger.cli._creating import LedgerOnDemand
from core_ledger.cli._terminal import progress_bar, say, say_json, warn

if TYPE_CHECKING:
    from core_ledger.importing._model import DateOrder, Format


@click.command("import")
@options.database
@click.argument(
    "files", metavar="FILE...", nargs=-1, required=True, type=click.Path(exists=True, allow_dash=True)
)
@options.any_namespace("Store everything here, and not where each record says or in 'default'.")
@click.option("--format", "format_", type=click.Choice(["json", "csv", "text"]), help="Skip detection.")
@click.option("--encoding", metavar="NAME", help="For a file that is not Unicode, such as cp1251.")
@click.option("--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="How to read 01/02/03.")
@click.option("--timezone", metavar="ZONE", help="The zone of times that carry none.  [default: UTC]")
@click.option("--session", metavar="NAME", help="The session of records that name none.")
@click.option(
    "--field",
    multiple=True,
    metavar="PART=NAME",
    help="The column or key for text, speaker, session, time or id.",
)
@options.embedder
@options.as_json
def import_(
    database: str,
    files: tuple[str, ...],
    namespace: str | None,
    format_: "Format | None",
    encoding: str | None,
    date_order: "DateOrder | None",
    timezone: str | None,
    session: str | None,
    field: tuple[str, ...],
    embedder: str | None,
    as_json: bool,
) -> None:
    """Store chat exports, message lists, tables and notes.

    FILE may be a folder, a zip or gzip file, or - for standard input. Running it again adds only what is new.
    """
    from core_ledger.importing import ImportOptions, import_files

    chosen = ImportOptions(
        format=format_,
        encoding=encoding,
        date_order=date_order,
        timezone=timezone,
        session=session,
        fields=options.pairs(field, "--field"),
    )
    with LedgerOnDemand.at(database, embedder) as ledger, progress_bar() as progress:
        summary = import_files(
            ledger, files, namespace, chosen, progress=progress, on_refusal=lambda r: warn(f"Refused {r}")
        )
        if not summary.refused:
            ledger.create()  # An empty export still gives a ledger that the next command can open.
    for note in summary.notes:
        warn(f"Note: {note}")
    if as_json:
        say_json(summary.to_mapping())
    else:
        say(str(summary))
    if summary.refused:
        sys.exit(1)
