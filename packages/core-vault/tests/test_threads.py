import multiprocessing
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from core_vault import Vault, available_kernels

needs_c = pytest.mark.skipif(available_kernels() == ("numpy",), reason="the C kernels were not built")


@needs_c
@pytest.mark.parametrize("threads", [2, 7, 40])
def test_a_scan_split_among_threads_gives_the_same_bits(random, brute_force, bits, monkeypatch, threads):
    monkeypatch.setattr("core_vault._native_kernel._COMPONENTS_PER_THREAD", 1)
    rows = random.integers(-1, 2, (40, 32))[random.integers(40, size=4001)]
    mask = random.random(len(rows)) < 0.5
    vault = Vault(threads=threads)
    vault.store_many(rows)
    expected = [brute_force(rows, query, "cga", 150, promote=True, allowed=mask) for query in rows[:5]]
    assert [bits(hits) for hits in vault.recall_many(rows[:5], 150, mask=mask)] == expected


@needs_c
def test_a_scan_goes_on_when_no_thread_can_start(random, monkeypatch):
    vault = Vault(threads=2)
    vault.store_many(random.normal(size=(1000, 32)))
    expected = vault.recall(np.ones(32))

    def refuse(_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr("core_vault._native_kernel._COMPONENTS_PER_THREAD", 1)
    monkeypatch.setattr("core_vault._native_kernel._pool", ThreadPoolExecutor)
    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert vault.recall(np.ones(32)) == expected


@needs_c
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_scan_with_threads(random, monkeypatch):
    monkeypatch.setattr("core_vault._native_kernel._COMPONENTS_PER_THREAD", 1)
    vault = Vault(threads=2)
    vault.store_many(random.normal(size=(1000, 32)))
    expected = vault.recall(np.ones(32))
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(vault.recall(np.ones(32)) != expected), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_threads_may_store_flush_and_recall_at_once(kernel, tmp_path):
    def work(worker):
        for step in range(150):
            row = [worker, step, 0.5]
            index = vault.store(row, row)
            (hit,) = vault.recall(row, 1)
            assert (hit.index, hit.exact_match, hit.metadata) == (index, True, row)
            if step % 50 == 0:
                vault.flush()

    with Vault.open(tmp_path, 3, "l2", kernel=kernel) as vault, ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    with Vault.open(tmp_path) as vault:
        assert len(vault) == 600
        assert all(vault.vector(index).tolist() == vault.metadata(index) for index in range(600))


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda vault: (vault.rollback(1), vault.store([-7], "new")), [(-1, "one"), (-7, "new")]),
        (lambda vault: vault.delete([1]), [(-1, "one")]),
    ],
)
def test_a_recall_that_a_removal_overtakes_sees_one_whole_state(kernel, monkeypatch, change, expected):
    vault = Vault(1, "dot", kernel=kernel)
    vault.store_many([[-1], [-2]], ["one", "two"])
    search, changes = vault._kernel.search, [change]

    def interrupted(*arguments):
        if changes:
            changes.pop()(vault)
        return search(*arguments)

    monkeypatch.setattr(vault._kernel, "search", interrupted)
    assert [(hit.score, hit.metadata) for hit in vault.recall([1])] == expected


@pytest.mark.usefixtures("small_segments")
def test_threads_may_delete_and_flush_under_recalls(kernel, tmp_path, random):
    rows, done = random.normal(size=(1500, 16)).astype(np.float32), threading.Event()

    def ask():
        while not done.is_set():
            hits = vault.recall(np.zeros(16), 5)
            assert [hit.metadata for hit in hits] == [hit.index for hit in hits]
            assert [hit.score for hit in hits] == pytest.approx(
                [-rows[h.index] @ rows[h.index] for h in hits]
            )

    with Vault.open(tmp_path, 16, "l2", kernel=kernel) as vault, ThreadPoolExecutor(2) as pool:
        vault.store_many(rows, range(len(rows)))
        asking = [pool.submit(ask) for _ in range(2)]
        try:
            for step in range(30):
                assert vault.delete([vault.recall(np.zeros(16), 1)[0].index]) == 1
                if step % 10 == 0:
                    vault.flush()
        finally:
            done.set()
        for future in asking:
            future.result()
