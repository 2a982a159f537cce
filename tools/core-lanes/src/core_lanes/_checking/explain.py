"""`explain`: the questions whose scores differ between two runs."""

from pathlib import Path

from core_lanes._base.errors import UsageError
from core_lanes._checking import questions as _questions
from core_lanes._checking.changes import changes
from core_lanes._checking.questions import Moved
from core_lanes._scorecard.format import read_scorecard, scorecard_path
from core_lanes._setup.config import CheckSettings


def explain(old_path: Path, new_path: Path, settings: CheckSettings) -> tuple[list[Moved], list[str]]:
    """The questions that moved, and notes on what could not be compared or shown."""
    old, new = read_scorecard(old_path), read_scorecard(new_path)
    notes, compared = [], []
    for name in sorted(old.lanes.keys() | new.lanes.keys()):
        before, after = old.lanes.get(name), new.lanes.get(name)
        if not (before and before.scores) and not (after and after.scores):
            continue
        if not (before and after and before.scores and after.scores):
            notes.append(f"{name}: only one of the scorecards has each question's score")
        elif not _questions.same_questions(before, after):
            notes.append(f"{name}: the runs had different seeds or data, and so different questions")
        elif not before.scores.keys() & after.scores.keys():
            notes.append(f"{name}: the runs have no system in common")
        else:
            compared.append(name)
            if before.method != after.method:
                notes.append(f"{name}: its method changed, which may itself have moved some scores")
    if not compared:
        reasons = "; ".join(notes) or "neither scorecard has each question's score"
        raise UsageError(f"no questions to compare: {reasons}. Run a memory lane twice, set up alike.")
    found = [each for name in compared for each in changes(name, old.lanes[name], new.lanes[name], settings)]
    moved = _questions.moved_questions(old, new, found)
    wanted, texts = {each.key for each in moved}, []
    for path, card in ((scorecard_path(old_path), old), (scorecard_path(new_path), new)):
        texts.append(_questions.read_beside(path, card, wanted))
        if wanted and not texts[-1]:
            notes.append(
                f"{path} has no {_questions.FILE} of its own beside it, so its contexts are not shown"
            )
    return _questions.with_texts(moved, *texts), notes
