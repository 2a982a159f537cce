"""Recall gives the same bits whichever instruction sets numpy and BLAS use."""

import json
import math
import os
import random
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import core_ledger
from core_ledger import Claim, Ledger
from core_ledger._ranking import portable

PROGRAM = """
import json, sys
from core_ledger import Ledger
with Ledger.open(sys.argv[1]) as ledger:
    for question in json.loads(sys.argv[2]):
        capsule = ledger.recall("n", question, now="2027-01-01")
        print(ascii((capsule.text, capsule.support, [item.trace for item in capsule.items])))
"""


def test_every_trace_is_the_same_without_the_wider_instruction_sets(tmp_path, small_talk):
    wider = np.show_config("dicts")["SIMD Extensions"].get("found")
    if not wider:
        pytest.skip("numpy uses no optional instruction set on this processor")
    chance, names = random.Random(0), ["Ana Reis", "Bo Lund", "Cy Park", "Di Novak"]
    words = " ".join(event["text"] for event in small_talk).split()
    with Ledger.open(tmp_path / "m.db") as ledger:
        ledger.remember_many(
            "n",
            (
                {
                    "text": f"{name} likes {value} "
                    + " ".join(chance.choices(words, k=chance.randrange(30))),
                    "speaker": chance.choice(["user", "assistant", *names]),
                    "session": f"s{n // 12}",
                    "occurred_at": f"2026-{1 + n // 60:02}-{1 + n // 12 % 5:02}",
                    "claims": [Claim(name, "likes", value)] * (n % 9 == 0),
                }
                for n in range(600)
                for name, value in [(chance.choice(names), chance.choice(words))]
            ),
        )
    asked = [
        f"What does {chance.choice(names)} say of {' '.join(chance.sample(words, 3))}?" for _ in range(60)
    ]
    command = [sys.executable, "-c", PROGRAM, tmp_path / "m.db", json.dumps([*asked, ""])]
    narrow = {"NPY_DISABLE_CPU_FEATURES": " ".join(wider), "OPENBLAS_CORETYPE": "Nehalem"}
    usual, narrowed = (subprocess.check_output(command, env=os.environ | own) for own in ({}, narrow))
    assert usual.count(b"'fusion'") > 300
    assert usual == narrowed


def test_no_last_bit_of_numpy_can_move_an_entry_of_the_tables():
    steps = range(1, portable._STEPS)
    exact = [math.log(n / (portable._STEPS // 2)) for n in steps] + [
        2 ** (n / portable._STEPS) for n in steps
    ]
    assert min(abs(value * 2**20 % 1 - 0.5) for value in exact) > 1e-6


def test_ranking_uses_no_function_that_differs_between_processors():
    # A difference shows in about one recall in a thousand, so the test above could miss a new use.
    differs = re.compile(r"\b(?:np|math)\.(?:log|exp|pow|tanh|dot|matmul|inner|linalg|argpartition)| @ ")
    root = Path(core_ledger.__file__).parent
    sources = [path for part in ("_stages", "_ranking", "_recall") for path in (root / part).rglob("*.py")]
    assert [path.name for path in sources if differs.search(path.read_text("utf-8"))] == ["portable.py"]
