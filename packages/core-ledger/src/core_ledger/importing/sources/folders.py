"""Which files of a folder or archive are read. An app keeps settings, keys and uploads beside its history."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from .files import Source

_SUFFIXES = re.compile(r"\.(jsonl?|ndjson|[ct]sv|md|markdown|txt|html?|eml|mbox|zip|gz|zst)", re.IGNORECASE)
_TRIED = 5


@dataclass(frozen=True)
class Folder:
    """The layout of an export. It counts if a file of the history is a zip, or one that the reader knows."""

    history: str
    """A pattern for the absolute paths of the history's files. Its group `root` is the export's folder."""
    beside: str = ".*"
    """A pattern for the other files under `root` that are passed over."""
    marker: str | None = None
    """A file in `root`, without which that is no export's folder and nothing is passed over."""
    newest_first: bool = False
    """The files are numbered from the newest."""


def choose_files(
    files: list[Source], layouts: Iterable[tuple[Folder, Callable[[Source], bool]]]
) -> list[Source]:
    """The histories of apps, in the order of the readers, and then other text from the top folder down."""
    files = sorted(files, key=lambda source: _natural(str(source.path)))
    histories: dict[str, Source] = {}
    locations = {f"/{source.location}" for source in files}
    passed_over = []
    for layout, is_recognised in layouts:
        pattern = re.compile(layout.history, re.IGNORECASE)
        exports: dict[str, list[Source]] = defaultdict(list)
        for source in reversed(files) if layout.newest_first else files:
            if found := pattern.fullmatch(f"/{source.location}"):
                exports[found.groupdict().get("root") or ""].append(source)
        for root, sources in exports.items():
            if any(map(is_recognised, sources[:_TRIED])):
                histories |= {source.name: source for source in sources}
                if root and (layout.marker is None or root + layout.marker in locations):
                    passed_over.append(f"{re.escape(root)}(?:{layout.beside})")
    unwanted = re.compile("|".join(passed_over))
    others = [
        source
        for source in files
        if _SUFFIXES.fullmatch(source.path.suffix)
        and source.name not in histories
        and not unwanted.fullmatch(f"/{source.location}")
    ]
    return [*histories.values(), *sorted(others, key=lambda source: len(source.path.parts))]


def _natural(name: str) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(12), name)
