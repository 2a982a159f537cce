"""A vault's folder: files that grow at the end, and a head that says how much of them counts."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from core_vault._errors import VaultVersionError, damaged
from core_vault._inputs import check_space

FORMAT = 2
HEAD = "head.json"
VECTORS = "vectors.f32"
METADATA = "metadata.jsonl"
ENTRIES = "entries.bin"
ERASING = "erasing.u64"
SKETCH = "sketch.bin"

ENTRY = np.dtype([("check", "<u4"), ("metadata_crc32", "<u4"), ("metadata_end", "<u8")])
"""A record of `ENTRIES`. The first two fields of a deleted entry are 0."""

_MAX_HEAD_BYTES = 1 << 16


@dataclass(frozen=True)
class Head:
    dim: int
    metric: str
    count: int = 0
    metadata_bytes: int = 0
    entries_crc32: int = 0
    """The checksum of `ENTRIES`, taken as if those listed in `ERASING` were already marked as deleted."""
    erasing: int = 0
    """How many deleted entries `ERASING` lists, whose bytes may still be in the files."""

    @property
    def sizes(self) -> dict[str, int]:
        return {
            VECTORS: 4 * self.dim * self.count,
            METADATA: self.metadata_bytes,
            ENTRIES: ENTRY.itemsize * self.count,
            ERASING: 8 * self.erasing,
        }

    def encode(self) -> bytes:
        fields = {"format": FORMAT, **asdict(self)}
        return json.dumps({**fields, "checksum": seal(fields)}).encode() + b"\n"


@dataclass(frozen=True)
class FirstHead:
    """The head of format 1, which had only the vectors and the metadata."""

    dim: int
    metric: str
    count: int
    metadata_bytes: int
    vectors_sha256: str
    metadata_sha256: str

    @property
    def sizes(self) -> dict[str, int]:
        return {VECTORS: 4 * self.dim * self.count, METADATA: self.metadata_bytes}


def read_head(path: Path) -> Head | FirstHead:
    with path.open("rb") as file:
        text = file.read(_MAX_HEAD_BYTES)
    try:
        fields = json.loads(text)
        if not isinstance(version := fields["format"], int):
            raise ValueError(f"its format is {version!r}, not a whole number")
        if version > FORMAT:
            raise VaultVersionError(
                f"{path.parent} has format {version}, and this release reads up to {FORMAT}; "
                "upgrade core-lanes-vault"
            )
        if fields.pop("checksum") != seal(fields):
            raise ValueError("it does not match its checksum")
        del fields["format"]
        head = Head(**fields) if version == FORMAT else FirstHead(**fields)
        check_space(head.dim, head.metric)
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise damaged(path, f"it is not a valid head ({error})") from None
    return head


def metadata_line(index: int, text: bytes) -> bytes:
    return b"[%d,%s]\n" % (index, text)


def metadata_in(line: bytes) -> bytes:
    return line.partition(b",")[2][:-2]


def seal(fields: dict[str, object]) -> str:
    return hashlib.sha256(json.dumps(fields, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
