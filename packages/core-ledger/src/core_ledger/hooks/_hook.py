"""One run of a hook. Whatever happens, it ends in time and with status 0, and a failure goes to the log."""

import gc
import json
import os
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NoReturn

from core_ledger._base.projects import find_project
from core_ledger.hooks import _cursor as cursor
from core_ledger.hooks import _files as files
from core_ledger.hooks import _upkeep as upkeep
from core_ledger.hooks._conversation import Conversation
from core_ledger.hooks._settings import Settings

# What each of a client's events is to us.
_CLAUDE_EVENTS = {
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "Stop": "stop",
    "PreCompact": "compact",
    "SessionEnd": "end",
}
EVENTS = {
    "claude-code": _CLAUDE_EVENTS,
    "codex": _CLAUDE_EVENTS,
    "cursor": {
        "sessionStart": "start",
        "beforeSubmitPrompt": "prompt",
        "afterShellExecution": "action",
        "afterFileEdit": "action",
        "afterAgentResponse": "stop",
        "stop": "stop",
        "preCompact": "compact",
    },
}
TIMEOUTS = {"start": 30, "prompt": 15, "action": 30, "stop": 60, "compact": 60, "end": 3}
"""The seconds that a client is told to wait. Codex allows no more than 3 at the end."""

_LOCK_SECONDS = {"start": 1, "prompt": 1, "stop": 3, "compact": 3, "end": 1}
_OWN_CALL_VARIABLE = "CORE_LEDGER_OWN_CALL"
_OFF_VARIABLE = "CORE_LEDGER_HOOKS"


def run_and_exit(arguments: Sequence[str]) -> NoReturn:
    # The process is too short-lived to gain from collecting garbage, or from threads for matrices.
    gc.set_threshold(100_000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        settings = Settings.parse(arguments)
        if settings.client == upkeep.BACKGROUND:
            _work(settings)
        else:
            payload = json.loads(sys.stdin.buffer.read().decode("utf-8-sig", "replace"))
            sys.stdout.buffer.write(answer(settings, payload, is_timed=True))
            sys.stdout.buffer.flush()
    except BaseException as error:
        files.log("hook", _describe(error))
    os._exit(0)


def _work(settings: Settings) -> None:
    try:
        upkeep.work(settings)
        _report(settings.client, "work", "")
    except Exception as error:
        _report(settings.client, "work", _describe(error))


def answer(settings: Settings, payload: dict[str, Any], *, is_timed: bool = False) -> bytes:
    """What to print. If `is_timed`, the process ends shortly before the client would give up on it."""
    if settings.client not in EVENTS:
        raise ValueError(f"unknown client {settings.client!r}; choose from {', '.join(EVENTS)}")
    if not isinstance(payload, dict):
        raise ValueError("standard input is not a client's JSON object")
    event = str(payload.get("hook_event_name"))
    # Cursor runs Claude Code's hooks as well as its own.
    is_anothers = "cursor_version" in payload and settings.client != "cursor"
    is_off = os.environ.get(_OWN_CALL_VARIABLE) or os.environ.get(_OFF_VARIABLE) == "off"
    if event not in EVENTS[settings.client] or is_anothers or is_off:
        return b""
    run, problem, context = _Run(settings, event, payload), "", ""
    watch = threading.Timer(0.8 * TIMEOUTS[run.kind], run.give_up)
    watch.daemon = True
    if is_timed:
        watch.start()
    try:
        context = run.handle()
    except Exception as error:
        problem = _describe(error)
    watch.cancel()
    _report(settings.client, event, problem or run.problem)
    return run.reply(context)


class _Run:
    def __init__(self, settings: Settings, event: str, payload: dict[str, Any]) -> None:
        self.kind, self.problem = EVENTS[settings.client][event], ""
        self._settings, self._event, self._payload = settings, event, payload
        roots = payload.get("workspace_roots") or [payload.get("cwd") or os.getcwd()]  # noqa: PTH109
        # On Windows, Cursor writes /c:/code.
        self._folder = str(roots[0]).lstrip("/") if sys.platform == "win32" else str(roots[0])
        session = payload.get("conversation_id") or payload.get("session_id")
        self._session = str(session or payload.get("transcript_path"))

    def handle(self) -> str:
        settings, kind = self._settings, self.kind
        conversation = Conversation.of(settings.folder, self._session)
        try:
            self._capture(conversation)
        except Exception as error:
            self.problem = _describe(error)  # A ledger that cannot be written may still be read.
        was_emptied = kind == "start" and self._payload.get("source") in ("compact", "clear")
        if was_emptied or (kind == "compact" and settings.client == "cursor"):
            conversation.compacted()
        if kind == "start":
            return self._brief(conversation)
        return self._capsule(conversation) if kind == "prompt" else ""

    def _capture(self, conversation: Conversation) -> None:
        settings, transcript = self._settings, self._payload.get("transcript_path")
        if settings.client == "cursor":
            if self._event in cursor.TEXT_KEYS:
                cursor.enqueue(settings, self._payload, self._session, self._folder)
        elif transcript:
            conversation.follow(settings.client, os.path.abspath(os.path.expanduser(transcript)))  # noqa: PTH100, PTH111
        if self.kind not in ("prompt", "action"):
            seconds = TIMEOUTS[self.kind] / (6 if self.kind == "start" else 2)
            upkeep.catch_up(settings, conversation, seconds, _LOCK_SECONDS[self.kind])

    def _brief(self, conversation: Conversation) -> str:
        from core_ledger.hooks._context import for_start

        with self._settings.open(timeout=_LOCK_SECONDS["start"]) as ledger:
            return for_start(ledger, self._settings.namespace, find_project(self._folder), conversation)

    def _capsule(self, conversation: Conversation) -> str:
        from core_ledger.hooks._relevance import query_for

        if not (query := query_for(str(self._payload.get("prompt") or ""))):
            return ""
        from core_ledger.hooks._context import for_prompt

        project, namespace = find_project(self._folder), self._settings.namespace
        with self._settings.open(timeout=_LOCK_SECONDS["prompt"], with_model=True) as ledger:
            return for_prompt(ledger, namespace, project, conversation, self._session, query)

    def reply(self, context: str) -> bytes:
        answer: dict[str, object] = {"continue": True} if self._event == "beforeSubmitPrompt" else {}
        if context and self._settings.client == "cursor":
            answer["additional_context"] = context
        elif context:
            answer["hookSpecificOutput"] = {"hookEventName": self._event, "additionalContext": context}
        return json.dumps(answer, ensure_ascii=False).encode(errors="replace") if answer else b""

    def give_up(self) -> None:
        """What takes this long, such as upgrading a large file, is finished in the background."""
        try:
            _report(self._settings.client, self._event, "ran out of time; the work goes on in the background")
            upkeep.detach(self._settings)
        finally:
            os._exit(0)


def _report(client: str, event: str, problem: str) -> None:
    if problem:
        files.log(f"{client} {event}", problem)
    with suppress(OSError):
        files.write(files.run_file(client, event), problem.encode(errors="replace"))


def _describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"
