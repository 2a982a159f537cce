"""Which predicate a question means, and when it means none, on a small model-written story."""

import pytest

from core_ledger import Claim, Ledger

NOW = "2026-06-15"
STORY = {
    "lease": ("Ana's house owner is Rui.", "Ana|rents_from|Rui"),
    "sublease": ("Rui's house owner is Eva.", "Rui|rents_from|Eva"),
    "quarter": ("Rui is in Alfama.", "Rui|neighbourhood|Alfama"),
    "desk": ("You will find Rui up in the attic.", "Rui|attr_3|attic"),
    "kiln": ("Eva's kiln is a Rohde.", "Eva|attr_4|Rohde"),
    "trip": ("After the regatta Rui flew to Malta.", "Rui|attr_5|Malta"),
    "client": ("Ana's client is Acme.", "Ana|attr_6|Acme"),
    "hair": ("Ana's hair is red.", "Ana|hair_colour|red"),
    "drawer": ("Ana keeps almonds in a drawer.", "Ana|snack|almonds"),
    "beans": ("Ana grows beans.", "Ana|grows|beans"),
}


@pytest.fixture(scope="module")
def story():
    with Ledger.open(":memory:") as ledger:
        for source_id, (text, claim) in STORY.items():
            claims = [Claim(*claim.split("|"))]
            ledger.remember("n", text, source_id=source_id, occurred_at="2026-01-01", claims=claims)
        yield ledger


def shown(ledger, query, **options):
    return {item.source_id: item.status for item in ledger.recall("n", query, 300, now=NOW, **options).items}


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("What is Ana's landlord's house owner's kiln?", {"lease", "sublease", "kiln"}),
        ("Which neighbourhood is Ana's landlord in?", {"lease", "quarter"}),
        ("Where can I find Ana's landlord?", {"lease", "desk"}),
        ("Where did Ana's landlord go after the regatta?", {"lease", "trip"}),
        ("Who is Ana's customer?", {"client"}),
        ("Who was Ana's client over the course of March?", {"client"}),
        ("What did Ana grow over the course of March?", {"beans"}),
        ("What shade is Ana's hair?", {"hair"}),
    ],
)
def test_each_part_of_a_question_finds_its_predicate(story, query, expected):
    assert expected == set(list(shown(story, query))[: len(expected)])


@pytest.mark.parametrize(
    "query",
    [
        "What is Ana's zorbing handicap?",
        "What is Zed Roe's employee ID?",
        "Where can I find Zed Roe?",
    ],
)
def test_a_plain_question_about_something_else_gets_nothing(story, query):
    assert not shown(story, query)


@pytest.mark.parametrize("query", ["Which outfit retains Ana?", "What lands on Ana's blotter?"])
def test_a_roundabout_question_gets_what_is_known_of_the_entity(story, query):
    assert "client" in shown(story, query)
    assert story.recall("n", query, now=NOW).support == "partial"


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("Where did Ivo live in May 2020?", {"Beja": "disputed", "Tomar": "disputed"}),
        ("Where did Ivo live in February 2020?", {"Beja": "former"}),
        ("Where does Ivo live?", {"Faro": None}),
    ],
)
def test_a_past_dispute_is_marked_as_one_when_its_time_is_asked_about(ledger, query, expected):
    spells = [
        ("Beja", "2020-01-01", "2020-06-30"),
        ("Tomar", "2020-04-01", "2020-12-31"),
        ("Faro", "2021-01-01"),
    ]
    for town, *spell in spells:
        claims = [Claim("Ivo", "lives_in", town, *spell)]
        ledger.remember("n", f"Ivo, of {town}.", source_id=town, occurred_at="2022-01-01", claims=claims)
    assert shown(ledger, query) == expected


def test_a_move_within_the_time_asked_about_is_no_dispute(ledger):
    for town, day in [("Beja", "2020-01-01"), ("Tomar", "2020-05-10")]:
        ledger.remember(
            "n", town, source_id=town, occurred_at=day, claims=[Claim("Ivo", "lives_in", town, many=False)]
        )
    assert shown(ledger, "Where did Ivo live in May 2020?") == {"Beja": "former", "Tomar": None}


def tell(ledger, text, predicate=None, value=None):
    claims = [Claim("Ivo", predicate, value)] if predicate else None
    ledger.remember("n", text, speaker="Ivo", source_id=value or text, occurred_at=NOW, claims=claims)


@pytest.mark.parametrize(
    ("query", "predicate"),
    [
        ("Which hospital does Ivo work at?", "works_at"),
        ("At which hotel does Ivo work?", "works_at"),
        ("Which team does Ivo manage?", "manages"),
        ("Which museum did Ivo visit?", "visited"),
    ],
)
def test_a_noun_may_describe_the_value_of_the_predicate_that_the_verb_names(ledger, query, predicate):
    tell(ledger, "It is Belmonte.", predicate, "Belmonte")
    assert "Belmonte" in shown(ledger, query)


@pytest.mark.parametrize("query", ["How old is Ivo?", "What is Ivo's age?"])
@pytest.mark.parametrize("predicate", ["birthday", "date_of_birth", "birth_year"])
def test_an_age_follows_from_a_date_of_birth(ledger, query, predicate):
    tell(ledger, "That was in 1988.", predicate, "1988")
    assert "1988" in shown(ledger, query)


def test_a_roundabout_question_gets_news_that_carries_no_claim(ledger):
    tell(ledger, "I live in Beja.", "lives_in", "Beja")
    tell(ledger, "I work at Volta.", "works_at", "Volta")
    tell(ledger, "I am dreading the audit.")
    assert set(shown(ledger, "What is Ivo worried about?")) == {"Beja", "Volta", "I am dreading the audit."}


@pytest.fixture
def told(ledger):
    def tell(text, *claim, speaker=None):
        claims = [Claim(*claim)] if claim else []
        return ledger.remember("n", text, speaker=speaker, occurred_at="2026-01-01", claims=claims)

    return tell


def test_a_noun_beside_the_statements_own_words_describes_the_value(ledger, told):
    talk = told("Ana gave a talk at Rustfest.", "Ana", "attended", "Rustfest")
    told("Ana plays squash.", "Ana", "sport", "squash")
    assert talk in shown(ledger, "At which venues has Ana given a talk?")


def test_a_first_job_is_one_of_the_jobs(ledger, told):
    assert told("Ana is a baker.", "Ana", "job", "baker") in shown(ledger, "What was Ana's first job?")


def test_a_remark_on_another_matter_does_not_stand_in_for_a_missing_attribute(ledger, told):
    told("Ana's mentor is Rui.", "Ana", "mentor", "Rui")
    told("Ana thinks that everyone should have a mentor.", speaker="Eva")
    assert ledger.recall("n", "Who is Ana's dentist?").support == "partial"
    assert told("Ana dreads the dentist.", speaker="Eva") in shown(ledger, "Who is Ana's dentist?")
