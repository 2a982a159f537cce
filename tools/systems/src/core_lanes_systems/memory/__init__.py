"""Registers the memories. Each is imported only when it is chosen."""

from collections.abc import Callable
from typing import Any

from core_lanes import System, hookimpl

__all__ = ["register_systems"]

_LEDGER = ("core_ledger", "apsw")
_DENSE = (*_LEDGER, "onnxruntime", "tokenizers", "huggingface_hub")
_NEEDS = {
    "ledger": _LEDGER,
    "consolidated": _LEDGER,
    "dense": _DENSE,
    "lancedb": (*_DENSE, "lancedb"),
    "mem0": (*_DENSE, "mem0"),
    "langgraph": (*_DENSE, "langgraph", "sqlite_vec"),
    "mempalace": ("mempalace", "huggingface_hub"),
}


def _memory(name: str, factory: str, summary: str, extra: str = "", **details: Any) -> System:
    install = (
        f"pip install ./packages/core-vault ./packages/core-ledger './tools/systems[{extra}]'"
        if extra
        else ""
    )
    needs = _NEEDS.get(extra, ())
    details.setdefault("public_options", ("*",))  # Unless it takes an address or a key.
    return System(name, "memory", f"{__name__}.{factory}", summary, needs=needs, install=install, **details)


_STAGES = ("entities", "names", "dates", "links", "neighbours", "sessions", "style", "updates", "diversity")
# Each changes the one thing that it names.
_ABLATIONS: dict[str, dict[str, Any]] = {
    **{f"no-{stage}": {"without": [stage]} for stage in (*_STAGES, "shortcut")},
    "no-validity": {"without": ["validity"], "settings": {"entities": {"by_time": False}}},
    "no-abstention": {"without": ["support"]},
    "no-related-words": {"settings": {"lexical": {"word_list": False}}},
    "no-fusion": {"replace": {"fusion": "RankFusion"}},
    "no-packing": {"replace": {"packing": "PlainPacking"}},
    "with-reinforcement": {"after": {"fusion": "Reinforcement"}},
}
# 24 tokens is the chunk size at which the baseline does best on the development streams of lane-evidence.
_CROSSOVERS = {
    "cross-ledger-store": {"crossover": "ledger-store"},
    "cross-chunks": {"crossover": "chunks", "chunk_tokens": 24},
}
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
        variants=_ABLATIONS | {"no-word-match": {"without": ["word-match"]}} | _RERANKED,
    ),
    _memory(
        "ledger-consolidated",
        "_consolidated:ConsolidatedMemory",
        "core-ledger with the claims that your language model finds",
        "consolidated",
        variants={"dense": {"embedder": True}},
        public_options=("model", "max_calls", "batch_tokens", "embedder", "reranker"),
    ),
    _memory(
        "bm25-chunks",
        "_bm25_chunks:Bm25Chunks",
        "Fixed chunks ranked by FTS5's bm25()",
        "ledger",
        reproducible=True,
        variants={str(size): {"chunk_tokens": size} for size in (24, 64, 256)} | {"overlap": {"overlap": 64}},
    ),
    _memory(
        "hybrid-rag",
        "_hybrid.system:HybridRag",
        "Tuned hybrid RAG: BM25 and dense at several chunk sizes, rank fusion, metadata",
        "dense",
        variants={name: {"weights": name} for name in ("untuned", "score-fusion", "late-interaction")}
        | _RERANKED,
    ),
    _memory(
        "dense-only",
        "_hybrid.system:HybridRag",
        "The hybrid's dense retrievers alone, tuned, with no metadata",
        "dense",
        options={"weights": "dense"},
    ),
    _memory(
        "lancedb",
        "_lancedb:LanceDbHybrid",
        "LanceDB's hybrid search over fixed chunks",
        "lancedb",
        variants={"overlap": {"overlap": 64}},
    ),
    _memory(
        "mem0",
        "_mem0:Mem0",
        "mem0 with infer=False, on embedded Qdrant",
        "mem0",
        variants={"keywords": {"keywords": True}},
    ),
    _memory(
        "langgraph", "_langgraph:LangGraphStore", "LangGraph's SqliteStore, with semantic search", "langgraph"
    ),
    _memory(
        "mempalace",
        "_mempalace:MemPalace",
        "MemPalace, mining transcripts into chromadb",
        "mempalace",
        variants={"union": {"candidates": "union"}},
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
