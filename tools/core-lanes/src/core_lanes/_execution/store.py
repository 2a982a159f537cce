"""Finished cases on disk, for `--resume`."""

import functools
import json
from pathlib import Path

from core_lanes._base.canonical import digest
from core_lanes._base.files import write_atomically
from core_lanes._execution.source import build_digest
from core_lanes._execution.task import Outcome
from core_lanes._model.lane import Case
from core_lanes._remote.system import Remote

_FORMAT = 1


class CaseStore:
    """A cache: a record that is damaged, of another format or out of date is just run again."""

    def __init__(self, folder: Path, run_key: str, *, resume: bool) -> None:
        """`run_key` is a digest of the code, settings, data and machine behind the lane's cases."""
        self._folder = folder
        self._run_key = run_key
        self._resume = resume
        self._digest_of = functools.cache(build_digest)

    def load(self, case: Case) -> Outcome | None:
        # Nothing here can tell whether a server or a command has changed.
        if not self._resume or (case.system and isinstance(case.system.factory, Remote)):
            return None
        try:
            record = json.loads(self._path(case).read_bytes())
            outcome = Outcome(**record["outcome"])
            whole = record["format"] == _FORMAT and record["seal"] == self._seal(case, outcome)
            same_code = whole and all(self._digest_of(Path(p)) == sha for p, sha in outcome.sources.items())
        except (OSError, ValueError, KeyError, TypeError):
            return None
        return outcome if same_code else None

    def save(self, case: Case, outcome: Outcome) -> None:
        record = {"format": _FORMAT, "seal": self._seal(case, outcome), "outcome": vars(outcome)}
        write_atomically(self._path(case), json.dumps(record))

    def _seal(self, case: Case, outcome: Outcome) -> str:
        options = dict(case.system.options) if case.system else None
        return digest([self._run_key, case.id, dict(case.params), options, vars(outcome)])

    def _path(self, case: Case) -> Path:
        return self._folder / f"{digest(case.id)[:32]}.json"
