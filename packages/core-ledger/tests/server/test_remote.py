"""What is particular to `RemoteLedger`. `test_same_behaviour` holds what it shares with `Ledger`."""

import asyncio
import http.client
import io
import socket
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
from click.testing import CliRunner

from core_ledger import Claim, InvalidInputError, Ledger, LedgerError, StorageError
from core_ledger.cli import main
from core_ledger.remote import AccessError, AsyncRemoteLedger, RemoteLedger, open_ledger

THEN = datetime(2026, 4, 18, 23, 30, tzinfo=timezone(timedelta(hours=-7)))


def fill(ledger):
    times = {"recorded_at": THEN, "session": "s", "speaker": "Ana"}
    for place, day in (("Lisbon", date(2025, 1, 1)), ("Porto 🙂", THEN)):
        claim = Claim("Ana", "lives_in", place, many=False, quote=place)
        ledger.remember(
            "u", f"I moved to {place}.", occurred_at=day, claims=[claim], metadata={"n": 1.5}, **times
        )
    ledger.replace("u", "../a/b c", "Oat milk", pinned=True, expires_at="2999-01-01", **times)
    ledger.reinforce("u", {"event-1", "event-2"})


CALLS = [
    lambda ledger: ledger.recall("u", "Where does Ana live?", now=THEN, timezone=ZoneInfo("Asia/Tokyo")),
    lambda ledger: ledger.recall(
        ("u", "v"), "moved yesterday", now=THEN, timezone=timezone(timedelta(hours=9))
    ),
    lambda ledger: ledger.search("u", "moved", as_of=date(2025, 6, 1), timezone=UTC, now=THEN),
    lambda ledger: ledger.brief("u", now=THEN),
    lambda ledger: ledger.profile("u", "Ana", "2025-06-01"),
    lambda ledger: ledger.claims("u", history=True),
    lambda ledger: ledger.entities("u"),
    lambda ledger: ledger.episodes("u", pause=timedelta(days=900)),
    lambda ledger: list(ledger.events("u", speaker=iter(["Ana"]))),
    lambda ledger: ledger.expand("u", "../a/b c", version=1, now=THEN),
    lambda ledger: ledger.contains("u", ["event-1", "x"]),
    lambda ledger: ledger.associations("u"),
    lambda ledger: replace(ledger.stats("u"), file_bytes=0),
    lambda ledger: ledger.consolidate("u", None, dry_run=True),
    lambda ledger: ledger.forget("u", fact=ledger.profile("u")[0], dry_run=True),
    lambda ledger: (ledger.export(stream := io.StringIO(), "u"), stream.getvalue()),
    lambda ledger: ledger.remember("u", "other", source_id="event-1"),
    lambda ledger: ledger.remember("", "x"),
    lambda ledger: ledger.remember("u", "x", metadata={"at": THEN}),
    lambda ledger: ledger.remember_many("u", [{"text": "x"}, {"text": "y", "metadata": {1: 2}}]),
    lambda ledger: ledger.remember_many("u", [{"text": "x", "occurred_at": "soon"}]),
    lambda ledger: ledger.expand("u", "missing"),
    lambda ledger: ledger.events("u", limit=-1),
    lambda ledger: ledger.correct("u", "0" * 12, "x"),
    lambda ledger: ledger.correct("u", ledger.profile("u")[0], "Braga"),
    lambda ledger: ledger.add_claims(
        "u", "event-1", [{"subject": "Ana", "predicate": "moves", "value": True}]
    ),
    lambda ledger: ledger.drop_claims("u", "caller"),
]


def test_results_and_errors_are_those_of_a_ledger_on_disk(site, ledger):
    def outcome(call, ledger):
        try:
            return call(ledger)
        except LedgerError as error:
            return type(error), str(error)

    fill(ledger)
    fill(remote := site.remote())
    for number, call in enumerate(CALLS):
        assert outcome(call, remote) == outcome(call, ledger), number


def test_a_write_whose_answer_is_lost_is_done_once(site, monkeypatch):
    fill(remote := site.remote())
    fact, answered, losses = remote.profile("u")[0], http.client.HTTPConnection.getresponse, []

    def lossy(connection):
        response = answered(connection)
        losses.append(len(losses) % 3 < 2)
        if losses[-1]:
            raise ConnectionResetError
        return response

    monkeypatch.setattr(http.client.HTTPConnection, "getresponse", lossy)
    assert remote.remember("u", "once") == "event-4"
    assert remote.replace("u", "event-4", "twice") == 2
    assert remote.correct("u", fact, "Braga") == "event-6"
    assert remote.retire("u", "event-4") == 1
    assert remote.forget("u", source_id="event-1") == 1
    assert (remote.stats("u").events, len(losses)) == (3, 18)


def test_a_long_list_is_as_it_stood_whatever_is_done_meanwhile(site):
    remote = site.remote()
    remote.remember_many("u", [{"text": f"{n} " + "x" * 40_000, "searchable": False} for n in range(12)])
    assert next(remote.events("u")).source_id == "event-1"
    assert [remote.replace("u", event.source_id, "short") for event in remote.events("u")] == [2] * 12


def test_the_callers_own_count_of_tokens_is_kept_to(site):
    remote = site.remote()
    remote.remember_many("u", [{"text": f"Ferry {n} leaves from pier {n * 7}."} for n in range(30)])
    capsule = remote.recall("u", "ferry", 200, count_tokens=len)
    assert 0 < len(capsule.text) == capsule.tokens <= 200


def test_what_cannot_work_says_why(site, monkeypatch):
    monkeypatch.delenv("CORE_LEDGER_TOKEN", raising=False)
    remote = site.remote()
    with pytest.raises(InvalidInputError, match="server's machine"):
        remote.backup("copy.db")
    with pytest.raises(InvalidInputError, match="cannot be sent"):
        remote.consolidate("u", str.upper)
    with pytest.raises(InvalidInputError, match="no model"):
        remote.consolidate("u", None)
    with pytest.raises(AccessError, match="CORE_LEDGER_TOKEN"):
        open_ledger(site.url)
    for url in ("memory.db", "http://ana:hunter2@127.0.0.1", "http://127.0.0.1:hunter2"):
        with pytest.raises(InvalidInputError) as raised:
            RemoteLedger(url, "token")
        assert "hunter2" not in str(raised.value)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(StorageError, match=r"is running$"):
            RemoteLedger(f"http://127.0.0.1:{unused.getsockname()[1]}", "t", retry_for=0.1).remember("u", "x")
    remote.close()
    with pytest.raises(StorageError, match="closed"):
        remote.namespaces()


def test_the_async_twin(site):
    async def use():
        async with AsyncRemoteLedger(site.url, site.token(prefixes="u")) as remote:
            await asyncio.gather(*(remote.remember(f"u{n % 2}", f"Ferry {n}.") for n in range(6)))
            assert [event.text async for event in remote.events("u1")] == ["Ferry 1.", "Ferry 3.", "Ferry 5."]
            assert "Ferry 4." in (await remote.recall("u0", "ferry 4")).text
            assert (await remote.consolidate("u0", None, dry_run=True)).events == 3
            with pytest.raises(AccessError):
                await remote.profile("other")

    asyncio.run(use())


def test_the_cli_takes_a_url(site, tmp_path):
    def run(command, *arguments, status=0):
        environment = {"CORE_LEDGER_TOKEN": token}
        result = CliRunner().invoke(main, [command, site.url, *map(str, arguments)], env=environment)
        assert result.exit_code == status, result.output
        return result.output

    token = site.token("default")
    (tmp_path / "notes.md").write_text("The kiln is fired on Sundays.\n")
    assert run("remember", "I moved to Porto.", "--claim", "Ana", "lives_in", "Porto") == "event-1\n"
    assert "stored 1" in run("import", tmp_path / "notes.md")
    assert "stored 0" in run("import", tmp_path / "notes.md")
    assert "Sundays" in run("recall", "kiln")
    assert run("replace", "event-1", "--pin") == "version 2\n"
    for command in ("brief", "list", "claims", "export"):
        assert "Porto" in run(command)
    assert "2 events" in run("forget", "--everything", "--yes")
    assert "does not reach" in run("list", "-n", "ben", status=1)
    assert "server's machine" in run("verify", status=2)
    assert list(tmp_path.iterdir()) == [tmp_path / "notes.md"]


def test_an_export_restores_whole(site, tmp_path):
    fill(remote := site.remote("u"))
    assert remote.export(tmp_path / "all.jsonl") == 3
    CliRunner().invoke(main, ["import", str(tmp_path / "copy.db"), str(tmp_path / "all.jsonl")])
    with Ledger.open(tmp_path / "copy.db") as copy:
        assert list(copy.events("u")) == list(remote.events("u"))
