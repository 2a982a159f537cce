"""A LangGraph search over many small namespaces. Run it under each release to compare them.

python packages/core-ledger/benchmarks/many_namespaces.py [NAMESPACES]
"""

import random
import resource
import sys
import tempfile
import time
from pathlib import Path

from core_ledger import Ledger
from core_ledger.integrations.langgraph import LedgerStore

THINGS = ("tea", "coffee", "hiking", "jazz", "chess", "sailing", "pottery", "cycling", "opera", "baking")


def main(namespaces: int) -> None:
    chance = random.Random(0)
    with tempfile.TemporaryDirectory() as folder, Ledger.open(Path(folder, "m.db")) as ledger:
        store = LedgerStore(ledger)
        for number in range(namespaces):
            text = "keeps a quetzal" if number == namespaces // 2 else f"likes {chance.choice(THINGS)}"
            store.put(("users", f"u{number}"), "note", {"text": text})
        for query in ("who keeps a quetzal", "likes jazz"):
            began = time.process_time()
            best = store.search(("users",), query=query)[0].value["text"]
            seconds = time.process_time() - began
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> (
                20 if sys.platform == "darwin" else 10
            )
            print(f"{query!r}: {best!r} in {seconds:.1f} s of processor time; peak {peak} MB")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000)
