import asyncio
import json
import random
from types import SimpleNamespace

import pytest

from core_ledger import Ledger

pytest.importorskip("agents", reason="needs the openai-agents extra")

from agents import Agent, Runner, Session, SessionSettings, SQLiteSession
from agents.memory import OpenAIResponsesCompactionSession
from agents.testing import ScriptedModel, assistant_message, function_call

from core_ledger.integrations.openai_agents import LedgerSession, memory_tools

ITEMS = [
    {"role": "user", "content": "My cat is called Miso."},
    {"content": "half an emoji \ud83d, \\ud83d, a NUL \0 and 茶", "role": "user"},
    {"role": "user", "content": ""},
    {"role": "developer", "content": "Mention the zebra."},
    {
        "role": "user",
        "content": [
            {"type": "input_text", "text": "Here is my bicycle."},
            {"type": "input_image", "image_url": "data:zebra", "detail": "auto"},
        ],
    },
    {
        "type": "message",
        "id": "m1",
        "role": "assistant",
        "status": "completed",
        "content": [{"type": "output_text", "text": "A fine tandem.", "annotations": [], "logprobs": None}],
    },
    {"type": "function_call", "call_id": "c1", "name": "zebra", "arguments": '{"zebra": 1.0}'},
    {"type": "function_call_output", "call_id": "c1", "output": "zebra"},
    {"type": "reasoning", "id": "r1", "summary": [{"type": "summary_text", "text": "zebra"}]},
    {"type": "unheard_of", "numbers": [1.0, 1, 2**70, float("inf")], "$key": {}},
]


@pytest.mark.parametrize("seed", range(4))
def test_random_calls_give_what_the_sqlite_session_gives(ledger, seed):
    chance = random.Random(seed)
    settings = {"one": None, "two": SessionSettings(limit=3)}
    pairs = [
        (
            LedgerSession(ledger, "n", name, session_settings=given),
            SQLiteSession(name, session_settings=given),
        )
        for name, given in settings.items()
    ]

    async def compare():
        for _ in range(150):
            ((method, *args),) = chance.choices(
                [
                    ("add_items", chance.choices(ITEMS, k=chance.randrange(4))),
                    ("get_items", chance.choice([None, None, 0, 1, 4, 1000])),
                    ("pop_item",),
                    ("clear_session",),
                ],
                weights=[8, 8, 4, 1],
            )
            ours, theirs = [await getattr(session, method)(*args) for session in chance.choice(pairs)]
            assert json.dumps(ours) == json.dumps(theirs)

    asyncio.run(compare())
    for ours, theirs in pairs:
        assert isinstance(ours, Session)
        theirs.close()


def test_only_what_was_said_is_searchable(ledger):
    session = LedgerSession(ledger, "ana", "monday", timezone="Asia/Tokyo")
    ledger.remember("ana", "A note of my own.", session="monday")
    asyncio.run(session.add_items(ITEMS))
    assert ledger.search("ana", "zebra") == []
    for word, speaker in (("Miso", "user"), ("bicycle", "user"), ("tandem", "assistant")):
        event = ledger.search("ana", word)[0].event
        assert (word in event.text, event.speaker, f"{event.occurred_at:%z}") == (True, speaker, "+0900")
    assert asyncio.run(session.get_items()) == ITEMS
    asyncio.run(session.clear_session())
    assert [event.text for event in ledger.events("ana")] == ["A note of my own."]


def test_pinning_a_message_leaves_it_in_its_place(ledger):
    session = LedgerSession(ledger, "ana", "monday")
    asyncio.run(session.add_items(ITEMS))
    events = list(ledger.events("ana"))
    for event in (events[4], events[0], events[5]):
        ledger.replace(
            "ana", event.source_id, event.text, session="monday", metadata=event.metadata, pinned=True
        )
    assert asyncio.run(session.get_items()) == ITEMS


def test_a_message_with_a_huge_picture_comes_back(ledger):
    picture = {"type": "input_image", "image_url": "data:" + "A" * 10_000_000}
    item = {"role": "user", "content": [{"type": "input_text", "text": "Look."}, picture]}
    session = LedgerSession(ledger, "ana", "monday")
    asyncio.run(session.add_items([item]))
    assert asyncio.run(session.get_items()) == [item]


def test_concurrent_calls_lose_and_repeat_nothing(on_disk, tmp_path):
    async def use(other):
        sessions = [LedgerSession(ledger, "n", "s") for ledger in (on_disk, other)] * 6
        turns = [[{"role": "user", "content": f"{n}/{part}"} for part in range(3)] for n in range(12)]
        await asyncio.gather(*(each.add_items(turn) for each, turn in zip(sessions, turns, strict=True)))
        held = await sessions[0].get_items()
        assert sorted((held[at : at + 3] for at in range(0, 36, 3)), key=turns.index) == turns
        popped = await asyncio.gather(*(each.pop_item() for each in sessions))
        assert await sessions[1].get_items() + sorted(popped, key=held.index) == held

    with Ledger.open(tmp_path / "m.db") as other:
        asyncio.run(use(other))


def test_an_agent_remembers_in_one_session_and_recalls_in_the_next(ledger):
    model = ScriptedModel(
        [
            [function_call("remember", {"text": "Ana is allergic to peanuts."}, call_id="1")],
            [assistant_message("Noted.")],
            [assistant_message("Goodbye.")],
            [function_call("recall", {"query": "What is Ana allergic to?"}, call_id="2")],
            [assistant_message("Peanuts.")],
        ]
    )
    ledger.remember("bo", "Ana is allergic to shellfish.")
    agent = Agent(name="helper", model=model, tools=memory_tools(ledger, "ana"))

    async def talk():
        first = await Runner.run(agent, "No nuts for me.", session=LedgerSession(ledger, "ana", "monday"))
        await Runner.run(agent, "Bye.", session=LedgerSession(ledger, "ana", "monday"))
        assert model.last_call.input == [*first.to_input_list(), {"role": "user", "content": "Bye."}]
        await Runner.run(agent, "What can't I eat?", session=LedgerSession(ledger, "ana", "tuesday"))

    asyncio.run(talk())
    _, _, answer = model.last_call.input
    assert "Ana is allergic to peanuts." in answer["output"]
    assert "shellfish" not in answer["output"]


def test_the_manuals_example(example):
    assert "peanuts" in example("OpenAI Agents SDK", ScriptedModel([[assistant_message("Noted.")]]))


def test_settings_may_be_a_dict(ledger):
    session = LedgerSession(ledger, "ana", "monday", session_settings={"limit": 1})
    asyncio.run(session.add_items(ITEMS))
    assert asyncio.run(session.get_items()) == ITEMS[-1:]


def test_compaction_changes_the_items_and_no_memory(ledger):
    asked, summary = ITEMS[0], {"type": "compaction", "id": "cmp", "encrypted_content": "x"}

    async def compact(**request):
        return SimpleNamespace(output=[asked, summary], usage=None)

    session = LedgerSession(ledger, "ana", "monday")
    client = SimpleNamespace(responses=SimpleNamespace(compact=compact))
    compacting = OpenAIResponsesCompactionSession("monday", session, client=client, compaction_mode="input")

    async def talk():
        await compacting.add_items([asked, ITEMS[5]])
        for _ in range(2):
            await compacting.run_compaction({"force": True})
        assert await session.get_items() == [asked, summary]
        assert [len(ledger.search("ana", word)) >= 1 for word in ("Miso", "tandem")] == [True, True]
        assert ledger.recall("ana", "Miso").text.count("Miso") == 1
        ledger.forget("ana", source_id=ledger.search("ana", "Miso")[0].event.source_id)
        assert await session.get_items() == [summary]
        assert not any("Miso" in event.text for event in ledger.events("ana"))
        await compacting.clear_session()
        assert list(ledger.events("ana")) == []

    asyncio.run(talk())


def test_forgetting_a_message_takes_what_repeated_it_and_leaves_a_history_that_runs(ledger):
    thought = {"type": "reasoning", "id": "rs_1", "summary": []}
    model = ScriptedModel(
        [
            [function_call("recall", {"query": "pills"}, call_id="1")],
            [assistant_message("You take sertraline.")],
            [assistant_message("It will rain.")],
            [assistant_message("Sertraline, as I said.")],
            [assistant_message("Goodbye.")],
        ]
    )
    secret = ledger.remember("ana", "My pills are sertraline 50mg.", speaker="user")
    agent = Agent(name="helper", model=model, tools=memory_tools(ledger, "ana"))
    session = LedgerSession(ledger, "ana", "monday")

    async def talk():
        for prompt in ("Which pills?", "And the weather?", "Which again?"):
            await Runner.run(agent, prompt, session=session)
        await session.add_items([thought, {"role": "assistant", "content": "It is sertraline."}])
        assert ledger.forget("ana", source_id=secret) == 5
        await Runner.run(agent, "Bye.", session=session)

    asyncio.run(talk())
    assert not any("ertraline" in event.text for event in ledger.events("ana"))
    assert [item.get("role") for item in model.last_call.input] == [
        "user",
        "user",
        "assistant",
        "user",
        "user",
    ]


@pytest.mark.parametrize("is_compacted", [False, True])
def test_the_session_follows_what_is_done_to_its_messages(ledger, is_compacted):
    session = LedgerSession(ledger, "ana", "s")
    items = [{"role": "user", "content": text} for text in ("Am I going to be ok?", "In Rome.", "In Oslo.")]
    asyncio.run(session.add_items(items))
    asked, rome, oslo = ledger.events("ana")
    for _ in range(2 * is_compacted):
        asyncio.run(session._atomic_replace_items(items))
    ledger.forget("ana", source_id=asked.source_id)
    ledger.retire("ana", rome.source_id)
    ledger.replace("ana", oslo.source_id, "In Bergen.", speaker="user", session="s", metadata=oslo.metadata)
    assert asyncio.run(session.get_items()) == [{"role": "user", "content": "In Bergen."}]
    assert not any("going to be" in event.text for event in ledger.events("ana"))
