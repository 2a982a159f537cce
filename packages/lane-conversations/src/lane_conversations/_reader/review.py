"""The sample of answers that people review, and the labels that they give back, as CSV."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, zip_longest
from pathlib import Path
from typing import NamedTuple

from core_lanes.seeded import Seeded
from lane_conversations._model import DataError
from lane_conversations._records import encoding_of

_COLUMNS = ("question", "reference", "answer", "correct")
_MAX_BYTES = 16 * 2**20
_HEADER_WITHIN = 10
# Excel saves Western text so, and a few accents are too little for a sure guess.
_WESTERN = ("windows-1252", "iso-8859-1")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_LABELS = {
    **dict.fromkeys(("yes", "y", "true", "t", "1", "1.0", "correct"), True),
    **dict.fromkeys(("no", "n", "false", "f", "0", "0.0", "incorrect", "wrong"), False),
}


class Item(NamedTuple):
    """All that a judge or a person is shown."""

    question: str
    reference: str
    answer: str


class Labelled(NamedTuple):
    item: Item
    correct: bool


def stratified_sample(strata: Mapping[str, Iterable[Item]], size: int, seed: int) -> list[Item]:
    """One item of each stratum in turn until there are `size`, then shuffled so that order tells nothing."""
    draws = Seeded(seed, "review")
    piles = draws.shuffled(draws.shuffled(sorted(set(strata[name]))) for name in sorted(strata))
    in_turn = dict.fromkeys(filter(None, chain.from_iterable(zip_longest(*piles))))
    return draws.shuffled(list(in_turn)[:size])


def write_review(items: Iterable[Item], path: Path) -> None:
    """Never over an existing file, which may hold someone's labels."""
    try:
        # The byte-order mark makes Excel read UTF-8.
        with path.open("x", encoding="utf-8-sig", errors="replace", newline="") as file:
            csv.writer(file).writerows([_COLUMNS, *([*map(_inert, item), ""] for item in items)])
    except FileExistsError as error:
        raise DataError(f"{path} exists, and may hold labels; choose another name") from error
    except OSError as error:
        raise DataError(f"cannot write {path}: {error.strerror}") from error


def read_labels(path: Path) -> tuple[Labelled, ...]:
    """The rows whose `correct` is filled in."""
    first, places, rows = _table(_text(path), path)
    labelled = []
    for number, row in enumerate(rows, first):
        *texts, label = (row[place].strip() if place < len(row) else "" for place in places)
        if not label or tuple(map(str.lower, [*texts, label])) == _COLUMNS:  # Joined files repeat the header.
            continue
        if label.lower() not in _LABELS:
            raise DataError(
                f"{path}, row {number}: `correct` is {label[:30]!r}; write yes or no, or leave it empty"
            )
        if not all(texts):
            raise DataError(f"{path}, row {number}: a labelled row needs its question, reference and answer")
        labelled.append(Labelled(Item(*map(_restored, texts)), _LABELS[label.lower()]))
    if not labelled:
        raise DataError(f"{path} has no labels; write yes or no in its `correct` column")
    return tuple(labelled)


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise DataError(f"cannot read the labels {path}: {error.strerror}") from error
    if len(data) > _MAX_BYTES or data.startswith(b"PK\x03\x04"):
        raise DataError(f"{path} is not a CSV file of at most {_MAX_BYTES >> 20} MiB; save the sheet as CSV")
    try:
        return data.decode(encoding_of(data, _WESTERN))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise DataError(
            f"{path}, line {line}: is not text in {error.encoding}; save the sheet as UTF-8 CSV"
        ) from error


def _table(text: str, path: Path) -> tuple[int, list[int], Sequence[Sequence[str]]]:
    """(number of the first row under the header, places of the columns, rows)"""
    for delimiter in ",;\t|":
        try:
            rows = list(
                csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
            )
        except csv.Error:
            continue
        for place, row in enumerate(rows[:_HEADER_WITHIN]):
            header = [cell.strip().lower() for cell in row]
            if set(_COLUMNS) <= set(header):
                return place + 2, [header.index(name) for name in _COLUMNS], rows[place + 1 :]
    raise DataError(f"{path} needs the columns {', '.join(_COLUMNS)}, as `core-lanes review` writes them")


def _inert(text: str) -> str:
    """A spreadsheet would run a model's answer that begins like a formula."""
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text


def _restored(text: str) -> str:
    return text[1:] if text.startswith("'") and text[1:].startswith(_FORMULA_STARTS) else text
