"""Who may do what. The routes come from the schema, so a new one is covered as soon as it exists."""

import asyncio
import http.client
import io
import json
import shutil
import sqlite3
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import apsw
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared._httpx_utils import create_mcp_http_client

from core_ledger import Claim, FormatError, InvalidInputError, VersionError
from core_ledger._base.imported import Imported
from core_ledger._operations import conversations
from core_ledger.remote import AccessError, RateLimitError, RemoteLedger
from core_ledger.server import Tokens, _caller, _tokens

SECRET = "Ben keeps the spare key under the quince."
READ_BY_POST = {"recall", "search", "brief", "list", "conversations", "profile", "claims", "entities"}
READ_BY_POST |= {"episodes", "contains", "forgotten", "imported", "mcp"}
MCP = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}


@pytest.fixture
def ben(site):
    remote = site.remote("ben")
    claims = [Claim("Ben", "key", "under the quince")]
    remote.remember("ben", SECRET, source_id="ben-1", claims=claims, metadata={"project": "bens-shed"})
    return remote


def exported(remote):
    remote.export(stream := io.StringIO())
    return stream.getvalue()


def requests(site):
    """A request that is aimed at Ben, for every route."""
    for path, verbs in site.ask("GET", "/openapi.json").json["paths"].items():
        for verb in map(str.upper, verbs):
            where = path.format(namespace="ben", source_id="ben-1")
            yield verb, where if "{namespace}" in path else f"{where}?namespace=ben", path


def test_every_route_is_in_the_schema(site):
    from core_ledger.server import Settings
    from core_ledger.server.app import create_app

    served = {
        (verb, route.path) for route in create_app(Settings(site.path)).routes for verb in route.methods
    }
    described = {(verb, path) for verb, _, path in requests(site)}
    left = {path for verb, path in served - described if verb != "HEAD"}
    assert left == {"/", "/page/{name}", "/health", "/openapi.json"}


def test_every_route_refuses_no_token_a_revoked_one_and_a_link(site, ben):
    site.revoke(revoked := site.token("ben"))
    before, link = exported(ben), site.token("ben", invitation=True)
    for verb, where, path in requests(site):
        for token in (None, revoked, "nonsense", *([link] if path != "/v1/invitation" else [])):
            answer = site.ask(verb, where, token, {"everything": True})
            assert (answer.status, answer.json["error"]) == (401, "AccessError"), (verb, path)
    assert exported(ben) == before


def test_every_route_refuses_another_users_token(site, ben):
    before, tokens = exported(ben), [site.token("ana"), site.token(prefixes="ben/"), site.token("be", "benn")]
    for verb, where, path in requests(site):
        for token in tokens:
            answer = site.ask(verb, where, token)
            takes_no_namespace = path in ("/v1/namespaces", "/v1/token")
            assert answer.status == (400 if takes_no_namespace else 401 if "invit" in path else 403), path
            # The refusal is the same for a namespace that does not exist.
            other = site.ask(verb, where.replace("ben", "zed"), token)
            assert other.content.replace(b"zed", b"ben") == answer.content
    assert exported(ben) == before


def test_a_token_that_reads_cannot_write(site, ben):
    before, token = exported(ben), site.token("ben", write=False)
    for verb, where, path in requests(site):
        reads = verb == "GET" or (verb == "POST" and path.rpartition("/")[2] in READ_BY_POST)
        if path not in ("/metrics", "/v1/invitation"):
            assert (site.ask(verb, where, token, headers=MCP).status == 403) != reads, (verb, path)
    assert exported(ben) == before


def test_nothing_that_a_token_sees_depends_on_other_namespaces(site):
    ana, token = site.remote("ana", prefixes="team/"), site.token("ana", prefixes="team/")
    for name in ("ana", "team/x"):
        ana.remember(name, "The spare key is lost.")

    def seen():
        paths = ["stats", "namespaces", "namespaces?prefix=b", "namespaces?prefix=t", "export"]
        paths += ["namespaces/ana/stats", "namespaces/ana/projects", "namespaces/ana/search?query=key"]
        return [site.ask("GET", f"/v1/{path}", token).content for path in paths]

    alone = seen()
    for name in ("ben", "anas", "team", "teamx"):
        site.remote().remember(name, SECRET * 2000, metadata={"project": "bens-shed"})
    assert seen() == alone
    assert (ana.namespaces(), ana.stats().events, ana.stats().file_bytes) == (["ana", "team/x"], 2, 0)
    assert len(ana.search(["ana", "team/x"], "key")) == 2
    for ask in (lambda names: ana.recall(names, "key"), lambda names: ana.search(names, "key"), ana.brief):
        with pytest.raises(AccessError):
            ask(["ana", "ben"])
        for smuggled in ({"ben": 1}, [["ben"]]):
            with pytest.raises(InvalidInputError):
                ask(smuggled)


def test_an_uploaded_export_of_another_user_stays_in_the_uploaders_namespace(site, ben):
    ben.forget("ben", source_id=ben.remember("ben", "Forgotten."))
    owner, ana = site.remote(), site.token("ana")
    before, whole = exported(ben), exported(owner).encode()
    assert site.ask("POST", "/v1/namespaces/ana/import", ana, whole).json["stored"] == 1
    assert (exported(ben), owner.namespaces()) == (before, ["ana", "ben"])


def test_the_ids_of_imports_do_not_count_those_of_others(site):
    for name, file in (("ana", "one"), ("ben", "two"), ("ana", "three")):
        site.remote(name).record_import(name, [], [Imported("file", file, source_id=file)])
    first, second = site.remote("ana").imported("ana", {}, file="file")
    assert second.id - first.id == 1


def test_an_upload_neither_reads_nor_writes_the_servers_other_files(site, tmp_path, monkeypatch):
    def imported(name, content):
        site.ask("POST", f"/v1/namespaces/ana/import?filename={name}", site.token("ana"), json.dumps(content))
        return next(site.remote("ana").events("ana", newest_first=True))

    (git := tmp_path / "repository/.git").mkdir(parents=True)
    (git / "config").write_text('[remote "origin"]\nurl = https://example.com/owner/quince.git\n')
    line = {"type": "user", "sessionId": "s", "uuid": "u", "cwd": str(git.parent)}
    event = imported("log.jsonl", line | {"message": {"role": "user", "content": "Fix the build."}})
    assert (event.metadata["project"], list(git.iterdir())) == (str(git.parent), [git / "config"])

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (tmp_path / "users.json").write_text('[{"id": "U1", "name": "quince"}]')
    day = [{"type": "message", "user": "U1", "ts": "1700000000.000200", "text": "Hello there."}]
    assert imported("2023-11-14.json", day).speaker == "U1"


def test_erasing_everything_leaves_nothing_of_an_upload_or_a_key(site):
    token, path = site.token("ana"), "/v1/namespaces/ana"
    assert site.ask("POST", f"{path}/import?filename=quince.md", token, b"A quince.").json["stored"] == 1
    site.ask("POST", f"{path}/events", token, {"text": "quince"}, {"Idempotency-Key": "quince"})
    assert site.ask("POST", f"{path}/forget", token, {"everything": True}).json == {"forgotten": 2}
    # Another process reads the files, since closing one here would drop the server's locks on it.
    files = site.path.glob(f"{site.tenant}.db*")
    assert subprocess.run(["grep", "-q", "quince", *files]).returncode == 1


def test_one_users_idempotency_key_is_not_anothers(site):
    for name in ("ana", "ben"):
        path, key = f"/v1/namespaces/{name}/events", {"Idempotency-Key": "1"}
        assert site.ask("POST", path, site.token(name), {"text": name}, key).status == 201
    assert site.remote().stats().events == 2


def test_tenants_share_neither_a_file_nor_a_token(new_site, site, ben):
    with (other := new_site()).cleanup:
        assert other.remote().namespaces() == []
        forged = other.token().replace(other.tenant, site.tenant)
    assert site.ask("GET", "/v1/namespaces", forged).status == 401
    assert {f"{site.tenant}.db", f"{other.tenant}.db"} <= {file.name for file in site.path.iterdir()}


def test_a_locked_tenant_holds_up_no_other(new_site, site, ben):
    lock = apsw.Connection(str(site.path / f"{site.tenant}.db"))
    lock.execute("BEGIN IMMEDIATE")
    with ThreadPoolExecutor(80) as pool, (other := new_site()).cleanup:
        waiting = [pool.submit(ben.remember, "ben", f"later {n}") for n in range(80)]
        assert other.remote().remember("ana", "through") == "event-1"
        assert "quince" in ben.recall("ben", "spare key").text
        assert not any(write.done() for write in waiting)
        lock.close()
        assert len({write.result() for write in waiting}) == 80


def test_a_slow_read_holds_up_no_other(site, ben, monkeypatch):
    began, may_end = threading.Event(), threading.Event()
    monkeypatch.setattr(conversations, "projects", lambda *_: began.set() or [str(may_end.wait(60))])
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(ben.projects, "ben")
        began.wait(60)
        assert "quince" in ben.recall("ben", "spare key").text
        may_end.set()
        assert slow.result() == ["True"]


def test_a_revocation_ends_a_list_that_is_under_way(site):
    remote = RemoteLedger(site.url, token := site.token("ana"))
    for _ in range(3):
        remote.remember_many("ana", [{"text": "x" * 100_000, "searchable": False}] * 100)
    events = remote.events("ana")
    site.revoke(token)
    with remote, pytest.raises(AccessError, match="revoked"):
        list(events)


@pytest.mark.parametrize("path", ["/v1/namespaces/ben/recall", "/v1/namespaces/ben/import", "/mcp"])
def test_a_revocation_holds_for_a_request_whose_body_is_slow(site, ben, path):
    token, body = site.token("ben"), b'{"query": "key"}'
    with closing(http.client.HTTPConnection("127.0.0.1", site.port)) as slow:
        headers = {"Authorization": f"Bearer {token}", "Content-Length": len(body), "Expect": "100-continue"}
        slow.request("POST", path, headers=headers | MCP)
        assert b" 100 " in slow.sock.recv(1000)
        site.revoke(token)
        time.sleep(_caller._FRESH_SECONDS)
        slow.send(body)
        assert slow.getresponse().status == 403


def call_tool(site, token, name, arguments, query=""):
    request = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": name, "arguments": arguments},
    }
    return site.ask("POST", f"/mcp{query}", token, request, MCP)


def test_every_mcp_tool_keeps_to_the_token(site, ben):
    listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    tools = site.ask("POST", "/mcp", site.token("ben"), listing, MCP).json["result"]["tools"]
    ana, reader, before = site.token("ana"), site.token("ben", write=False), exported(ben)
    site.revoke(revoked := site.token("ben"))
    assert {"recall", "remember", "forget"} <= {tool["name"] for tool in tools}
    for tool in tools:
        aimed = {"source_id": "ben-1", "query": "spare key", "text": "changed"}
        call = tool["name"], {key: aimed[key] for key in aimed if key in tool["inputSchema"]["properties"]}
        assert [call_tool(site, token, *call).status for token in (None, revoked)] == [401, 401]
        assert call_tool(site, ana, *call, "?namespace=ben").status == 403
        assert b"quince" not in call_tool(site, ana, *call).content
        answer = call_tool(site, reader, *call).json
        is_refused = "error" in answer or answer["result"].get("isError", False)
        assert is_refused != tool["annotations"]["readOnlyHint"], tool["name"]
    assert exported(ben) == before


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_an_mcp_client_remembers_and_recalls(site, mode):
    async def talk():
        async with (
            create_mcp_http_client({"Authorization": f"Bearer {site.token('ana')}"}) as http,
            Client(streamable_http_client(f"{site.url}/mcp", http_client=http), mode=mode) as client,
        ):
            await client.call_tool("remember", {"text": "The ferry leaves at nine."})
            return (await client.call_tool("recall", {"query": "ferry"})).content[0].text

    assert "leaves at nine" in asyncio.run(talk())
    assert site.remote().namespaces() == ["ana"]


def test_a_repeated_mcp_write_is_stored_once(site):
    token, params = site.token("ana"), {"name": "remember", "arguments": {"text": "Once."}}
    for _ in range(2):
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        assert b"event-1" in site.ask("POST", "/mcp", token, request, MCP | {"Idempotency-Key": "k"}).content
    assert site.remote().stats().events == 1


def test_a_link_works_once_and_not_for_long(site, monkeypatch):
    link, late = (site.token("ana", invitation=True) for _ in range(2))
    token = site.ask("POST", "/v1/invitation", link).json["token"]
    assert site.ask("GET", "/v1/token", token).json["namespaces"] == ["ana"]
    assert [site.ask("POST", "/v1/invitation", each).status for each in (link, token)] == [401, 401]
    monkeypatch.setattr(_tokens.time, "time", lambda now=time.time(): now + 3600)  # noqa: B008
    assert site.ask("POST", "/v1/invitation", late).status == 401


def test_host_and_origin_are_checked(site_with):
    site = site_with(allowed_hosts=("Memory.example",), allowed_origins=("https://app.example",))
    token = site.token()

    def status(**headers):
        return site.ask("GET", "/v1/namespaces", token, headers=headers).status

    assert [status(Host=name) for name in ("localhost:1", "[::1]:1", "memory.example")] == [200] * 3
    assert [status(Host=name) for name in ("other.example", "localhost.other.example", "[")] == [421] * 3
    assert [status(Origin=page) for page in (site.url, "https://app.example")] == [200] * 2
    assert [status(Origin=page) for page in ("https://other.example", "null", "http://127.0.0.1:1")] == [
        403
    ] * 3
    asking = {"Origin": "https://app.example", "Access-Control-Request-Method": "POST"}
    allowed = site.ask("OPTIONS", "/v1/recall", headers=asking).headers["Access-Control-Allow-Origin"]
    assert allowed == "https://app.example"


def test_size_and_rate_have_limits(site_with):
    site = site_with(max_body=1000, max_upload=5000)
    token, events = site.token(), "/v1/namespaces/a/events"
    assert site.ask("POST", events, token, b"", {"Content-Length": str(10**12)}).status == 413
    assert site.ask("POST", events, token, iter([b" " * 600] * 2)).status == 413
    assert site.ask("POST", "/v1/namespaces/a/import?filename=a.txt", token, b"ab " * 1000).status == 200
    assert site.ask("POST", "/v1/namespaces/a/import", token, iter([b"ab " * 1000] * 2)).status == 413
    with pytest.raises(InvalidInputError, match="--max-body"):
        site.remote().remember("a", "x" * 10_000_000)

    slow = site.token(rate=0.001)
    first, second = (site.ask("GET", "/v1/token", slow) for _ in range(2))
    assert (first.status, second.status, int(second.headers["Retry-After"]) > 900) == (200, 429, True)
    assert site.ask("GET", "/v1/token", token).status == 200
    with RemoteLedger(site.url, slow) as remote, pytest.raises(RateLimitError):
        remote.namespaces()


def test_the_first_format_of_tokens_opens(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "samples/server-1.db.tokens", tmp_path)
    with Tokens(tmp_path / "server-1.db") as tokens:
        grant = tokens.find("ledger_" + "0" * 48)
    assert (grant.namespaces, grant.prefixes, grant.write, grant.rate) == (["ana"], ["team/"], False, 5)


def test_only_hashes_are_stored_and_a_newer_file_is_refused(tmp_path):
    with Tokens(tmp_path / "memory.db") as tokens:
        token = tokens.add("ana")
    assert token[-20:].encode() not in tokens.file.read_bytes()
    assert tokens.file.stat().st_mode & 0o077 == 0
    sqlite3.connect(tokens.file).execute("PRAGMA user_version = 2").connection.close()
    before = tokens.file.read_bytes()
    with pytest.raises(VersionError):
        Tokens(tmp_path / "memory.db")
    assert tokens.file.read_bytes() == before
    tokens.file.write_text(json.dumps({"other": "file"}) * 20)
    with pytest.raises(FormatError):
        Tokens(tmp_path / "memory.db")
