"""A ledger in a process of its own, so that another release's can be asked. One JSON line each way."""

import json
import sys
import time

from core_ledger import Ledger


def main() -> None:
    ledger = Ledger.open(":memory:")
    for line in sys.stdin:
        call = json.loads(line)
        if "events" in call:
            ledger.close()
            ledger = Ledger.open(":memory:")
            ledger.remember_many("n", call["events"])
            continue
        started = time.process_time()
        capsule = ledger.recall("n", **call)
        print(json.dumps([capsule.text, capsule.support, time.process_time() - started]), flush=True)


if __name__ == "__main__":
    main()
