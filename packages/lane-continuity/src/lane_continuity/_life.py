"""One stretch of a life: open the folder, take turns, and report what was seen."""

import os
import signal
import sys
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from core_lanes import System, digest
from core_lanes.protocols.turn_loop import TurnLoopDriver
from lane_continuity._corpus import Script
from lane_continuity._settings import Settings
from lane_continuity._versor import distance, versor_condition

Event = dict[str, Any]
"""JSON, named by its "event" key."""

INSIDE_TOOL = "inside the tool"
"""The lane's own cut point: the tool has had its effect, and has not returned."""

_CAPABILITIES = ("trace", "field", "anchor", "entries", "recall", "recall_by_field", "reprojections")


@dataclass(frozen=True)
class Life:
    system: System
    settings: Settings
    seed: int
    folder: Path
    until: int
    """It ends once this many turns are committed."""
    cut_point: str | None = None
    """The process kills itself there, in its last turn."""
    doomed_turn: int | None = None
    """It reports "doomed" before this turn and "stranded" after its last: a kill is on its way."""
    planted: Mapping[int, Event] | None = None
    """What earlier stretches saw at each probe's turn. Given, probes are recalled at the start and end."""
    outbox: Path | None = None
    """Given, every turn calls a tool, which notes each run here, outside the system's folder."""

    @property
    def script(self) -> Script:
        return Script(self.seed, self.settings.turns, self.settings.probes)

    def open(self, **offered: object) -> TurnLoopDriver:
        self.folder.mkdir(exist_ok=True)
        interval = self.settings.reproject_interval
        return TurnLoopDriver(self.system, folder=self.folder, reproject_interval=interval, **offered)

    def events(self) -> Iterator[Event]:
        script, planted, turn = self.script, dict(self.planted or {}), 0

        def on_cut_point(name: str) -> None:
            if name == self.cut_point and turn == self.until:
                os.kill(os.getpid(), signal.SIGKILL)

        def tool(text: str) -> str:
            assert self.outbox
            with self.outbox.open("a") as outbox:
                outbox.write(f"{turn}\n")
            on_cut_point(INSIDE_TOOL)
            return receipt(turn)

        yield {"event": "opening"}
        started = time.perf_counter()
        with self.open(on_cut_point=on_cut_point, **{"tool": tool} if self.outbox else {}) as loop:
            open_ms = (time.perf_counter() - started) * 1e3
            watch = _Watch(loop)
            count = loop.count()
            yield watch.look() | {
                "event": "opened",
                "ms": open_ms,
                "can": watch.can,
                "cuts": loop.cut_points(),
            }
            yield from self._probe(loop, script, planted)
            for turn in range(count + 1, self.until + 1):
                if turn == max(self.doomed_turn or 0, count + 1) and self.doomed_turn:
                    yield {"event": "doomed"}
                if self.outbox:
                    reply = loop.turn(f"Send invoice {turn}.", script.time(turn), "tool_turn")
                else:
                    reply = loop.turn(script.text(turn), script.time(turn))
                seen = {
                    "event": "turn",
                    "turn": turn,
                    "ms": loop.elapsed_ns / 1e6,
                    "reply": reply_hash(reply),
                    "has_receipt": receipt(turn) in reply,
                }
                seen |= watch.look()
                if turn in script.probes:
                    planted[turn] = seen = seen | {"field": watch.field}
                yield seen
            if self.doomed_turn:
                yield {"event": "stranded"}
            if self.planted is not None:
                yield from self._probe(loop, script, planted)
        yield {"event": "closed"}

    def _probe(self, loop: TurnLoopDriver, script: Script, planted: Mapping[int, Event]) -> Iterator[Event]:
        top_k, now = self.settings.top_k, script.time(loop.count())
        for turn, seen in planted.items():
            probe, found = script.probes[turn], {}
            if loop.can("recall"):
                found["text"] = any(probe.code in text for text in loop.recall(probe.question, top_k, now))
            if loop.can("recall_by_field") and seen["field"]:
                found["field"] = turn in loop.recall_by_field(seen["field"], top_k)
            cycles = loop.number("reprojections") - seen["reprojections"] if "reprojections" in seen else None
            yield {"event": "probe", "turn": turn, "asked_at": loop.count(), "cycles": cycles, "found": found}


def receipt(turn: int) -> str:
    return f"receipt {digest(turn)[:12]}"


def reply_hash(reply: str) -> str:
    """Empty for an empty reply."""
    return digest(reply)[:16] if reply.strip() else ""


class _Watch:
    """Reads what the system can show of itself."""

    def __init__(self, loop: TurnLoopDriver) -> None:
        self._loop = loop
        self.can = [name for name in _CAPABILITIES if loop.can(name)]
        self.field: list[float] | None = None

    def look(self) -> Event:
        loop = self._loop
        seen: Event = {"count": loop.count(), "peak_memory_bytes": _peak_memory()}
        seen |= {name: loop.number(name) for name in ("entries", "reprojections") if name in self.can}
        if "trace" in self.can:
            seen["trace"] = loop.trace()
        if "field" in self.can:
            now = loop.versor("field")
            seen |= {"condition": versor_condition(now), "movement": distance(now, self.field or now)}
            if "anchor" in self.can:
                seen["anchor_distance"] = distance(now, loop.versor("anchor"))
            self.field = now
        return seen


def _peak_memory() -> int:
    import resource  # Windows has none, and the lane must still be listed there.

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
