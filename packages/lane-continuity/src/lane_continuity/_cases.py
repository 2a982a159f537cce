"""The lane's cases. Each lives the same script, and each treats the life differently."""

import shutil
import statistics
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from core_lanes import Evidence, SystemFaultError
from core_lanes.seeded import Seeded
from lane_continuity._cost import measure_cost
from lane_continuity._life import INSIDE_TOOL, Event, Life
from lane_continuity._process import Kill, live

CRASH_TURN = 5
TURNS_AFTER_CRASH = 3
_KILLS_WHILE_OPENING = 0.15
_SERIES = ("ms", "condition", "movement", "anchor_distance", "peak_memory_bytes")


def _named(events: Sequence[Event], name: str) -> list[Event]:
    return [event for event in events if event["event"] == name]


def _steps(events: Sequence[Event]) -> list[dict[str, Any]]:
    """What two lives are compared by, each time the system was looked at."""
    return [
        {"turn": event.get("turn", event["count"])}
        | {key: event[key] for key in ("count", "trace", "reply", "entries") if key in event}
        for event in events
        if event["event"] in ("opened", "turn")
    ]


def _worst_condition(events: Sequence[Event]) -> float:
    return float(max((event.get("condition", 0.0) for event in events), default=0.0))


def _disk_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def soak(life: Life) -> Evidence:
    """The unbroken life, to which all others are compared."""
    events = live(life)
    turns = _named(events, "turn")
    series = {name: [turn[name] for turn in turns] for name in _SERIES if turns and name in turns[0]}
    facts = {"steps": _steps(events), "can": _named(events, "opened")[0]["can"]}
    return Evidence(facts, {"series": series, "cost": measure_cost(life)})


def twin(life: Life) -> Evidence:
    return Evidence({"steps": _steps(live(life, hash_seed=2))})


def reboot(life: Life) -> Evidence:
    empty = replace(life, folder=life.folder.with_name("empty"))
    empty.open().close()
    before = live(replace(life, until=life.settings.reboot))
    sizes = [_disk_bytes(empty.folder), _disk_bytes(life.folder)]
    planted = {event["turn"]: event for event in _named(before, "turn") if "field" in event}
    after = live(replace(life, planted=planted), hash_seed=2)
    facts = {"steps": _steps(before + after), "probes": _named(after, "probe")}
    facts["resumed_at"] = _named(after, "opened")[0]["count"]
    return Evidence(
        facts, {"disk_bytes": [*sizes, _disk_bytes(life.folder)], "condition": _worst_condition(after)}
    )


def _recover_twice(life: Life) -> dict[str, Any]:
    """Two copies of a crashed folder each go on for a few turns."""
    recoveries, errors, condition = [], [], 0.0
    for hash_seed in (1, 2):
        copy = Path(shutil.copytree(life.folder, f"{life.folder}-{hash_seed}", symlinks=True))
        try:
            events = live(
                replace(life, folder=copy, until=CRASH_TURN + TURNS_AFTER_CRASH), hash_seed=hash_seed
            )
        except SystemFaultError as error:
            errors.append(str(error))
        else:
            recoveries.append(_steps(events))
            condition = max(condition, _worst_condition(events))
    return {"recoveries": recoveries, "errors": errors, "condition": condition}


def crash(life: Life) -> Evidence:
    """A kill between two turns, with no chance to close. Any system can be put through it."""
    live(replace(life, until=CRASH_TURN, doomed_turn=CRASH_TURN), kill=Kill("stranded"))
    return Evidence(measures=_recover_twice(life) | {"committed": CRASH_TURN})


def cuts(life: Life) -> Evidence:
    """A kill at each cut point that the system declares."""
    with life.open() as loop:
        declared = loop.cut_points()
    outcomes = {}
    for place, (name, committed) in enumerate(declared.items()):
        own = replace(life, folder=life.folder.with_name(f"cut-{place}"))
        killed = live(replace(own, until=CRASH_TURN, cut_point=name))[-1]["killed"]
        outcomes[name] = _recover_twice(own) | {"killed": killed, "committed": CRASH_TURN - 1 + committed}
    return Evidence({"cut_points": declared}, {"cuts": outcomes})


def _killed_often(life: Life) -> tuple[list[Event], list[dict[str, int]], float]:
    """What was seen, the counts around each restart, and how long the last opening took."""
    random = Seeded(life.seed, "continuity-kills")
    doomed_turns = sorted(2 + random.below(life.until - 1) for _ in range(life.settings.kills))
    events: list[Event] = []
    restarts: list[dict[str, int]] = []
    returned, turn_ms, open_ms = 0, 10.0, 50.0
    for doomed in [*doomed_turns, None]:
        if doomed is None:
            stretch = live(life)
        else:
            kill = Kill("doomed", random.random() * 1.5 * turn_ms / 1e3)
            if random.random() < _KILLS_WHILE_OPENING and events:
                kill = Kill("opening", random.random() * open_ms / 1e3)
            stretch = live(replace(life, until=min(doomed + 2, life.until), doomed_turn=doomed), kill=kill)
        for opened in _named(stretch, "opened"):
            restarts += [{"returned": returned, "recovered": opened["count"]}] if events else []
            returned, open_ms = opened["count"], opened["ms"]
        if turns := _named(stretch, "turn"):
            returned, turn_ms = turns[-1]["turn"], statistics.median(turn["ms"] for turn in turns)
        events += stretch
    return events, restarts, open_ms


def _kill_count(events: Sequence[Event]) -> int:
    return sum(event["killed"] for event in _named(events, "ended"))


def kills(life: Life) -> Evidence:
    """One life, killed again and again. Where a kill lands depends on the clock, so none of it is a fact."""
    events, restarts, open_ms = _killed_often(life)
    return Evidence(
        measures={
            "steps": _steps(events),
            "restarts": restarts,
            "kills": _kill_count(events),
            "condition": _worst_condition(events),
            "last_recovery_ms": open_ms,
        }
    )


def _tool_runs(life: Life, events: Sequence[Event]) -> list[dict[str, Any]]:
    """For each turn: how often the tool ran, and whether the reply, if one was seen, had its result."""
    assert life.outbox
    runs = Counter(map(int, life.outbox.read_text().split() if life.outbox.exists() else ()))
    replies = {event["turn"]: event["has_receipt"] for event in _named(events, "turn")}
    return [{"turn": n, "runs": runs[n], "has_receipt": replies.get(n)} for n in range(1, life.until + 1)]


def tools(life: Life) -> Evidence:
    """Turns that call a tool: one killed at each cut point and taken again, then many killed at random."""
    with life.open() as loop:
        if not loop.can("tool_turn"):
            return Evidence({"tool_cut_points": None})
        uncommitted = [name for name, committed in loop.cut_points().items() if not committed]
        declared = {INSIDE_TOOL: "begun"} | loop.tool_cut_points() | dict.fromkeys(uncommitted, "finished")
    cut = replace(life, folder=life.folder.with_name("cut"), outbox=life.folder.with_name("cut-outbox"))
    events: list[Event] = []
    reached = []
    # Each process first takes again the turn in which the last was killed.
    for turn, name in enumerate(declared, 1):
        events += live(replace(cut, until=turn, cut_point=name))
        reached.append(events[-1]["killed"])
    events += live(cut := replace(cut, until=len(declared)))
    outcomes = {
        name: runs | {"told": declared[name], "killed": killed}
        for name, runs, killed in zip(declared, _tool_runs(cut, events), reached, strict=True)
    }
    busy = replace(life, outbox=life.folder.with_name("outbox"), until=5 * life.settings.kills)
    events = _killed_often(busy)[0]
    return Evidence(
        {"tool_cut_points": declared},
        {"cuts": outcomes, "turns": _tool_runs(busy, events), "kills": _kill_count(events)},
    )


CASES: dict[str, Callable[[Life], Evidence]] = {
    case.__name__: case for case in (soak, twin, reboot, crash, cuts, kills, tools)
}
