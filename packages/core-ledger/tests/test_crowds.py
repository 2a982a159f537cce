"""One person among many, on a model-written club whose members mostly make small talk."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core_ledger import Claim, Ledger
from core_ledger.pipeline import Lexical, Pipeline

NOW = "2026-06-01"
FIRST_NAMES = ("Ida", "Jon", "Kim", "Lou", "Max", "Nia", "Oli", "Pia")
PEOPLE = [f"{first} {last}" for first in FIRST_NAMES for last in ("Roe", "Poe", "Loe", "Moe", "Doe")]
QUAYS = ("Arrowby", "Brindle", "Cawmouth", "Dunlin", "Eskley")
SMALL_TALK = (
    "I missed the {}th train this morning.",
    "My raffle ticket was number {}.",
    "I counted {} gulls on the clubhouse.",
    "I brought {} biscuits along.",
)
UNAIDED = Pipeline.default().replace("lexical", Lexical(word_list=False, attributes=False))


def club_events():
    for number, person in enumerate(PEOPLE):
        quay = QUAYS[number % 5]
        yield person, "2025-01-01", f"My dinghy is berthed at {quay}.", [Claim(person, "berth", quay)]
        for turn in range(40 if person == "Jon Poe" else 8):
            yield person, f"2026-03-{turn % 28 + 1:02}", SMALL_TALK[turn % 4].format(turn + 4), []


def open_club(*, claims=False, speakers=True):
    ledger = Ledger.open(":memory:")
    events = [
        {
            "text": text if speakers else text.replace("My ", f"{who}'s ").replace("I ", f"{who} "),
            "speaker": who if speakers else None,
            "session": str(number),
            "occurred_at": day,
            "claims": stated if claims else None,
        }
        for number, (who, day, text, stated) in enumerate(club_events())
    ]
    ledger.remember_many("n", events)
    return ledger


@pytest.fixture
def club():
    with open_club() as ledger:
        yield ledger


@pytest.fixture
def claimed_club():
    with open_club(claims=True) as ledger:
        ledger.remember_many(
            "n",
            [{"text": f"{p} paid.", "claims": [Claim(p, "dues", year)]} for p in PEOPLE for year in (1, 2)],
        )
        yield ledger


def say(ledger, speaker, text, day="2026-01-01", session=None):
    ledger.remember("n", text, speaker=speaker, session=session or text, occurred_at=day)


def ask(ledger, query, budget=60, pipeline=UNAIDED):
    return ledger.recall("n", query, budget, now=NOW, pipeline=pipeline).text


@pytest.mark.parametrize("speakers", [True, False])
def test_an_update_is_found_by_a_value_that_others_state_in_the_questions_words(speakers):
    with open_club(speakers=speakers) as ledger:
        say(ledger, None, "Jon Poe ties up at Dunlin.")
        for hobby in ("whittles spoons", "breeds finches", "repairs clocks", "collects fossils"):
            say(ledger, None, f"Jon Poe {hobby}.", "2026-02-01")
        assert "ties up at Dunlin" in ask(ledger, "Where is Jon Poe berthed?", 35)


def test_what_is_particular_to_someone_goes_before_what_everyone_says(club):
    say(club, "Jon Poe", "I whittle spoons out of driftwood.", "2025-02-01")
    assert "I whittle spoons" in ask(club, "What is Jon Poe's pastime?", 45)


def test_a_sentence_said_again_and_again_does_not_crowd_out_the_answer(club):
    for number in range(150):
        say(club, "Kim Roe", f"Note {number}. I like a dinghy berthed.", "2026-04-01")
    assert "My dinghy is berthed at Arrowby." in ask(club, "Where is Kim Roe's dinghy berthed?")


def test_halves_of_two_other_names_are_not_the_name(club):
    say(club, "Ida Roe", "Jon Poe was given a very old brass astrolabe.")
    say(club, "Ida Roe", "Jon Moe envies Kim Poe.")
    items = club.recall("n", "What does Jon Poe cherish?", 3000).items
    about = {item.text for item in items if "subjects" in item.trace.channels and item.speaker == "Ida Roe"}
    assert about == {"Jon Poe was given a very old brass astrolabe."}


def test_a_speakers_word_on_the_topic_counts_though_it_is_not_of_themselves(club):
    for hobby in ("whittle spoons", "breed finches", "repair clocks", "collect fossils"):
        say(club, "Jon Poe", f"I {hobby}.")
    say(club, "Jon Poe", "The slipway is rotten.")
    assert "rotten" in ask(club, "What did Jon Poe say about the slipway?", 20)


def test_the_reply_to_a_question_about_someone_comes_with_it(club):
    say(club, "Ida Roe", "Which knot does Jon Poe swear by?", session="s")
    say(club, "Kim Roe", "The bowline.", session="s")
    assert "The bowline." in ask(club, "Which knot does Jon Poe swear by?", 40)


@pytest.mark.parametrize(
    "query",
    [
        "Where is Jon Poe's coxswain berthed?",
        "Where is the coxswain of Jon Poe berthed?",
        "Where can I find the dinghy of Jon Poe's coxswain berthed?",
    ],
)
def test_a_hop_follows_the_role_asked_for_and_not_a_shared_value(club, query):
    say(club, "Jon Poe", "My coxswain is Nia Doe.")
    say(club, "Max Roe", "My coxswain is Jon Poe.")
    assert "Nia Doe: My dinghy is berthed at Eskley." in ask(club, query, 70)


def test_the_same_role_twice_takes_two_hops(club):
    say(club, "Jon Poe", "My coxswain is Nia Doe.")
    say(club, "Nia Doe", "My coxswain is Oli Loe.")
    assert "Oli Loe: My dinghy" in ask(club, "Where is Jon Poe's coxswain's coxswain berthed?", 100)


def test_small_talk_that_meets_a_loose_word_does_not_keep_the_ledger_from_abstaining(claimed_club):
    assert not ask(claimed_club, "How does Jon Poe commute?", pipeline=None)


@pytest.mark.parametrize(
    ("said", "query"),
    [
        ("I lift weights at Ironworks.", "Which gym does Jon Poe go to?"),
        ("I take lisinopril daily.", "What medication is Jon Poe on?"),
        ("That podcast on tides is superb.", "Which podcast does Jon Poe rate?"),
    ],
)
def test_words_of_ones_own_that_back_no_claim_are_not_withheld(claimed_club, said, query):
    assert not ask(claimed_club, query, pipeline=None)
    say(claimed_club, "Jon Poe", said)
    assert said in ask(claimed_club, query, 300, pipeline=None)


def test_a_set_phrase_in_the_questions_own_words_is_not_withheld(claimed_club):
    for person in PEOPLE:
        say(claimed_club, person, "My blood type is AB.")
    assert "Jon Poe: My blood type" in ask(claimed_club, "What is Jon Poe's blood type?", pipeline=None)


def test_nothing_is_ruled_out_for_a_speaker_whose_news_mostly_backs_no_claim(claimed_club):
    for news in ("I whittle spoons.", "I breed finches.", "I am on lisinopril."):
        say(claimed_club, "Jon Poe", news, "2026-05-01")
    assert "lisinopril" in ask(claimed_club, "What medication is Jon Poe on?", 300, pipeline=None)


PIECES = """where who what the of 's Jon Poe Jon Poe's Nia Doe coxswain dinghy berthed I my how old many
while in March 2025 blood type that ? 北京"""


@pytest.mark.parametrize("kind", [{}, {"claims": True}, {"speakers": False}], ids=str)
def test_any_question_keeps_to_its_budget_and_its_time(kind):
    with open_club(**kind) as ledger:
        say(ledger, "Jon Poe", "My coxswain is Nia Doe.", "2025-01-01")

        @settings(derandomize=True, max_examples=80, deadline=None)
        @given(st.lists(st.sampled_from([*PIECES.split(), "Jon Poe", "Jon Poe's"]), max_size=8))
        def check(pieces):
            capsule = ledger.recall("n", " ".join(pieces), 80, now=NOW, as_of="2025-06-01")
            assert capsule.tokens <= 80
            assert all(item.occurred_at.year == 2025 for item in capsule.items)

        check()
