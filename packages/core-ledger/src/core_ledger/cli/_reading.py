"""Commands that answer questions, count and export. None of them creates a ledger."""

import sys
from dataclasses import asdict
from datetime import datetime
from typing import Any

import click

from core_ledger import Capsule
from core_ledger._as_of import read_as_of
from core_ledger._base.local_time import LocalTime
from core_ledger.cli import _options as options
from core_ledger.cli._terminal import counted, iso, one_line, say, say_json, utf8_stdout, warn


@click.command()
@options.database
@click.argument("question")
@options.namespace
@click.option("--budget", type=click.IntRange(0), default=1000, help="The most tokens, as characters / 4.")
@options.as_of
@options.known_at
@click.option("--now", metavar="TIME", help="The time from which 'last week' is counted.  [default: now]")
@options.timezone
@options.speakers
@options.sessions
@options.metadata_filter
@click.option("--explain", is_flag=True, help="Add each item's source id, matched words and score.")
@click.option("--why", multiple=True, metavar="SOURCE_ID", help="Explain, and say why this was left out.")
@options.embedder
@options.as_json
def recall(
    database: str,
    question: str,
    namespace: str,
    budget: int,
    as_of: str | None,
    known_at: str | None,
    now: str | None,
    time: LocalTime,
    explain: bool,
    why: tuple[str, ...],
    embedder: str | None,
    as_json: bool,
    **filters: Any,
) -> None:
    """Print the evidence for a question, within a token budget."""
    with options.open_ledger(database, embedder) as ledger:
        capsule = ledger.recall(
            namespace,
            question,
            budget=budget,
            now=time.read(now),
            as_of=read_as_of(ledger, namespace, as_of, time),
            known_at=time.deadline(known_at, "--known-at"),
            timezone=time.zone,
            explain=why if explain or why else None,
            **filters,
        )
        if not capsule.items and not options.warn_if_unknown(ledger, namespace):
            warn("Nothing was found that answers this and fits the budget.")
    if as_json:
        say_json(_plain(capsule))
    elif why or (explain and capsule.text):
        say(f"{capsule.text}\n\n{_explanation(capsule)}".lstrip())
    elif capsule.text:
        say(capsule.text)


def _explanation(capsule: Capsule) -> str:
    lines = [f"support: {capsule.support}; {counted(capsule.tokens, 'token')}; best first:"]
    for item in capsule.items:
        parts = sorted(item.trace.parts.items(), key=lambda part: -abs(part[1]))
        start, end = item.span
        lines.append(f"[{item.mark}] {one_line(item.source_id)} ({start}-{end}) score {item.trace.score:.2f}")
        lines.append(f"    words: {one_line(', '.join(item.trace.words)) or 'none'}")
        lines.append(f"    channels: {', '.join(item.trace.channels)}")
        lines.append("    " + ", ".join(f"{name} {value:+.2f}" for name, value in parts))
    lines += (f"{one_line(source_id)} is left out: {why}" for source_id, why in capsule.left_out.items())
    return "\n".join(lines)


@click.command()
@options.database
@options.namespace
@click.option("--budget", type=click.IntRange(0), default=500, help="The most tokens, as characters / 4.")
@options.timezone
@options.speakers
@options.sessions
@options.metadata_filter
@options.as_json
def brief(database: str, namespace: str, budget: int, time: LocalTime, as_json: bool, **filters: Any) -> None:
    """Print what to open a conversation with.

    That is what is pinned, where the latest work stopped, the claims in force and what the user is like.
    """
    with options.open_ledger(database) as ledger:
        capsule = ledger.brief(namespace, budget, now=time.now(), **filters)
        if not capsule.items and not options.warn_if_unknown(ledger, namespace):
            warn("Nothing fits the budget.")
    if as_json:
        say_json(_plain(capsule))
    elif capsule.text:
        say(capsule.text)


@click.command()
@options.database
@click.argument("subject", required=False)
@click.argument("predicate", required=False)
@options.namespace
@options.as_of
@options.known_at
@click.option("--history", is_flag=True, help="List every revision, not only those in force.")
@options.timezone
@options.as_json
def claims(
    database: str,
    subject: str | None,
    predicate: str | None,
    namespace: str,
    as_of: str | None,
    known_at: str | None,
    history: bool,
    time: LocalTime,
    as_json: bool,
) -> None:
    """List the claims in force, one a line, separated by tabs.

    The columns are subject, predicate, value, status, valid from, valid to and source id.
    """
    with options.open_ledger(database) as ledger:
        found = ledger.claims(
            namespace,
            subject,
            predicate,
            as_of=read_as_of(ledger, namespace, as_of, time),
            known_at=time.deadline(known_at, "--known-at"),
            history=history,
        )
        if not found and not options.warn_if_unknown(ledger, namespace):
            warn("No claim matches. `consolidate` finds claims in chats; `recall` searches their text.")
    if as_json:
        say_json([_plain(claim) for claim in found])
        return
    for claim in found:
        period = iso(claim.valid_from) or "-", iso(claim.valid_to) or "-"
        cells = claim.subject, claim.predicate, claim.value, claim.status, *period, claim.source_id
        say("\t".join(map(one_line, cells)))


@click.command()
@options.database
@options.any_namespace("Count one namespace.  [default: all]")
@options.as_json
def stats(database: str, namespace: str | None, as_json: bool) -> None:
    """Count events, sessions and bytes, and name the namespaces."""
    with options.open_ledger(database) as ledger:
        counts = asdict(ledger.stats(namespace))
        names = ledger.namespaces() if namespace is None else [namespace] * counts["namespaces"]
    if as_json:
        say_json(counts | {"namespace_names": names})
        return
    if names:
        listed = ", ".join(name[:40] for name in names[:10]) + (", ..." if len(names) > 10 else "")
        counts["namespaces"] = f"{len(names)} ({listed})"
    for key, value in counts.items():
        say(f"{key.replace('_', ' ')}: {one_line('none' if value is None else value)}")


@click.command()
@options.database
@click.argument("file", required=False, type=options.expanded)
@options.any_namespace("Export one namespace.  [default: all]")
@options.overwrite
def export(database: str, file: str | None, namespace: str | None, overwrite: bool) -> None:
    """Write JSON Lines that `import` restores with nothing lost.

    With no FILE they go to standard output.
    """
    with options.open_ledger(database) as ledger:
        if namespace is not None and options.warn_if_unknown(ledger, namespace):
            sys.exit(2)
        if file is None or file == "-":
            ledger.export(utf8_stdout(), namespace)
            sys.stdout.flush()
        else:
            say(f"exported {counted(ledger.export(file, namespace, overwrite=overwrite), 'event')}")


def _plain(record: Any) -> dict[str, Any]:
    """A dataclass as JSON values."""
    return asdict(
        record, dict_factory=lambda fields: {k: iso(v) if isinstance(v, datetime) else v for k, v in fields}
    )


COMMANDS = [recall, brief, claims, stats, export]
