"""The server's background work, a round at a time."""

import json
from contextlib import ExitStack

import pytest

from core_ledger import Ledger
from core_ledger.server import Settings, Tokens, _model
from core_ledger.server._upkeep import Upkeep


class Model:
    name = "bees"

    def __init__(self):
        self.calls, self.is_down = 0, False

    def __call__(self, prompt):
        self.calls += 1
        if self.is_down:
            raise OSError(prompt)
        fact = {"n": 1, "quote": "I keep bees", "subject": "user", "predicate": "keeps", "value": "bees"}
        return json.dumps({"facts": [fact | {"op": "add"}]})


@pytest.fixture
def model(monkeypatch):
    made = Model()
    monkeypatch.setattr(_model, "open_model", lambda *names: made)
    return made


@pytest.fixture
def tenant(tmp_path):
    with ExitStack() as cleanup:

        def make(name):
            Tokens(tmp_path, name).close()
            return cleanup.enter_context(Ledger.open(tmp_path / f"{name}.db"))

        yield make


def rounds(folder, count, **settings):
    with Upkeep(Settings(folder, **settings)) as upkeep:
        for _ in range(count):
            upkeep.run_once()


def test_it_consolidates_within_a_daily_bound_that_outlasts_a_restart(tmp_path, tenant, model):
    ledgers = [tenant("one"), tenant("two")]
    places = [(ledger, user) for ledger in ledgers for user in ("ana", "ben")]
    for ledger, user in places:
        ledger.remember(user, "I keep bees.", speaker="user")

    def with_facts():
        return sum(len(ledger.profile(user)) for ledger, user in places)

    for _ in range(2):
        rounds(tmp_path, 3, llm="any", daily_calls=3)
        assert (model.calls, with_facts()) == (3, 3)
    rounds(tmp_path, 5, llm="any", daily_calls=100)
    assert (model.calls, with_facts()) == (4, 4)


def test_a_model_that_is_down_is_left_alone_for_a_while_and_is_not_quoted(tmp_path, tenant, model, caplog):
    (ledger := tenant("one")).remember("ana", "I keep bees.", speaker="user")
    model.is_down = True
    with Upkeep(Settings(tmp_path, llm="any")) as upkeep:
        for _ in range(20):
            upkeep.run_once()
        assert (model.calls, "failed" in caplog.text, "bees" in caplog.text) == (2, True, False)
        model.is_down = False
        for _ in range(20):
            upkeep.run_once()
    assert len(ledger.profile("ana")) == 1


def test_what_has_expired_is_erased_only_if_told_and_despite_a_damaged_tenant(tmp_path, tenant):
    Tokens(tmp_path, "broken").close()
    (tmp_path / "broken.db").write_text("no ledger" * 100)
    ledger = tenant("one")
    ledger.remember("ana", "Gone.", occurred_at="2020-01-01", expires_at="2020-01-02")
    ledger.remember("ana", "Stays.", expires_at="2999-01-01")
    rounds(tmp_path, 1)
    assert ledger.stats().hidden_events == 1
    rounds(tmp_path, 1, erase_expired=True)
    assert (ledger.stats().hidden_events, ledger.stats().events) == (0, 1)
