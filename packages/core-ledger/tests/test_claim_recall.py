"""Recall over claims, on a small model-written story."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core_ledger import Claim, Ledger
from core_ledger.pipeline import Entities, Pipeline, Reinforcement

NOW = "2026-06-15"
STORY = [
    ("lisbon", "2025-01-10", "Ana", "I have a flat in Lisbon.", "Ana Reis|lives_in|Lisbon"),
    ("acme", "2025-02-01", "Ana", "I signed with Acme.", "Ana Reis|employer|Acme"),
    ("porto", "2026-04-18", "Ana", "I moved to Porto.", "Ana Reis|lives_in|Porto"),
    ("globex", "2026-05-20", "Ana", "First day at Globex!", "Ana Reis|employer|Globex"),
    ("boss", "2026-05-21", "Ana", "Rui Melo runs my team.", "Ana Reis|manager|Rui Melo"),
    ("tennis", "2026-05-22", "Ana", "I play tennis on Sundays.", "Ana Reis|plays|tennis"),
    ("faro", "2025-03-01", "Rui", "Settled in Faro at last.", "Rui Melo|lives_in|Faro"),
    ("chief", "2025-03-02", "Rui", "Eva Luz signs off my leave.", "Rui Melo|manager|Eva Luz"),
    ("braga", "2025-03-03", "Eva", "Braga suits me.", "Eva Luz|lives_in|Braga"),
    ("oslo", "2024-01-01", None, "Globex opened in Oslo.", "Globex|headquarters|Oslo"),
    (
        "pg",
        "2025-01-01",
        None,
        "The billing service keeps its data in Postgres.",
        "billing service|db|Postgres",
    ),
    ("owner", "2025-01-02", None, "Eva looks after the billing service.", "billing service|owned_by|Eva Luz"),
    ("dep", "2025-01-03", None, "Checkout calls the billing service.", "checkout|depends_on|billing service"),
    ("port-a", "2025-06-01", None, "Checkout listens on 8080.", "checkout|port|8080"),
    ("port-b", "2025-06-01", None, "No, checkout is bound to 9090.", "checkout|port|9090"),
    ("glaze", "2025-07-01", "Eva", "My kiln fires at 1200 degrees.", "Eva Luz|attr_17|1200"),
    ("beijing", "2025-08-01", None, "王伟住在北京。", "王伟|住在|北京"),
    ("chat", "2026-05-01", "Rui", "I adopted a greyhound.", None),
]


def remember_story(ledger):
    for source_id, day, speaker, text, claim in STORY:
        claims = [Claim(*claim.split("|"), many=False)] if claim else []
        ledger.remember(
            "n", text, source_id=source_id, speaker=speaker, occurred_at=day, recorded_at=day, claims=claims
        )


@pytest.fixture(scope="module")
def story():
    with Ledger.open(":memory:") as ledger:
        remember_story(ledger)
        yield ledger


@pytest.fixture
def ledger():
    with Ledger.open(":memory:") as opened:
        remember_story(opened)
        yield opened


def shown(ledger, query, budget=300, **options):
    return {
        item.source_id: item.status for item in ledger.recall("n", query, budget, now=NOW, **options).items
    }


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("Where does Ana live?", {"porto": None}),
        ("Where did Ana live in February?", {"lisbon": "former"}),
        ("Who employed Ana last month?", {"acme": "former", "globex": None}),
        ("Where did Ana use to live?", {"lisbon": "former", "porto": None}),
        ("Where did Ana live before the move to Porto?", {"lisbon": "former", "porto": None}),
        ("Who was Ana's employer while she lived in Lisbon?", {"acme": "former", "lisbon": "former"}),
        ("Where did Ana work after leaving Acme?", {"acme": "former", "globex": None}),
        ("Does Ana still live in Lisbon?", {"lisbon": "former", "porto": None}),
        ("Where does Ana's boss live?", {"boss": None, "faro": None}),
        ("Where does Ana's manager's boss live?", {"boss": None, "chief": None, "braga": None}),
        ("Who lives in Faro?", {"faro": None}),
        ("Which database does the billing service use?", {"pg": None}),
        ("What port is checkout on?", {"port-a": "disputed", "port-b": "disputed"}),
        ("王伟住在哪里？", {"beijing": None}),
    ],
)
def test_claims_answer_in_the_sources_words(story, query, expected):
    assert shown(story, query) == expected
    assert story.recall("n", query, now=NOW).support == "supported"


@pytest.mark.parametrize(
    "query",
    [
        "Where does Zed live?",
        "When did Zed move to Porto?",
        "Tell me Zed's city.",
        "Where does Rose live?",
        "Did we ever hear where Zed's office is?",
        "What is Zed's shoe size?",
        "What is Ana's blood type?",
    ],
)
def test_what_the_store_lacks_gets_an_empty_capsule(story, query):
    capsule = story.recall("n", query, now=NOW)
    assert (capsule.support, capsule.text, capsule.items) == ("none", "", ())


@pytest.mark.parametrize(
    ("query", "source_id"),
    [
        ("What pet does Rui have?", "chat"),
        ("Tell me about Ana", "tennis"),
        ("I bumped into Ana at the fair.", "porto"),
        ("Onde mora a Ana?", "porto"),
        ("Which car does Ana's boss drive?", "boss"),
    ],
)
def test_doubt_returns_evidence(story, query, source_id):
    assert source_id in shown(story, query)
    assert story.recall("n", query, now=NOW).support == "partial"


@pytest.mark.parametrize(
    ("query", "source_id"),
    [
        ("which town does ana reis call home", "porto"),
        ("Where does Ana hang her hat?", "porto"),
        ("Who pays Ana's wages?", "globex"),
        ("In which city is the firm that employs Ana based?", "oslo"),
        ("What is Ms Reis's address?", "porto"),
        ("Which sport is Ana into?", "tennis"),
        ("Who is responsible for what checkout relies on?", "owner"),
        ("How hot is Eva's kiln?", "glaze"),
    ],
)
def test_a_paraphrase_still_gets_its_evidence(story, query, source_id):
    assert source_id in shown(story, query)


@pytest.mark.parametrize(
    "query", ["What instrument does Ana play?", "Where does Ana's sister live?", "Who is Eva's manager?"]
)
def test_a_claim_on_another_matter_is_no_support(story, query):
    assert story.recall("n", query, now=NOW).support != "supported"


def test_a_misspelt_name_is_no_stranger(story):
    assert "porto" in shown(story, "Where does Ana Reiss live?")


def test_numbered_names_are_told_apart(ledger):
    ledger.remember(
        "n", "server-12 is in Paris.", source_id="12", claims=[Claim("server-12", "region", "Paris")]
    )
    assert list(shown(ledger, "Which region is server-12 in?")) == ["12"]
    assert ledger.recall("n", "What is the region of server-99?").support != "supported"


def test_others_with_the_same_value_are_found(ledger):
    for name, day in [("Ivo", "2025-06-01"), ("Gil", "2026-06-01")]:
        ledger.remember(
            "n", f"{name} joined.", source_id=name, occurred_at=day, claims=[Claim(name, "employer", "Acme")]
        )
    assert set(shown(ledger, "Who else works for Ivo's employer now?")) == {"Ivo", "Gil"}


def test_being_a_manager_is_not_having_one(ledger):
    ledger.remember("n", "Ivo answers to Gil.", claims=[Claim("Ivo", "manager", "Gil")])
    assert shown(ledger, "Whom does Gil manage?")
    assert ledger.recall("n", "Who is Gil's manager?").support == "partial"


def test_a_named_value_comes_first_in_a_long_list(ledger):
    events = [
        {"text": f"Ivo read tome{n}.", "claims": [Claim("Ivo", "read", f"tome{n}", many=True)]}
        for n in range(90)
    ]
    ledger.remember_many("n", events)
    assert ledger.recall("n", "Has Ivo read tome7?", 40).items[0].text == "Ivo read tome7."


def test_unrelated_claims_do_not_crowd_out_a_plain_statement(ledger):
    ledger.remember(
        "n", "I am allergic to peanuts.", source_id="nuts", speaker="Ana", occurred_at="2025-01-01"
    )
    assert next(iter(shown(ledger, "What is Ana allergic to?", 30))) == "nuts"


@pytest.mark.parametrize(
    ("text", "speaker", "claims", "query"),
    [
        ("The deploy key is in ops/ci.", "Rui", [], "Where is the GitHub deploy key?"),
        ("My favourite colour is teal.", "user", [], "What colour does Ana like?"),
        ("I love hiking.", "Ana", [Claim("Ana", "likes", "hiking")], "What are Ana's hobbies?"),
        ("Pizza, always.", "Ana", [Claim("Ana", "likes", "pizza")], "What food does Ana like?"),
        ("Upgraded.", None, [Claim("j.li@x.com", "plan", "pro")], "What plan is j.li@x.com on?"),
    ],
)
def test_a_likely_answer_is_not_withheld(text, speaker, claims, query):
    with Ledger.open(":memory:") as ledger:
        ledger.remember("n", text, speaker=speaker, claims=claims)
        assert text in ledger.recall("n", query).text


@pytest.mark.parametrize(
    ("said", "query"),
    [
        ("Oh, we live in Austin now.", "Where do I live?"),
        ("Rent in Denver is steep.", "Is Denver expensive?"),
    ],
)
def test_in_the_askers_own_chat_the_text_is_always_searched(said, query):
    with Ledger.open(":memory:") as ledger:
        ledger.remember(
            "n", "I live in Denver.", speaker="user", claims=[Claim("user", "lives_in", "Denver")]
        )
        ledger.remember("n", said, speaker="user")
        assert said in ledger.recall("n", query).text


@pytest.mark.parametrize(
    ("said", "query"),
    [
        ("Oh, we live in Austin now.", "Where does Dana live?"),
        ("Zoe's school is Maple Elementary.", "Where does Dana's daughter go to school?"),
        ("Rent in Denver is steep.", "Is Denver expensive?"),
    ],
)
def test_claims_do_not_hide_what_a_named_speaker_adds(said, query):
    with Ledger.open(":memory:") as ledger:
        ledger.remember(
            "n", "I live in Denver.", speaker="Dana", claims=[Claim("Dana", "lives_in", "Denver")]
        )
        ledger.remember("n", "Zoe is my girl.", speaker="Dana", claims=[Claim("Dana", "daughter", "Zoe")])
        ledger.remember("n", said, speaker="Dana")
        assert said in ledger.recall("n", query).text


def test_where_every_event_has_claims_the_asker_is_like_anyone_else():
    with Ledger.open(":memory:") as ledger:
        ledger.remember("n", "I live in Denver.", claims=[Claim("user", "lives_in", "Denver")])
        ledger.remember("n", "I work at Acme.", claims=[Claim("user", "works_at", "Acme")])
        assert [item.text for item in ledger.recall("n", "Where do I live?").items] == ["I live in Denver."]
        assert ledger.recall("n", "What is my blood type?").support == "none"


def test_time_can_be_switched_off(story):
    pipeline = Pipeline.default().replace("entities", Entities(by_time=False)).without("validity")
    assert shown(story, "Where does Ana live?", pipeline=pipeline) == {"porto": None, "lisbon": None}


def test_as_of_and_known_at(ledger):
    claims = [Claim("Ana Reis", "lives_in", "Evora", "2020-01-01", many=False)]
    ledger.remember(
        "n", "Evora, from 2020.", source_id="late", occurred_at=NOW, recorded_at=NOW, claims=claims
    )
    assert shown(ledger, "Where does Ana live?", as_of="2026-02-01") == {"lisbon": None}
    assert shown(ledger, "Does Ana live in Porto or Lisbon?", as_of="2026-02-01") == {"lisbon": None}
    assert shown(ledger, "Where does Ana live?", known_at="2026-02-01") == {"lisbon": None}
    assert shown(ledger, "Where does Ana live?", as_of="2021-01-01") == {"late": None}
    assert "late" not in shown(ledger, "Where does Ana live?", as_of="2021-01-01", known_at="2026-02-01")


def test_an_obsolete_passage_found_by_its_words_gives_way_or_is_marked(story):
    assert "lisbon" not in (present := shown(story, "Who has a flat now?"))
    assert "porto" in present
    assert shown(story, "flat")["lisbon"] == "former"
    assert shown(story, "flat", pipeline=Pipeline.default().without("validity"))["lisbon"] is None


def test_an_obsolete_neighbour_is_marked(ledger):
    ledger.remember("n", "Any plans for the balcony?", session="s", occurred_at="2025-01-11")
    claims = [Claim("Ana Reis", "lives_in", "Lisbon")]
    ledger.remember(
        "n", "Lisbon is too hot.", source_id="next", session="s", occurred_at="2025-01-11", claims=claims
    )
    assert shown(ledger, "balcony plans")["next"] == "former"


def test_a_passage_that_is_half_obsolete_says_so(ledger):
    claims = [Claim("Ivo", "lives_in", "Beja"), Claim("Ivo", "drives", "Fiat")]
    ledger.remember(
        "n", "Ivo, of Beja, drives a Fiat.", source_id="both", occurred_at="2020-01-01", claims=claims
    )
    ledger.remember(
        "n", "Ivo left for Tomar.", occurred_at="2021-01-01", claims=[Claim("Ivo", "lives_in", "Tomar")]
    )
    assert shown(ledger, "What does Ivo drive?")["both"] == "partly former"
    assert "both" not in shown(ledger, "Where does Ivo live?")


def test_plans_and_retractions_are_marked(ledger):
    plan = Claim("Ana Reis", "lives_in", "Madrid", "2027-01-01")
    ledger.remember("n", "Madrid in January.", source_id="plan", occurred_at="2026-06-01", claims=[plan])
    assert shown(ledger, "Where does Ana live?") == {"porto": None, "plan": "planned"}
    undo = Claim("Ana Reis", "plays", "tennis", retract=True)
    ledger.remember("n", "That was a joke.", source_id="undo", occurred_at="2026-06-02", claims=[undo])
    assert list(shown(ledger, "What does Ana play?").items())[:2] == [("undo", None), ("tennis", "retracted")]


def test_a_later_remark_with_no_claim_is_not_crowded_out(ledger):
    ledger.remember("n", "I relocated to Vigo.", source_id="vigo", speaker="Ana", occurred_at="2026-06-01")
    assert list(shown(ledger, "Where does Ana live?")) == ["porto", "vigo"]


def test_a_reason_is_looked_for_in_the_text(ledger):
    ledger.remember(
        "n", "Porto has the sea air.", source_id="reason", speaker="Ana", occurred_at="2026-03-01"
    )
    assert {"porto", "reason"} <= set(shown(ledger, "Why did Ana move to Porto?"))


def test_a_reply_brings_its_question(ledger):
    ledger.remember(
        "n", "Which car did you pick?", source_id="q", speaker="Rui", session="s", occurred_at=NOW
    )
    claims = [Claim("Ana Reis", "drives", "Volvo")]
    ledger.remember(
        "n", "The Volvo.", source_id="a", speaker="Ana", session="s", occurred_at=NOW, claims=claims
    )
    assert list(shown(ledger, "What does Ana drive?")) == ["a", "q"]


def test_only_the_stating_passage_of_a_long_event_is_shown(ledger):
    text = (
        "The weather was dull all week. " * 40 + "Ivo has settled in Tomar. " + "Nothing else happened. " * 40
    )
    ledger.remember("n", text, occurred_at=NOW, claims=[Claim("Ivo", "lives_in", "Tomar")])
    assert "Ivo has settled in Tomar." in ledger.recall("n", "Where is Ivo's home?", 30, now=NOW).text


def test_filters_hold_for_claims_and_their_successors(story):
    assert set(shown(story, "Where does Ana's boss live?", speaker="Rui")) <= {"faro", "chief", "chat"}
    assert not {"porto", "lisbon"} & set(shown(story, "Where does Ana live?", speaker="Eva"))


def test_other_namespaces_change_nothing(story, ledger):
    ledger.remember("other", "Ana's kiln is in Rome.", claims=[Claim("Ana Reis", "lives_in", "Rome")])
    for query in ("Where does Ana live?", "How hot is Eva's kiln?"):
        assert ledger.recall("n", query, now=NOW) == story.recall("n", query, now=NOW)


def test_reinforcement_is_an_explicit_write_and_an_optional_stage(ledger):
    pipeline = Pipeline.default().insert_after("fusion", Reinforcement())
    assert shown(ledger, "Where does Ana live?", pipeline=pipeline) == {"porto": None}
    ledger.reinforce("n", ["porto", "pg"])
    assert shown(ledger, "Where does Ana live?", pipeline=pipeline) == {"porto": None, "pg": None}
    assert shown(ledger, "Where does Ana live?") == {"porto": None}


PIECES = """where who what 's Ana Reis Rui Zed Lisbon Acme boss live before after while when the of
else same ? , I my " C++ 12 北京 February now - 🙂 did is leaving checkout flat"""


@settings(derandomize=True, max_examples=120, deadline=None)
@given(st.lists(st.sampled_from(PIECES.split()), max_size=9), st.sampled_from([None, "2026-05-01"]))
def test_no_query_shows_an_obsolete_passage_unmarked(story, pieces, as_of):
    capsule = story.recall("n", " ".join(pieces), 80, now=NOW, as_of=as_of)
    assert capsule.tokens <= 80
    assert all(item.trace.channels for item in capsule.items)
    assert all(item.status == "former" for item in capsule.items if item.source_id == "lisbon")
