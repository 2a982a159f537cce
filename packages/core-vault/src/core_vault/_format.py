"""Format 1 of a vault's folder: two append-only files, and a head that says how much of them counts."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from core_vault._errors import CorruptVaultError, VaultVersionError
from core_vault._inputs import check_space
from core_vault._table import Table

if TYPE_CHECKING:
    from hashlib import _Hash

FORMAT = 1
HEAD = "head.json"
VECTORS = "vectors.f32"
METADATA = "metadata.jsonl"

_MAX_HEAD_BYTES = 1 << 16
_LINES_AT_ONCE = 4096

Sink = Callable[[str, int, bytes | memoryview], None]
"""Takes a file's name, an offset and the bytes that belong there."""


@dataclass(frozen=True)
class Head:
    dim: int
    metric: str
    count: int
    metadata_bytes: int
    vectors_sha256: str
    metadata_sha256: str

    @property
    def sizes(self) -> dict[str, int]:
        return {VECTORS: 4 * self.dim * self.count, METADATA: self.metadata_bytes}

    @property
    def checksum(self) -> str:
        return _seal({"format": FORMAT, **asdict(self)})

    def encode(self) -> bytes:
        return json.dumps({"format": FORMAT, **asdict(self), "checksum": self.checksum}).encode() + b"\n"

    @classmethod
    def read(cls, path: Path) -> "Head":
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
            if fields.pop("checksum") != _seal(fields):
                raise ValueError("it does not match its checksum")
            del fields["format"]
            head = cls(**fields)
            check_space(head.dim, head.metric)
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            raise damaged(path, f"it is not a valid head ({error})") from None
        return head


@dataclass(frozen=True)
class Tally:
    """The running hashes of the two files, as they are with `count` entries."""

    count: int = 0
    metadata_bytes: int = 0
    vectors: "_Hash" = field(default_factory=hashlib.sha256)
    metadata: "_Hash" = field(default_factory=hashlib.sha256)

    def head(self, dim: int, metric: str) -> Head:
        digests = self.vectors.hexdigest(), self.metadata.hexdigest()
        return Head(dim, metric, self.count, self.metadata_bytes, *digests)

    def advanced(self, table: Table, count: int, sink: Sink = lambda *_: None) -> "Tally":
        """The tally at a later count. The bytes that the files gain on the way go to `sink`."""
        vectors, offset = self.vectors.copy(), 4 * table.dim * self.count
        for run in table.runs(self.count, count):
            data = run.astype("<f4", copy=False).reshape(-1).view("u1").data
            vectors.update(data)
            sink(VECTORS, offset, data)
            offset += len(data)
        metadata, offset = self.metadata.copy(), self.metadata_bytes
        described = [i for i in range(self.count, count) if i in table.metadata] if table.metadata else []
        for at in range(0, len(described), _LINES_AT_ONCE):
            lines = b"".join(
                b"[%d,%s]\n" % (i, table.metadata[i]) for i in described[at : at + _LINES_AT_ONCE]
            )
            metadata.update(lines)
            sink(METADATA, offset, lines)
            offset += len(lines)
        return replace(self, count=count, metadata_bytes=offset, vectors=vectors, metadata=metadata)


def parse_metadata(lines: bytes) -> dict[int, bytes]:
    pairs = (line[1:-1].partition(b",") for line in lines.splitlines())
    return {int(index): text for index, _, text in pairs}


def damaged(path: Path, reason: str) -> CorruptVaultError:
    return CorruptVaultError(
        f"{path} is damaged: {reason}. Nothing was changed; restore the folder from a copy"
    )


def _seal(fields: dict[str, object]) -> str:
    return hashlib.sha256(json.dumps(fields, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
