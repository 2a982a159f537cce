"""Commands that show events as they were stored."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import click

from core_ledger import Event, Ledger, NotFoundError
from core_ledger._base.local_time import LocalTime
from core_ledger._operations.export import json_line
from core_ledger.cli import _options as options
from core_ledger.cli._terminal import iso, one_line, say, say_json, warn

_LISTED_CHARACTERS = 200


@click.command("list")
@options.database
@options.namespace
@options.speakers
@options.sessions
@options.metadata_filter
@click.option("--pinned", is_flag=True, help="Only pinned events.")
@click.option("--since", metavar="TIME", help="Only events from this time on.")
@click.option("--until", metavar="TIME", help="Only events up to this time.")
@click.option("--oldest-first", is_flag=True, help="Start with the first that was stored.")
@click.option("--limit", type=click.IntRange(0, 2**31), default=20, help="The most events; 0 for all.")
@click.option("--after", metavar="ID", help="Go on from the last source id of the page before.")
@options.timezone
@options.as_json
def list_(
    database: str,
    namespace: str,
    pinned: bool,
    since: str | None,
    until: str | None,
    oldest_first: bool,
    limit: int,
    time: LocalTime,
    as_json: bool,
    **filters: Any,
) -> None:
    """List events, the last stored first, separated by tabs.

    The columns are source id, time, session, speaker and the start of the text.
    """
    with options.open_ledger(database) as ledger:
        events = ledger.events(
            namespace,
            pinned=pinned or None,
            since=time.read(since),
            until=time.read(until),
            newest_first=not oldest_first,
            **filters,
        )
        whole, last = [], None
        for last in islice(events, limit or None):
            if as_json:
                whole.append(_fields(last))
            else:
                cut = last.text[:_LISTED_CHARACTERS] + "…" * (len(last.text) > _LISTED_CHARACTERS)
                _say_row(last.source_id, _said_at(last), last.session, last.speaker, cut)
        if as_json:
            say_json(whole)
        if last and any(events):
            warn(f"There are more: add --after {last.source_id!r}.")
        elif not last and not options.warn_if_unknown(ledger, namespace):
            warn("No event matches.")


@click.command()
@options.database
@click.argument("source_id")
@options.namespace
@click.option("--raw", is_flag=True, help="Print the text alone, byte for byte, control characters included.")
@options.as_json
def show(database: str, source_id: str, namespace: str, raw: bool, as_json: bool) -> None:
    """Print one whole event. `list` and `recall --explain` give source ids."""
    with _looking_in(database, namespace) as ledger:
        event = ledger.expand(namespace, source_id)
    fields = _fields(event)
    if raw:
        sys.stdout.buffer.write(event.text.encode())
        sys.stdout.buffer.flush()
    elif as_json:
        say_json(fields)
    else:
        del fields["text"]
        head = (f"{key}: {one_line(v) if isinstance(v, str) else json_line(v)}" for key, v in fields.items())
        say("\n".join([*head, "", event.text]))


@click.command()
@options.database
@click.argument("source_id")
@options.namespace
@options.as_json
def history(database: str, source_id: str, namespace: str, as_json: bool) -> None:
    """List an event's versions, oldest first, separated by tabs.

    The columns are version, time and text.
    """
    with _looking_in(database, namespace) as ledger:
        versions = ledger.history(namespace, source_id)
    if as_json:
        say_json([_fields(event) | {"version": event.version} for event in versions])
        return
    for event in versions:
        _say_row(str(event.version), _said_at(event), "(retired)" if event.retired else event.text)


@contextmanager
def _looking_in(database: str, namespace: str) -> Iterator[Ledger]:
    with options.open_ledger(database) as ledger:
        try:
            yield ledger
        except NotFoundError:
            options.warn_if_unknown(ledger, namespace)
            raise


def _fields(event: Event) -> dict[str, Any]:
    return event.to_mapping() | {"sha256": event.sha256}


def _said_at(event: Event) -> str | None:
    if event.precision == "instant":
        return iso(event.occurred_at.replace(microsecond=0))
    return str(event.day or "undated")


def _say_row(*cells: str | None) -> None:
    say("\t".join(one_line(cell or "-") for cell in cells))


COMMANDS = [list_, show, history]
