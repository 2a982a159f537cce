import itertools
import random
import shutil
import time
from pathlib import Path

import pytest

from core_ledger import Claim, Ledger
from core_ledger.importing import import_files
from core_ledger.importing.sync import file_import

BASE, ROWS, BATCH = 150, 300, 5


def event(name):
    return {"text": f"Note {name}zq about Porto.", "source_id": name, "claims": [Claim("Ana", "notes", name)]}


def table(folder, number):
    path = folder / f"{number}.csv"
    path.write_text("session,text\n" + f"t{number},said again\n" * ROWS)
    return path


def write(ledger, step, folder):
    ledger.remember("n", **event(f"one{step}"))
    ledger.remember_many("n", [event(f"many{step}x{part}") for part in range(BATCH)])


def check_writes(ledger, steps, folder):
    stored = {stored.source_id for stored in ledger.events("n")}
    for step in range(steps + 1):
        batch = {f"many{step}x{part}" for part in range(BATCH)}
        assert stored >= {f"one{step}", *batch} or step == steps
        assert len(stored & batch) in (0, BATCH)


def import_(ledger, step, folder):
    file_import._BATCH_EVENTS = 50
    import_files(ledger, table(folder, step), "imported")


def check_imports(ledger, steps, folder):
    assert ledger.stats("imported").events >= steps * ROWS
    import_files(ledger, table(folder, steps), "imported")
    assert ledger.stats("imported").events == (steps + 1) * ROWS


def replace(ledger, step, folder):
    ledger.replace("base", **event(f"new{step}") | {"source_id": "base0"}, if_version=step + 1)
    ledger.replace_many("base", [event(f"new{step}") | {"source_id": f"base{n}"} for n in (1, 2)])


def check_replacements(ledger, steps, folder):
    one, other, another = (ledger.expand("base", f"base{n}") for n in range(3))
    assert steps + 1 <= other.version == another.version <= one.version <= steps + 2
    assert [each.version for each in ledger.history("base", "base0")] == list(range(1, one.version + 1))
    shown = [item.text for item in ledger.recall("base", one.text).items if item.source_id == "base0"]
    assert shown in ([], [one.text])


def forget(ledger, step, folder):
    ledger.replace("base", f"base{step}", f"Again base{step}zq.")
    ledger.forget("base", source_id=f"base{step}")


def check_forgets(ledger, steps, folder):
    assert ledger.forget("base", source_id=[f"base{step}" for step in range(steps + 1)]) in (0, 1)
    assert ledger.stats("base").events == max(0, BASE - steps - 1)
    ledger.close()
    left = (folder / "m.db").read_bytes()
    assert not any(f"base{step}zq".encode() in left for step in range(steps + 1))


def rebuild(ledger, step, folder):
    ledger.rebuild()


def check_rebuilds(ledger, steps, folder):
    assert ledger.recall("base", "Porto").items


@pytest.mark.parametrize("kills", [3, pytest.param(200, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("act", "check"),
    [
        (write, check_writes),
        (import_, check_imports),
        (replace, check_replacements),
        (forget, check_forgets),
        (rebuild, check_rebuilds),
    ],
    ids=["writes", "imports", "replacements", "forgets", "rebuilds"],
)
def test_sigkill_loses_nothing_acknowledged(fork, tmp_path, act, check, kills):
    def work(pipe, folder):
        ledger = Ledger.open(folder / "m.db")
        pipe.send("ready")
        for step in itertools.count():
            act(ledger, step, folder)
            pipe.send(step)

    chance = random.Random(kills)
    with Ledger.open(":memory:") as start:
        start.remember_many("base", [event(f"base{number}") for number in range(BASE)])
        for kill in range(kills):
            folder = tmp_path / str(kill)
            folder.mkdir()
            start.backup(folder / "m.db")
            child = fork(work, folder)
            awaited = [child.receive() for _ in range(1 + kill % 3)]
            time.sleep(chance.uniform(0, 0.08))
            steps = len(awaited) - 1 + len(child.kill())
            with Ledger.open(folder / "m.db") as ledger:
                ledger.verify()
                assert ledger.stats("base").events == BASE or act is forget
                check(ledger, steps, folder)
            shutil.rmtree(folder)


def test_sigkill_while_the_file_is_being_created(fork, tmp_path):
    def create_many(pipe, kill):
        pipe.send("ready")
        for number in itertools.count():
            Ledger.open(tmp_path / f"{kill}-{number}.db").close()

    for kill in range(5):
        child = fork(create_many, kill)
        child.receive()
        time.sleep(0.01 + 0.003 * kill)
        child.kill()
    for path in tmp_path.glob("*.db"):
        with Ledger.open(path) as ledger:
            assert ledger.verify() == 0


def test_sigkill_during_an_upgrade_loses_nothing(fork, tmp_path):
    def upgrade_many(pipe, kill):
        pipe.send("ready")
        for number in itertools.count():
            copy = shutil.copy(Path(__file__).parents[1] / "samples" / "ledger-2.db", tmp_path / "draft")
            Ledger.open(Path(copy).rename(tmp_path / f"{kill}-{number}.db")).close()

    for kill in range(8):
        child = fork(upgrade_many, kill)
        child.receive()
        time.sleep(0.02 + 0.005 * kill)
        child.kill()
    for path in tmp_path.glob("*.db"):
        with Ledger.open(path) as ledger:
            assert ledger.verify() == 7
