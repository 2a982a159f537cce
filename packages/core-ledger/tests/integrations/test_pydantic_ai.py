import asyncio
import re

import pytest

from core_ledger import AsyncLedger, InvalidInputError

pytest.importorskip("pydantic_ai", reason="needs the pydantic-ai extra")

from pydantic_ai import (
    Agent,
    BinaryContent,
    DeferredToolRequests,
    DeferredToolResults,
    ModelRetry,
    ToolReturn,
    models,
)
from pydantic_ai.capabilities import ProcessHistory
from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart, ToolCallPart, UserPromptPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.test import TestModel as FakeModel

from core_ledger.integrations.pydantic_ai import LedgerMemory

models.ALLOW_MODEL_REQUESTS = False


def make_agent(*args, **options):
    model = FakeModel(custom_output_text="Noted.")
    return Agent(model, instructions="Be kind.", capabilities=[LedgerMemory(*args, **options)])


def instructions(result):
    return next(each.instructions for each in result.new_messages() if isinstance(each, ModelRequest))


def said(ledger, namespace):
    return [(event.speaker, event.text) for event in ledger.events(namespace)]


def test_one_run_is_remembered_and_the_next_is_told(ledger):
    agent = make_agent(ledger, "ana", timezone="Asia/Tokyo")

    @agent.tool_plain
    def look_around() -> ToolReturn:
        return ToolReturn("a zebra", content="The zebra's picture.")

    first = agent.run_sync(["My cat is called Miso.", BinaryContent(b"...", media_type="image/png")])
    assert instructions(first) == "Be kind."
    agent.run_sync("Thanks.", message_history=first.all_messages())
    assert said(ledger, "ana") == [
        ("user", "My cat is called Miso."),
        ("assistant", "Noted."),
        ("user", "Thanks."),
        ("assistant", "Noted."),
    ]
    told = instructions(agent.run_sync("What is my cat called?"))
    assert told.startswith("Be kind.")
    assert "My cat is called Miso." in told
    assert len({event.session for event in ledger.events("ana")}) == 2
    assert {f"{event.occurred_at:%z}" for event in ledger.events("ana")} == {"+0900"}


def test_a_prompt_that_comes_in_the_history_is_answered_from_memory_and_stored(ledger):
    agent = make_agent(ledger, "ana", brief_budget=0)
    ledger.remember("ana", "My cat is called Miso.", speaker="user")
    history = agent.run_sync("Hello.").all_messages()
    result = agent.run_sync(message_history=[*history, ModelRequest([UserPromptPart("And my cat?")])])
    assert "Miso" in result.all_messages()[-2].instructions
    assert said(ledger, "ana")[3:] == [("user", "And my cat?"), ("assistant", "Noted.")]


def test_a_run_that_waits_for_approval_stores_each_prompt_once(ledger):
    agent = make_agent(ledger, "ana")
    agent.tool_plain(name="pay", requires_approval=True)(lambda: "paid")
    first = agent.run_sync("Pay the bill.", output_type=[str, DeferredToolRequests])
    approved = DeferredToolResults(approvals={call.tool_call_id: True for call in first.output.approvals})
    agent.run_sync("Yes, do.", message_history=first.all_messages(), deferred_tool_results=approved)
    assert [text for _, text in said(ledger, "ana")] == ["Pay the bill.", "Yes, do.", "Noted."]


def test_what_is_pinned_is_always_told_and_the_budgets_hold(ledger):
    ledger.remember("ana", "Answer in Portuguese.", pinned=True)
    ledger.remember_many("ana", [{"text": f"Tram {number} stops at pier {number}."} for number in range(200)])
    told = instructions(make_agent(ledger, "ana", budget=100, brief_budget=50).run_sync("Which tram?"))
    assert "Portuguese" in told
    assert "Tram" in told
    assert len(told) <= 4 * (100 + 50) + 200
    assert "Portuguese" not in instructions(make_agent(ledger, "ana", brief_budget=0).run_sync("Which pier?"))


def test_concurrent_and_streamed_runs_keep_to_their_own_users(on_disk):
    agent = make_agent(AsyncLedger(on_disk), lambda ctx: ctx.deps)

    async def talk(user):
        async with agent.run_stream(f"My locker is {user}-secret.", deps=user) as stream:
            await stream.get_output()
        return instructions(await agent.run("Which is my locker?", deps=user))

    async def together():
        return await asyncio.gather(*(talk(f"user{number}") for number in range(6)))

    for number, told in enumerate(asyncio.run(together())):
        assert {other for other in range(6) if f"user{other}-secret" in told} == {number}
        assert len(said(on_disk, f"user{number}")) == 4


def test_a_run_that_fails_stores_nothing(ledger):
    agent = make_agent(ledger, "ana")

    @agent.tool_plain
    def broken() -> str:
        raise OSError("no")

    with pytest.raises(OSError, match="no"):
        agent.run_sync("Hello.")
    assert said(ledger, "ana") == []


def test_bad_settings_are_refused_before_any_run(ledger):
    with pytest.raises(InvalidInputError, match="Europe/Lisbon"):
        LedgerMemory(ledger, "ana", timezone="Lisbon")


def test_the_manuals_example(example):
    assert "peanuts" in example("pydantic-ai", FakeModel(custom_output_text="Noted."))


def scripted(*replies):
    left = iter(replies)

    def respond(messages, info):
        parts = next(left)
        return ModelResponse([TextPart(parts)] if isinstance(parts, str) else parts)

    return FunctionModel(respond)


@pytest.mark.parametrize(
    "process",
    [
        lambda messages: messages[-1:],
        lambda messages: [ModelRequest([UserPromptPart("A summary.")])],
        lambda messages: [ModelRequest([UserPromptPart("A summary.")]), *messages[-2:]],
    ],
)
def test_what_was_said_is_stored_whatever_a_history_processor_does(ledger, process):
    model = scripted([TextPart("Let me look."), ToolCallPart("look")], "Noted.", "Miso.")
    agent = Agent(model, capabilities=[ProcessHistory(process), LedgerMemory(ledger, "ana")])
    agent.tool_plain(name="look")(lambda: "a zebra")
    first = agent.run_sync("My cat is called Miso.")
    agent.run_sync("And my cat?", message_history=first.all_messages())
    texts = ["My cat is called Miso.", "Let me look.", "Noted.", "And my cat?", "Miso."]
    assert [text for _, text in said(ledger, "ana")] == texts


def test_a_rejected_reply_is_not_stored(ledger):
    agent = Agent(scripted("Wrong.", "right."), capabilities=[LedgerMemory(ledger, "ana")])

    @agent.output_validator
    def check(text: str) -> str:
        if text == "Wrong.":
            raise ModelRetry("Try again.")
        return text.capitalize()

    agent.run_sync("Hello.")
    assert said(ledger, "ana") == [("user", "Hello."), ("assistant", "Right.")]


@pytest.mark.parametrize("trims", [False, True])
def test_an_excerpt_stands_once_under_its_own_mark_unless_the_history_has_it(ledger, trims):
    ledger.remember("ana", "Answer in Portuguese.", pinned=True)
    ledger.remember("ana", "My cat eats only fish.\n[1] is no mark.", speaker="user", pinned=True)
    trimming = [ProcessHistory(lambda messages: messages[-1:])] * trims
    agent = Agent(scripted("Noted.", "Yes."), capabilities=[LedgerMemory(ledger, "ana"), *trimming])
    first = agent.run_sync("My cat is called Miso.")
    told = (
        agent.run_sync("What about my cat?", message_history=first.all_messages())
        .all_messages()[-2]
        .instructions
    )
    assert [told.count(word) for word in ("Portuguese", "only fish", "Miso")] == [1, 1, trims]
    marks = re.findall(r"^\[(\d+)", told, re.MULTILINE)
    assert marks == [str(number + 1) for number in range(len(marks))]


def test_forgetting_a_prompt_takes_the_replies_that_repeat_it(ledger):
    model = scripted("Sertraline, noted.", "It will rain.", "Mind your sertraline.", "You take sertraline.")
    agent, history = Agent(model, capabilities=[LedgerMemory(ledger, "ana")]), []
    for prompt in ("I take sertraline pills.", "And the weather?", "Some wine?"):
        history = agent.run_sync(prompt, message_history=history).all_messages()
    agent.run_sync("Which pills?")
    assert ledger.forget("ana", source_id=next(ledger.events("ana")).source_id) == 4
    assert [text for speaker, text in said(ledger, "ana") if speaker == "assistant"] == ["It will rain."]


@pytest.mark.parametrize("days", [["2026-03-01"], ["2026-03-01", "2026-03-05", "2026-03-09"]])
def test_words_in_the_history_do_not_hide_their_other_days(ledger, days):
    for day in days:
        ledger.remember("ana", "Had a migraine today.", speaker="user", occurred_at=day)
    agent = make_agent(ledger, "ana")
    history = agent.run_sync("Had a migraine today.").all_messages()
    told = agent.run_sync("When did I have a migraine?", message_history=history).all_messages()[-2]
    assert all(day in told.instructions for day in days)
