"""Runs another script with the list of English attribute words emptied, to show what the list is worth.

./hatchw run full:python packages/core-ledger/benchmarks/without_concepts.py SCRIPT [ARGUMENT]...
"""

import runpy
import sys
from unittest.mock import patch

if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    del sys.argv[0]
    with patch("core_ledger._reasoning.lexicon._parse", return_value=()):
        runpy.run_path(sys.argv[0], run_name="__main__")
