"""Commands that make, show and correct facts."""

import sys
from functools import partial

import click

from core_ledger import Consolidation
from core_ledger._as_of import read_as_of
from core_ledger._base.facts import BATCH_TOKENS, MAX_CALLS
from core_ledger._base.local_time import LocalTime
from core_ledger.cli import _options as options
from core_ledger.cli._terminal import counted, one_line, progress_bar, say, say_json, warn
from core_ledger.remote import is_url


@click.command()
@options.database
@options.namespace
@click.option(
    "--llm",
    envvar="CORE_LEDGER_LLM",
    metavar="URL|cmd:COMMAND",
    help="An OpenAI-compatible server, or a command that reads a prompt and prints the answer.",
)
@click.option("--model", envvar="CORE_LEDGER_MODEL", metavar="NAME", help="The model's name.")
@click.option("--max-calls", type=click.IntRange(0), default=MAX_CALLS, help="Stop after so many calls.")
@click.option(
    "--batch-tokens", type=click.IntRange(1), default=BATCH_TOKENS, help="How much talk goes into a call."
)
@click.option("--timeout", type=click.FloatRange(0, min_open=True), default=300, help="Seconds for a call.")
@click.option("--retry", is_flag=True, help="Also try the events on which this model has failed three times.")
@click.option(
    "--dry-run", is_flag=True, help="Call nothing, and give the calls and tokens that it would take."
)
@options.as_json
def consolidate(
    database: str,
    namespace: str,
    llm: str | None,
    model: str | None,
    max_calls: int,
    batch_tokens: int,
    timeout: float,
    retry: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Have a model find the facts in the events that none has read.

    A server's key is read from CORE_LEDGER_LLM_KEY. After an interruption, run it again.
    """
    from core_ledger.llm import open_model

    if is_url(database):
        if llm:
            raise click.UsageError("a server uses its own model; leave out --llm, and unset CORE_LEDGER_LLM")
    elif not (llm or dry_run):
        raise click.UsageError("name the model: --llm URL --model NAME, or --llm 'cmd:COMMAND'")
    reader = open_model(llm, model, timeout=timeout) if llm else None
    with options.open_ledger(database) as ledger, progress_bar() as progress:
        options.warn_if_unknown(ledger, namespace)
        report = ledger.consolidate(
            namespace,
            reader,
            max_calls,
            batch_tokens=batch_tokens,
            dry_run=dry_run,
            retry=retry,
            progress=partial(progress, "consolidating"),
        )
    if as_json:
        say_json(report.to_json())
    else:
        _tell(report, dry_run)
    if report.errors and report.pending:
        sys.exit(1)


def _tell(report: Consolidation, dry_run: bool) -> None:
    work = f"{counted(report.events, 'event')} in {counted(report.calls, 'call')}"
    if dry_run:
        say(f"would read {work}, sending about {report.tokens_sent:,} tokens and the facts found on the way")
    else:
        say(f"read {work}: added {counted(report.claims, 'claim')}, dropped {report.dropped}")
        say(f"about {report.tokens_sent:,} tokens sent and {report.tokens_received:,} received")
    for error in dict.fromkeys(report.errors):
        warn(f"A call failed: {error}")
    if report.busy:
        warn("Another run is consolidating this namespace, and will read what is left.")
    elif report.pending:
        remedy = "Run it again" if report.errors else "Run it again, or raise --max-calls"
        warn(f"{counted(report.pending, 'event')} {'would be ' * dry_run}left unread. {remedy}.")
    if report.skipped:
        warn(f"This model has failed three times on {counted(report.skipped, 'event')}; --retry tries again.")


@click.command()
@options.database
@click.argument("subject", required=False)
@options.namespace
@options.as_of
@options.timezone
@options.as_json
def profile(
    database: str, subject: str | None, namespace: str, as_of: str | None, time: LocalTime, as_json: bool
) -> None:
    """List the facts in force, the most important first.

    A line starts with the id that `correct` and `forget --fact` take.
    """
    with options.open_ledger(database) as ledger:
        facts = ledger.profile(namespace, subject, read_as_of(ledger, namespace, as_of, time))
        if not facts and not options.warn_if_unknown(ledger, namespace):
            warn("No fact matches. `consolidate` finds facts in what is stored.")
    if as_json:
        say_json([fact.to_json() for fact in facts])
    else:
        for fact in facts:
            say(f"{fact.id}  {one_line(fact)}")


@click.command()
@options.database
@click.argument("fact", metavar="FACT_ID")
@click.argument("value", required=False)
@click.option("--end", is_flag=True, help="It is no longer true, and nothing takes its place.")
@options.namespace
@options.embedder
def correct(
    database: str, fact: str, value: str | None, end: bool, namespace: str, embedder: str | None
) -> None:
    """Give a fact another value, or end it, and print the correction's source id."""
    if end == (value is not None):
        raise click.UsageError("give the new VALUE or --end: one of the two")
    with options.open_ledger(database, embedder) as ledger:
        say(one_line(ledger.correct(namespace, fact, value)))


@click.command("drop-claims")
@options.database
@click.argument("origin")
@options.namespace
def drop_claims(database: str, origin: str, namespace: str) -> None:
    """Remove the claims that one model added, so that `consolidate` reads its events again.

    ORIGIN is the model's name, as `claims --json` shows it.
    """
    with options.open_ledger(database) as ledger:
        dropped = ledger.drop_claims(namespace, origin)
        say(f"dropped {counted(dropped, 'claim')}")
        others = sorted({claim.origin for claim in ledger.claims(namespace, history=True) if claim.origin})
        if others and not dropped:
            warn(f"The origins here are: {', '.join(others)}.")


COMMANDS = [consolidate, profile, correct, drop_claims]
