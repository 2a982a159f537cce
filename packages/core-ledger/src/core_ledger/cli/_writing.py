"""Commands that add or remove events."""

import sys

import click

from core_ledger import Claim, InvalidInputError, Ledger
from core_ledger.cli import _options as options
from core_ledger.cli._creating import LedgerOnDemand
from core_ledger.cli._terminal import counted, one_line, say, warn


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


COMMANDS = [remember, forget]
