"""Commands that give a coding agent a memory, and check on it."""

import os
import shlex
import sys
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import click

from core_ledger import EmbedderError
from core_ledger._base.events import check_name
from core_ledger.cli import _options as options
from core_ledger.cli._terminal import counted, one_line, progress_bar, say, warn

if TYPE_CHECKING:
    from core_ledger.hooks._settings import Settings
    from core_ledger.hooks.setup.changes import Change
    from core_ledger.hooks.setup.clients import Client

_client = click.argument(
    "name", metavar="CLIENT", type=click.Choice(["claude-code", "codex", "cursor", "vscode"])
)
_dry_run = click.option("--dry-run", is_flag=True, help="Show the changes, and make none.")


@click.command(context_settings={"ignore_unknown_options": True}, options_metavar="")
@click.argument(
    "arguments", metavar="[DB] [--client NAME] [--namespace NAME] [--llm URL --model NAME]", nargs=-1
)
def hook(arguments: tuple[str, ...]) -> None:
    """Answer a coding agent's hook, whose JSON is on standard input.

    `install` sets it up. The client is claude-code, unless it is codex or cursor. The exit status is always
    0, and `doctor` shows what failed.
    """
    from core_ledger.hooks import run_and_exit

    run_and_exit(arguments)


@click.command()
@_client
@click.argument("database", metavar="[DB]", required=False, type=options.expanded)
@options.any_namespace("Whose memory.  [default: default]")
@click.option(
    "--embedder",
    envvar="CORE_LEDGER_EMBEDDER",
    metavar="default|multilingual|none|FOLDER",
    help="Left out, the ledger's own model, or the default if the dense extra is installed.",
)
@click.option(
    "--llm", metavar="URL|cmd:COMMAND|none", help="A model that turns talk into facts after each stop."
)
@click.option("--model", metavar="NAME", help="Its name at that URL.")
@click.option(
    "--import/--no-import", "with_logs", default=None, help="Whether to store the logs that are there."
)
@_dry_run
def install(
    name: str,
    database: str | None,
    namespace: str | None,
    embedder: str | None,
    llm: str | None,
    model: str | None,
    with_logs: bool | None,
    dry_run: bool,
) -> None:
    """Give claude-code, codex or cursor hooks and the MCP server, or vscode the server.

    DB is a path or a server's URL, and by default a file in your data folder. When you run it again, what
    you leave out stays as it was.
    """
    from core_ledger.hooks.setup.changes import plan
    from core_ledger.hooks.setup.clients import find_client

    client = find_client(name)
    settings = _settings(client, database, namespace, llm, model)
    changes = [plan(client.hooks, client.hook_entries(settings))] if client.hooks else []
    if find_spec("mcp"):
        changes.append(plan(client.servers, client.server_entries(settings)))
    else:
        lack = (
            'the MCP server needs the mcp extra; in a clone, run: pip install "./packages/core-ledger[mcp]"'
        )
        if not client.hooks:
            raise click.ClickException(lack)
        warn(f"Note: only the hooks are installed, since {lack}")
    if not dry_run:
        _prepare(settings, embedder)
    _apply(changes, dry_run, f"{name} is set up already.")
    say(f"Ledger: {settings.database}")
    if not dry_run:
        _offer_logs(client, settings, with_logs)
        say(f"Installed for {name}. {client.last_step}")


@click.command()
@_client
@_dry_run
def uninstall(name: str, dry_run: bool) -> None:
    """Take the hooks and the MCP server out of a client's settings. The ledger stays."""
    from core_ledger.hooks.setup.changes import plan
    from core_ledger.hooks.setup.clients import find_client

    _apply([plan(file, {}) for file in find_client(name).files], dry_run, f"Nothing is installed for {name}.")


@click.command()
def doctor() -> None:
    """Say what is installed for coding agents, when each hook last ran, and what failed."""
    from core_ledger.hooks.setup.doctor import examine

    findings = list(examine())
    for finding in findings:
        say(finding.text)
    if any(finding.is_fault for finding in findings):
        sys.exit(1)


@click.command("mask-secrets")
@options.database
@options.any_namespace("Only this namespace, and not all.")
@click.option("--dry-run", is_flag=True, help="List what holds one, and change nothing.")
def mask_secrets(database: str, namespace: str | None, dry_run: bool) -> None:
    """Mask the keys, passwords and private text that are already stored, leaving no byte of them.

    It lists the events that held any, separated by tabs: namespace and source id.
    """
    with options.open_ledger(database) as ledger:
        found = ledger.mask_secrets(namespace, dry_run=dry_run)
        for name, source_ids in found.items():
            for source_id in source_ids:
                say(f"{one_line(name)}\t{one_line(source_id)}")
        events = counted(sum(map(len, found.values())), "event")
        warn(f"found secrets in {events}; nothing was changed" if dry_run else f"masked secrets in {events}")
        if found and not dry_run and ledger.stats().embedder:
            ledger.embed()


def _settings(
    client: "Client", database: str | None, namespace: str | None, llm: str | None, model: str | None
) -> "Settings":
    from core_ledger.hooks._settings import Settings, located
    from core_ledger.hooks.setup.doctor import installed_settings

    old = installed_settings(client) or Settings(located(None))
    settings = old._replace(
        database=located(database) if database else old.database,
        client=client.name,
        namespace=old.namespace if namespace is None else check_name(namespace, "namespace"),
        llm=old.llm if llm is None else "" if llm == "none" else llm,
        model=model or (old.model if llm is None else ""),
    )
    if settings.llm and settings.is_remote:
        raise click.UsageError(
            "a server consolidates by itself: give the model to `serve`, and --llm none here"
        )
    if llm and settings.llm:
        from core_ledger.llm import open_model

        open_model(settings.llm, settings.model or None)  # Refused now, and not in the background.
    return settings


def _prepare(settings: "Settings", embedder: str | None) -> None:
    """Do now what would make the first hooks slow."""
    from core_ledger._text import secrets
    from core_ledger.hooks import _files as files
    from core_ledger.hooks._settings import TOKEN_VARIABLE

    if not settings.is_remote:
        files.make_folder(Path(settings.database).parent)
    with settings.open(timeout=30, create=True) as ledger, progress_bar() as progress:
        has_model = ledger.stats(settings.namespace).embedder or settings.is_remote
        chosen = embedder or ("default" if not has_model and find_spec("onnxruntime") else "none")
        try:
            if chosen != "none":
                # Only `replace` records a model in a ledger that has nothing to embed yet.
                model = options.load_embedder(chosen)
                ledger.embed(model, replace=not has_model, progress=partial(progress, "embedding"))
        except EmbedderError as error:
            if embedder:
                raise
            warn(f"Note: recall goes by words alone until you run this again: {error}")
    if settings.is_remote and (token := os.environ.get(TOKEN_VARIABLE)):
        files.write(settings.token_file, token.encode())
    secrets.prepare()


def _apply(planned: "list[Change | None]", dry_run: bool, if_none: str) -> None:
    changes = [change for change in planned if change]
    for change in changes:
        verb = "create" if change.old is None else "remove" if change.new is None else "change"
        if not dry_run:
            change.apply()
        say(f"Would {verb} {change.path}" if dry_run else f"{verb.capitalize()}d {change.path}")
        for line in change.diff():
            say(f"  {line}")
    if not changes:
        say(if_none)


def _offer_logs(client: "Client", settings: "Settings", with_logs: bool | None) -> None:
    logs = [path for path in client.logs if path.is_file() or any(path.rglob("*.jsonl*"))]
    if not logs or with_logs is False:
        return
    size = sum(
        file.stat().st_size for path in logs for file in (path, *path.rglob("*.jsonl*")) if file.is_file()
    )
    found = f"{client.name} has {size / 1e6:.1f} MB of earlier conversations"
    if with_logs is None and not sys.stdin.isatty():
        command = shlex.join(["core-ledger", "install", client.name, "--import"])
        say(f"{found}. To import them, with their secrets masked, run: {command}")
    elif with_logs or click.confirm(f"{found}. Import them, with their secrets masked?", default=True):
        from core_ledger.importing import import_files

        with settings.open(timeout=30, with_model=True) as ledger, progress_bar() as progress:
            summary = import_files(ledger, logs, settings.namespace, progress=progress)
        say(
            f"Logs: {summary}"
            + (f"; `import` names the {counted(summary.refused, 'refusal')}" if summary.refused else "")
        )


COMMANDS = [install, uninstall, doctor, hook, mask_secrets]
