"""Registers the memories. Each is imported only when it is chosen."""

from collections.abc import Callable
from typing import Any

from core_lanes import System, hookimpl

__all__ = ["register_systems"]

_NEEDS = {
    "ledger": ("core_ledger", "apsw"),
    "dense": ("core_ledger", "apsw", "onnxruntime", "tokenizers", "huggingface_hub"),
}


def _memory(name: str, factory: str, summary: str, extra: str = "", **details: Any) -> System:
    install = f"uv pip install './tools/systems[{extra}]' (in a checkout of core-lanes)" if extra else ""
    needs = _NEEDS.get(extra, ())
    return System(name, "memory", f"{__name__}.{factory}", summary, needs=needs, install=install, **details)


_ABLATIONS: dict[str, dict[str, Any]] = {}
_CROSSOVERS = {"cross-ledger-store": {"crossover": "ledger-store"}, "cross-chunks": {"crossover": "chunks"}}
# Not named "with-", which would make every ablation run pay for the cross-encoder.
_RERANKED = {"reranked": {"reranker": True}}

_SYSTEMS = (
    _memory(
        "ledger",
        "_crossovers:ledger_or_crossover",
        "core-ledger with no model",
        "ledger",
        reproducible=True,
        variants=_ABLATIONS | _CROSSOVERS,
    ),
    _memory(
        "ledger-dense",
        "_ledger:LedgerMemory",
        "core-ledger with all-MiniLM-L6-v2",
        "dense",
        options={"embedder": True},
        variants=_ABLATIONS | _RERANKED,
    ),
    _memory(
        "bm25-chunks",
        "_bm25_chunks:Bm25Chunks",
        "Fixed chunks ranked by FTS5's bm25()",
        "ledger",
        reproducible=True,
        variants={"64": {"chunk_tokens": 64}, "256": {"chunk_tokens": 256}, "overlap": {"overlap": 64}},
    ),
    _memory("no-memory", "_controls:NoMemory", "Control: an empty context", reproducible=True),
    _memory(
        "full-history",
        "_controls:FullHistory",
        "Control: all of the history, or the newest part that fits",
        reproducible=True,
    ),
)


@hookimpl
def register_systems(register: Callable[[System], None]) -> None:
    for system in _SYSTEMS:
        register(system)
