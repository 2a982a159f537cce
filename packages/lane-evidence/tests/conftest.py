import re

import pytest

from core_lanes.protocols.memory import Context, ContextItem
from core_lanes.testing import run_lane

SMALL = {"scales": [300], "questions": 6, "streams": 1}


class Overlap:
    """A sound memory with every capability, for tests to break: it ranks events by words shared."""

    takes_claims = True

    def __init__(self):
        self.events = {}
        self.words = {}

    def add(self, namespace, events):
        self.events.setdefault(namespace, {}).update((event.source_id, event) for event in events)
        for event in events:
            self.words[event.source_id] = set(re.findall(r"\w+", f"{event.speaker} {event.text}"))

    def visible(self, namespace):
        return list(self.events[namespace].values())

    def ranked(self, namespace, query):
        asked = set(re.findall(r"\w+", query))
        return sorted(self.visible(namespace), key=lambda event: -len(asked & self.words[event.source_id]))

    def line(self, event):
        return f"{event.occurred_at[:10]} {event.speaker}: {event.text}\n"

    def context(self, namespace, query, budget, count_tokens):
        text, items = "", []
        for rank, event in enumerate(self.ranked(namespace, query)[:8]):
            if count_tokens(text + self.line(event)) <= budget:
                text += self.line(event)
                items.append(ContextItem(event.source_id, trace={"rank": rank}))
        return Context(text, items)

    def rebuild(self):
        pass

    def original(self, namespace, source_id):
        event = self.events[namespace].get(source_id)
        return event.text if event else None

    def history(self, namespace, subject, predicate):
        claims = (claim for event in self.events[namespace].values() for claim in event.claims)
        return [claim.value for claim in claims if (claim.subject, claim.predicate) == (subject, predicate)]


@pytest.fixture(scope="session")
def sound():
    return Overlap


@pytest.fixture(scope="session")
def run_small():
    def run(*systems, **settings):
        return run_lane("evidence", systems=systems, settings={**SMALL, **settings})

    return run


@pytest.fixture(scope="session")
def real_run():
    """The default systems on the quick profile."""
    return run_lane("evidence")
