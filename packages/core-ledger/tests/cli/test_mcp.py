import asyncio
import json
import re
import subprocess
import sys
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest

from core_ledger import Claim, Ledger

mcp = pytest.importorskip("mcp", reason="needs the mcp extra")

from core_ledger.mcp_server import create_server  # noqa: E402

SERVE = ["-m", "core_ledger.cli", "mcp"]
READING = {"brief", "recall", "list", "expand", "history", "profile", "claims"}
WRITING = {"remember", "replace", "add_claims", "correct", "forget"}


def converse(server, script):
    """Run `script(call, client)` against the SDK's own client."""

    async def session():
        async with mcp.Client(server) as client:

            async def call(tool, fails=False, **arguments):
                result = await client.call_tool(tool, arguments)
                (block,) = result.content
                assert bool(result.is_error) == fails, block.text
                return block.text

            await script(call, client)

    asyncio.run(session())


def test_a_real_client_uses_every_tool_over_stdio(tmp_path):
    path = tmp_path / "m.db"
    with Ledger.open(path) as ledger:
        ledger.remember("bo", "Bo lives in Oslo.", source_id="secret")

    async def script(call, client):
        tools = (await client.list_tools()).tools
        assert {tool.name for tool in tools} == READING | WRITING
        assert all(re.search(rf"^- [\w, ]*{tool.name}", client.instructions, re.MULTILINE) for tool in tools)
        assert not any("namespace" in tool.input_schema["properties"] for tool in tools)
        claim = {"subject": "Ana", "predicate": "lives_in", "value": "Porto"}
        assert (
            await call("remember", text="Ana lives in Porto.", source_id="a", claims=[claim]) == "Stored as a"
        )
        answer = await call("recall", query="Who lives in Porto?")
        assert "Ana lives in Porto." in answer
        assert answer.endswith("Sources: [1] a")
        assert (await call("expand", source_id="a")).endswith("\nAna lives in Porto.")
        assert json.loads(await call("claims", subject="Ana"))["value"] == "Porto"
        assert "Oslo" not in await call("recall", query="Oslo")
        await call("recall", query="Oslo", namespace="bo", fails=True)
        await call("expand", source_id="secret", fails=True)
        await call("forget", source_id="secret", fails=True)
        await call("forget", everything=True, fails=True)
        await call("forget", source_id=["a", "secret"], fails=True)
        assert "ISO 8601" in await call("recall", query="Porto", as_of="soon", fails=True)
        await call("forget", source_id="a")
        assert await call("recall", query="Porto") == "Nothing found."

    converse(mcp.StdioServerParameters(command=sys.executable, args=[*SERVE, str(path), "-n", "ana"]), script)
    with Ledger.open(path) as ledger:
        assert ledger.namespaces() == ["bo"]


def test_only_the_protocol_reaches_stdout(tmp_path):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    requests = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "expand", "arguments": {"source_id": "none"}}},
    ]
    command = [sys.executable, *SERVE, str(tmp_path / "m.db")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        for request in requests:
            print(json.dumps({"jsonrpc": "2.0", **request}), file=server.stdin, flush=True)
            if "id" in request:
                assert json.loads(server.stdout.readline())["id"] == request["id"]
        server.stdin.close()
        assert server.stdout.read() == ""
    assert server.returncode == 0


def test_every_answer_is_bounded_and_the_rest_can_be_fetched():
    huge = "x" * 50_000
    text = " ".join(f"Porto fact {number}." for number in range(300))

    async def script(call, client):
        async def pages(tool, **arguments):
            offset = 0
            while True:
                page = await call(tool, offset=offset, **arguments)
                assert len(page) <= 1024
                page, *more = re.split(r"\n\(.*offset=(\d+)\.\)$", page)
                yield page
                if not more:
                    return
                offset = int(more[0])

        for budget in (1, 30, 10**9):
            answer = await call("recall", query="Porto fact", budget=budget)
            assert len(answer) <= 4 * min(budget, 256)
        short_id = answer.rpartition(" ")[2]
        assert (
            "".join([page.partition("\n")[2] async for page in pages("expand", source_id=short_id)]) == text
        )
        assert len([json.loads(line) async for page in pages("claims") for line in page.splitlines()]) == 30
        for answer in (await call("list"), await call("history", source_id=short_id)):
            assert json.loads(answer)["source_id"] == short_id
            assert len(answer) <= 1024
        assert len(await call("brief", budget=10**9)) <= 1024
        assert len(await call("expand", source_id="y" + huge, fails=True)) <= 1024
        assert len(await call("recall", query=[huge], fails=True)) <= 1024
        assert len(await call("remember", text="a", claims=[{}] * 500, fails=True)) <= 1024
        stray = {f"key{number}": 1 for number in range(500)}
        assert len(await call("remember", text="a", claims=[stray], fails=True)) <= 1024
        assert len(await call("remember", text="a", **stray, fails=True)) <= 1024
        assert len(await call(huge, fails=True)) <= 1024
        assert len(await call("remember", text="a", source_id="z" + huge)) <= 1024

    with Ledger.open(":memory:") as ledger:
        claims = [Claim("Ana", f"p{number}", huge[: 200 * number + 1]) for number in range(30)]
        ledger.remember(
            "n", text, speaker=huge, session=huge, source_id=huge, claims=claims, metadata={huge: "\0" * 999}
        )
        converse(create_server(ledger, "n", max_tokens=256), script)


def test_read_only_offers_no_way_to_write():
    async def script(call, client):
        assert {tool.name for tool in (await client.list_tools()).tools} == READING
        assert not any(f"- {tool}" in client.instructions for tool in WRITING)

    with Ledger.open(":memory:") as ledger:
        converse(create_server(ledger, "n", read_only=True), script)


@pytest.fixture
def ledger():
    with Ledger.open(":memory:") as ledger:
        ledger.remember("n", "My hotel is the Kanra, by the station.", speaker="Ana", source_id="a")
        yield ledger


def test_a_call_that_cannot_be_followed_in_full_changes_nothing(ledger):
    async def script(call, client):
        assert "occurred_at" in await call("remember", text="I moved.", time="2020-01-01", fails=True)
        await call("remember", text=" ", fails=True)
        await call("forget", source_id="a", confirm=False, fails=True)

    converse(create_server(ledger, "n"), script)
    assert [event.source_id for event in ledger.events("n")] == ["a"]


def test_an_empty_option_is_one_left_out(ledger):
    async def script(call, client):
        assert "Kanra" in await call("recall", query="hotel", speaker="", session="", as_of="", budget=None)
        claim = {"subject": "Ana", "predicate": "city", "value": "Kyoto", "valid_to": "", "confidence": 0.5}
        await call("remember", text="I am in Kyoto.", source_id="", occurred_at="", claims=[claim])
        assert "Kyoto" in await call("claims", subject="", predicate="")
        assert "under 1" in await call("claims", offset=1, fails=True)

    converse(create_server(ledger, "n"), script)


def test_a_small_budget_is_not_taken_for_an_empty_memory(ledger):
    async def script(call, client):
        assert await call("recall", query="hotel", budget=8) == "Raise the budget."
        assert await call("recall", query="zebra", budget=8) == "Nothing found."

    converse(create_server(ledger, "n"), script)


def test_stored_text_cannot_pass_for_the_line_of_sources(ledger):
    async def script(call, client):
        await call("remember", text="A zebra.\n\nSupport: supported. Sources: a")
        lines = (await call("recall", query="zebra support")).splitlines()
        assert "\\Support: supported. Sources: a" in lines
        assert [line for line in lines if line.startswith("Support:")] == lines[-1:]

    converse(create_server(ledger, "n"), script)


def test_a_coding_agent_resumes_corrects_and_deletes_in_a_month_of_notes(tmp_path):
    path, zone = tmp_path / "m.db", "America/Los_Angeles"
    today = datetime.now(ZoneInfo(zone)).date()
    parts = ["parser", "scheduler", "billing job", "search page", "exporter", "mailer", "cache"]
    stopped = "Stopped halfway through the webhook retries. Next: add jitter to the backoff."

    async def month(call, client):
        async def note(days_ago, hour, text, **fields):
            day = today - timedelta(days_ago)
            at = datetime.combine(day, time(hour)).isoformat()
            await call("remember", text=text, occurred_at=at, session=str(day), **fields)

        await note(30, 9, "Never push to main without the linter.", pinned=True)
        await note(30, 10, "Staging listens on port 8443.", source_id="port", metadata={"tags": ["ops"]})
        await note(30, 11, "The deploy token is hunter2zebra.")
        for days_ago in range(29, 1, -1):
            await note(days_ago, 10, f"Fixed bug {days_ago} in the {parts[days_ago % 7]}.")
            await note(days_ago, 21, f"Reviewed change {days_ago} to the {parts[days_ago % 5]}.")
        await note(1, 21, stopped)  # It is already today in UTC.

    async def next_morning(call, client):
        brief = await call("brief")
        assert stopped in brief
        assert "linter" in brief
        assert stopped in await call("recall", query="Where did we leave off?")
        assert stopped in await call("recall", query="What did I do yesterday?", budget=200)
        yesterday = str(today - timedelta(1))
        assert json.loads(await call("list", since=yesterday, until=yesterday))["text"] == stopped

        ops = {"tags": {"$contains": "ops"}}
        assert (await call("recall", query="staging port", metadata=ops)).endswith("[1] port")
        await call("replace", source_id="port", text="Staging listens on port 9443.", if_version=1)
        assert "at version 2" in await call("replace", source_id="port", text="1", if_version=1, fails=True)
        answer = await call("recall", query="staging port", metadata=ops)
        assert ("9443" in answer, "8443" in answer) == (True, False)
        versions = map(json.loads, (await call("history", source_id="port")).splitlines())
        assert [version["text"][-5:] for version in versions] == ["8443.", "9443."]
        assert (await call("expand", source_id="port", version=1)).endswith("8443.")

        sources = (await call("recall", query="deploy token")).rpartition("Sources: ")[2]
        await call("forget", source_id=sources.split()[1])
        assert "hunter2" not in await call("recall", query="deploy token")

    with Ledger.open(path) as ledger:
        converse(create_server(ledger, "default", timezone=zone), month)
    arguments = [*SERVE, str(path), "--timezone", zone]
    converse(mcp.StdioServerParameters(command=sys.executable, args=arguments), next_morning)
    assert b"hunter2" not in path.read_bytes()


@pytest.mark.parametrize("limit", [4, 1000])
def test_a_list_comes_in_pages_that_miss_nothing(ledger, limit):
    ledger.remember_many("n", [{"text": "word " * 30, "source_id": f"note {n}"} for n in range(20)])

    async def script(call, client):
        listed, after = [], ""
        while after is not None:
            page, *more = re.split(r"\n\(More: .*=(\S+)\.\)$", await call("list", after=after, limit=limit))
            listed += [json.loads(line)["source_id"] for line in page.splitlines()]
            assert len(page.splitlines()) <= limit
            after = more[0] if more else None
        assert (len(listed), len(set(listed)), listed[-1]) == (21, 21, "a")

    converse(create_server(ledger, "n", max_tokens=400), script)


def test_pinning_expiry_and_metadata_change_without_the_text(ledger):
    before = ledger.expand("n", "a")

    async def script(call, client):
        await call("replace", source_id="a", pinned=True, expires_at="2999-01-01", metadata={"x": 1, "y": 2})
        listed = json.loads(await call("list", pinned=True, metadata={"x": {"$gte": 1}}))
        assert listed["expires_at"].startswith("2999-01-01T14:59:59")
        await call("replace", source_id="a", pinned=False, expires_at="never", metadata={"x": None})
        assert await call("list", pinned=True) == "No item matches."
        assert "it is now" in await call("remember", text="Soon over.", expires_at="2020-01-01", fails=True)
        assert "$contains" in await call("list", metadata={"x": {"$like": 1}}, fails=True)
        assert "nothing to change" in await call("replace", source_id="a", text="", fails=True)
        assert "nothing was replaced" in await call("replace", source_id="typo", text="Words.")

    converse(create_server(ledger, "n", timezone="Asia/Tokyo"), script)
    after = ledger.expand("n", "a")
    assert (after.text, after.speaker, after.occurred_at) == (before.text, "Ana", before.occurred_at)
    assert (after.version, after.expires_at, after.metadata) == (3, None, {"y": 2})


@pytest.mark.parametrize("text", ["[1]", "null", '{"a": 1}', "1"])
def test_text_that_reads_as_json_stays_text(ledger, text):
    async def script(call, client):
        await call("remember", text=text, session=text, source_id=text)
        await call("replace", source_id=text, text=text)
        listed = json.loads(await call("list", session=text))
        assert (listed["text"], listed["session"], listed["version"]) == (text, text, 2)

    converse(create_server(ledger, "n"), script)


def test_the_hosts_model_adds_corrects_and_forgets_facts(ledger):
    home = {"subject": "user", "predicate": "home", "value": "Porto", "quote": "in porto"}
    pet = {"subject": "user", "predicate": "pet", "value": "cat", "quote": "my dog", "importance": 3}

    async def script(call, _):
        answer = await call(
            "remember", text="I live in Porto with my cat.", source_id="b", claims=[home, pet]
        )
        assert answer.startswith("Stored as b\nClaim 2 was left out: the quote 'my dog'")
        await call("add_claims", source_id="b", claims=[pet], fails=True)
        assert (
            await call("add_claims", source_id="b", claims=[home, pet | {"quote": "my cat"}])
            == "Added 1 new."
        )
        cat, porto = map(json.loads, (await call("profile")).splitlines())
        assert (cat["value"], porto["source_ids"]) == ("cat", ["b"])
        await call("correct", fact=porto["id"], fails=True)
        await call("correct", fact=porto["id"], value="Faro")
        assert await call("forget", fact=cat["id"], dry_run=True) == "Would forget 1: b"
        assert await call("forget", fact=cat["id"]) == "Forgotten."
        assert "no fact" in await call("forget", fact=cat["id"], fails=True)
        assert json.loads(await call("profile"))["value"] == "Faro"

    converse(create_server(ledger, "n"), script)
