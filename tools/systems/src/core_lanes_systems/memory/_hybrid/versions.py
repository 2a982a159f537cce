"""Version history: which events state a value that a later one has replaced."""

from collections import defaultdict

from core_lanes.protocols.memory import Event


class Versions:
    """The subject and predicate of a supplied claim act as a document key. The latest version is current."""

    def __init__(self) -> None:
        self._history: defaultdict[tuple[str, str], list[tuple[int, int, str]]] = defaultdict(list)
        self._stated: defaultdict[int, list[tuple[tuple[str, str], str]]] = defaultdict(list)

    def add(self, sequence: int, event: Event, time: int) -> None:
        for claim in event.claims:
            key = (claim.subject.casefold(), claim.predicate)
            self._history[key].append((time, sequence, claim.value))
            if not claim.many:
                self._stated[sequence].append((key, claim.value))

    def successors(self, sequence: int) -> list[int]:
        """The events that hold the current version of what this one states; none if it is current."""
        latest = [(max(self._history[key]), value) for key, value in self._stated.get(sequence, ())]
        return [newer for (_, newer, current), value in latest if current != value]

    def values(self, subject: str, predicate: str) -> list[str]:
        return [value for _, _, value in sorted(self._history.get((subject.casefold(), predicate), ()))]
