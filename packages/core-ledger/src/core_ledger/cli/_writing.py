"""Commands that add or remove events."""

import sys
from typing import TYPE_CHECKING

import click

from core_ledger import Claim, InvalidInputError, Ledger
from core_ledger.cli import _options as options
from core_ledger.cli._creating import LedgerOnDemand
from core_ledger.cli._terminal import counted, one_line, progress_bar, say, say_json, warn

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


@click.command()
@options.database
@click.argument("text")
@options.namespace
@click.option("--speaker", metavar="NAME", help="Who said it.")
@click.option("--session", metavar="NAME", help="The conversation that it belongs to.")
@click.option("--source-id", metavar="ID", help="Its id; repeating one with the same content adds nothing.")
@click.option("--occurred-at", "--at", metavar="TIME", help="When it was said, in ISO 8601.  [default: now]")
@click.option("--metadata", multiple=True, metavar="KEY=VALUE", help="A field of your own.")
@click.option(
    "--claim", nargs=3, multiple=True, metavar="SUBJECT PREDICATE VALUE", help="A fact that it states."
)
@options.embedder
def remember(
    database: str,
    text: str,
    namespace: str,
    speaker: str | None,
    session: str | None,
    source_id: str | None,
    occurred_at: str | None,
    metadata: tuple[str, ...],
    claim: tuple[tuple[str, str, str], ...],
    embedder: str | None,
) -> None:
    """Store one event and print its source id.

    A TEXT of - is read from standard input.
    """
    text = _read_standard_input() if text == "-" else text
    if not text.strip():
        raise InvalidInputError("there is no text to remember")
    fields = options.metadata(metadata)
    with LedgerOnDemand.at(database, embedder) as ledger:
        stored = ledger.remember(
            namespace,
            text,
            speaker=speaker,
            session=session,
            source_id=source_id,
            occurred_at=occurred_at,
            metadata=fields,
            claims=[Claim(*parts) for parts in claim] or None,
        )
    say(one_line(stored))


def _read_standard_input() -> str:
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InvalidInputError(
            f"standard input is not UTF-8 at byte {error.start}; convert it first"
        ) from None


@click.command()
@options.database
@click.argument("ids", metavar="[SOURCE_ID]...", nargs=-1)
@options.namespace
@click.option("--source-id", multiple=True, metavar="ID", help="The same as giving it as an argument.")
@click.option("--session", metavar="NAME", help="Forget a whole session.")
@click.option("--everything", is_flag=True, help="Forget the whole namespace.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask on a terminal before forgetting everything.")
def forget(
    database: str,
    ids: tuple[str, ...],
    namespace: str,
    source_id: tuple[str, ...],
    session: str | None,
    everything: bool,
    yes: bool,
) -> None:
    """Remove events, and every trace of them in the file."""
    wanted = list(dict.fromkeys(ids + source_id))
    if [bool(wanted), session is not None, everything].count(True) != 1:
        raise click.UsageError(
            "say what to forget with source ids, --session or --everything: one of the three"
        )
    with options.open_ledger(database) as ledger:
        if everything and not yes and sys.stdin.isatty():
            _confirm(ledger, namespace)
        removed = ledger.forget(namespace, source_id=wanted or None, session=session, everything=everything)
        say(f"forgot {counted(removed, 'event')}")
        if removed < max(1, len(wanted)):
            warn(f"{counted(len(wanted) - removed, 'id')} matched nothing." if wanted else "Nothing matched.")
            sys.exit(1)


def _confirm(ledger: Ledger, namespace: str) -> None:
    events = counted(ledger.stats(namespace).events, "event")
    click.confirm(f"Forget all of namespace {namespace!r} ({events}) for good?", abort=True, err=True)


COMMANDS = [import_, remember, forget]
