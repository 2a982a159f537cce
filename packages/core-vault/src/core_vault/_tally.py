"""The checksum of a vault's entries. It equals the SHA-256 in format 1's head, which owners have stored."""

import hashlib
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from core_vault._format import FirstHead, metadata_line, seal
from core_vault._table import Table

if TYPE_CHECKING:
    from hashlib import _Hash


@dataclass(frozen=True)
class Tally:
    """The running hashes of the first `count` entries."""

    count: int = 0
    metadata_bytes: int = 0
    vectors: "_Hash" = field(default_factory=hashlib.sha256)
    metadata: "_Hash" = field(default_factory=hashlib.sha256)
    deleted: "_Hash" = field(default_factory=hashlib.sha256)

    def checksum(self, dim: int, metric: str) -> str:
        digests = self.vectors.hexdigest(), self.metadata.hexdigest()
        fields = {"format": 1, **asdict(FirstHead(dim, metric, self.count, self.metadata_bytes, *digests))}
        if self.deleted.digest() != hashlib.sha256().digest():
            fields["deleted_sha256"] = self.deleted.hexdigest()
        return seal(fields)

    def advanced(self, table: Table, count: int) -> "Tally":
        """The tally at a later count."""
        vectors, metadata, deleted = self.vectors.copy(), self.metadata.copy(), self.deleted.copy()
        metadata_bytes = self.metadata_bytes
        for start, stop in table.spans(self.count, count):
            vectors.update(table.rows(start, stop).astype("<f4", copy=False).data)
            for index, text in table.metadata_between(start, stop).items():
                metadata.update(line := metadata_line(index, text))
                metadata_bytes += len(line)
            if table.deleted_count:
                deleted.update((np.flatnonzero(table.checks[start:stop] == 0) + start).astype("<u8").data)
        return Tally(count, metadata_bytes, vectors, metadata, deleted)
