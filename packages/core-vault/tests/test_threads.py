import multiprocessing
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


def test_a_recall_in_flight_is_not_disturbed_by_a_rollback(kernel, monkeypatch):
    vault = Vault(1, "dot", kernel=kernel)
    vault.store_many([[1], [2]], ["one", "two"])
    search = vault._table.kernel.search

    def interrupted(*arguments):
        vault.rollback(1)
        vault.store([7], "seven")
        return search(*arguments)

    monkeypatch.setattr(vault._table.kernel, "search", interrupted)
    assert [(hit.score, hit.metadata) for hit in vault.recall([1])] == [(2, "two"), (1, "one")]
