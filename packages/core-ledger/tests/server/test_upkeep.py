"""The server's background work, a round at a time."""

import json
import time
from contextlib import ExitStack

import pytest
from click.testing import CliRunner

from core_ledger import Ledger
from core_ledger.cli import main
from core_ledger.remote import AccessError, RemoteLedger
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


def test_a_client_has_the_server_consolidate_and_waits_for_it(site_with, model, monkeypatch):
    site, answer = site_with(llm="any"), Model.__call__
    monkeypatch.setattr(Model, "__call__", lambda *given: time.sleep(0.3) or answer(*given))
    for name in ("ana", "default"):
        site.remote().remember(name, "I keep bees.", speaker="user")
    with RemoteLedger(site.url, site.token(), timeout=0.2, retry_for=0) as hasty:
        assert hasty.consolidate("ana", None).claims == 1
    done = CliRunner().invoke(main, ["consolidate", site.url], env={"CORE_LEDGER_TOKEN": site.token()})
    assert "added 1 claim" in done.output


def test_a_revocation_ends_a_consolidation(site_with, model, monkeypatch):
    site, answer = site_with(llm="any"), Model.__call__
    with RemoteLedger(site.url, token := site.token()) as remote:
        remote.remember_many("ana", [{"text": f"I keep bees, {n}.", "speaker": "user"} for n in range(5)])
        monkeypatch.setattr(Model, "__call__", lambda *given: site.revoke(token) or answer(*given))
        with pytest.raises(AccessError, match="revoked"):
            remote.consolidate("ana", None, batch_tokens=1)
    assert model.calls == 1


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
