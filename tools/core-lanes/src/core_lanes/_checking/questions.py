"""`questions.jsonl`, and the questions whose scores differ between two scorecards."""

import hashlib
import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from core_lanes._base.errors import UsageError
from core_lanes._checking.changes import Change
from core_lanes._model.findings import Asked
from core_lanes._scorecard.format import LaneEntry, Scorecard

FILE = "questions.jsonl"
SEAL = "questions_sha256"
"""The key of a scorecard's provenance that tells its own file from another run's."""

_SCHEMA = 2
"""Schema 1 lacks `contexts` and `sessions`."""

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
    """Set if it is this metric, and not its main score, in which it moved."""
    context: str | None = None
    """The label of the context that the metric scores, if that is not its main one."""
    before: Asked | None = None
    after: Asked | None = None

    @property
    def key(self) -> Key:
        return self.lane, self.system, self.id

    @property
    def asked(self) -> Asked | None:
        return self.after or self.before

    def context_in(self, asked: Asked | None) -> str | None:
        """The context in which it moved, if that run kept it."""
        if asked is None:
            return None
        return asked.contexts.get(self.context) if self.context else asked.context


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
                    if record.pop("schema") > _SCHEMA:
                        raise UsageError(f"{file.name} is of a later release; upgrade core-lanes to read it")
                    found[key] = Asked(**record)
    except (OSError, UnicodeDecodeError):
        return {}
    return found


def moved_questions(old: Scorecard, new: Scorecard, changes: Sequence[Change]) -> list[Moved]:
    """Those that got worse come first: of the lanes that regressed, and the furthest fallen."""
    moved: dict[Key, Moved] = {}
    for lane in new.lanes:
        if lane in old.lanes and same_questions(old.lanes[lane], new.lanes[lane]):
            own = [each for each in changes if each.lane == lane and each.kind == "metric"]
            for each in _moved_in(lane, old.lanes[lane], new.lanes[lane], own):
                moved.setdefault(each.key, each)
    return sorted(
        moved.values(),
        key=lambda m: (not m.worse, not new.lanes[m.lane].regressed, bool(m.metric), -abs(m.new - m.old)),
    )


def same_questions(old: LaneEntry, new: LaneEntry) -> bool:
    return (old.seed, old.inputs) == (new.seed, new.inputs)


def first_reworded(old: Mapping[Key, Asked], new: Mapping[Key, Asked]) -> Iterator[str]:
    """For a changed digest: each lane's first question that was given other text, whatever its score."""
    first: dict[str, Asked] = {}
    for key, now in new.items():
        if (was := old.get(key)) and (was.context, was.contexts) != (now.context, now.contexts):
            first.setdefault(key[0], now)
    for lane, asked in first.items():
        yield f"{lane}: {asked.system} first gave another context for {asked.id}: {asked.question}"


def with_texts(moved: Iterable[Moved], old: Mapping[Key, Asked], new: Mapping[Key, Asked]) -> list[Moved]:
    return [replace(each, before=old.get(each.key), after=new.get(each.key)) for each in moved]


def _moved_in(lane: str, old: LaneEntry, new: LaneEntry, changes: Sequence[Change]) -> Iterator[Moved]:
    """A question may come several times. Its first is the one to show, so falls come before rises."""
    main = [
        Moved(lane, system, question, was, now, now < was)
        for system, row in new.scores.items()
        for question, was, now in _differences(old.scores_in(old.scores.get(system)), new.scores_in(row))
    ]
    regressed = [
        part
        for change in changes
        if change.way == "worse" and change.name in new.metrics
        for part in new.metrics[change.name].mean_of or [change.name]
    ]
    elsewhere = [name for name, metric in new.metrics.items() if metric.context]
    yield from (each for each in main if each.worse)
    yield from (each for name in regressed for each in _moved_by(name, lane, old, new) if each.worse)
    yield from main
    yield from (each for name in elsewhere for each in _moved_by(name, lane, old, new))


def _moved_by(name: str, lane: str, old: LaneEntry, new: LaneEntry) -> Iterator[Moved]:
    before, after = old.metrics.get(name), new.metrics.get(name)
    if before and after and before.scores != after.scores:
        owners = (each for each in new.scores if name.startswith(f"{each}."))
        owner = max(owners, key=len, default=name.partition(".")[0])
        for question, was, now in _differences(old.scores_in(before.scores), new.scores_in(after.scores)):
            yield Moved(
                lane,
                owner,
                question,
                was,
                now,
                (now < was) == (before.better == "higher"),
                name,
                after.context,
            )


def _differences(old: Mapping[str, float], new: Mapping[str, float]) -> Iterator[tuple[str, float, float]]:
    return ((each, old[each], now) for each, now in new.items() if old.get(each, now) != now)
