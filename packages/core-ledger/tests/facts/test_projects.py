"""One repository's decisions stay out of another's."""

import pytest

from core_ledger import Claim


@pytest.fixture
def decide(ledger, tell):
    def store(project, value, **options):
        (source,) = tell(f"Our package manager is {value}.", metadata={"project": project} if project else {})
        ledger.add_claims("n", source, [Claim("user", "package manager", value, many=False, **options)])
        return source

    return store


def held(ledger):
    return sorted((fact.project or "", fact.value) for fact in ledger.profile("n") if not fact.disputed)


def test_a_claim_ends_only_those_of_its_own_project(ledger, decide):
    decide(None, "pip"), decide("shop", "poetry"), decide("blog", "poetry"), decide("shop", "uv")
    assert held(ledger) == [("", "pip"), ("blog", "poetry"), ("shop", "uv")]
    decide("shop", "poetry", retract=True)
    assert held(ledger) == [("", "pip"), ("blog", "poetry"), ("shop", "uv")]


@pytest.mark.parametrize("query", ["Which package manager do I use now?", ""])
def test_a_project_is_shown_its_own_facts_unmarked(ledger, decide, query):
    own = decide("blog", "poetry")
    for project in ("shop", "wiki", "app", "api"):
        decide(project, "poetry"), decide(project, "uv")
    items = ledger.recall("n", query, 500, metadata={"project": "blog"}).items
    assert [(item.source_id, item.status) for item in items] == [(own, None)]


def test_correcting_and_forgetting_leave_the_same_fact_of_another_project(ledger, decide):
    shop, _ = decide("shop", "poetry"), decide("blog", "poetry")
    facts = {fact.project: fact for fact in ledger.profile("n")}
    assert "(in shop; since" in str(facts["shop"])
    for choice in (facts["shop"], facts["shop"].id, facts["shop"].to_json()):
        assert ledger.forget("n", fact=choice, dry_run=True) == [shop]
    ledger.correct("n", facts["shop"].id, "uv")
    assert held(ledger) == [("blog", "poetry"), ("shop", "uv")]


def test_a_fact_moves_with_its_event(ledger, decide):
    source = decide("shop", "uv")
    ledger.replace("n", source, "Our package manager is uv.", speaker="user")
    assert held(ledger) == [("", "uv")]


@pytest.mark.parametrize(("local", "left"), [(False, ["uv"]), (True, ["poetry", "uv"])])
def test_an_events_own_claims_hold_everywhere_unless_local(tell, values, local, left):
    for project, value in (("shop", "poetry"), ("blog", "uv")):
        claim = Claim("user", "package manager", value, many=False, local=local)
        tell(f"We use {value}.", metadata={"project": project}, claims=[claim])
    assert values() == left
