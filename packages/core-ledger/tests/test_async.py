import asyncio
import inspect
import random
import threading

import pytest

from core_ledger import AsyncLedger, ConflictError, InvalidInputError, Ledger, StorageError


class Gate:
    """Events whose reading stops halfway, inside the write, until the test lets it go on."""

    def __init__(self):
        self.reached, self.opened = threading.Event(), threading.Event()

    def __iter__(self):
        for number in range(3000):
            if number == 2500:
                self.reached.set()
                assert self.opened.wait(30)
            yield {"text": f"note {number}"}


def test_it_has_every_method_of_the_ledger():
    public = {name for name, _ in inspect.getmembers(Ledger, inspect.isroutine) if not name.startswith("_")}
    assert public - set(dir(AsyncLedger)) == set()


def test_the_methods_are_awaited(tmp_path):
    async def use():
        async with AsyncLedger.open(tmp_path / "m.db") as ledger:
            await ledger.remember_many("ana", [{"text": f"note {number}"} for number in range(150)])
            assert await ledger.replace("ana", "home", "I live in Porto.") == 1
            with pytest.raises(ConflictError):
                await ledger.replace("ana", "home", "I live in Oslo.", if_version=0)
            assert "Porto" in (await ledger.recall("ana", "Where do I live?")).text
            assert [event async for event in ledger.events("ana")] == list(ledger.sync.events("ana"))
        with pytest.raises(StorageError, match="closed"):
            await ledger.stats()
        async with await AsyncLedger.open(tmp_path / "m.db", create=False) as ledger:
            (last,) = await ledger.events("ana", newest_first=True, limit=1)
            assert last.source_id == "home"

    asyncio.run(use())
    with pytest.raises(InvalidInputError, match=r"Ledger\.open"):
        AsyncLedger("m.db")


def test_the_loop_and_reads_go_on_while_many_writes_wait(tmp_path):
    async def use():
        async with AsyncLedger.open(tmp_path / "m.db") as ledger:
            await ledger.remember("ana", "I live in Porto.")
            gate = Gate()
            first = asyncio.create_task(ledger.remember_many("bulk", gate))
            await asyncio.to_thread(gate.reached.wait)
            # More than the loop has threads.
            waiting = [asyncio.create_task(AsyncLedger(ledger).remember("bo", str(n))) for n in range(40)]
            assert "Porto" in (await ledger.recall("ana", "Porto")).text
            assert not any(task.done() for task in [first, *waiting])
            gate.opened.set()
            await asyncio.gather(first, *waiting)
            assert [event.text for event in await ledger.events("bo")] == [str(n) for n in range(40)]

    asyncio.run(use())


def test_a_cancelled_write_is_whole_if_it_had_begun_and_else_absent(tmp_path):
    async def use():
        async with AsyncLedger.open(tmp_path / "m.db") as ledger:
            gate = Gate()
            begun = asyncio.create_task(ledger.remember_many("begun", gate))
            queued = asyncio.create_task(ledger.remember("queued", "never"))
            await asyncio.to_thread(gate.reached.wait)
            for _ in range(3):
                begun.cancel()
                queued.cancel()
                await asyncio.sleep(0)
            assert (begun.done(), queued.done()) == (False, True)
            gate.opened.set()
            with pytest.raises(asyncio.CancelledError):
                await begun
            assert ledger.sync.namespaces() == ["begun"]
            assert await ledger.verify() == 3000

    asyncio.run(use())


def test_nothing_changes_after_a_cancelled_write_has_returned(ledger):
    chance = random.Random(0)

    async def attempt(session):
        events = [{"text": f"note {number}", "session": session} for number in range(5)]
        task = asyncio.create_task(AsyncLedger(ledger).remember_many("n", events))
        await asyncio.sleep(chance.random() * 0.03)
        task.cancel()
        await asyncio.wait([task])
        return len(list(ledger.events("n", session=session)))

    async def use():
        return await asyncio.gather(*(attempt(str(number)) for number in range(60)))

    counts = asyncio.run(use())
    assert set(counts) <= {0, 5}
    assert sum(counts) == ledger.stats().events
