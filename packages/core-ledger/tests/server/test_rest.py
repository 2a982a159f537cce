"""The API as a user of curl meets it."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

ANA = "/v1/namespaces/ana"


@pytest.fixture
def ask(site):
    token = site.token("ana", "team/a b?%2F")
    return lambda verb, path, body=None, **headers: site.ask(
        verb, path, token, body, {name.replace("_", "-"): value for name, value in headers.items()}
    )


def test_store_read_change_and_forget(ask):
    stored = ask("POST", f"{ANA}/events", {"text": "I moved to Porto.", "occurred_at": "2026-04-18"})
    assert (stored.status, stored.json) == (201, {"source_id": "event-1"})
    capsule = ask("POST", f"{ANA}/recall", {"query": "Porto", "budget": 100}).json
    assert "I moved to Porto." in capsule["text"]
    assert ask("GET", f"{ANA}/recall?query=Porto&budget=100").json["text"] == capsule["text"]
    assert ask("PUT", f"{ANA}/events/event-1", {"text": "Braga", "speaker": "Ana"}).json == {"version": 2}
    assert ask("PATCH", f"{ANA}/events/event-1", {"pinned": True}).json == {"version": 3}
    event = ask("GET", f"{ANA}/events/event-1").json
    assert (event["text"], event["speaker"], event["pinned"]) == ("Braga", "Ana", True)
    assert len(ask("GET", f"{ANA}/events/event-1/history").json["events"]) == 3
    assert ask("DELETE", f"{ANA}/events/event-1").json == {"forgotten": 1}
    for verb, body in (("DELETE", None), ("GET", None), ("PATCH", {"text": "x"})):
        assert ask(verb, f"{ANA}/events/event-1", body).status == 404


def test_names_may_hold_slashes_and_signs(ask):
    events = "/v1/namespaces/team%2Fa%20b%3F%252F/events"
    ask("PUT", f"{events}/a%2Fhistory", {"text": "kept"})
    assert ask("GET", f"{events}/a%2Fhistory").json["source_id"] == "a/history"
    assert ask("GET", "/v1/namespaces").json == {"namespaces": ["team/a b?%2F"]}


def test_a_list_comes_in_pages(ask):
    events = [{"text": f"n {n}", "session": str(n % 2), "metadata": {"n": n}} for n in range(130)]
    assert ask("POST", f"{ANA}/events/batch", {"events": events}).json["stored"] == 130
    first = ask("GET", f"{ANA}/events").json
    rest = ask("GET", f"{ANA}/events?start={first['next']}").json
    assert [event["text"] for event in first["events"] + rest["events"]] == [e["text"] for e in events]
    assert (len(first["events"]), rest["next"]) == (100, None)
    found = ask("GET", f'{ANA}/events?session=1&newest_first=true&metadata={{"n":{{"$lt":4}}}}').json
    assert [event["text"] for event in found["events"]] == ["n 3", "n 1"]


@pytest.mark.parametrize(("verb", "body"), [("PATCH", {"pinned": True}), ("DELETE", None)])
def test_changing_the_events_of_one_page_does_not_lose_the_next(ask, verb, body):
    ask("POST", f"{ANA}/events/batch", {"events": [{"text": text} for text in "abcd"]})
    first = ask("GET", f"{ANA}/events?limit=2").json
    for event in first["events"]:
        ask(verb, f"{ANA}/events/{event['source_id']}", body)
    second = ask("GET", f"{ANA}/events?limit=2&start={first['next']}").json
    assert [event["text"] for event in second["events"]] == ["c", "d"]


@pytest.mark.parametrize(
    ("verb", "path", "body", "status", "words"),
    [
        ("POST", "/events", {}, 400, "remember needs 'text'"),
        ("POST", "/events", {"text": "x", "user": "a"}, 400, "not 'user'"),
        ("POST", "/events", {"text": 5}, 400, "text must be a string, not int"),
        ("POST", "/events", "{'text': 1}", 400, "not JSON"),
        ("POST", "/events", b'{"text": "\xff"}', 400, "not JSON"),
        ("POST", "/events", [], 400, "a JSON object"),
        pytest.param("POST", "/events", "[" * 100_000, 400, "nested too deeply", id="deep"),
        ("POST", "/events", '{"text": "\\ud83d"}', 400, "half of a surrogate pair"),
        ("POST", "/recall", {"query": "x", "budget": -1}, 400, "budget must be a whole number"),
        ("POST", "/recall", {"query": "x", "namespace": "ben"}, 400, "not 'namespace'"),
        ("PUT", "/events/a", {"text": "x", "if_version": 3}, 409, "does not exist"),
        ("GET", "/events?limit=5000", None, 400, "1,000 at most"),
        ("GET", "/events/%ff", None, 400, "UTF-8"),
        ("POST", "/forget", {}, 400, "say what to forget"),
        ("GET", "/nothing", None, 404, "/openapi.json"),
        ("DELETE", "/events", None, 405, "/openapi.json"),
    ],
)
def test_a_bad_request_is_told_why(ask, verb, path, body, status, words):
    answer = ask(verb, ANA + path, body)
    assert (answer.status, words in answer.json["message"]) == (status, True), answer.json


@pytest.mark.slow
def test_no_value_of_any_argument_makes_the_server_fail(site):
    schema, token = site.ask("GET", "/openapi.json").json, site.token(prefixes="a")
    sound = {"text": "Porto", "query": "Porto", "namespace": "ana", "source_id": "a", "source_ids": ["a"]}
    sound |= {"events": [], "pairs": [], "claims": [], "records": [], "fact": "0" * 12, "value": "x"}
    remote, failures = site.remote(), []
    for path, verbs in schema["paths"].items():
        for verb, operation in verbs.items():
            reference = json.dumps(operation.get("requestBody")).partition("schemas/")[2].partition('"')[0]
            model = schema["components"]["schemas"].get(reference, {"properties": {}})
            base = {name: sound.get(name, "x") for name in model.get("required", ())}
            for name in model["properties"]:
                remote.replace("ana", "a", "Porto")
                for odd in (-1.5, 10**30, "+x", [[None]], {"a": []}):
                    where = path.format(namespace="ana", source_id="a")
                    if site.ask(verb.upper(), where, token, base | {name: odd}).status >= 500:
                        failures.append((path, name, odd))
    assert failures == []


def test_a_repeated_write_is_done_once(ask):
    def thrice(verb, path, body, key):
        with ThreadPoolExecutor(3) as pool:
            answers = list(
                pool.map(lambda _: ask(verb, ANA + path, body, Idempotency_Key=key).json, range(3))
            )
        assert answers == answers[:1] * 3
        return answers[0]

    assert thrice("POST", "/events", {"text": "one"}, "a") == {"source_id": "event-1"}
    assert thrice("PUT", "/events/event-1", {"text": "two", "if_version": 1}, "b") == {"version": 2}
    assert thrice("PATCH", "/events/event-1", {"pinned": True}, "c") == {"version": 3}
    assert thrice("POST", "/events/batch", {"events": [{"text": "x"}, {"text": "y"}]}, "d")["stored"] == 2
    thrice("POST", "/reinforce", {"source_ids": ["event-4", "event-5"]}, "e")
    assert [pair["weight"] for pair in ask("GET", f"{ANA}/associations").json["associations"]] == [1]
    assert ask("GET", f"{ANA}/stats").json["events"] == 3
    assert ask("POST", f"{ANA}/events", {"text": "other"}, Idempotency_Key="a").status == 409


def test_a_late_repeat_neither_revives_nor_erases(ask):
    ask("POST", f"{ANA}/events", {"text": "secret"}, Idempotency_Key="a")
    assert ask("POST", f"{ANA}/forget", {"everything": True}, Idempotency_Key="b").json == {"forgotten": 1}
    assert (
        ask("POST", f"{ANA}/events", {"text": "secret"}, Idempotency_Key="a").json["source_id"] == "event-1"
    )
    ask("POST", f"{ANA}/events", {"text": "later"})
    assert ask("POST", f"{ANA}/forget", {"everything": True}, Idempotency_Key="b").json == {"forgotten": 1}
    assert [event["text"] for event in ask("GET", f"{ANA}/events").json["events"]] == ["later"]


def test_a_late_repeat_of_any_other_write_gives_its_first_count_and_changes_nothing(ask):
    def claim(value):
        return {"subject": "Ana", "predicate": "likes", "value": value}

    def fill():
        ask("POST", f"{ANA}/events/batch", {"events": [{"text": "x", "source_id": each} for each in "abc"]})
        ask("DELETE", f"{ANA}/events/c")

    record = {"source_id": "b", "version": 1, "origin": "old", "recorded_at": "2026-01-01"}
    writes = {
        "add-claims": {"source_id": "a", "claims": [claim("tea")]},
        "drop-claims": {"origin": "caller"},
        "restore-claims": {"records": [record | {"consolidated": False, "claims": [claim("figs")]}]},
        "restore-associations": {"pairs": [{"source_ids": ["a", "b"], "weight": 1}]},
        "clear-forgotten": {},
    }
    fill()
    for _ in range(2):
        before = ask("GET", f"{ANA}/export").content
        for name, body in writes.items():
            assert list(ask("POST", f"{ANA}/{name}", body, Idempotency_Key=name).json.values()) == [1], name
        after = ask("GET", f"{ANA}/export").content
        ask("POST", f"{ANA}/forget", {"everything": True})
        fill()
        ask("POST", f"{ANA}/add-claims", {"source_id": "a", "claims": [claim("rain")]})
    assert after == before


def test_an_upload_is_previewed_and_imported_into_its_own_namespace(ask, site):
    other = site.remote("ben")
    other.remember("ben", "The ferry leaves at nine.")
    export = site.ask("GET", "/v1/export", site.token("ben")).content
    preview = ask("POST", f"{ANA}/import?filename=../ben.jsonl&dry_run=true", export).json
    assert (preview["stored"], ask("GET", f"{ANA}/stats").json["events"]) == (1, 0)
    lines = ask("POST", f"{ANA}/import?filename=ben.jsonl", export, Accept="application/x-ndjson").content
    first, *_, last = map(json.loads, lines.splitlines())
    assert (first["total"], last["stored"]) == (len(export), 1)
    assert (ask("GET", f"{ANA}/stats").json["events"], other.stats("ben").events) == (1, 1)


def test_the_same_upload_again_adds_nothing_and_restores_nothing(ask):
    def upload():
        return ask(
            "POST", f"{ANA}/import?filename=trip.md", b"# Trip\n\nPack boots.\n\n# Home\n\nFeed cat.\n"
        ).json

    assert upload()["stored"] == 2
    first = ask("GET", f"{ANA}/events").json["events"][0]
    ask("POST", f"{ANA}/forget", {"source_id": first["source_id"]})
    assert upload()["stored"] == 0


def test_a_refused_upload_is_named_as_the_client_named_it(ask):
    summary = ask("POST", f"{ANA}/import?filename=broken.zip", b"PK\x03\x04 cut").json
    assert summary["refused"] == 1
    assert next(iter(summary["refusals"][0].values())) == "broken.zip"
