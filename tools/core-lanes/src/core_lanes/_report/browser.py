"""The data behind the report's list of questions.

Only an index is parsed when the page opens. Gold, contexts and traces lie in compressed batches, and a
batch is unpacked when one of its questions is opened.
"""

import base64
import gzip
import json
from dataclasses import dataclass

from markupsafe import Markup

from core_lanes._model.findings import Asked
from core_lanes._report.changes import outcome_in
from core_lanes._report.text import printable
from core_lanes._running.aggregate import Run

_BATCH = 50


@dataclass(frozen=True)
class Browser:
    index: Markup
    batches: list[Markup]


def browser(run: Run) -> Browser:
    answers: dict[tuple[str, str], list[Asked]] = {}
    for lane, questions in run.questions.items():
        for asked in questions:
            answers.setdefault((lane, asked.id), []).append(asked)
    moved = {each.key: (rank, each) for rank, each in enumerate(run.moved)}
    index, details = [], []
    for (lane, question), own in answers.items():
        rows, texts = [], []
        for asked in own:
            row: dict[str, object] = {"system": printable(asked.system), "score": round(asked.score, 3)}
            text: dict[str, str | None] = {
                "context": printable(asked.context),
                "trace": printable(asked.trace),
            }
            if (key := (lane, asked.system, question)) in moved:
                rank, change = moved[key]
                if change.metric:  # Its main score would say "found" beside a change for the worse.
                    row["other"] = True
                row |= {"rank": rank, "worse": change.worse, "change": printable(outcome_in(run, change))}
                if change.context:
                    row["at"] = printable(change.context)
                    text = {"context": _shown(change.context_in(asked)), "trace": ""}
                if (before := change.context_in(change.before)) is not None:
                    text["before"] = printable(before)
            rows.append(row)
            texts.append(text)
        about = {"lane": lane, "id": question, "text": own[0].question, "type": own[0].type}
        index.append({**{key: printable(value) for key, value in about.items()}, "answers": rows})
        details.append({"gold": list(map(printable, own[0].gold)), "answers": texts})
    batches = [_packed(details[start : start + _BATCH]) for start in range(0, len(details), _BATCH)]
    # With no "<", nothing in it can end its script element.
    return Browser(Markup(json.dumps({"batch": _BATCH, "questions": index}).replace("<", "\\u003c")), batches)


def _shown(context: str | None) -> str | None:
    return None if context is None else printable(context)


def _packed(value: object) -> Markup:
    data = gzip.compress(json.dumps(value, ensure_ascii=False).encode(), compresslevel=4, mtime=0)
    return Markup(base64.b64encode(data).decode())
