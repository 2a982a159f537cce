import random
import re
import subprocess
from contextlib import closing

import numpy as np
import pytest

from core_ledger import Claim, Ledger, StorageError

TARGETS = {"source_id": "qxzidkey", "session": "qxzsession", "everything": True}


def on_disk(path):
    """Every byte of the ledger and its journals. Another process reads them, or ours would lose its locks."""
    return subprocess.run(["cat", *path.parent.iterdir()], capture_output=True, check=True).stdout.lower()


def hold_open(pipe, path):
    with Ledger.open(path) as ledger:
        while query := pipe.recv():
            pipe.send((ledger.recall("n", query).text, [claim.value for claim in ledger.claims("n", "Ana")]))


def chatter(count, seed):
    chance = random.Random(seed)
    return [{"text": " ".join(f"w{chance.randrange(999)}" for _ in range(30))} for _ in range(count)]


@pytest.mark.parametrize("target", TARGETS)
def test_nothing_is_left_in_the_file_while_another_process_has_it_open(fork, path, embedder, target):
    text = "The qxzpassword is hvjkwrtzp, 秘密暗号."
    with Ledger.open(path, embedder) as ledger:
        ledger.remember(
            "n", "The door is red.", source_id="old", claims=[Claim("Ana", "door", "red", "2020-01-01")]
        )
        ledger.remember_many("other", chatter(60, 1))
        ledger.remember(
            "n",
            text,
            speaker="Qxzspeaker",
            session=TARGETS["session"],
            source_id=TARGETS["source_id"],
            metadata={"qxzkey": "qxzvalue"},
            claims=[
                Claim("Ana", "door", "hvjkwrtzp", many=False),
                Claim("Qxzsubject", "qxzpredicate", "qxzobject"),
            ],
        )
        ledger.reinforce("n", ["old", TARGETS["source_id"]])
        ledger.remember_many("other", chatter(60, 2))
        vector = embedder.embed_query(f"Qxzspeaker: {text}")
        traces = [
            *(
                b"qxz" + tail
                for tail in b"password speaker session idkey key value subject predicate object".split()
            ),
            b"kwrtzp",
            "秘密".encode(),
            (vector / np.linalg.norm(vector)).astype("<f4").tobytes().lower(),
        ]
        other = fork(hold_open, path)
        other.pipe.send("hvjkwrtzp")
        answer, values = other.receive()
        assert (text in answer, values) == (True, ["hvjkwrtzp"])
        assert text in ledger.recall("n", "hvjkwrtzp").text
        before = on_disk(path)
        assert all(trace in before for trace in traces)

        assert ledger.forget("n", **{target: TARGETS[target]}) == (2 if target == "everything" else 1)

        after = on_disk(path)
        assert [
            trace for trace in [*traces, b"zpassword", b"zspeaker", "暗号".encode()] if trace in after
        ] == []
        other.pipe.send("hvjkwrtzp")
        assert other.receive() == ("", [] if target == "everything" else ["red"])
        assert "hvjkwrtzp" not in ledger.recall("n", "hvjkwrtzp").text
        assert ledger.associations("n") == []
        assert ledger.verify() == (120 if target == "everything" else 121)


def secret(chance):
    return "qz" + "".join(chance.choices("bcdfghjklmnprtvwx", k=12))


def traces_after_a_history(path, seed):
    """Store, replace and forget at random. Gives the secrets that outlived their `forget`."""
    chance, held, gone, left = random.Random(seed), {}, set(), set()

    def event(name, source_id=None):
        own = [secret(chance) for _ in range(6)]
        source_id = source_id or own[0] * chance.randint(1, 4)
        held.setdefault((name, source_id), set()).update([source_id[:14], *own[1:]])
        return {
            "source_id": source_id,
            "text": f"{own[1]} " * chance.choice([1, 2, 5, 20, 400]),
            "speaker": own[2],
            "session": own[3] * chance.randint(1, 6),
            "metadata": {"key": own[4]},
            "claims": [Claim(own[5], "likes", own[5])],
        }

    with Ledger.open(path) as one, Ledger.open(path) as another:
        for _ in range(25):
            ledger, name = chance.choice([one, another]), chance.choice("ab")
            ledger.remember_many(name, [event(name) for _ in range(chance.randrange(1, 40))])
            own = [source_id for namespace, source_id in held if namespace == name]
            ledger.replace_many(name, [event(name, each) for each in chance.choices(own, k=4)])
            left |= gone & secrets_on_disk(path)
            doomed = chance.sample(own, chance.randrange(1 + len(own) // 3))
            assert ledger.forget(name, source_id=doomed) == len(doomed)
            gone.update(*(held.pop((name, source_id)) for source_id in doomed))
            found = secrets_on_disk(path)
            left |= gone & found
            assert all(secrets & found for secrets in held.values())
        one.verify()
    return left


def secrets_on_disk(path):
    return {found.decode() for found in re.findall(rb"qz[a-y]{12}", on_disk(path))}


@pytest.mark.parametrize("histories", [1, pytest.param(100, marks=pytest.mark.slow)])
def test_no_byte_of_any_version_survives_in_random_histories(path, histories):
    for seed in range(histories):
        assert traces_after_a_history(path, seed) == set(), seed
        path.unlink()


def test_no_copy_survives_the_rearranging_of_pages(path):
    """Rare in any one history, so this churns a bare table. SQLite 3.54 fails it."""
    chance, held, gone = random.Random(3), {}, set()
    with closing(Ledger.open(path)._database) as database, database.write() as db:
        db.execute("CREATE TABLE churn (id INTEGER PRIMARY KEY, text); CREATE INDEX texts ON churn (text)")
        for _ in range(15_000):
            if (key := chance.randrange(4000)) in held:
                gone.add(held.pop(key))
                db.execute("DELETE FROM churn WHERE id = ?", (key,))
            else:
                held[key] = secret(chance)
                db.execute("INSERT INTO churn VALUES (?, ?)", (key, held[key] * chance.choice([1, 1, 1, 70])))
    assert secrets_on_disk(path) & {*gone, *held.values()} == set(held.values())


def test_forgetting_works_no_harder_in_a_large_file_than_in_a_small_one(path):
    def steps(size):
        counted = []
        with Ledger.open(path.with_name(str(size))) as ledger:
            claims = [[Claim(f"Ana {n}", "says", "x")] for n in range(size)]
            ledger.remember_many(
                "n", [e | {"claims": c} for e, c in zip(chatter(size, 0), claims, strict=True)]
            )
            with ledger._database.read() as db:
                db.set_progress_handler(lambda: bool(counted.append(1)), 10)
            assert ledger.forget("n", source_id=f"event-{size // 2}") == 1
        return len(counted)

    assert steps(2000) <= 1.5 * steps(100)


@pytest.mark.parametrize("target", TARGETS)
def test_a_namespace_with_the_same_ids_is_untouched(path, target):
    with Ledger.open(path) as ledger:
        for namespace in ("a", "b"):
            ids = {"session": TARGETS["session"], "source_id": TARGETS["source_id"]}
            ledger.remember(
                namespace, "Ana lives in Porto.", claims=[Claim("Ana", "lives_in", "Porto")], **ids
            )

        def state():
            return ledger.recall("b", "Porto", now="2099-01-01"), ledger.claims("b"), list(ledger.events("b"))

        before = state()
        assert ledger.forget("a", **{target: TARGETS[target]}) == 1
        assert (state(), ledger.namespaces()) == (before, ["b"])


def test_a_long_read_makes_forget_say_that_it_is_unfinished(fork, path):
    def read_slowly(pipe):
        with Ledger.open(path)._database.read() as db:
            pipe.send(db.execute("SELECT count(*) FROM events").get)
            pipe.recv()

    with Ledger.open(path, timeout=0.05) as ledger:
        ledger.remember("n", "qxzsecret", source_id="a")
        reader = fork(read_slowly)
        reader.receive()
        with pytest.raises(StorageError, match="Repeat the forget"):
            ledger.forget("n", everything=True)
        assert ledger.recall("n", "qxzsecret").items == ()
        reader.kill()
        assert b"qxzsecret" in on_disk(path)
        assert ledger.forget("n", everything=True) == 0
        assert b"qxzsecret" not in on_disk(path)


def test_forget_also_wipes_what_a_rollback_removed(path):
    with Ledger.open(path) as ledger:
        ledger.remember("n", "qxzsecret", source_id="a")
        ledger.rollback("n", 0)
        assert ledger.forget("n", source_id="a") == 0
        assert b"zsecret" not in on_disk(path)
