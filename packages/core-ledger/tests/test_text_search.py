"""Each stage that searches text, shown by a question that it decides."""

import pytest

from core_ledger.pipeline import Lexical, Pipeline, passages


@pytest.fixture
def ask(ledger, small_talk):
    ledger.remember_many("n", small_talk)

    def recall(query, budget=60, without=()):
        pipeline = Pipeline.default().without(*without)
        return ledger.recall("n", query, budget, now="2026-06-01", pipeline=pipeline)

    return recall


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("Meet me at the Café.", "cafe"),
        ("明天去北京开会", "北京"),
        ("東京タワーに行きました", "タワー"),
        ("내일 서울에 갑니다", "서울"),
        ("Die STRASSE in Łódź", "straße lodz"),
        ("Мы едем в Москву", "москву"),
        ("मैं दिल्ली जा रहा हूँ", "दिल्ली"),
        ("ｆｕｌｌｗｉｄｔｈ letters", "fullwidth"),
        ("We bought bicycles.", "buy"),
        ("She studies photography.", "photo"),
        ("We got a puppy.", "pets"),
        ("Launch day 🚀", "🚀"),
        ("Ask owner:sam about the pre-release.", 'owner:sam AND "pre-release'),
    ],
)
def test_words_are_found_across_scripts_and_forms(ledger, ask, text, query):
    ledger.remember("n", text)
    assert ask(query).items[0].text == text


def test_the_word_lists_can_be_switched_off(ledger):
    ledger.remember("n", "We got a puppy.")
    literal = Pipeline.default().replace("lexical", Lexical(word_list=False))
    assert not ledger.recall("n", "pets", pipeline=literal).items


def test_a_reply_borrows_the_words_of_its_question(ledger, ask, chat):
    ledger.remember_many("n", chat("s", "2026-01-01", "Ben: Which telescope?", "Ana: A Dobsonian, mostly."))
    ledger.remember_many("n", chat("t", "2026-01-02", "Ana: Hello again."))

    def first_of_anas(**options):
        return next((i.text for i in ask("Ana's telescope", **options).items if i.speaker == "Ana"), None)

    assert first_of_anas(without=["sessions", "style"]) == "A Dobsonian, mostly."
    assert first_of_anas(without=["sessions", "style", "neighbours"]) is None


@pytest.mark.parametrize(("name", "speaker"), [("Ana", "Ana"), ("ben", "Ben")])
def test_a_named_speaker_comes_first(ledger, ask, chat, name, speaker):
    ledger.remember_many("n", chat("s", "2026-01-01", "Ana: I adore telescopes, Ben."))
    ledger.remember_many("n", chat("t", "2026-01-01", "Ben: I adore telescopes, Ana."))
    assert ask(f"does {name} adore telescopes").items[0].speaker == speaker


def test_a_speaker_is_known_by_the_start_of_their_name(ledger, chat):
    ledger.remember_many("n", chat("s", "2026-01-01", "Samira: I adore telescopes."))
    ledger.remember_many("n", chat("t", "2026-01-01", "Ben: I adore telescopes."))
    assert "names" in ledger.recall("n", "Do Sam and I adore telescopes?").items[0].trace.channels


@pytest.mark.parametrize(
    ("query", "speaker"), [("Which lens do I own?", "user"), ("Which lens did you suggest?", "assistant")]
)
def test_the_user_comes_first_unless_the_assistant_is_asked(ledger, chat, query, speaker):
    ledger.remember_many("n", chat("s", "2026-01-01", "user: The lens is scratched."))
    ledger.remember_many("n", chat("t", "2026-01-01", "assistant: I suggest you own a wide lens."))
    assert ledger.recall("n", query).items[0].speaker == speaker


@pytest.mark.parametrize("opening", ["How", "Remind me how", "I forgot, how"])
def test_an_answer_that_only_the_assistant_gave_is_not_crowded_out(ledger, chat, opening):
    for day in range(1, 9):
        ledger.remember_many(
            "n", chat(f"s{day}", f"2026-01-0{day}", f"user: The lens got wet on trip {day}.")
        )
    answer = "assistant: A Zenit fisheye lens weighs 310 grams."
    ledger.remember_many("n", chat("t", "2026-02-01", "user: Any ideas?", answer))
    assert "310 grams" in ledger.recall("n", f"{opening} much does a Zenit fisheye lens weigh?", 40).text


@pytest.mark.parametrize(
    ("query", "session"),
    [("hike in February 2026", "feb"), ("hike on 3 April 2026", "told-later"), ("hike last month", "may")],
)
def test_a_date_in_the_question_picks_the_passage(ledger, ask, chat, query, session):
    ledger.remember_many("n", chat("feb", "2026-02-10", "Ana: A steep hike."))
    ledger.remember_many("n", chat("told-later", "2026-04-06", "Ana: A wet hike last Friday."))
    ledger.remember_many("n", chat("may", "2026-05-20", "Ana: A long hike."))
    assert ask(query).items[0].session == session


def test_a_long_silence_divides_turns_that_have_no_session(ledger):
    turns = [("01", "Ana", "A telescope!"), ("01", "Rui", "Same evening."), ("09", "Rui", "Days later.")]
    for day, speaker, text in turns:
        ledger.remember("n", text, speaker=speaker, occurred_at=f"2026-01-{day}")
    text = ledger.recall("n", "telescope purchase price").text
    assert ("Same evening." in text, "Days later." in text) == (True, False)


@pytest.fixture
def crowd(ledger):
    people = [f"{first} {last}" for first in ("Ida", "Jon", "Kim", "Lou") for last in ("Roe", "Poe", "Loe")]
    for number, person in enumerate(people):
        for text in (
            f"I live in Town{number}.",
            "I water the ferns.",
            f"{people[number - 1]} is my dentist.",
        ):
            ledger.remember("n", text, speaker=person, session=f"{person}{text}", occurred_at="2026-01-01")
    return ledger


def test_an_update_about_one_person_among_many_is_shown(crowd):
    crowd.remember("n", "Jon Poe just decamped to Oslo.", speaker="Ida Roe", occurred_at="2026-02-01")
    text = crowd.recall("n", "Where does Jon Poe live?", 70).text
    assert "Town4." in text
    assert "Ida Roe: Jon Poe just decamped to Oslo." in text.partition("# 2026-02-01")[2]


def test_a_nested_question_is_followed_through_names(crowd):
    query = "Where does the dentist of Kim Roe live?"
    assert "Jon Loe: I live in Town5." in crowd.recall("n", query, 60).text
    assert "Town5" not in crowd.recall("n", query, 60, pipeline=Pipeline.default().without("links")).text


def test_a_chain_takes_the_latest_of_like_statements(ledger):
    notes = [f"Shed{number} is guarded by Dog{number}." for number in range(30)]
    notes += ["Our Red Kayak sits in Shed3.", "Our Red Kayak sits in Shed17."]
    ledger.remember_many("n", [{"text": note} for note in notes])
    text = ledger.recall("n", "Who guards the place where the Red Kayak sits?", 30).text
    assert "Dog17" in text
    assert "Dog3." not in text


def test_copies_give_way_to_the_latest_and_to_other_evidence(ledger):
    ledger.remember("n", "The spare key hangs behind the blue garden gate.", occurred_at="2026-01-01")
    ledger.remember_many("n", [{"text": "Key found.", "occurred_at": f"2026-02-{d}"} for d in range(10, 28)])
    text = ledger.recall("n", "key", 35).text
    assert "garden gate" in text
    assert "2026-02-27" in text


@pytest.mark.parametrize("text", ["word " * 900, "x" * 3000, "One. Two!\n\nThree? " * 200, "句子。" * 700])
def test_passages_are_bounded_and_lose_only_white_space(text):
    spans = passages(text)
    assert all(0 < end - start <= 520 for start, end in spans)
    assert "".join("".join(text[start:end] for start, end in spans).split()) == "".join(text.split())


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("Who employs Maya?", "Helix Labs"),
        ("Where did Maya live in 2023?", "Bristol"),
        ("Where did Maya live in early 2022?", "Leeds"),
    ],
)
def test_what_held_in_a_period_is_what_was_last_said_before_it(ledger, query, expected):
    diary = {
        "2021-03-02": "I just moved into a flat in Leeds.",
        "2022-11-20": "We moved to Bristol yesterday, boxes everywhere.",
        "2023-02-14": "Went to a great concert.",
        "2023-08-30": "I adopted a cat called Miso.",
        "2024-03-15": "I now work at Helix Labs as a data engineer.",
        "2024-07-04": "I live in Lisbon now.",
        "2025-02-02": "The live show was cancelled.",
    }
    ledger.remember_many("n", [{"text": t, "speaker": "Maya", "occurred_at": d} for d, t in diary.items()])
    assert expected in ledger.recall("n", query, 45, now="2025-06-01").text


def test_a_query_of_only_stop_words_gets_the_brief(ledger, ask):
    ledger.remember("n", "To be or not to be")
    assert ask("not to be").text == ledger.brief("n", 60, now="2026-06-01").text != ""
