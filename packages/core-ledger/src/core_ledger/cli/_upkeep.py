"""Commands that look after the whole file, and the one that serves it."""

import sys
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import click

from core_ledger import Ledger
from core_ledger._base import projects
from core_ledger._base.events import check_name
from core_ledger._base.local_time import LocalTime
from core_ledger.cli import _options as options
from core_ledger.cli._terminal import counted, one_line, progress_bar, say, warn


@click.command()
@options.database
def verify(database: str) -> None:
    """Check every event against its digest, and every index."""
    with options.open_ledger(database) as ledger, progress_bar() as progress:
        events = ledger.verify(progress=partial(progress, "verifying"))
    say(f"ok: {counted(events, 'event')} verified")


@click.command()
@options.database
def rebuild(database: str) -> None:
    """Make the indexes again from the evidence."""
    with options.open_ledger(database) as ledger, progress_bar() as progress:
        ledger.rebuild(progress=partial(progress, "rebuilding"))
    say("ok: indexes rebuilt")


@click.command()
@options.database
@click.argument("file", type=options.expanded)
@options.overwrite
def backup(database: str, file: str, overwrite: bool) -> None:
    """Copy the ledger to FILE, even while it is in use."""
    with options.open_ledger(database) as ledger:
        ledger.backup(file, overwrite=overwrite)
    say(f"backed up to {file}")


@click.command()
@options.database
@click.argument("file", type=options.expanded)
@options.overwrite
def salvage(database: str, file: str, overwrite: bool) -> None:
    """Copy every intact event of a damaged ledger to FILE.

    Those that are lost are listed, separated by tabs: namespace, source id and version. DB is left as it is.
    """
    report = Ledger.salvage(database, file, overwrite=overwrite)
    for lost in report.lost:
        say("\t".join(one_line(cell or "?") for cell in (lost.namespace, lost.source_id, lost.version)))
    warn(f"copied {counted(report.copied, 'event')} to {file}; lost {len(report.lost)}")
    if report.lost:
        sys.exit(1)


@click.command()
@options.database
@click.option(
    "--embedder",
    envvar="CORE_LEDGER_EMBEDDER",
    metavar="default|multilingual|FOLDER",
    help="The model. Left out, the one that the ledger was made with, or else the default.",
)
@click.option("--replace", is_flag=True, help="Drop the stored vectors first, to change models.")
def embed(database: str, embedder: str | None, replace: bool) -> None:
    """Give vectors to the events that lack them.

    After an interruption, run it again without --replace. Needs the dense extra.
    """
    with options.open_ledger(database) as ledger, progress_bar() as progress:
        model = options.load_embedder(embedder or (None if ledger.stats().embedder else "default"))
        done = ledger.embed(model, replace=replace, progress=partial(progress, "embedding"))
    say(f"embedded {counted(done, 'event')}")


@click.command()
@options.database
@options.namespace
@click.option(
    "--max-tokens",
    type=click.IntRange(256),
    default=2400,
    help="The bound on every answer, as UTF-8 bytes / 4.",
)
@click.option(
    "--project",
    metavar="FOLDER|all",
    type=options.expanded,
    help="Answer from this folder's repository.  [default: the working folder's, if the ledger knows it]",
)
@click.option("--read-only", is_flag=True, help="Offer no tool that writes.")
@options.timezone
@options.embedder
def mcp(
    database: str,
    namespace: str,
    max_tokens: int,
    project: str | None,
    read_only: bool,
    time: LocalTime,
    embedder: str | None,
) -> None:
    """Serve one namespace to an MCP client over stdio."""
    if find_spec("mcp") is None:
        raise click.ClickException(
            "this needs the mcp extra; in a clone, run: "
            'pip install ./packages/core-vault "./packages/core-ledger[mcp]"'
        )
    from core_ledger.hooks._settings import Settings
    from core_ledger.mcp_server import create_server

    check_name(namespace, "namespace")  # Before a file is created for it.
    Settings(database, namespace=namespace).load_token()
    with options.open_ledger(database, embedder, create=not read_only) as ledger:
        if project is None:
            here = {projects.KEY: {"$in": projects.find_project(str(Path.cwd())).names}}
            project = "." if any(ledger.events(namespace, metadata=here, limit=1)) else "all"
        server = create_server(
            ledger,
            namespace,
            max_tokens=max_tokens,
            read_only=read_only,
            timezone=time.zone,
            project=None if project == "all" else project,
        )
        server.run("stdio")


COMMANDS = [verify, rebuild, backup, salvage, embed, mcp]
