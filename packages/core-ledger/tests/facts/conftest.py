import json
import re

import pytest

_MESSAGE = re.compile(r'^(\d+) [^\n]*?: (".*")$', re.MULTILINE)


class Scripted:
    """A model that gives a fact wherever a message has its quote: `(quote, op, predicate, value, more)`."""

    def __init__(self, *facts, name="scripted"):
        self.facts, self.name, self.prompts = facts, name, []

    @staticmethod
    def messages(prompt):
        return {int(n): json.loads(text) for n, text in _MESSAGE.findall(prompt.partition("# Messages")[2])}

    def __call__(self, prompt):
        self.prompts.append(prompt)
        found = [
            {"n": n, "quote": quote, "subject": "user", "predicate": predicate, "value": value, "op": op}
            | dict(*more)
            for n, text in self.messages(prompt).items()
            for quote, op, predicate, value, *more in self.facts
            if quote in text
        ]
        return json.dumps({"facts": found})


@pytest.fixture
def scripted():
    return Scripted


@pytest.fixture
def tell(ledger):
    """Stores each text as the user's, a day after the one before, and gives their source ids."""
    days = iter(f"2025-{month:02}-{day:02}T09:00" for month in range(1, 13) for day in range(1, 29))

    def store(*texts, **fields):
        return [
            ledger.remember("n", text, **{"speaker": "user", "occurred_at": day, "session": day} | fields)
            for text, day in zip(texts, days, strict=False)
        ]

    return store


@pytest.fixture
def values(ledger):
    return lambda **when: sorted(str(fact.value) for fact in ledger.profile("n", **when))
