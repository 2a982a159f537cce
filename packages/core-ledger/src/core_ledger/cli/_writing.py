"""Commands that add, change or remove events."""

import io
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import click

from core_ledger import Claim, InvalidInputError, Ledger
from core_ledger._base.events import MAX_TEXT_CHARACTERS
from core_ledger._base.local_time import LocalTime
from core_ledger._revising import revise
from core_ledger.cli import _options as options
from core_ledger.cli._creating import write_to
from core_ledger.cli._terminal import counted, one_line, say, warn

_FIELDS = [
    click.option("--speaker", metavar="NAME", help="Who said it."),
    click.option("--session", metavar="NAME", help="The conversation that it belongs to."),
    click.option("--occurred-at", "--at", metavar="TIME", help="When it was said.  [default: now]"),
    options.metadata_pairs("A field of your own."),
    click.option(
        "--claim",
        "claims",
        nargs=3,
        multiple=True,
        metavar="SUBJECT PREDICATE VALUE",
        callback=lambda context, option, claims: [Claim(*parts) for parts in claims] or None,
        help="A fact that it states.",
    ),
    click.option("--pin/--no-pin", "pinned", default=None, help="Put it first in every brief."),
    click.option("--expires-at", metavar="TIME|never", help="Leave it out of every answer after this."),
    options.timezone,
    options.embedder,
]


def _event_fields(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_FIELDS):
        command = option(command)
    return command


@click.command()
@options.database
@click.argument("text")
@options.namespace
@click.option("--source-id", metavar="ID", help="Its id; repeating one with the same content adds nothing.")
@_event_fields
def remember(
    database: str,
    text: str,
    namespace: str,
    occurred_at: str | None,
    pinned: bool | None,
    expires_at: str | None,
    time: LocalTime,
    embedder: str | None,
    **fields: Any,
) -> None:
    """Store one event and print its source id.

    A TEXT of - is read from standard input.
    """
    text = _read_standard_input() if text == "-" else text
    if not text.strip():
        raise InvalidInputError("there is no text to remember")
    stored = write_to(
        database,
        embedder,
        lambda ledger: ledger.remember(
            namespace,
            text,
            occurred_at=time.read(occurred_at),
            recorded_at=time.now(),
            pinned=bool(pinned),
            expires_at=time.expiry(expires_at),
            **fields,
        ),
    )
    _warn_if_over(expires_at, time)
    say(one_line(stored))


@click.command()
@options.database
@click.argument("source_id")
@click.argument("text", required=False)
@options.namespace
@click.option("--if-version", type=click.IntRange(0), help="Refuse unless this is the latest; 0 for none.")
@_event_fields
def replace(
    database: str, source_id: str, text: str | None, namespace: str, embedder: str | None, **fields: Any
) -> None:
    """Store an event's next version, or its first, and print its number.

    What you leave out stays as it was, except that a new TEXT has its own time and claims. A TEXT of - is
    read from standard input, and --metadata KEY=null removes a field.
    """
    text = _read_standard_input() if text == "-" else text
    version = write_to(
        database, embedder, lambda ledger: revise(ledger, namespace, source_id, text=text, **fields)
    )
    if version == 1 and fields["if_version"] is None:
        warn(f"Note: namespace {namespace!r} had no event {source_id!r}, so nothing was replaced.")
    _warn_if_over(fields["expires_at"], fields["time"])
    say(f"version {version}")


def _warn_if_over(expires_at: str | None, time: LocalTime) -> None:
    if (end := time.expiry(expires_at)) and end <= time.now():
        warn("Note: --expires-at has passed, so no answer will show this event.")


def _read_standard_input() -> str:
    if sys.stdin is None:
        raise InvalidInputError("standard input is closed; give the text as an argument")
    stream = io.TextIOWrapper(sys.stdin.buffer, encoding="utf-8-sig", newline="")
    try:
        text = stream.read(MAX_TEXT_CHARACTERS + 1)
    except UnicodeDecodeError:
        raise InvalidInputError("standard input is not UTF-8; convert it first, or use `import`") from None
    finally:
        stream.detach()
    if len(text) > MAX_TEXT_CHARACTERS:
        raise InvalidInputError(
            f"standard input is over the limit of {MAX_TEXT_CHARACTERS:,} characters; split it"
        )
    return text


@click.command()
@options.database
@click.argument("ids", metavar="[SOURCE_ID]...", nargs=-1)
@options.namespace
@click.option("--source-id", multiple=True, metavar="ID", help="The same as giving it as an argument.")
@click.option("--session", metavar="NAME", help="The events of this session.")
@options.metadata_pairs("The events with this field.")
@click.option("--before", metavar="TIME", help="The events from before this time.")
@click.option("--expired", is_flag=True, help="The events that have expired.")
@click.option("--fact", metavar="ID", help="The events that state this fact of the profile.")
@click.option("--dry-run", is_flag=True, help="Remove nothing, and list the source ids that would go.")
@click.option("--everything", is_flag=True, help="The whole namespace.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask on a terminal before forgetting everything.")
@options.timezone
def forget(
    database: str,
    ids: tuple[str, ...],
    namespace: str,
    source_id: tuple[str, ...],
    session: str | None,
    metadata: dict[str, Any] | None,
    before: str | None,
    expired: bool,
    fact: str | None,
    dry_run: bool,
    everything: bool,
    yes: bool,
    time: LocalTime,
) -> None:
    """Remove events, and every trace of them in the file.

    With several filters, an event must meet them all.
    """
    wanted = list(dict.fromkeys(ids + source_id))
    filtered = expired or any(choice is not None for choice in (session, metadata, before, fact))
    if [bool(wanted), filtered, everything].count(True) != 1:
        raise click.UsageError(
            "say what to forget with source ids, with filters (--session, --metadata, --before, --expired, "
            "--fact) or with --everything: one of the three"
        )
    with options.open_ledger(database) as ledger:
        chosen = partial(
            ledger.forget,
            namespace,
            source_id=wanted or None,
            session=session,
            metadata=metadata,
            before=time.read(before),
            expired=expired,
            fact=fact,
            everything=everything,
        )
        if dry_run:
            going = chosen(dry_run=True)
            for each in going:
                say(one_line(each))
            warn(f"Would forget {counted(len(going), 'event')}.")
            return
        if everything and not yes and sys.stdin.isatty():
            _confirm(ledger, namespace)
        removed = chosen()
        say(f"forgot {counted(removed, 'event')}")
        if removed < max(1, len(wanted)) and not expired:
            warn(f"{counted(len(wanted) - removed, 'id')} matched nothing." if wanted else "Nothing matched.")
            sys.exit(1)


def _confirm(ledger: Ledger, namespace: str) -> None:
    events = counted(ledger.stats(namespace).events, "event")
    click.confirm(f"Forget all of namespace {namespace!r} ({events}) for good?", abort=True, err=True)


COMMANDS = [remember, replace, forget]
