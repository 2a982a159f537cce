import asyncio
import json
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from uuid import UUID

import pytest

from core_ledger import AsyncLedger, InvalidInputError, Ledger, VersionError

pytest.importorskip("langgraph", reason="needs the langgraph extra")

from langgraph.store.base import GetOp, InvalidNamespaceError, PutOp
from langgraph.store.memory import InMemoryStore

from core_ledger.integrations import _langgraph_search
from core_ledger.integrations import langgraph as integration
from core_ledger.integrations.langgraph import LedgerStore

ANA = ("users", "ana")
SPACES = [("users",), ANA, (*ANA, "work"), ("users", "anabel"), ("users-old", "ana"), ("é %_", "ana")]
KEYS = ["a", "b", "c", "", "\\", "event-1", "k 'é' 🙂"]
FILTERS = [
    None,
    None,
    {"kind": "note"},
    {"kind": {"$ne": "note"}},
    {"kind": None},
    {"size": 2.0},
    {"size": True},
    {"size": {"$gt": 1, "$lte": "3"}},
    {"size": {"$gte": 2}, "kind": "task"},
    {"size": {"$lt": 2}},
    {"tags": ["x"]},
    {"deep": {"a": 1}},
    {"deep": {"$eq": {"a": 1}}},
    {"deep": {"a": {"$ne": 1}}},
]


@pytest.fixture
def store(ledger):
    return LedgerStore(ledger)


def keys(items):
    return [item.key for item in items]


def plain(result):
    if isinstance(result, list):
        return [plain(each) for each in result]
    return result and (result.namespace, result.key, json.dumps(result.value))


def random_value(chance):
    optional = {
        "text": chance.choice(["tea in Porto", "coffee in Oslo", "", "tea\0and 茶"]),
        "kind": chance.choice(["note", "task", None]),
        "tags": chance.choice([[], ["x"], ["x", "y"]]),
        "deep": chance.choice([{"a": 1}, {"a": 1, "b": 2}, {"a": 2}, "flat"]),
        "langgraph": 7,
    }
    return {"size": chance.choice([1, 2, 3, 2.5, "2"])} | dict(chance.sample(list(optional.items()), 3))


@pytest.mark.parametrize("seed", range(6))
def test_random_calls_give_what_the_store_in_memory_gives(store, seed):
    chance, peer = random.Random(seed), InMemoryStore()

    def both(method, *args, **options):
        ours = getattr(store, f"a{method}" if seed % 2 else method)(*args, **options)
        return asyncio.run(ours) if seed % 2 else ours, getattr(peer, method)(*args, **options)

    def same(method, *args, **options):
        ours, theirs = both(method, *args, **options)
        assert plain(ours) == plain(theirs)

    for _ in range(120):
        space, key, wanted = chance.choice(SPACES), chance.choice(KEYS), chance.choice(FILTERS)
        page = {"limit": chance.randrange(5), "offset": chance.randrange(3)}
        same("put", space, key, random_value(chance), chance.choice([None, None, False, ["text"]]))
        match chance.randrange(6):
            case 0:
                same("delete", chance.choice(SPACES), chance.choice(KEYS))
            case 1:
                same("get", chance.choice(SPACES), chance.choice(KEYS))
            case 2:
                values = [chance.choice([None, random_value(chance)]) for _ in range(2)]
                same("batch", [*(PutOp(space, key, value) for value in values), GetOp(space, key)])
            case 3:
                same("search", chance.choice(SPACES[2:]), filter=wanted, **page)
            case 4:
                prefix, query = space[: chance.randrange(4)], chance.choice([None, "tea", "zebra"])
                ours, theirs = both("search", prefix, query=query, filter=wanted, limit=100)
                assert sorted(plain(ours)) == sorted(plain(theirs))
                paged = store.search(prefix, query=query, filter=wanted, **page)
                assert plain(paged) == plain(ours)[page["offset"] :][: page["limit"]]
            case 5:
                # The peer also lists the namespaces that are empty, or were only read. No store on disk does.
                held = InMemoryStore()
                held.batch([PutOp(item.namespace, item.key, {}) for item in peer.search((), limit=100)])
                options = page | {
                    "prefix": chance.choice([None, ("users",), ("*", "ana")]),
                    "suffix": chance.choice([None, ("ana",), ("ana", "*")]),
                    "max_depth": chance.choice([None, 1, 2]),
                }
                assert store.list_namespaces(**options) == held.list_namespaces(**options)


def test_a_query_ranks_what_is_indexed_and_leaves_the_rest_unscored(store, ledger):
    store.put(ANA, "hidden", {"text": "Peanuts, peanuts."}, index=False)
    store.put(ANA, "other-field", {"title": "Shopping", "body": "peanuts"}, index=["title"])
    store.put(ANA, "keyed", {"allergy": "peanuts"})
    store.put(("users", "anabel"), "hers", {"allergy": "peanuts"})
    for query in ("peanuts", "Any allergy?"):
        found = store.search(ANA, query=query)
        assert [(item.key, item.score is None) for item in found] == [
            ("keyed", False),
            ("hidden", True),
            ("other-field", True),
        ]
    assert [item.text for item in ledger.recall("users.ana", "peanuts").items] == ["allergy: peanuts"]
    LedgerStore(ledger, fields=["title"]).put(ANA, "keyed", {"allergy": "peanuts"})
    assert store.search(ANA, query="peanuts")[0].score is None


def test_a_filter_reaches_a_match_that_ranks_low(store):
    store.batch([PutOp(ANA, str(n), {"text": f"tea, cup {n}", "size": n}) for n in range(300)])
    store.put(ANA, "unrelated", {"text": "coffee", "size": 1000})
    store.put(ANA, "wordy", {"text": "On the way home I thought of many things, and of tea.", "size": 1001})
    assert keys(store.search(ANA, query="tea", filter={"size": {"$gte": 1000}}, limit=1)) == ["wordy"]


def test_an_update_keeps_the_time_of_creation_and_a_delete_leaves_no_version(on_disk, tmp_path):
    store = LedgerStore(on_disk)
    store.put(ANA, "home", {"city": "Zanzibar"})
    first = store.get(ANA, "home")
    store.put(ANA, "home", {"city": "Timbuktu"})
    second = store.get(ANA, "home")
    assert second.created_at == first.created_at == first.updated_at < second.updated_at
    store.delete(ANA, "home")
    held = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert b"Zanzibar" not in held
    assert b"Timbuktu" not in held


def test_other_events_in_the_file_are_not_its_to_show_or_delete(store, ledger):
    ledger.remember("users.ana", "I drink tea.", source_id="said")
    store.delete(ANA, "said")
    assert (store.get(ANA, "said"), store.search((), query="tea"), store.list_namespaces()) == (None, [], [])
    assert ledger.stats().events == 1
    ledger.remember("users.ana", "", source_id="newer", metadata={"langgraph": 2})
    with pytest.raises(VersionError):
        store.put(ANA, "newer", {})


def test_bad_calls_are_refused_and_store_nothing(store, ledger):
    for value in ({"what": object()}, {1: "a"}):
        with pytest.raises(InvalidInputError, match="the value of 'bad'"):
            store.batch([PutOp(("fine",), "a", {}), PutOp(ANA, "bad", value)])
    with pytest.raises(InvalidInputError, match="minutes"):
        store.put(ANA, "a", {}, ttl=float("inf"))
    with pytest.raises(InvalidInputError, match=r"\$gte"):
        store.search(ANA, filter={"size": {"$regex": "x"}})
    with pytest.raises(InvalidNamespaceError):
        store.batch([GetOp(("users.ana",), "a")])
    assert ledger.namespaces() == []


@pytest.fixture
def wait(monkeypatch):
    """Moves the clocks on by some minutes."""
    ahead = timedelta()

    class Later(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + ahead

    def move(minutes):
        nonlocal ahead
        ahead += timedelta(minutes=minutes)

    monkeypatch.setattr(integration, "datetime", Later)
    monkeypatch.setattr("time.time_ns", lambda: int(Later.now(UTC).timestamp() * 1e9))
    return move


def test_an_item_lives_for_its_ttl_after_it_was_last_read(ledger, wait):
    store = LedgerStore(ledger, ttl={"default_ttl": 10})
    for key in ("got", "found", "peeked"):
        store.put(ANA, key, {"name": key})
    store.put(("kept",), "kept", {}, ttl=None)
    before = store.get(ANA, "got", refresh_ttl=False)
    wait(9)
    for _ in range(20):
        store.get(ANA, "got")
    store.search(ANA, filter={"name": "found"})
    assert store.get(ANA, "peeked", refresh_ttl=False)
    assert ledger.expand("users.ana", "got").version == 2
    wait(9)
    assert store.get(ANA, "got", refresh_ttl=False) == before
    assert keys(store.search(ANA, query="peeked", refresh_ttl=False)) == ["got", "found"]
    wait(3)
    assert (store.get(ANA, "got"), store.list_namespaces()) == (None, [("kept",)])
    LedgerStore(ledger, ttl={"sweep_interval_minutes": 5}).put(("kept",), "more", {})
    assert (ledger.stats().events, ledger.stats().hidden_events) == (2, 0)


def test_renewing_a_ttl_never_undoes_a_write_made_meanwhile(store, ledger, monkeypatch):
    store.put(ANA, "a", {"state": "old"}, ttl=10)
    replace_many = ledger.replace_many

    def overtaken(*args):
        monkeypatch.undo()
        store.delete(ANA, "a")
        store.put(ANA, "a", {"state": "new"})
        return replace_many(*args)

    monkeypatch.setattr(ledger, "replace_many", overtaken)
    assert store.get(ANA, "a").value == {"state": "old"}
    assert store.get(ANA, "a").value == {"state": "new"}


def test_concurrent_calls_lose_nothing(on_disk, tmp_path):
    LedgerStore(on_disk).put(ANA, "shared", {"by": None})

    def work(worker):
        with Ledger.open(tmp_path / "m.db") as own:
            store = LedgerStore(own if worker % 2 else on_disk)
            for step in range(5):
                store.put(ANA, "shared", {"by": worker})
                store.put(ANA, f"{worker}/{step}", {"text": "tea"})
                assert store.get(ANA, "shared")
                assert keys(store.search(ANA, limit=100)).count("shared") == 1
            store.delete(ANA, f"{worker}/0")

    async def more():
        store = LedgerStore(AsyncLedger(on_disk))
        puts = [store.aput(ANA, key, {}) for n in range(8) for key in ("shared", f"async/{n}")]
        results = await asyncio.gather(*puts, *(store.aget(ANA, "shared") for _ in range(40)))
        assert all(results[16:])

    with ThreadPoolExecutor(8) as pool:
        working = pool.map(work, range(8))
        asyncio.run(more())
        list(working)
    assert len(LedgerStore(on_disk).search(ANA, limit=100)) == 1 + 8 * 4 + 8
    assert len(on_disk.history("users.ana", "shared")) == 1 + 8 * 5 + 8


def test_langmem_creates_finds_updates_and_deletes(store):
    import langmem

    manage = langmem.create_manage_memory_tool(ANA, store=store)
    search = langmem.create_search_memory_tool(ANA, store=store)

    def found():
        return [item["value"]["content"] for item in json.loads(search.invoke({"query": "What drink?"}))]

    manage.invoke({"content": "Ana has a cat."})
    key = asyncio.run(manage.ainvoke({"content": "Ana drinks tea."})).split()[-1]
    assert found() == ["Ana drinks tea.", "Ana has a cat."]
    manage.invoke({"content": "Ana drinks coffee.", "action": "update", "id": key})
    assert found() == ["Ana drinks coffee.", "Ana has a cat."]
    manage.invoke({"action": "delete", "id": key})
    assert found() == ["Ana has a cat."]


def test_the_manuals_example(example):
    from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage

    class Scripted(GenericFakeChatModel):
        def bind_tools(self, tools, **options):
            return self

    call = {"name": "manage_memory", "args": {"content": "Ana is allergic to peanuts."}, "id": "1"}
    model = Scripted(messages=iter([AIMessage("", tool_calls=[call]), "Noted."]))
    assert "Ana is allergic to peanuts." in example("LangGraph", model)


def test_erase_takes_a_namespace_with_those_below_it(on_disk, tmp_path):
    store = LedgerStore(on_disk)
    for space in (("users", "ana"), ("users", "ana", "quetzal"), ("users", "anabel")):
        store.put(space, "k", {"text": "tea"})
    on_disk.remember("users.ana", "Not the store's.")
    assert asyncio.run(store.aerase(("users", "ana"))) == 2
    assert store.list_namespaces() == [("users", "anabel")]
    assert [event.text for event in on_disk.events("users.ana")] == ["Not the store's."]
    assert not any(b"quetzal" in path.read_bytes() for path in tmp_path.iterdir())
    with pytest.raises(InvalidNamespaceError):
        store.erase(())


def test_times_and_uuids_are_stored_as_text_and_filters_follow_paths(store):
    when, who = datetime(2026, 3, 4, 5, tzinfo=UTC), UUID(int=7)
    store.put(ANA, "a", {"at": when, "by": {"id": who, "city": "Porto"}, "days": (when.date(),), "a.b": "c"})
    store.put(ANA, "b", {"by": "nobody"})
    assert store.get(ANA, "a").value == {
        "at": "2026-03-04T05:00:00+00:00",
        "by": {"id": str(who), "city": "Porto"},
        "days": ["2026-03-04"],
        "a.b": "c",
    }
    for wanted in ({"by.city": "Porto"}, {"by.id": who}, {"at": {"$gte": when}}, {"a.b": "c"}):
        assert keys(store.search(ANA, filter=wanted)) == ["a"]
    assert keys(store.search(ANA, filter={"by.city": {"$ne": "Porto"}})) == ["b"]


def test_a_search_over_many_namespaces_opens_few_at_once(store, ledger, monkeypatch):
    monkeypatch.setattr(_langgraph_search, "AT_ONCE", 4)
    texts = ["likes tea"] * 10 + ["likes oolong tea", "owns a bicycle"]
    store.batch([PutOp(("users", f"u{n:02}"), f"k{n}", {"text": text}) for n, text in enumerate(texts)])
    asked, search = [], ledger.search
    monkeypatch.setattr(
        ledger, "search", lambda names, *a, **k: asked.append(names) or search(names, *a, **k)
    )
    assert keys(store.search(("users",), query="oolong tea", limit=2))[0] == "k10"
    assert list(map(len, asked)) == [4]
    found = store.search(("users",), query="oolong tea", limit=20)
    assert [item.score is None for item in found] == [False] * 11 + [True]
    assert keys(store.search(("users",), query="oolong tea", limit=3, offset=5)) == keys(found)[5:8]
