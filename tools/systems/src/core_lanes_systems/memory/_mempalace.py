"""MemPalace as its quick start has it: transcripts are mined into a wing, which is then searched."""

import contextlib
import io
import os
import shutil
from collections.abc import Iterator, Sequence
from functools import cache
from importlib import metadata
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from huggingface_hub import cached_assets_path, hf_hub_download

from core_lanes import UsageError, digest
from core_lanes.protocols.memory import Context, Event
from core_lanes.tokens import estimate_tokens
from core_lanes_systems.memory._packing import CountTokens, Excerpt, Hit, excerpt_of, pack

_MODEL, _REVISION = "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9"
_MODEL_FILES = (
    "onnx/model.onnx",
    "config.json",
    "special_tokens_map.json",
    "tokenizer_config.json",
    "tokenizer.json",
    "vocab.txt",
)
_TOKENS_PER_DRAWER = 50
_MOST_RESULTS = 100  # The limit of its own search tool.
_ROLES = (None, "user", "assistant")


class MemPalace:
    """Each session is one transcript. `candidates` is its `candidate_strategy`: "vector" or "union"."""

    version = metadata.version("mempalace")

    def __init__(
        self, folder: str | os.PathLike[str] | None = None, *, candidates: str = "vector", threads: int = 1
    ) -> None:
        if not metadata.version("tokenizers").startswith("0."):
            raise UsageError("MemPalace's chromadb needs an earlier tokenizers: pip install 'tokenizers<1'")
        self._scratch = TemporaryDirectory()
        self._home = Path(self._scratch.name).resolve()
        self._palace = str(Path(folder or self._home) / "palace")
        self._candidates, self._threads = candidates, threads
        self._transcripts: dict[str, _Transcript] = {}
        self._events = 0
        _use_model_from_hub()

    def add(self, namespace: str, events: Sequence[Event]) -> None:
        (batch := self._home / f"batch-{self._events}").mkdir(exist_ok=True)
        numbered = enumerate(events, self._events)
        self._events += len(events)
        for _, session in groupby(numbered, lambda pair: pair[1].session):
            transcript, name = _Transcript(list(session)), f"session-{len(self._transcripts):06}.txt"
            (batch / name).write_text(transcript.text, encoding="utf-8", newline="")
            self._transcripts[name] = transcript
        if events:
            with self._apart():
                from mempalace.convo_miner import mine_convos

                mine_convos(str(batch), self._palace, wing=_wing(namespace))

    def context(
        self, namespace: str, query: str, budget: int, count_tokens: CountTokens = estimate_tokens
    ) -> Context:
        if not query.strip() or not self._transcripts:
            return Context("", [])
        with self._apart():
            from mempalace.searcher import search_memories

            found = search_memories(
                query,
                self._palace,
                wing=_wing(namespace),
                n_results=min(max(10, budget // _TOKENS_PER_DRAWER), _MOST_RESULTS),
                candidate_strategy=self._candidates,
            )
        if "error" in found:
            raise RuntimeError(found["error"])
        return pack(map(self._hit, found["results"]), budget, count_tokens)

    def close(self) -> None:
        self._scratch.cleanup()

    def _hit(self, drawer: dict[str, Any]) -> Hit:
        excerpts = self._transcripts[drawer["source_file"]].excerpts(drawer["text"])
        return Hit(excerpts, {"similarity": drawer.get("similarity")})

    @contextlib.contextmanager
    def _apart(self) -> Iterator[None]:
        """Keeps it from the user's own palace, settings and locks, and keeps its progress off the console."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("MEMPAL")}
        own = dict.fromkeys(("HOME", "USERPROFILE", "MEMPALACE_CONFIG_DIR"), str(self._home))
        own |= {"ANONYMIZED_TELEMETRY": "False", "MEMPALACE_EMBEDDING_THREADS": str(self._threads)}
        with patch.dict(os.environ, inherited | own, clear=True), contextlib.redirect_stdout(io.StringIO()):
            yield


class _Transcript:
    """In MemPalace's plain format, where "> " opens an exchange, with the place of each turn in it."""

    def __init__(self, session: Sequence[tuple[int, Event]]) -> None:
        speakers = [event.speaker for _, event in session]
        opener = "user" if "user" in speakers else speakers[0]
        self.text = ""
        self._turns: list[tuple[int, Excerpt]] = []
        for sequence, event in session:
            self.text += "\n> " if event.speaker == opener else ""
            self.text += "" if event.speaker in _ROLES else f"{event.speaker}: "
            self._turns.append((len(self.text), excerpt_of(sequence, event)))
            self.text += f"{event.text}\n"

    def excerpts(self, drawer: str) -> list[Excerpt]:
        """The parts of turns that a drawer holds, so that they can be shown with their speakers and dates."""
        lines = [line.strip() for line in drawer.splitlines() if line.strip()]
        start = self.text.find(drawer.strip())
        end = start + len(drawer.strip())
        if start < 0:  # The miner has changed some white space.
            start = end = max(self.text.find(lines[0]), 0)
            for line in lines:
                end = place + len(line) if (place := self.text.find(line, end)) >= 0 else end
        parts = ((turn, max(start - offset, 0), max(end - offset, 0)) for offset, turn in self._turns)
        return [turn._replace(start=a, text=turn.text[a:b]) for turn, a, b in parts if turn.text[a:b].strip()]


def _wing(namespace: str) -> str:
    return f"wing_{digest(namespace)[:16]}"


@cache
def _use_model_from_hub() -> None:
    """chromadb would fetch the same model from a bucket of its own."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    from chromadb.utils.embedding_functions import ONNXMiniLM_L6_V2

    root = cached_assets_path("core-lanes", "chromadb", _REVISION)
    (folder := root / ONNXMiniLM_L6_V2.EXTRACTED_FOLDER_NAME).mkdir(exist_ok=True)
    for name in _MODEL_FILES:
        if not (target := folder / Path(name).name).exists():
            draft = shutil.copy(hf_hub_download(_MODEL, name, revision=_REVISION), f"{target}.{os.getpid()}")
            Path(draft).replace(target)
    ONNXMiniLM_L6_V2.DOWNLOAD_PATH = root
