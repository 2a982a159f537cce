"""Bounded views of a stored tool result: its preview, a range, and the matches of a search.

Offsets count bytes, so that a range of a huge file is one seek away.
"""

import codecs
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

CHUNK = 1 << 20
FRAME_LINE = re.compile(r"\[(?:Output of|\.\.\. middle|Bytes \d|No m|More matches|Nothing there).*\]")
_MAX_UTF8 = 4
_LONGEST_WORD = 4096
_FRAME = 160
"""Room kept for the bracketed lines around a range or a list of matches."""
_AROUND = 120
"""Bytes shown on each side of a match."""
_CONTROLS = {byte: f"\\x{byte:02x}" for byte in (*range(32), 127) if byte not in b"\n\t"}


def _show(data: bytes, binary: bool) -> str:
    """Text loses only a character that the edge of `data` cuts in two. Binary keeps what text it has."""
    if binary:
        return data.decode("utf-8", "backslashreplace").translate(_CONTROLS)
    return data.decode("utf-8", "ignore")


def preview(file: IO[bytes], name: str, tool: str, characters: int, limit: int) -> str:
    binary = name.endswith(".bin")
    size = file.seek(0, os.SEEK_END)
    measure = f"{size:,} bytes, binary" if binary else f"{characters:,} characters, {size:,} bytes"
    label = re.sub(r"[^\w.-]", "_", tool[:64])
    header = f"[Output of {label}: {measure}. Stored whole at {name} (read a range or search it).]\n"
    gap = "\n[... middle left out ...]\n"
    room = limit - len(header) - len(gap)
    file.seek(0)
    head = _show(file.read((room + 2) * _MAX_UTF8), binary)
    if len(head) <= room:
        return header + head
    file.seek(max(0, size - room * _MAX_UTF8))
    tail = _show(file.read(), binary)
    return header + head[: room - room // 2] + gap + tail[-(room // 2) :]


def read_range(path: Path, offset: int, length: int | None, limit: int) -> str:
    room = limit - _FRAME
    size = path.stat().st_size
    if offset >= size:
        return f"[Nothing there: the result has {size:,} bytes.]"
    with path.open("rb") as file:
        file.seek(offset)
        data = file.read(room * _MAX_UTF8)
    if path.suffix == ".bin":
        data = data[:length][: room // len(_CONTROLS[0])]
        text = _show(data, binary=True)
    else:
        # Widen the range to whole characters, so that following `offset=` always moves on.
        start, stop = _next_character(data, 0), _next_character(data, length or len(data))
        text = codecs.getincrementaldecoder("utf-8")().decode(data[start:stop])[:room]
        offset, data = offset + start, text.encode()
    end = offset + len(data)
    onward = f" Go on with offset={end}." if end < size else ""
    return f"[Bytes {offset} to {end} of {size}.{onward}]\n{text}"


def _next_character(data: bytes, place: int) -> int:
    while place < len(data) and data[place] & 0xC0 == 0x80:
        place += 1
    return place


def matches(path: Path, query: str, offset: int = 0) -> Iterator[tuple[int, int]]:
    """The byte ranges where `query` stands, in any letter case, reading a chunk at a time."""
    pattern = re.compile(b"".join(map(_any_case, query)))
    overlap = len(query) * _MAX_UTF8 * 3  # A letter's other case can be three letters.
    with path.open("rb") as file:
        while True:
            file.seek(offset)
            window = file.read(CHUNK + overlap).lower()
            if not window:
                return
            resume = CHUNK
            for match in pattern.finditer(window):
                if match.start() >= CHUNK:
                    break
                resume = max(resume, match.end())
                yield offset + match.start(), offset + match.end()
            offset += resume


def passages(path: Path) -> Iterator[str]:
    """The whole file as text, a chunk at a time. Chunks overlap, so that a word is whole in one of them."""
    with path.open("rb") as file:
        for offset in range(0, path.stat().st_size, CHUNK):
            file.seek(offset)
            yield file.read(CHUNK + _LONGEST_WORD).decode("utf-8", "replace")


def _any_case(character: str) -> bytes:
    cases = {character, character.lower(), character.upper(), character.upper().lower()}
    forms = sorted({re.escape(case.encode("utf-8", "surrogatepass").lower()) for case in cases})
    return forms[0] if len(forms) == 1 else b"(?:" + b"|".join(forms) + b")"


def search(path: Path, query: str, offset: int, limit: int) -> str:
    room = limit - _FRAME
    if offset >= path.stat().st_size:
        return "[No match.]"
    lines: list[str] = []
    shown_to = 0
    with path.open("rb") as file:
        for start, end in matches(path, query, offset):
            if end <= shown_to:
                continue
            file.seek(max(0, start - _AROUND))
            before = file.read(min(start, _AROUND)).rpartition(b"\n")[2]
            found = file.read(end - start) + file.read(_AROUND).partition(b"\n")[0]
            line = f"offset {start - len(before)}: " + _show(before + found, path.suffix == ".bin")
            if lines and len(line) > room:
                return "\n".join([*lines, f"[More matches. Go on with offset={start}.]"])
            lines.append(line[:room])
            room -= len(lines[-1]) + 1
            shown_to = start + len(found)
    return "\n".join([*lines, "[No more matches.]" if lines else "[No match.]"])
