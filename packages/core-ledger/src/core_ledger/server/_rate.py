"""A limit on each token's requests, shared by the workers."""

import mmap
import time
from pathlib import Path

BURST_SECONDS = 5
_SLOTS = 1 << 20


class RateLimit:
    """The generic cell rate algorithm: for each token, the time until which its requests so far are paid for.

    The times lie in shared memory with no lock. Two workers that race may let one more request through.
    """

    def __init__(self, shared_folder: Path | None) -> None:
        if shared_folder is None:
            memory = mmap.mmap(-1, 8 * _SLOTS)
        else:
            with (shared_folder / "rates").open("a+b") as file:
                file.truncate(8 * _SLOTS)
                memory = mmap.mmap(file.fileno(), 8 * _SLOTS)
        self._paid_until = memoryview(memory).cast("d")

    def wait(self, token_id: str, rate: float) -> float:
        """Count a request and return 0, or else the seconds until one is allowed."""
        slot, now = int(token_id, 16) % _SLOTS, time.monotonic()
        paid_until = max(self._paid_until[slot], now)
        if paid_until - now >= BURST_SECONDS:
            return paid_until - now - BURST_SECONDS + 1 / rate
        self._paid_until[slot] = paid_until + 1 / rate
        return 0
