"""Following forgotten events to the replies that repeat them."""

import heapq
import json
from collections.abc import Iterable
from functools import lru_cache

import apsw

from core_ledger._base.events import EventRow
from core_ledger._base.times import clock
from core_ledger._claims import added, unread
from core_ledger._store import evidence, lineage
from core_ledger._store.evidence import Namespace
from core_ledger._text.repeats import Traces

_CACHED_TEXTS = 2000


class Replies:
    """One search, within one transaction. It starts from the events `chosen`, and adds to `doomed`."""

    def __init__(self, db: apsw.Connection, namespace: Namespace, chosen: Iterable[int]) -> None:
        self.doomed = set(chosen)
        self._db = db
        self._namespace = namespace
        self._views: dict[str, list[str]] = {}
        """For each reply that was judged, the sources from which its words may have come."""
        self._versions = lru_cache(None)(self._read_versions)
        self._traces = lru_cache(_CACHED_TEXTS)(self._read_traces)

    def follow(self, sources: Iterable[str]) -> None:
        """Judge the replies to these sources, oldest first, and then the replies to each that goes."""
        waiting: list[tuple[list[int], str]] = []
        queued: set[str] = set()

        def enqueue(gone: Iterable[str]) -> None:
            for reply in lineage.replies_to(self._db, self._namespace, gone) - queued:
                queued.add(reply)
                heapq.heappush(waiting, (self._versions(reply), reply))

        enqueue(sources)
        while waiting:
            _, reply = heapq.heappop(waiting)
            queued.remove(reply)
            if self._judge(reply):
                enqueue([reply])

    def relink(self) -> None:
        """In the replies that stay, replace each link to a forgotten source by that source's own links."""
        for reply, view in self._views.items():
            if staying := [each for each in self._versions(reply) if each not in self.doomed]:
                unread_before = unread.among(self._db, staying)
                lineage.drop(self._db, staying)
                for event_id in staying:
                    lineage.add(self._db, event_id, (each for each in view if not self._is_gone(each)))
                # With no link left, a model would take it for a person's own words.
                for event_id in unread.among(self._db, staying) - unread_before:
                    added.insert(self._db, self._row(event_id), "reply", clock(), True, None)

    def _judge(self, reply: str) -> bool:
        """Doom the versions of a reply that repeat what goes, or all of them if its last text does."""
        rows = [row for row in map(self._row, self._versions(reply)) if not row.retired]
        staying = {row.id: Traces.marks_in(row.text) for row in rows if row.id not in self.doomed}
        if not staying:
            return False
        marks = set().union(*staying.values())
        gone, kept = Traces(), Traces.of(" ".join(row.speaker or "" for row in rows))
        self._views[reply] = self._view(reply, marks)
        for source in self._views[reply]:
            versions = self._versions(source)
            for event_id in versions:
                # Earlier versions are never recalled, so words that survive only there count as forgotten.
                if event_id in self.doomed or event_id == versions[-1]:
                    traces = self._traces(event_id)
                    shared = Traces(traces.marks & marks, traces.quotes & marks)
                    (gone if event_id in self.doomed else kept).add(shared)
        copies = [row.id for row in rows if not row.searchable and self._holds_whole(row.text, reply)]
        repeating = [each for each, own in staying.items() if each in copies or gone.stand_in(own, kept)]
        self.doomed.update(self._versions(reply) if rows[-1].id in repeating else repeating)
        return bool(repeating)

    def _holds_whole(self, record: str, reply: str) -> bool:
        """Whether a JSON record has as a string all of a text that goes, however common its words."""
        going = (
            each for source in self._views[reply] for each in self._versions(source) if each in self.doomed
        )
        texts = filter(None, (self._row(event_id).text for event_id in going))
        return any(json.dumps(text, ensure_ascii=False) in record for text in texts)

    def _view(self, reply: str, marks: set[str]) -> list[str]:
        """The sources that a reply was shown, directly or through a source that is being forgotten."""
        view = self._shown(reply)
        seen = {reply, *view}
        for source in view:  # The loop adds to this list.
            for further in self._shown(source) if self._is_gone(source) else ():
                if further not in seen and any(
                    self._traces(event_id).stand_in(marks) for event_id in self._versions(further)
                ):
                    seen.add(further)
                    view.append(further)
        return view

    def _shown(self, reply: str) -> list[str]:
        links = lineage.shown(self._db, self._versions(reply)).values()
        return list(dict.fromkeys(source for sources in links for source in sources if source != reply))

    def _is_gone(self, source: str) -> bool:
        return bool(versions := self._versions(source)) and self.doomed.issuperset(versions)

    def _read_versions(self, source: str) -> list[int]:
        return evidence.version_ids(self._db, self._namespace, source)

    def _read_traces(self, event_id: int) -> Traces:
        row = self._row(event_id)
        is_reply = row.speaker == "assistant" or bool(lineage.shown(self._db, [event_id]))
        return Traces.of(row.text, reply=is_reply)

    def _row(self, event_id: int) -> EventRow:
        return evidence.unchecked_row(self._db, event_id)
