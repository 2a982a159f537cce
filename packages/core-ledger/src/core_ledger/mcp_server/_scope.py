"""The project that a server answers from, when it serves a coding agent."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from core_ledger import InvalidInputError, Ledger, NotFoundError
from core_ledger._base.projects import KEY, find_project
from core_ledger._text.secrets import Masker, is_lost

_STATED = ("subject", "predicate", "value")


class Scope:
    """With no folder it is the whole namespace, and stores what it is given."""

    def __init__(self, ledger: Ledger, namespace: str, folder: str | None) -> None:
        self._ledger, self._namespace, self._folder = ledger, namespace, folder
        self._masker = Masker()

    def narrowed(
        self, metadata: dict[str, Any] | None = None, all_projects: bool = False
    ) -> dict[str, Any] | None:
        """A filter that names a project has asked for it."""
        if self._folder is None or all_projects:
            return metadata
        return find_project(self._folder).scope | (metadata or {})

    def others(self, source_ids: Iterable[str]) -> dict[str, str]:
        """The project of each of these sources that is in another."""
        own = None if self._folder is None else find_project(self._folder)
        return {
            event.source_id: str(event.metadata[KEY])
            for event in self._ledger.events(self._namespace, source_id=list(source_ids))
            if KEY in event.metadata and not (own and own.covers(event.metadata))
        }

    def hidden(self, source_ids: Iterable[str], all_projects: bool = False) -> set[str]:
        return set() if self._folder is None or all_projects else set(self.others(source_ids))

    def check(self, source_id: str, all_projects: bool) -> None:
        """Models choose ids such as "todo", and so may name another project's item by chance."""
        if self._folder is None or all_projects:
            return
        with suppress(NotFoundError):
            versions = self._ledger.history(self._namespace, source_id)
            said = next((each for each in reversed(versions) if not each.retired), None)
            if said and not find_project(self._folder).covers(said.metadata):
                raise InvalidInputError(
                    f"that source id belongs to the project {said.metadata[KEY]!r:.100}. "
                    "Choose another id, or give all_projects if the user means that item"
                )

    def stamped(self, metadata: dict[str, Any] | None, everywhere: bool | None) -> dict[str, Any] | None:
        """A value of None removes its key, and `everywhere` of None changes nothing."""
        if everywhere:
            return (metadata or {}) | {KEY: None}
        if self._folder is None or everywhere is None:
            return metadata
        return (metadata or {}) | {KEY: find_project(self._folder, record=True).name}

    def masked(self, fields: dict[str, Any]) -> dict[str, Any]:
        """A claim goes if it repeats words that are masked in the text, as private ones are."""
        if self._folder is None:
            return fields
        self._masker.mask_within(fields)  # A later field may show a word of an earlier one to be a password.
        said = dict(self._masker.mask_within(fields))
        if said.get("text") and said.get("claims"):
            said["claims"] = [
                claim
                for claim in said["claims"]
                if not is_lost((claim[key] for key in _STATED), fields["text"], said["text"])
            ]
        return said
