"""The stages that read the question's time and put claims forward."""

from dataclasses import dataclass

from core_ledger._claims.associations import associates
from core_ledger._claims.timeline import Fact
from core_ledger._reasoning.affinity import TELLING
from core_ledger._reasoning.inquiry import Inquiry
from core_ledger._reasoning.paths import Path
from core_ledger._reasoning.timing import Timing
from core_ledger._when import read_query
from core_ledger.pipeline._state import RecallState

# Scores from text alone stay under about 18, so these put claims first.
_ANSWER = 40.0
_BACKGROUND = 25.0
# Enough to lift a claim over small talk about the same entity, and not over a passage with the words asked.
_PROFILE = 1.5
_STEP_DOWN = 0.05
_LONGEST_READ_QUERY = 2000
_MAX_LINKS = 32
_PROFILE_PREDICATES = 24


@dataclass(frozen=True, slots=True)
class ReadTime:
    """Reads the time that the question names, and whether it asks about the present or the past."""

    name: str = "time"

    def __call__(self, state: RecallState) -> None:
        request = state.request
        reading = state.notes["time"] = read_query(request.query[:_LONGEST_READ_QUERY], request.now)
        state.intent = "any" if reading.intent == "open" else reading.intent
        if reading.period and reading.intent != "current":
            state.period = reading.period.start, reading.period.end - 1
        if state.search_text == request.query:
            for start, end in reversed(reading.words):
                state.search_text = f"{state.search_text[:start]} {state.search_text[end:]}"


@dataclass(frozen=True, slots=True)
class Entities:
    """Finds the entities that the question names, and their claims on what it asks."""

    by_time: bool = True
    """Whether it, and the stages after it, choose among revisions by their valid time; if not, all count."""
    name: str = "entities"

    def __call__(self, state: RecallState) -> None:
        inquiry = Inquiry.of(state)
        if not self.by_time:
            inquiry.timing = Timing("historical", state.request.now)
        if inquiry.mentions:
            inquiry.paths = [path for start in inquiry.starts for path in inquiry.walker.extend(Path(start))]
            _put_forward(state, inquiry)
        else:
            inquiry.paths = []


@dataclass(frozen=True, slots=True)
class Graph:
    """Follows relations from the named entities, while each hop accounts for more of the question."""

    max_hops: int = 4
    width: int = 6
    """How many paths are carried from one hop to the next."""
    name: str = "graph"

    def __call__(self, state: RecallState) -> None:
        inquiry = Inquiry.of(state)
        if inquiry.paths is None or not inquiry.mentions:
            return
        walker, before = inquiry.walker, len(inquiry.paths)
        if walker.asking.shared:
            inquiry.paths += [peers for path in inquiry.best_paths() for peers in walker.peers(path)]
        elif any(not walker.leaves_words(path) for path in inquiry.paths) and len(inquiry.starts) == 1:
            return
        frontier = [path for start in inquiry.starts for path in walker.extend(Path(start), guess=True)]
        for _ in range(self.max_hops - 1):
            promising = [
                path for path in frontier if max(path.fit, default=0) >= TELLING and walker.leaves_words(path)
            ]
            best = sorted(promising, key=lambda path: -path.score)[: self.width]
            frontier = [longer for path in best for longer in walker.extend(path)]
            inquiry.paths += frontier
        if len(inquiry.paths) > before:
            _put_forward(state, inquiry)


def _relevant(inquiry: Inquiry) -> list[tuple[Fact, bool, str]]:
    """Claims, best first, each with whether it answers and the channel that found it."""
    paths = inquiry.best_paths()
    found = [
        (fact, answers and path.score == best, "graph" if len(path.steps) > 1 else "entities")
        for path in paths
        for best in [max(other.score for other in paths if other.start == path.start)]
        for fact, answers in path.facts()
    ]
    linking = [fact for facts in inquiry.links.values() for fact in facts]
    named = [
        (fact, True, "entities") for fact in dict.fromkeys([*inquiry.anchors, *linking][::-1][:_MAX_LINKS])
    ]
    found = [*found, *named] if inquiry.anchors_alone else [*named, *found]
    if not linking and not any(map(inquiry.walker.is_convincing, paths)):
        # Too little says which attribute is meant, so all that is known of the entity may matter.
        for start in inquiry.starts:
            for predicate in inquiry.knowledge.predicates_of(start.name)[:_PROFILE_PREDICATES]:
                selection = inquiry.timing.select(inquiry.knowledge.timeline(start.name, predicate))
                found += [(fact, False, "profile") for fact in selection.answers]
    return found


def _put_forward(state: RecallState, inquiry: Inquiry) -> None:
    signals: dict[str, dict[int, float]] = {"entities": {}, "graph": {}}
    placed: set[int] = set()
    inquiry.shown = {}
    for fact, answers, channel in sorted(_relevant(inquiry), key=lambda found: not found[1]):
        inquiry.shown.setdefault(fact, answers)
        state.backdated.add(fact.event)
        level = _ANSWER if answers else _BACKGROUND
        if channel == "profile":
            level = _PROFILE
        score = level - min(1.0, _STEP_DOWN * len(placed)) + inquiry.knowledge.claim(fact).confidence
        for row in set(inquiry.rows_stating(fact)) - placed:
            signals["graph" if channel == "graph" else "entities"][row] = score
            placed.add(row)
    # The graph stage may overrule the entity stage, whose rows are then withdrawn.
    state.nominated = [rows for rows in state.nominated if not any(rows is own for own in inquiry.nominated)]
    others = len(state.nominated)
    for name, values in signals.items():
        state.signals.pop(name, None)
        state.add_row_signal(name, values)
    inquiry.nominated = state.nominated[others:]


@dataclass(frozen=True, slots=True)
class Reinforcement:
    """Brings up the events that `Ledger.reinforce` has linked to the best candidates."""

    seeds: int = 5
    name: str = "reinforcement"

    def __call__(self, state: RecallState) -> None:
        eligible = state.eligible()
        for event_id, score in [(best.event_id, best.score) for best in state.ranked()[: self.seeds]]:
            for other, weight in associates(state.view.db, event_id):
                if eligible is None or eligible[state.view.rows_of_event(other)].any():
                    # The stronger the link, the closer behind its partner an event comes.
                    state.admit(other, score - 2 / (1 + weight), self.name)
