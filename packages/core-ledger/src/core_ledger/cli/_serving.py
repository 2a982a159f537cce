"""Commands that serve a ledger over HTTP, and that give out and revoke its tokens."""

from collections.abc import Iterator
from dataclasses import asdict
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import click

from core_ledger import NotFoundError
from core_ledger._base.cores import usable_cores
from core_ledger.cli import _options as options
from core_ledger.cli._terminal import iso, one_line, say, say_json, warn

if TYPE_CHECKING:
    from core_ledger.server import Tokens

_PORT = 8765
_ABOVE_ZERO = click.FloatRange(0, 1e9, min_open=True)
_tenant = click.option("--tenant", metavar="NAME", help="Whose ledger, where DB is a folder.")


@click.command()
@options.database
@click.option("--host", default="127.0.0.1", help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=_PORT, help="0 takes a free one.")
@click.option(
    "--workers",
    type=click.IntRange(0, 256),
    default=1,
    is_flag=False,
    flag_value=0,
    help="Processes. With no number, or 0, one for each core.",
)
@click.option("--allow-host", "allowed_hosts", multiple=True, metavar="NAME", help="A name to answer to.")
@click.option(
    "--allow-origin", "allowed_origins", multiple=True, metavar="URL", help="A site whose pages may call it."
)
@click.option("--rate", type=_ABOVE_ZERO, default=200, help="Requests a second for each token.")
@click.option("--max-body", type=_ABOVE_ZERO, default=32, metavar="MB", help="The largest request.")
@click.option(
    "--max-upload", type=_ABOVE_ZERO, default=2048, metavar="MB", help="The largest file to import."
)
@options.embedder
@click.option("--llm", metavar="URL|cmd:COMMAND", help="Consolidate in the background with this model.")
@click.option("--model", metavar="NAME", help="The model's name at that URL.")
@click.option("--daily-calls", type=click.IntRange(0), default=200, help="The most calls to it in a day.")
@click.option("--erase-expired", is_flag=True, help="Forget events once they have expired.")
@click.option(
    "--upkeep-every",
    "upkeep_seconds",
    type=_ABOVE_ZERO,
    default=60,
    metavar="SECONDS",
    help="How often to look for background work.",
)
@click.option("--access-log", is_flag=True, help="Log each request's route, status, time and token id.")
def serve(
    database: str,
    port: int,
    workers: int,
    max_body: float,
    max_upload: float,
    allowed_origins: tuple[str, ...],
    embedder: str | None,
    **settings: Any,
) -> None:
    """Serve a REST API, MCP at /mcp, and a page at /.

    Every request needs a token. If DB is a folder, or ends with a slash, each tenant has a file in it.
    """
    if not all(map(find_spec, ("fastapi", "uvicorn", "prometheus_client", "mcp"))):
        raise click.ClickException(
            "this needs the server extra; in a clone, run: "
            'pip install ./packages/core-vault "./packages/core-ledger[server]"'
        )
    from core_ledger.server import Settings, _running
    from core_ledger.server._settings import MEGABYTE

    chosen = Settings(
        database,
        max_body=int(max_body * MEGABYTE),
        max_upload=int(max_upload * MEGABYTE),
        allowed_origins=tuple(origin.rstrip("/") for origin in allowed_origins),
        embedder=embedder and options.expanded(embedder),
        **settings,
    )
    _running.serve(chosen, port, workers or usable_cores(), say)


@click.group()
def token() -> None:
    """Give out, list and revoke a server's tokens."""


@token.command()
@options.database
@click.option("--namespace", "-n", "namespaces", multiple=True, metavar="NAME", help="One that it reaches.")
@click.option("--prefix", "prefixes", multiple=True, metavar="TEXT", help="All whose names start with this.")
@click.option("--all", "everything", is_flag=True, help="Every namespace.")
@click.option("--write/--read-only", default=True, help="Whether it may store and forget.")
@_tenant
@click.option("--metrics", is_flag=True, help="Let it read /metrics.")
@click.option("--rate", type=_ABOVE_ZERO, help="Its requests a second.  [default: the server's]")
@click.option("--note", default="", metavar="TEXT", help="Whom or what it is for.")
@click.option(
    "--link",
    is_flag=False,
    flag_value=f"http://127.0.0.1:{_PORT}",
    metavar="[URL]",
    help="Print a link that signs in to the page at this address, once.",
)
def add(
    database: str,
    prefixes: tuple[str, ...],
    everything: bool,
    tenant: str | None,
    link: str | None,
    **allowed: Any,
) -> None:
    """Make a token and print it. Only its hash is kept, so it cannot be shown again."""
    from core_ledger.server import Tokens

    if "" in prefixes:  # As when a script's variable is unset.
        raise click.UsageError("--prefix is empty; to reach every namespace, say --all")
    with Tokens(database, tenant) as tokens:
        made = tokens.add(prefixes=[""] if everything else prefixes, invitation=bool(link), **allowed)
    say(f"{link.rstrip('/')}/#invitation={made}" if link else made)


@token.command("list")
@options.database
@_tenant
@options.as_json
def list_(database: str, tenant: str | None, as_json: bool) -> None:
    """List tokens, separated by tabs.

    The columns are id, tenant, what it may do, namespaces (a prefix ends with *), when it was made and note.
    """
    grants = [grant for tokens in _each(database, tenant) for grant in tokens.all()]
    if as_json:
        say_json([asdict(grant) | {"created": iso(grant.created)} for grant in grants])
        return
    for grant in grants:
        reach = ", ".join([*grant.namespaces, *(f"{prefix}*" for prefix in grant.prefixes)])
        may = ["write" if grant.write else "read"] * bool(reach) + ["metrics"] * grant.metrics
        cells = grant.id, grant.tenant, ", ".join(may), reach, iso(grant.created), grant.note
        say("\t".join(one_line(cell or "-") for cell in cells))
    if not grants:
        warn("There is no token; `core-ledger token add` makes one.")


@token.command()
@options.database
@click.argument("which", metavar="ID|TOKEN")
@_tenant
def revoke(database: str, which: str, tenant: str | None) -> None:
    """End a token at once, also on a running server."""
    if not sum(tokens.revoke(which) for tokens in _each(database, tenant)):
        raise NotFoundError("there is no such token; `core-ledger token list` gives their ids")
    say("revoked")


def _each(database: str, tenant: str | None) -> "Iterator[Tokens]":
    from core_ledger.server import Tokens
    from core_ledger.server._settings import Files

    files = Files(database)
    for name in [tenant] if tenant else dict.fromkeys([None, *files.tenants()]):
        if files.tokens(name).exists():
            with Tokens(database, name) as tokens:
                yield tokens


COMMANDS = [serve, token]
