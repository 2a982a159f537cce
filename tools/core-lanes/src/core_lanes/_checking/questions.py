"""`questions.jsonl`, and the questions whose scores differ between two scorecards."""

import hashlib
import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from core_lanes._checking.changes import Change
from core_lanes._model.findings import Asked
from core_lanes._scorecard.format import LaneEntry, Scorecard

FILE = "questions.jsonl"
SEAL = "questions_sha256"
"""The key of a scorecard's provenance that tells its own file from another run's."""

_SCHEMA = 1

Key = tuple[str, str, str]
"""Lane, system and question."""


@dataclass(frozen=True)
class Moved:
    lane: str
    system: str
    id: str
    old: float
    new: float
    worse: bool
    metric: str | None = None
    """Set if its main score stood still, and it moved in this metric, which regressed."""
    before: Asked | None = None
    after: Asked | None = None

    @property
    def key(self) -> Key:
        return self.lane, self.system, self.id

    @property
    def asked(self) -> Asked | None:
        return self.after or self.before


def lines(lanes: Mapping[str, Sequence[Asked]]) -> Iterator[str]:
    for lane, questions in lanes.items():
        for asked in questions:
            line = json.dumps({"schema": _SCHEMA, "lane": lane, **vars(asked)}, ensure_ascii=False)
            # Some readers end a line at these three, and UTF-8 cannot hold half an emoji.
            for mark in "\x85\u2028\u2029":
                line = line.replace(mark, f"\\u{ord(mark):04x}")
            yield line.encode(errors="backslashreplace").decode() + "\n"


def seal(text_lines: Iterable[str]) -> str:
    sha = hashlib.sha256()
    for line in text_lines:
        sha.update(line.encode())
    return sha.hexdigest()


def read_beside(path: Path, card: Scorecard, wanted: Collection[Key]) -> dict[Key, Asked]:
    """The wanted questions, from the file beside a scorecard: none if it is absent or another run's."""
    found = {}
    try:
        with path.with_name(FILE).open(encoding="utf-8-sig") as file:
            if not wanted or seal(file) != card.provenance.get(SEAL):
                return {}
            file.seek(0)
            for record in map(json.loads, file):
                if (key := (record.pop("lane"), record["system"], record["id"])) in wanted:
                    del record["schema"]
                    found[key] = Asked(**record)
    except (OSError, UnicodeDecodeError):
        return {}
    return found


def moved_questions(old: Scorecard, new: Scorecard, changes: Sequence[Change]) -> list[Moved]:
    """Those that got worse come first: of the lanes that regressed, and the furthest fallen."""
    moved: dict[Key, Moved] = {}
    for lane in new.lanes:
        if lane in old.lanes and same_questions(old.lanes[lane], new.lanes[lane]):
            regressed = [each.name for each in changes if each.lane == lane and each.way == "worse"]
            for each in _moved_in(lane, old.lanes[lane], new.lanes[lane], regressed):
                moved.setdefault(each.key, each)
    return sorted(
        moved.values(),
        key=lambda m: (not m.worse, not new.lanes[m.lane].regressed, bool(m.metric), -abs(m.new - m.old)),
    )


def same_questions(old: LaneEntry, new: LaneEntry) -> bool:
    return (old.seed, old.inputs) == (new.seed, new.inputs)


def with_texts(moved: Iterable[Moved], old: Mapping[Key, Asked], new: Mapping[Key, Asked]) -> list[Moved]:
    return [replace(each, before=old.get(each.key), after=new.get(each.key)) for each in moved]


def _moved_in(lane: str, old: LaneEntry, new: LaneEntry, regressed: Sequence[str]) -> Iterator[Moved]:
    for system, row in new.scores.items():
        for question, was, now in _differences(old.scores_in(old.scores.get(system)), new.scores_in(row)):
            yield Moved(lane, system, question, was, now, now < was)
    for name in regressed:
        before, after = old.metrics.get(name), new.metrics.get(name)
        owner = max((each for each in new.scores if name.startswith(f"{each}.")), key=len, default=None)
        if before and after and owner:
            for question, was, now in _differences(old.scores_in(before.scores), new.scores_in(after.scores)):
                if (now < was) == (before.better == "higher"):
                    yield Moved(lane, owner, question, was, now, True, name)


def _differences(old: Mapping[str, float], new: Mapping[str, float]) -> Iterator[tuple[str, float, float]]:
    return ((each, old[each], now) for each, now in new.items() if old.get(each, now) != now)
