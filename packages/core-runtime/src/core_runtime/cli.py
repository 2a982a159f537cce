"""The `core-runtime` command."""

import io
import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import click

from core_runtime import (
    ChatResponder,
    CoreRuntimeError,
    Forgotten,
    InputError,
    Replay,
    ResponderError,
    Runtime,
    StateDamagedError,
    replay,
)
from core_runtime._replay import require_life
from core_runtime._runtime import MAX_INPUT

__all__ = ["main"]

_KEY_VARIABLE = "CORE_RUNTIME_API_KEY"
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_CHAT_HELP = "/capsule shows what the last reply drew on, /forget N removes turn N, /quit leaves."
_LISTED = 10
_DETECTED_BYTES = 1 << 20


class _Group(click.Group):
    def main(self, *args: Any, **options: Any) -> Any:
        """On Windows click would expand `~`, `$NAME` and wildcards in every argument, not only in paths."""
        options["windows_expand_args"] = False
        return super().main(*args, **options)


def _expanded(context: click.Context, parameter: click.Parameter, path: str) -> Path:
    """Elsewhere the shell has expanded the variables, and what is left of them was quoted."""
    return Path(os.path.expandvars(path) if sys.platform == "win32" else path).expanduser()


_state = click.argument("state", type=click.Path(), callback=_expanded)


def _say(text: str, *, err: bool = False, nl: bool = True) -> None:
    """Stored and generated text must not drive the terminal."""
    click.echo(_CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text), err=err, nl=nl)


@contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except CoreRuntimeError as error:
        _say(f"Error: {error}", err=True)
        sys.exit(1 if isinstance(error, StateDamagedError) else 2)


@click.group(cls=_Group)
@click.version_option(package_name="core-lanes-runtime")
def main() -> None:
    """A crash-safe, replayable turn loop. STATE is the folder that holds one life."""


@main.command()
@_state
@click.option("--base-url", help=f"An OpenAI-compatible server. Its key, if any, goes in {_KEY_VARIABLE}.")
@click.option("--model", help="The model to ask that server for.")
@click.option("--timeout", default=60.0, show_default=True, help="Seconds for each request.")
@click.option("--max-tokens", type=click.IntRange(1), help="The longest reply to ask for.")
@click.option("--speaker", default="user", show_default=True, help="Who is talking.")
@click.option("--namespace", help="The ledger's namespace, fixed when the life begins.")
@click.option(
    "--budget", type=click.IntRange(0), default=1000, show_default=True, help="Tokens for the capsule."
)
@click.option("--encoding", help="Of piped input. By default it is detected.")
def chat(
    state: Path,
    base_url: str | None,
    model: str | None,
    timeout: float,
    max_tokens: int | None,
    speaker: str,
    namespace: str | None,
    budget: int,
    encoding: str | None,
) -> None:
    """Talk, one line a turn. With no server, replies quote what you said before."""
    if (base_url is None) != (model is None):
        raise click.UsageError("give --base-url and --model together")
    with _reported():
        responder = None
        if base_url is not None and model is not None:
            options = {"max_tokens": max_tokens} if max_tokens else {}
            key = os.environ.get(_KEY_VARIABLE)
            responder = ChatResponder(base_url, model, api_key=key, timeout=timeout, options=options)
        with Runtime.open(state, responder=responder, namespace=namespace, budget=budget) as runtime:
            _Conversation(runtime, speaker).run(encoding)


class _Conversation:
    def __init__(self, runtime: Runtime, speaker: str) -> None:
        self._runtime = runtime
        self._speaker = speaker
        self._capsule = ""
        self._interactive = sys.stdin.isatty()

    def run(self, encoding: str | None) -> None:
        for line in self._typed() if self._interactive else _piped(encoding):
            if line == "/quit":
                return
            try:
                self._take(line)
            except (InputError, ResponderError) as error:
                if not self._interactive:  # A script's later lines may depend on this one.
                    raise
                _say(f"Error: {error}", err=True)

    def _typed(self) -> Iterator[str]:
        with suppress(ImportError):
            import readline  # noqa: F401 (importing it gives `input` line editing and history)
        _say(f"Turns so far: {self._runtime.turn_count}. {_CHAT_HELP}")
        while True:
            try:
                yield input(f"{self._runtime.turn_count + 1}> ").strip()
            except (EOFError, KeyboardInterrupt):
                click.echo()
                return

    def _take(self, line: str) -> None:
        command, _, argument = line.partition(" ")
        if line == "/help":
            _say(_CHAT_HELP)
        elif line == "/capsule":
            _say(self._capsule or "(empty)")
        elif command == "/forget":
            if not re.fullmatch(r"[0-9]{1,18}", argument.strip()):
                raise InputError("give the turn's number: /forget 3")
            _say(_describe_forgotten(self._runtime.forget(int(argument))))
            self._capsule = ""
        elif line and self._interactive:
            try:
                turn = self._runtime.turn(line, speaker=self._speaker, on_text=partial(_say, nl=False))
            finally:
                click.echo()
            self._capsule = turn.capsule.text
        elif line:  # A script is given only replies that are whole and committed.
            turn = self._runtime.turn(line, speaker=self._speaker)
            self._capsule = turn.capsule.text
            _say(turn.reply)


def _piped(encoding: str | None) -> Iterator[str]:
    """Each line as it comes, so the encoding is told from what has come first."""
    import chardet

    source: Any = sys.stdin.buffer
    stream = io.BufferedReader(getattr(source, "raw", source), _DETECTED_BYTES)
    if not encoding:
        guess = chardet.detect(stream.peek(), max_bytes=_DETECTED_BYTES)
        # What has not come yet need not be ASCII, and an unsure guess would garble every line.
        is_unsure = guess["encoding"] == "ascii" or (guess["encoding"] and guess["confidence"] < 0.06)
        text = stream.peek().decode(errors="replace")
        has_stray_bytes = 0 < 2 * text.count("\ufffd") <= sum(not each.isascii() for each in text)
        is_wide = str(guess["encoding"]).lower().startswith("utf")
        encoding = "utf-8" if is_unsure or (has_stray_bytes and not is_wide) else guess["encoding"]
        if not encoding:
            raise InputError("the input is not text; if it is, give its --encoding")
        if not encoding.lower().startswith("utf"):
            _say(f"Reading the input as {encoding}; --encoding overrides that.", err=True)
    try:
        lines = io.TextIOWrapper(stream, encoding, errors="surrogateescape")
        for number, line in enumerate(iter(partial(lines.readline, MAX_INPUT + 2), ""), 1):
            if re.search("[\0\udc80-\udcff]", line):
                raise InputError(f"line {number} of the input is not {encoding} text; give its --encoding")
            if len(line.rstrip("\n")) > MAX_INPUT:
                raise InputError(f"line {number} of the input has over {MAX_INPUT:,} characters; split it")
            yield line.strip()
    except (LookupError, UnicodeError) as error:
        raise InputError(f"the input cannot be read: {error}; give its --encoding") from None


@main.command("replay")
@_state
@click.option("--rederive/--no-rederive", default=True, help="Also derive each turn again with this release.")
@click.option(
    "--strict", is_flag=True, help="Exit with 1 if a turn is derived otherwise than it was recorded."
)
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
def replay_command(state: Path, rederive: bool, strict: bool, as_json: bool) -> None:
    """Verify the chain and every store, with no model. Exits with 1 on damage."""
    with _reported():
        report = replay(state, rederive=rederive, on_turn=_show_progress)
    _say(json.dumps(asdict(report)) if as_json else _describe_replay(report, rederive))
    sys.exit(1 if strict and report.differences else 0)


@main.command()
@_state
@click.argument("turn", type=click.IntRange(1))
def forget(state: Path, turn: int) -> None:
    """Remove a turn's text from every file, with the replies that repeated it."""
    with _reported():
        require_life(state)
        with Runtime.open(state) as runtime:
            click.echo(_describe_forgotten(runtime.forget(turn)))


def _show_progress(done: int, total: int) -> None:
    if sys.stderr.isatty():
        line = f"Deriving turn {done:,} of {total:,}"
        click.echo(f"{line if done < total else ' ' * len(line)}\r", err=True, nl=False)


def _describe_forgotten(forgotten: Forgotten) -> str:
    lines = [f"Forgot turn {forgotten.turn}."]
    if forgotten.later_replies:
        lines.append(
            f"Also removed the replies that repeated it, in turns: {_some(forgotten.later_replies)}."
        )
    if forgotten.tool_results:
        lines.append(f"Tool results removed: {forgotten.tool_results}.")
    return "\n".join(lines)


def _describe_replay(report: Replay, rederived: bool) -> str:
    lines = [f"Chain verified. Turns: {report.turns}. Tool results: {report.tool_results}."]
    if report.tool_calls:
        lines.append(
            f"Tool calls: {report.tool_calls}, of which {len(report.unfinished_calls)} may not have run."
        )
        lines += [f"  turn {turn}: {tool}" for turn, tool in report.unfinished_calls[:_LISTED]]
    if report.trace_hash:
        lines.append(f"Trace hash: {report.trace_hash}")
    if report.redacted_turns:
        lines.append(f"Turns redacted: {_some(report.redacted_turns)}")
    if report.redacted_replies:
        lines.append(f"Replies redacted with them, in turns: {_some(report.redacted_replies)}")
    if rederived:
        lines.append(f"Turns derived again: {report.rederived}, of which {len(report.differences)} differ.")
        lines += [
            f"  turn {turn}: {', '.join(what)}" for turn, what in list(report.differences.items())[:_LISTED]
        ]
    return "\n".join(lines)


def _some(turns: tuple[int, ...]) -> str:
    more = f" and {len(turns) - _LISTED} more" if len(turns) > _LISTED else ""
    return ", ".join(map(str, turns[:_LISTED])) + more
