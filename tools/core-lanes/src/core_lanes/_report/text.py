"""How values and untrusted text are written, whatever the medium."""

import re
from dataclasses import replace

from core_lanes.views import Cell, Table

# Controls, bidirectional overrides, lone surrogates and the two code points that XML forbids.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_FIGURE = re.compile(r"[-+<>≤≥~]?[\d.]|-?$")


def printable(text: str) -> str:
    """`text` with each character that could drive a terminal or break a parser spelled out."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def cell_text(value: Cell) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}" if value else "0"
    return one_line(str(value))


def numeric_columns(table: Table) -> list[bool]:
    """Which columns hold figures, and so are aligned to the right."""
    columns = zip(*table.rows, strict=True) if table.rows else [()] * len(table.columns)
    return [all(_FIGURE.match(cell_text(cell)) for cell in column) for column in columns]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def first_rows(table: Table, count: int) -> Table:
    more = len(table.rows) - count
    return (
        replace(table, rows=table.rows[:count], caption=f"And {more} more, in report.html.")
        if more > 0
        else table
    )
