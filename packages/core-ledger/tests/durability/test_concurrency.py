import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from core_ledger import Claim, ConflictError, InvalidInputError, Ledger, StorageError


def write_until(ledger, name, deadline):
    """Write events of its own, and the same shared ones as every other writer."""
    shared_stored = 0
    for number in itertools.count():
        if number >= 5 and time.monotonic() > deadline:
            return number, shared_stored
        claims = [Claim(name, "count", number)]
        ledger.remember("n", f"Porto note {name}x{number}", source_id=f"{name}/{number}", claims=claims)
        shared_stored += ledger.remember_many(
            "n", [{"text": "shared", "source_id": f"shared/{number}"}]
        ).stored
        assert f"{name}/{number}" == ledger.expand("n", f"{name}/{number}").source_id
        if number % 100 == 3:
            ledger.remember("scratch", "temporary", source_id=name)
            assert ledger.forget("scratch", source_id=name) == 1
    raise AssertionError


def read_until(ledger, deadline):
    found = 0
    while not found or time.monotonic() < deadline:
        for item in ledger.recall("n", "Porto note", budget=60).items[:1]:
            assert item.text in ledger.expand("n", item.source_id).text
            found += 1
    return found


def check_nothing_is_lost(ledger, results):
    counts = [count for count, _ in results]
    expected = {f"w{writer}/{number}" for writer, count in enumerate(counts) for number in range(count)}
    expected |= {f"shared/{number}" for number in range(max(counts))}
    assert sorted(event.source_id for event in ledger.events("n")) == sorted(expected)
    assert sum(shared for _, shared in results) == max(counts)
    assert ledger.verify() == len(expected)


@pytest.mark.parametrize("seconds", [0.5, pytest.param(60, marks=pytest.mark.slow)])
def test_four_writing_and_four_reading_processes(fork, path, seconds):
    def work(pipe, action, *arguments):
        with Ledger.open(path) as ledger:  # all eight race to create the file
            return action(ledger, *arguments)

    deadline = time.monotonic() + seconds
    writers = [fork(work, write_until, f"w{number}", deadline) for number in range(4)]
    readers = [fork(work, read_until, deadline) for _ in range(4)]
    results = [writer.receive() for writer in writers]
    recalls = [reader.receive() for reader in readers]
    print(f"writes by each: {[2 * count for count, _ in results]}, recalls by each: {recalls}")
    with Ledger.open(path) as ledger:
        check_nothing_is_lost(ledger, results)


@pytest.mark.parametrize("in_memory", [False, True])
@pytest.mark.parametrize("dense", [False, True])
def test_threads_share_one_ledger(path, embedder, in_memory, dense):
    deadline = time.monotonic() + 0.4
    opened = Ledger.open(":memory:" if in_memory else path, embedder if dense else None)
    with ThreadPoolExecutor(8) as threads, opened as ledger:
        writers = [threads.submit(write_until, ledger, f"w{number}", deadline) for number in range(4)]
        readers = [threads.submit(read_until, ledger, deadline) for _ in range(4)]
        check_nothing_is_lost(ledger, [writer.result() for writer in writers])
        assert all(reader.result() for reader in readers)


def test_readers_go_on_while_a_writer_waits_then_raises_or_succeeds(fork, path):
    def hold_the_lock(pipe):
        with Ledger.open(path)._database.write():
            pipe.send("locked")
            pipe.recv()

    with Ledger.open(path) as patient, ThreadPoolExecutor(1) as thread:
        patient.remember("n", "Porto first")
        holder = fork(hold_the_lock)
        holder.receive()
        waiting = thread.submit(patient.remember, "n", "Porto patient")
        with Ledger.open(path, timeout=0.1) as hasty, pytest.raises(StorageError, match="locked"):
            hasty.remember("n", "Porto hasty")
        assert [item.text for item in patient.recall("n", "Porto").items] == ["Porto first"]
        assert not waiting.done()
        holder.pipe.send("release")
        waiting.result()
        assert [event.text for event in patient.events("n")] == ["Porto first", "Porto patient"]


def test_a_forked_child_keeps_its_writes_after_the_parent_closes(fork, path):
    def write_later(pipe):
        ledger.remember("n", "before")
        pipe.send("written")
        pipe.recv()
        return ledger.remember("n", "after")

    with Ledger.open(path) as ledger:
        ledger.remember("n", "parent")
        child = fork(write_later)
        child.receive()
    child.pipe.send("closed")
    child.receive()
    child.kill()
    with Ledger.open(path) as reopened:
        assert [event.text for event in reopened.events("n")] == ["parent", "before", "after"]


@pytest.mark.parametrize("in_memory", [False, True])
def test_a_call_may_read_but_not_write_from_inside_a_write(path, in_memory):
    with Ledger.open(":memory:" if in_memory else path) as ledger:
        ledger.remember("a", "words")
        with ledger._database.write():
            assert ledger.namespaces() == ["a"]
            with pytest.raises(InvalidInputError, match="inside another call"):
                ledger.remember("a", "nested")


def test_closing_lets_a_call_under_way_finish(path):
    inside, closed = threading.Event(), threading.Event()

    def count_slowly(text):
        if "Porto" in text:
            inside.set()
            closed.wait(30)
        return len(text)

    ledger = Ledger.open(path)
    ledger.remember("n", "Porto")
    with ThreadPoolExecutor(1) as thread:
        recall = thread.submit(ledger.recall, "n", "Porto", count_tokens=count_slowly)
        inside.wait(30)
        ledger.close()
        closed.set()
        assert "Porto" in recall.result().text
    with pytest.raises(StorageError, match="closed"):
        ledger.remember("n", "late")
    assert [file.name for file in path.parent.iterdir()] == ["m.db"]


def test_concurrent_replacements_lose_nothing_and_a_reader_always_finds_one(path):
    def count_up():
        for _ in range(10):
            while True:
                seen = ledger.expand("n", "counter")
                with suppress(ConflictError):
                    ledger.replace("n", "counter", f"count {int(seen.text[6:]) + 1}", if_version=seen.version)
                    break
            assert len(ledger.recall("n", "count").items) == len(list(ledger.events("n"))) == 1

    with Ledger.open(path) as ledger, ThreadPoolExecutor(4) as threads:
        ledger.remember("n", "count 0", source_id="counter")
        for counting in [threads.submit(count_up) for _ in range(4)]:
            counting.result()
        assert [event.text for event in ledger.history("n", "counter")] == [f"count {n}" for n in range(41)]
