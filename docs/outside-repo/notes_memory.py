"""Stands for your memory system. It knows nothing of core-lanes."""

import re


def words(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}", text.lower()))


class Notes:
    def __init__(self) -> None:
        self._notes: dict[str, list[str]] = {}

    def write(self, user: str, note: str) -> None:
        self._notes.setdefault(user, []).append(note)

    def search(self, user: str, question: str) -> list[str]:
        """Notes that share a word with the question: the most shared first, then the newest."""
        asked = words(question)
        matches = [note for note in reversed(self._notes.get(user, [])) if words(note) & asked]
        return sorted(matches, key=lambda note: -len(words(note) & asked))
