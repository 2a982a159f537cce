import asyncio
import json
import threading

import pytest

from core_ledger import InvalidInputError
from core_ledger.integrations import finish_consolidating
from core_ledger.remote import RemoteLedger

FACT = {
    "n": 1,
    "quote": "I live in Porto",
    "subject": "user",
    "predicate": "home",
    "value": "Porto",
    "op": "set",
}


def pydantic_ai_turns(ledger, llm):
    pytest.importorskip("pydantic_ai", reason="needs the pydantic-ai extra")
    from pydantic_ai import Agent

    from core_ledger.integrations.pydantic_ai import LedgerMemory

    return Agent("test", capabilities=[LedgerMemory(ledger, "ana", llm=llm)]).run_sync


def agents_turns(ledger, llm):
    pytest.importorskip("agents", reason="needs the openai-agents extra")
    from core_ledger.integrations.openai_agents import LedgerSession

    session = LedgerSession(ledger, "ana", "monday", llm=llm)
    return lambda text: asyncio.run(session.add_items([{"role": "user", "content": text}]))


def langgraph_turns(ledger, llm):
    pytest.importorskip("langgraph", reason="needs the langgraph extra")
    from core_ledger.integrations.langgraph import LedgerStore

    store = LedgerStore(ledger, llm=llm)
    return lambda text: store.put(("ana",), text, {"text": text})


@pytest.fixture(params=[pydantic_ai_turns, agents_turns, langgraph_turns])
def turns(request, on_disk):
    return lambda llm: request.param(on_disk, llm)


def test_a_model_beside_a_server_is_refused_at_once():
    pytest.importorskip("langgraph", reason="needs the langgraph extra")
    from core_ledger.integrations.langgraph import LedgerStore

    with pytest.raises(InvalidInputError, match="--llm"):
        LedgerStore(RemoteLedger("http://127.0.0.1", "never sent"), llm=str.upper)


def test_turns_go_on_while_the_model_reads_and_share_its_next_call(turns, on_disk):
    asked, may_answer, prompts = threading.Event(), threading.Event(), []

    def llm(prompt):
        prompts.append(prompt)
        asked.set()
        may_answer.wait(60)
        return json.dumps({"facts": [FACT] if len(prompts) == 1 else []})

    turn = turns(llm)
    turn("I live in Porto.")
    assert asked.wait(60)
    for text in ("I keep bees.", "I play the oboe."):
        turn(text)
    assert (finish_consolidating(on_disk, timeout=0), on_disk.profile("ana")) == (False, [])
    may_answer.set()
    assert finish_consolidating(on_disk, timeout=60)
    assert (len(prompts), "bees" in prompts[1], "oboe" in prompts[1]) == (2, True, True)
    assert [fact.value for fact in on_disk.profile("ana")] == ["Porto"]


def test_a_failing_model_is_logged_and_fails_no_turn(turns, on_disk, caplog):
    async def llm(prompt):
        raise OSError("no credit")

    turns(llm)("I live in Porto.")
    assert finish_consolidating(on_disk, timeout=60)
    assert "no credit" in caplog.text
    assert on_disk.consolidate("ana", None, dry_run=True).calls == 1


def test_a_models_name_is_no_model(turns):
    with pytest.raises(InvalidInputError, match="open_model"):
        turns("gpt-5")
