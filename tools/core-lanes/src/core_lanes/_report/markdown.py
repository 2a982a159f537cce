"""`summary.md`, for a pull request."""

import re
from dataclasses import replace

from core_lanes._report import changes, verdict
from core_lanes._report.text import cell_text, first_rows, numeric_columns, one_line
from core_lanes._running.aggregate import Run
from core_lanes.views import Note, Table

# GitHub refuses a comment of over 65,536 characters.
_LINES_SHOWN = 25
_LINE_LENGTH = 500
_QUESTION_LENGTH = 200
_SYNTAX = re.compile(r"[\\`*\[\]<>|&~$#]|(?<!\w)_|_(?!\w)|^[-+=]|(?<=^\d)[.)](?= )")


def render(run: Run) -> str:
    failed = [f"{failure.subject}: {failure.detail}" for failure in verdict.failures(run)]
    worse, others = changes.regressions(run), changes.others(run)
    blocks = [
        f"## core-lanes. {verdict.verdict(run)}",
        _view(first_rows(worse, _LINES_SHOWN)) if worse.rows else "",
        _questions(run),
        _listing("What failed", failed),
        _view(verdict.overview(run)),
        _listing("Notes", verdict.notes(run)),
    ]
    if others.rows:
        table = _view(replace(first_rows(others, _LINES_SHOWN), title=""))
        blocks += [f"<details><summary>{others.title}</summary>", table, "</details>"]
    for name, entry in run.scorecard.lanes.items():
        body = [*map(_view, verdict.headlines(run, name)), _listing("Not covered", entry.not_covered)]
        if any(body):
            blocks += [f"<details><summary>{name}</summary>", *body, "</details>"]
    blocks.append(f"Digest `{run.scorecard.digest}`")
    return "\n\n".join(block for block in blocks if block) + "\n"


def _questions(run: Run) -> str:
    if not (worse := [each for each in run.moved if each.worse and each.after]):
        return ""
    items = [
        f"- {_code(each.after.question, _QUESTION_LENGTH)} {_escape(changes.outcome_in(run, each))}: "
        + _code(f"{each.system}, {each.lane} {each.id}")
        for each in worse[:_LINES_SHOWN]
        if each.after
    ]
    if len(worse) > _LINES_SHOWN:
        items.append(f"- and {len(worse) - _LINES_SHOWN:,} more, in report.html")
    return "\n".join([f"**{changes.tally(run.moved)}**", "", *items])


def _view(view: Note | Table) -> str:
    if isinstance(view, Note):
        return _escape(view.text)
    rows = [
        [_escape(column) for column in view.columns],
        ["--:" if numeric else "---" for numeric in numeric_columns(view)],
        *([_escape(cell_text(cell)) for cell in row] for row in view.rows),
    ]
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return "\n\n".join(
        filter(None, [view.title and f"**{_escape(view.title)}**", table, _escape(view.caption)])
    )


def _listing(title: str, lines: list[str]) -> str:
    if not lines:
        return ""
    items = [f"- {_code(line)}" for line in lines[:_LINES_SHOWN]]
    if len(lines) > _LINES_SHOWN:
        items.append(f"- and {len(lines) - _LINES_SHOWN} more, in report.html")
    return "\n".join([f"**{title}**", "", *items])


def _escape(text: str) -> str:
    # The word joiner keeps "@name" from notifying anyone.
    return _SYNTAX.sub(r"\\\g<0>", one_line(text)).replace("@", "@\u2060")


def _code(text: str, length: int = _LINE_LENGTH) -> str:
    """A code span, in which a system's own words can neither link nor mention."""
    text = one_line(text)[:length]
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}"
