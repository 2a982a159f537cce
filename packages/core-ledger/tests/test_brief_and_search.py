import pytest

from core_ledger import Claim, InvalidInputError


@pytest.fixture
def month(ledger):
    def say(text, day, speaker="user", **fields):
        ledger.remember(
            "n", text, speaker=speaker, session=day, occurred_at=f"2026-05-{day}T10:00Z", **fields
        )

    say("Never deploy on Fridays.", "01", pinned=True)
    say("I'm a vegetarian.", "02")
    say("I'm a language model.", "02", "assistant")
    say("The office is in Beja.", "03", claims=[Claim("office", "city", "Beja", many=False)])
    say("The office is in Faro.", "04", claims=[Claim("office", "city", "Faro")])
    for number in range(200):
        say(f"Looked at ticket {number} for a while.", f"{5 + number // 10:02}")
    say("Stopped halfway through the billing migration.", "28")
    say("The door code is 4711.", "29", pinned=True, expires_at="2026-05-30")
    say("A private aside.", "29", pinned=True, searchable=False)
    return ledger


def test_a_brief_has_the_pinned_the_latest_the_claims_and_the_user(month):
    capsule = month.brief("n", 120, now="2026-06-01")
    assert capsule.tokens <= 120
    assert [part for part in ("Fridays", "billing", "Faro", "vegetarian") if part not in capsule.text] == []
    assert [part for part in ("Beja", "language model", "4711", "aside") if part in capsule.text] == []


def test_what_is_pinned_takes_a_tight_budget(month):
    assert month.brief("n", 14, now="2026-06-01").text == "# 2026-05-01\n[1] user: Never deploy on Fridays."


@pytest.mark.parametrize(
    "query",
    [
        "",
        "?",
        "Where did we leave off?",
        "What do you know about me?",
        "What were we working on?",
        "Who am I?",
    ],
)
def test_a_question_about_the_memory_gets_the_brief(month, query):
    assert month.recall("n", query, 120, now="2026-06-01") == month.brief("n", 120, now="2026-06-01")


@pytest.mark.parametrize(
    "query", ["Where did we leave the ticket?", "Where do I work?", "What do you know about Faro?"]
)
def test_any_other_question_does_not(month, query):
    assert "Fridays" not in month.recall("n", query, now="2026-06-01").text


def test_filters_hold_for_a_brief_too(month):
    assert {item.speaker for item in month.recall("n", "", speaker="assistant").items} == {"assistant"}


def test_search_pages_through_one_ranking_with_each_event_once(month):
    month.remember("n", "A ticket. " * 200, metadata={"kind": "long"})
    whole = month.search("n", "ticket", limit=500)
    assert len(whole) == len({hit.event.source_id for hit in whole}) >= 201
    assert [hit.score for hit in whole] == sorted((hit.score for hit in whole), reverse=True)
    assert [hit for start in range(0, 60, 20) for hit in month.search("n", "ticket", 20, start)] == whole[:60]
    (hit,) = month.search("n", "ticket", metadata={"kind": {"$eq": "long"}})
    assert (hit.event.metadata, hit.event.text[slice(*hit.span)][:9]) == ({"kind": "long"}, "A ticket.")


def test_search_finds_nothing_for_nothing_and_refuses_a_bad_page(month):
    assert month.search("n", "zebra") == month.search("n", "") == month.search("n", "ticket", 0) == []
    with pytest.raises(InvalidInputError, match="offset"):
        month.search("n", "ticket", offset=-1)


def test_several_namespaces_share_a_capsule_and_each_item_names_its_own(ledger):
    ledger.remember("user", "My port wine is in the cellar.", occurred_at="2026-01-02")
    ledger.remember("team", "The staging port is 8443.", occurred_at="2026-01-01")
    ledger.remember("other", "The staging port is secret.")
    names = ["user", "team", "empty"]
    capsule = ledger.recall(names, "What is the staging port?")
    assert [(item.namespace, item.mark) for item in capsule.items] == [("team", 1), ("user", 2)]
    assert capsule.support == "partial"
    assert ledger.recall(names, "What is the staging port?", 12).items[0].namespace == "team"
    assert [hit.namespace for hit in ledger.search(names, "staging port")] == ["team", "user"]
    assert {item.namespace for item in ledger.brief(names).items} == {"team", "user"}
    assert ledger.recall(["team", "team"], "port", now="2026-02-01") == ledger.recall(
        "team", "port", now="2026-02-01"
    )
