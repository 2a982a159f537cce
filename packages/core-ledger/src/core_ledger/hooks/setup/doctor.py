"""What is installed, when each hook last ran, and what failed."""

import shlex
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from core_ledger import LedgerError
from core_ledger.hooks import _cursor as cursor
from core_ledger.hooks import _files as files
from core_ledger.hooks._conversation import Conversation
from core_ledger.hooks._hook import EVENTS
from core_ledger.hooks._settings import Settings
from core_ledger.hooks._upkeep import BACKGROUND
from core_ledger.hooks.setup import jsonc
from core_ledger.hooks.setup.changes import read
from core_ledger.hooks.setup.clients import NAMES, Client, find_client
from core_ledger.hooks.setup.entries import SERVER

_LOG_LINES = 5


class Finding(NamedTuple):
    text: str
    is_fault: bool = False


def examine() -> Iterator[Finding]:
    ledgers: dict[tuple[str, str], Settings] = {}
    for name in NAMES:
        client = find_client(name)
        try:
            commands = _commands(client)
            if settings := installed_settings(client):
                ledgers[settings.database, settings.namespace] = settings
            yield Finding(f"{name}: {'installed' if commands else 'not installed'}")
            yield from _examine_client(client, commands) if commands else ()
        except (LedgerError, OSError, ValueError, LookupError) as error:
            yield Finding(f"{name}: its settings cannot be read: {error}", True)
    for settings in ledgers.values():
        yield from _examine_ledger(settings)
    if files.run_file(BACKGROUND, "work").exists():
        yield _last_run(BACKGROUND, "work", "embedding and consolidation")
    if files.log_file().exists():
        yield Finding(f"the last failures in {files.log_file()}:")
        lines = files.log_file().read_text("utf-8", "replace").splitlines()
        yield from (Finding(f"  {line}") for line in lines[-_LOG_LINES:])


def installed_settings(client: Client) -> Settings | None:
    """None too where they were written by hand, in a form that we cannot read."""
    with suppress(ValueError, LookupError, TypeError, StopIteration):
        name, words = next(iter(_commands(client).items()))
        if name == SERVER:
            return Settings.parse(words[words.index("mcp") + 1 :][:3])
        return Settings.parse(words[words.index("hook") + 1 :])
    return None


def _commands(client: Client) -> dict[str, list[str]]:
    commands = {}
    for file in client.files:
        for name, entry in file.found(read(file.path) or "").items():
            commands[name] = (
                [entry["command"], *entry["args"]] if name == SERVER else shlex.split(entry["command"])
            )
    return commands


def _examine_client(client: Client, commands: dict[str, list[str]]) -> Iterator[Finding]:
    again = f"run: core-ledger install {client.name}"
    for program in sorted({words[0] for words in commands.values() if not shutil.which(words[0])}):
        yield Finding(f"  {program} is gone; {again}", True)
    yield Finding(f"  MCP server: {client.servers.path if SERVER in commands else 'none'}")
    if not client.hooks:
        return
    yield Finding(f"  hooks: {client.hooks.path}")
    if jsonc.loads(read(client.hooks.path) or "{}").get("disableAllHooks"):
        yield Finding("  disableAllHooks is set there, so none runs", True)
    for event in EVENTS[client.name]:
        if event in commands:
            yield _last_run(client.name, event, f"  {event}")
        else:
            yield Finding(f"  {event}: missing; {again}", True)
    if not any(files.run_file(client.name, event).exists() for event in EVENTS[client.name]):
        yield Finding(f"  None has run yet. {client.last_step}")


def _last_run(client: str, event: str, label: str) -> Finding:
    path = files.run_file(client, event)
    if not path.exists():
        return Finding(f"{label}: never ran")
    when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(path.stat().st_mtime))
    problem = path.read_text("utf-8", "replace")
    return Finding(f"{label}: last ran {when}, {f'failed: {problem}' if problem else 'ok'}", bool(problem))


def _examine_ledger(settings: Settings) -> Iterator[Finding]:
    try:
        with settings.open(timeout=3) as ledger:
            stats = ledger.stats(settings.namespace)
    except LedgerError as error:
        yield Finding(f"ledger {settings.database}: {error}", True)
    else:
        model = f"{stats.embedded_events} embedded by {stats.embedder}" if stats.embedder else "no model"
        yield Finding(f"ledger {settings.database}: {stats.events} events in {settings.namespace!r}, {model}")
    if waiting := len(list(Conversation.behind(settings.folder))) + len(cursor.waiting(settings)):
        yield Finding(f"  {waiting} transcript(s) or message(s) wait for the next hook to store them")
