"""Downloads the official files of the public benchmarks."""

import hashlib
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from lane_conversations._formats import load
from lane_conversations._model import DataError

_TIMEOUT_S = 60

OnProgress = Callable[[int, int | None], None]
"""Called with the bytes received, and the total if the server gave it."""


@dataclass(frozen=True)
class Download:
    url: str
    credit: str
    licence: str
    sha256: str | None = None
    """None where no hash is on record."""

    @property
    def file_name(self) -> str:
        return self.url.rpartition("/")[2]


def _longmemeval(file: str, sha256: str | None = None) -> Download:
    url = f"https://huggingface.co/datasets/xiaowu0162/longmemeval-cleaned/resolve/main/{file}"
    return Download(url, "LongMemEval, Wu et al. 2024", "MIT", sha256)


def _memoryagentbench(split: str) -> Download:
    url = f"https://huggingface.co/datasets/ai-hyz/MemoryAgentBench/resolve/main/data/{split}-00000-of-00001.parquet"
    licence = (
        "its code is MIT; the data's terms are at https://huggingface.co/datasets/ai-hyz/MemoryAgentBench"
    )
    return Download(url, "MemoryAgentBench, Hu et al. 2025", licence)


DOWNLOADS = {
    "locomo": Download(
        "https://raw.githubusercontent.com/snap-research/locomo/"
        "3eb6f2c585f5e1699204e3c3bdf7adc5c28cb376/data/locomo10.json",
        "LoCoMo, Maharana et al. 2024",
        "CC BY-NC 4.0 (give credit; no commercial use)",
        "79fa87e90f04081343b8c8debecb80a9a6842b76a7aa537dc9fdf651ea698ff4",
    ),
    "longmemeval-s": _longmemeval(
        "longmemeval_s_cleaned.json", "d6f21ea9d60a0d56f34a05b609c79c88a451d2ae03597821ea3d5a9678c3a442"
    ),
    "longmemeval-m": _longmemeval("longmemeval_m_cleaned.json"),
    "longmemeval-oracle": _longmemeval("longmemeval_oracle.json"),
    "memoryagentbench-conflict-resolution": _memoryagentbench("Conflict_Resolution"),
    "memoryagentbench-accurate-retrieval": _memoryagentbench("Accurate_Retrieval"),
    "memoryagentbench-test-time-learning": _memoryagentbench("Test_Time_Learning"),
    "memoryagentbench-long-range-understanding": _memoryagentbench("Long_Range_Understanding"),
}


def fetch(download: Download, target: Path, on_progress: OnProgress) -> str:
    """Save the file as `target` and give its SHA-256. Nothing appears there unless it is whole."""
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("xb") as file:
            sha256 = _receive(download.url, file, on_progress)
        if download.sha256 is None:
            _check_readable(draft, download.url)
        elif sha256 != download.sha256:
            raise DataError(
                f"{download.url} has the SHA-256 {sha256}, not {download.sha256}; nothing was saved. "
                "Try again; if its authors have changed the file, pass its new hash as --sha256."
            )
        draft.replace(target)
    except OSError as error:
        raise DataError(
            f"cannot write {target}: {error.strerror}. Choose another folder with --out."
        ) from error
    finally:
        if draft.exists():
            draft.unlink()
    return sha256


def _receive(url: str, file: IO[bytes], on_progress: OnProgress) -> str:
    import httpx  # Slow to import, and no other command of the aggregator needs it.

    sha256 = hashlib.sha256()
    try:
        with httpx.stream("GET", url, follow_redirects=True, timeout=_TIMEOUT_S) as response:
            if not response.is_success:
                raise DataError(f"{url} answered {response.status_code}; try later, or a mirror with --url")
            length = response.headers.get("Content-Length", "")
            for chunk in response.iter_bytes():
                file.write(chunk)
                sha256.update(chunk)
                on_progress(response.num_bytes_downloaded, int(length) if length.isdecimal() else None)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        cause = str(error) or type(error).__name__
        raise DataError(f"the download of {url} failed ({cause}); nothing was saved. Try again.") from error
    return sha256.hexdigest()


def _check_readable(path: Path, url: str) -> None:
    """With no hash to go by, reading it through catches a cut transfer or a proxy's login page."""
    try:
        for _ in load(path):
            pass
    except DataError as error:
        cause = str(error).removeprefix(f"{path}: ")
        raise DataError(f"{url} gave a file that cannot be used, so nothing was saved: {cause}") from error
