"""A namespace's capsules depend on its events alone: not on neighbours, caches, batches or history."""

import os
import subprocess
import sys

import pytest

from core_ledger import DamageError, Ledger

QUERIES = ["Why did Ana oil the kettle?", "What rattled in March 2025?", "fence gutter", "Ben"]


def capsules(ledger):
    return [ledger.recall("n", query, 150, now="2026-01-01") for query in QUERIES]


@pytest.fixture
def expected(small_talk):
    with Ledger.open(":memory:") as alone:
        alone.remember_many("n", small_talk)
        found = capsules(alone)
    assert all(capsule.items for capsule in found)
    return found


def test_other_namespaces_change_nothing(ledger, small_talk, expected):
    for number, event in enumerate(small_talk):
        ledger.remember(
            f"other-{number % 12}", "kettle kettle fence", speaker="Ana", session=event["session"]
        )
        ledger.remember_many("n", [event])
    assert capsules(ledger) == expected


def test_recalls_between_writes_change_nothing(ledger, small_talk, expected):
    for start in range(0, len(small_talk), 17):
        ledger.remember_many("n", small_talk[start : start + 17])
        capsules(ledger)
    assert capsules(ledger) == expected


def test_a_rebuild_changes_nothing(ledger, small_talk, expected):
    ledger.remember_many("n", small_talk)
    steps = []
    ledger.rebuild(progress=lambda done, total: steps.append((done, total)))
    assert steps[-1] == (120, 120)
    assert capsules(ledger) == expected


def test_a_forgotten_event_leaves_no_mark_on_ranking(ledger, small_talk, expected):
    extra = small_talk[50] | {"source_id": "extra", "text": "The kettle, the kettle! " * 60}
    ledger.remember_many("n", [*small_talk[:50], extra, *small_talk[50:]])
    assert capsules(ledger) != expected
    assert ledger.forget("n", source_id="extra") == 1
    assert capsules(ledger) == expected
    assert ledger.verify() == 120


def test_a_rollback_undoes_exactly_the_tail(ledger, small_talk, expected):
    ledger.remember_many("n", small_talk[:100])
    mark = ledger.mark("n")
    ledger.remember_many("n", [{"text": "kettle oil"}] * 40)
    capsules(ledger)
    assert (ledger.rollback("n", mark), ledger.rollback("n", mark)) == (40, 0)
    ledger.remember_many("n", small_talk[100:])
    assert capsules(ledger) == expected
    assert (ledger.mark("n"), ledger.verify()) == (120, 120)


def test_a_mark_that_the_ledger_has_not_reached_is_refused(ledger):
    with pytest.raises(DamageError, match="missing"):
        ledger.rollback("n", 1)


def test_a_write_that_fails_leaves_nothing_in_the_caches(ledger, small_talk, expected):
    def failing():
        yield from [{"text": "kettle"}] * 2001
        capsules(ledger)
        raise RuntimeError

    ledger.remember_many("n", small_talk)
    with pytest.raises(RuntimeError):
        ledger.remember_many("n", failing())
    assert capsules(ledger) == expected


def test_a_second_handle_sees_every_change(tmp_path, small_talk, expected):
    with Ledger.open(tmp_path / "m.db") as writer, Ledger.open(tmp_path / "m.db") as reader:
        writer.remember_many("n", [{"text": "kettle"}] * 120)
        capsules(reader)
        writer.forget("n", everything=True)
        writer.remember_many("n", small_talk)
        assert capsules(reader) == expected


def test_the_hash_seed_changes_nothing(tmp_path, small_talk, expected):
    with Ledger.open(tmp_path / "m.db") as ledger:
        ledger.remember_many("n", small_talk)
    program = (
        "import sys; from core_ledger import Ledger; ledger = Ledger.open(sys.argv[1]);"
        f"print([ledger.recall('n', query, 150, now='2026-01-01') for query in {QUERIES}])"
    )
    environment = os.environ | {"PYTHONHASHSEED": "7", "TZ": "Asia/Tokyo"}
    shown = subprocess.check_output([sys.executable, "-c", program, tmp_path / "m.db"], env=environment)
    assert shown.decode().strip() == repr(expected)
