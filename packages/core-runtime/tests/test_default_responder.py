import pytest

from core_runtime import Runtime, _words


def test_it_quotes_and_cites_what_was_stated(runtime, advance):
    replies = [turn.reply for turn in advance(runtime, 7)]
    assert replies[0] == "Noted."
    assert replies[2] == '"My dog is called Rex." [turn/2]'
    assert replies[4] == '"The boiler was serviced in March." [turn/4]'


def test_a_pronoun_stands_for_the_last_name(runtime):
    runtime.turn("Ana plays the harp.")
    runtime.turn("Bruno plays the oboe.")
    assert runtime.turn("What does he play?").reply.startswith('"Bruno plays the oboe." [turn/2]')


@pytest.mark.parametrize(
    "question",
    [
        "What is my blood type?",
        "what is my blood type",
        "what blood type",
        "so what is my blood type",
        "Doctor, what does my blood type mean",
        "I wonder what my blood type is.",
        "Hi. Is my blood type B?",
        "I like tea. What is my blood type?",
    ],
)
def test_an_earlier_question_is_no_evidence(runtime, question):
    runtime.turn("My dog is called Rex.")
    runtime.turn(question)
    assert {runtime.turn("What is my blood type?").reply for _ in range(3)} == {"I don't know."}


def test_its_own_echoes_are_no_evidence(runtime):
    runtime.turn("My dog is called Rex.")
    turns = [runtime.turn("What is my dog called?") for _ in range(4)]
    assert {turn.reply for turn in turns} == {'"My dog is called Rex." [turn/1]'}
    assert [item.source_id for item in turns[-1].capsule.items] == ["turn/1"]


def test_a_models_earlier_reply_is_no_evidence(folder):
    with Runtime.open(folder, responder=lambda prompt: "Your blood type is B.") as runtime:
        runtime.turn("What is my blood type?")
    with Runtime.open(folder) as runtime:
        assert runtime.turn("What is my blood type?").reply == "I don't know."


def test_a_statement_beside_a_question_is_evidence(runtime):
    runtime.turn("My dog is called Rex. Do you like dogs?")
    assert runtime.turn("What is my dog called?").reply == '"My dog is called Rex." [turn/1]'


def test_an_update_in_other_words_is_not_hidden(runtime):
    runtime.turn("Ana lives in Porto.")
    runtime.turn("It rained all day.")
    runtime.turn("Ana moved to Lisbon.")
    reply = runtime.turn("Where does Ana live?").reply
    assert '"Ana moved to Lisbon." [turn/3]' in reply
    assert "rained" not in reply


@pytest.mark.parametrize(
    ("statements", "question"),
    [
        (("Ana lives in Porto.", "Ana likes tea.", "Ana moved to Lisbon."), "where does ana live"),
        (
            ("Ana lives in Porto.", "Bruno lives in Oslo.", "Yesterday Ana moved to Lisbon."),
            "Where does she live?",
        ),
        (("I live in Porto.", "I moved to Lisbon."), "Where do I live?"),
    ],
)
def test_an_update_is_found_however_its_subject_is_asked_for(runtime, statements, question):
    for statement in statements:
        runtime.turn(statement)
    assert runtime.turn(question).reply == (
        f'"{statements[0]}" [turn/1] Said since: "{statements[-1]}" [turn/{len(statements)}]'
    )


@pytest.mark.parametrize("question", ["What time is it?", "Is there any milk?"])
def test_a_pronoun_that_stands_for_nothing_brings_no_answer(runtime, question):
    runtime.turn("Ana lives in Porto.")
    assert runtime.turn(question).reply == "I don't know."


def test_a_change_in_another_matter_is_no_update(runtime):
    runtime.turn("I am allergic to walnuts.")
    runtime.turn("I moved to Porto.")
    assert runtime.turn("What am I allergic to?").reply == '"I am allergic to walnuts." [turn/1]'


@pytest.mark.parametrize(
    ("statement", "question"),
    [("My name is Sam.", "What is my name?"), ("I am 34 years old.", "How old am I?")],
)
def test_a_lone_statement_with_all_the_questions_words_is_an_answer(runtime, statement, question):
    runtime.turn(statement)
    assert runtime.turn(question).reply == f'"{statement}" [turn/1]'


def test_another_speakers_words_are_attributed(runtime):
    runtime.turn("My dog is called Rex.", speaker="Ana")
    reply = runtime.turn("What is my dog called?", speaker="Bruno").reply
    assert reply == '"My dog is called Rex." (said by Ana) [turn/1]'


def test_the_latest_statement_leads(runtime):
    runtime.turn("My office is in Leeds.", at="2026-01-01")
    runtime.turn("My office is in York.", at="2026-03-01")
    assert runtime.turn("Where is my office?", at="2026-05-01").reply.startswith('"My office is in York."')


@pytest.mark.parametrize(
    "text", ["where does Ana live", "Tell me about Rex.", "安娜住在哪里？", "did I lock up", "Really?!"]
)
def test_questions(text):
    assert _words.questions(text) == [text]


@pytest.mark.parametrize(
    "text",
    [
        "When I was ten we moved.",
        "Will is my brother.",
        "What a day it was.",
        "Dr. Lee lives in Oslo.",
        "Had lunch.",
        "Ana, who works at Acme, is my sister",
        "What a day",
        "Where I live there is no bus",
    ],
)
def test_statements(text):
    assert _words.statements(text) == [text]
