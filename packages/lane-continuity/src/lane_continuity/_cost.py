"""What a turn costs late in a life, against early in one.

The two lives take their turns alternately, so that a change in the machine's load falls on both.
"""

import statistics
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from lane_continuity._life import Life

_WINDOW = 200
_REOPENINGS = 3
_IO_COUNTERS = Path("/proc/self/io")


def measure_cost(life: Life) -> dict[str, Any]:
    """`life` has been lived to its end, and is taken further."""
    window, script = min(_WINDOW, life.until // 4), life.script
    reopen_ms = []
    for _ in range(_REOPENINGS):
        started = time.perf_counter()
        with life.open():
            reopen_ms.append((time.perf_counter() - started) * 1e3)
    milliseconds, written = {"early": 0.0, "late": 0.0}, {"early": 0, "late": 0}
    with replace(life, folder=life.folder.with_name("young")).open() as young, life.open() as old:
        for turn in range(1, window // 2 + 1):
            young.turn(script.text(turn), script.time(turn))
        for step in range(1, window + 1):
            for age, loop, turn in (("early", young, window // 2 + step), ("late", old, life.until + step)):
                before = _bytes_written()
                loop.turn(script.text(turn), script.time(turn))
                milliseconds[age] += loop.elapsed_ns / 1e6
                written[age] += _bytes_written() - before
    return {
        "window": window,
        "reopen_ms": statistics.median(reopen_ms),
        "reopenings": _REOPENINGS,
        "turn_ms": {age: total / window for age, total in milliseconds.items()},
        "turn_bytes": {age: total / window for age, total in written.items()} if written["early"] else None,
    }


def _bytes_written() -> int:
    """All that this process has handed to write calls; 0 where the system does not say."""
    try:
        return int(_IO_COUNTERS.read_text().partition("wchar:")[2].split()[0])
    except (OSError, IndexError):
        return 0
