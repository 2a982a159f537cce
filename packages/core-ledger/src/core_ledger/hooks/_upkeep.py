"""Catching up on transcripts, and the slow work that goes on after a hook has answered."""

import math
import sys
import time

from core_ledger import InvalidInputError
from core_ledger.hooks import _cursor as cursor
from core_ledger.hooks import _files as files
from core_ledger.hooks._conversation import Conversation
from core_ledger.hooks._settings import Settings

BACKGROUND = "background"
"""Stands for the client, in the process that a hook leaves behind."""

_MOST_CALLS = 5
_NO_NAMESPACE = "\0"


def catch_up(settings: Settings, first: Conversation | None, seconds: float, lock_seconds: float) -> None:
    """Store what is unread, in any conversation. What the time does not allow goes on in the background."""
    behind = [first] if first and (bookmark := first.bookmark()) and bookmark.is_behind else []
    if not (behind or cursor.waiting(settings) or any(Conversation.behind(settings.folder))):
        return
    from core_ledger.hooks._capture import capture

    deadline = time.monotonic() + seconds
    unread: Exception | None = None
    with settings.open(timeout=lock_seconds, create=True) as ledger:
        stored = cursor.capture(ledger, settings)
        for conversations in (behind, Conversation.behind(settings.folder)):
            for conversation in conversations:
                try:
                    if time.monotonic() < deadline:
                        stored += capture(ledger, settings.namespace, conversation, deadline)
                except (OSError, InvalidInputError) as error:
                    unread = error  # One transcript must not hold up the others.
        # Counting a namespace that is not there is the quick way to the file's model.
        needs_a_model = settings.llm or (not settings.is_remote and ledger.stats(_NO_NAMESPACE).embedder)
    if (stored and needs_a_model) or time.monotonic() > deadline:
        detach(settings)
    if unread:
        raise unread


def detach(settings: Settings) -> None:
    import subprocess

    if settings.client == BACKGROUND:
        return
    files.make_folder(settings.folder)
    arguments = settings._replace(client=BACKGROUND).arguments()
    subprocess.Popen(
        [sys.executable, "-P", "-m", "core_ledger", "hook", *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd=settings.folder,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


def work(settings: Settings) -> None:
    """One process works at a time, and at most one waits for its turn."""
    from filelock import FileLock, Timeout

    queue, turn = FileLock(settings.folder / "queue.lock"), FileLock(settings.folder / "turn.lock")
    try:
        with queue.acquire(blocking=False):
            turn.acquire(poll_interval=0.5)
    except Timeout:
        return
    try:
        catch_up(settings, None, math.inf, 60)
    finally:
        try:
            _run_models(settings)
        finally:
            turn.release()


def _run_models(settings: Settings) -> None:
    with settings.open(timeout=60, with_model=True) as ledger:
        try:
            if not settings.is_remote and ledger.stats(_NO_NAMESPACE).embedder:
                ledger.embed()
        finally:
            if settings.llm:
                from core_ledger.llm import ModelError, open_model

                model = open_model(settings.llm, settings.model or None)
                if errors := ledger.consolidate(settings.namespace, model, max_calls=_MOST_CALLS).errors:
                    raise ModelError(f"consolidation: {errors[0]}")
