"""All that the lanes need to measure `Notes`: `--system adapter:NotesMemory`."""

from collections.abc import Callable, Sequence

from notes_memory import Notes

from core_lanes.protocols.memory import Event


class NotesMemory:
    def __init__(self) -> None:
        self.notes = Notes()

    def add(self, namespace: str, events: Sequence[Event]) -> None:
        for event in events:
            self.notes.write(namespace, f"{(event.occurred_at or '')[:10]} {event.speaker}: {event.text}")

    def context(self, namespace: str, query: str, budget: int, count_tokens: Callable[[str], int]) -> str:
        text = ""
        for note in self.notes.search(namespace, query):
            if count_tokens(f"{text}{note}\n") <= budget:
                text += f"{note}\n"
        return text
