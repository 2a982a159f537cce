"""Arguments and options that several commands share."""

import glob
import json
import os
import sys
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import click

from core_ledger import InvalidInputError, Ledger, remote
from core_ledger._base.local_time import LocalTime
from core_ledger._operations.model import EmbedderChoice
from core_ledger.cli._terminal import warn
from core_ledger.remote._opening import embedder_named

_Command = TypeVar("_Command", bound=Callable[..., Any])


def expanded(path: str) -> str:
    """No shell has seen a path on Windows, or in an MCP client's settings. Elsewhere, a `$` was quoted."""
    return os.path.expanduser(os.path.expandvars(path) if sys.platform == "win32" else path)  # noqa: PTH111


def matching_files(
    context: click.Context, argument: click.Parameter, patterns: Iterable[str]
) -> tuple[str, ...]:
    """A callback for files that must exist. On Windows, wildcards are the program's to expand."""
    found = []
    for path in map(expanded, patterns):
        is_pattern = sys.platform == "win32" and not os.path.exists(path)  # noqa: PTH110
        found += (is_pattern and sorted(glob.glob(path, recursive=True))) or [path]  # noqa: PTH207
    return tuple(str(click.Path(exists=True, allow_dash=True)(path, argument, context)) for path in found)


def metadata_pairs(help_text: str) -> Callable[[_Command], _Command]:
    """A value is JSON if it reads as JSON, and else text."""

    def parse(context: click.Context, option: click.Parameter, given: Iterable[str]) -> dict[str, Any] | None:
        return {key: _json_or_text(value) for key, value in pairs(given, "--metadata").items()} or None

    return click.option("--metadata", multiple=True, metavar="KEY=VALUE", callback=parse, help=help_text)


def _any_of(name: str, help_text: str) -> Callable[[_Command], _Command]:
    return click.option(
        name, multiple=True, metavar="NAME", callback=lambda _, __, names: names or None, help=help_text
    )


database = click.argument("database", metavar="DB", type=expanded)
speakers = _any_of("--speaker", "Only what this speaker said.")
sessions = _any_of("--session", "Only this session.")
metadata_filter = metadata_pairs('Only events with this field. VALUE may be a test: {"$gt": 3}.')
timezone = click.option(
    "--timezone",
    "time",
    envvar="CORE_LEDGER_TIMEZONE",
    metavar="ZONE",
    callback=lambda context, option, name: LocalTime(name),
    help="Whose clocks, such as Europe/Lisbon.  [default: this machine's]",
)
namespace = click.option(
    "--namespace",
    "-n",
    default="default",
    envvar="CORE_LEDGER_NAMESPACE",
    metavar="NAME",
    help="Whose memory.",
)
embedder = click.option(
    "--embedder",
    envvar="CORE_LEDGER_EMBEDDER",
    metavar="default|multilingual|none|FOLDER",
    help="The model (needs the dense extra). Left out, the one that the ledger was made with.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
as_of = click.option("--as-of", metavar="TIME", help="Ask what was true at this ISO 8601 time.")
known_at = click.option("--known-at", metavar="TIME", help="Use only what had been recorded by this time.")
overwrite = click.option("--overwrite", is_flag=True, help="Replace the file if it exists.")


def any_namespace(help_text: str) -> Callable[[_Command], _Command]:
    """`--namespace` for a command that covers them all when it is left out."""
    return click.option("--namespace", "-n", envvar="CORE_LEDGER_NAMESPACE", metavar="NAME", help=help_text)


def open_ledger(path: str, embedder: str | None = None, *, create: bool = False) -> Ledger:
    """The file at `path`, or the server if it is a URL."""
    return remote.open_ledger(path, load_embedder(embedder), create=create)


def load_embedder(name: str | None) -> EmbedderChoice:
    return embedder_named(name and expanded(name))


def pairs(values: Iterable[str], option: str) -> dict[str, str]:
    found = {}
    for value in values:
        key, equals, rest = value.partition("=")
        if not (key and equals):
            raise InvalidInputError(f"{option} takes KEY=VALUE, not {value!r}")
        found[key] = rest
    return found


def _json_or_text(value: str) -> Any:
    try:
        return json.loads(value, parse_constant=str)
    except (ValueError, RecursionError):
        return value


def warn_if_unknown(ledger: Ledger, namespace: str) -> bool:
    """An empty answer is most often a mistaken namespace."""
    names = ledger.namespaces()
    if namespace not in names:
        others = ", ".join(repr(name[:40]) for name in names[:5]) + (", ..." if len(names) > 5 else "")
        warn(f"Namespace {namespace!r} is empty" + (f"; --namespace can choose {others}." if names else "."))
    return namespace not in names
