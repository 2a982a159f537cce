import random
import subprocess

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
    # The index stores only the part of a term that differs from the one before, so tails are searched for.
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
            claims=[Claim("Ana", "door", "hvjkwrtzp"), Claim("Qxzsubject", "qxzpredicate", "qxzobject")],
        )
        ledger.reinforce("n", ["old", TARGETS["source_id"]])
        ledger.remember_many("other", chatter(60, 2))
        vector = embedder.embed_query(f"Qxzspeaker: {text}")
        traces = [
            b"qxz",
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


def test_no_copy_survives_the_splitting_of_pages(path):
    chance = random.Random(0)
    secrets = ["".join(chance.choices("bcdfghjklmnpqrtvwxz", k=14)) for _ in range(600)]
    with Ledger.open(path) as ledger:
        for start in range(0, 600, 30):
            events = [
                {"text": secret * chance.randint(1, 3), "source_id": secret}
                for secret in secrets[start : start + 30]
            ]
            ledger.remember_many("n", events)
        ledger.forget("n", source_id=secrets[::2])
    left = on_disk(path)
    assert [secret for secret in secrets if secret[4:].encode() in left] == secrets[1::2]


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
