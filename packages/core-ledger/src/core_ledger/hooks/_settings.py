"""What a hook's command line says: which ledger, whose JSON, and which model consolidates."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from core_ledger.hooks import _files as files

if TYPE_CHECKING:
    from core_ledger import Ledger

TOKEN_VARIABLE = "CORE_LEDGER_TOKEN"


class Settings(NamedTuple):
    database: str
    client: str = "claude-code"
    namespace: str = "default"
    llm: str = ""
    model: str = ""

    @classmethod
    def parse(cls, arguments: Sequence[str]) -> Self:
        """Not click or argparse: they are slow to import, and end with the status that refuses a prompt."""
        given, words = {"namespace": os.environ.get("CORE_LEDGER_NAMESPACE") or "default"}, iter(arguments)
        for word in words:
            name, equals, value = ("--namespace" if word == "-n" else word).partition("=")
            if name.startswith("--") and name[2:] in cls._fields[1:]:
                given[name[2:]] = value if equals else next(words, "")
            elif word.startswith("-") or "database" in given:
                raise ValueError(f"unknown argument {word!r}; see core-ledger hook --help")
            else:
                given["database"] = word
        return cls(**given | {"database": located(given.get("database"))})

    def arguments(self) -> list[str]:
        named = [(name, getattr(self, name)) for name in self._fields[1:]]
        return [self.database, *(word for name, value in named if value for word in (f"--{name}", value))]

    @property
    def is_remote(self) -> bool:
        return _is_url(self.database)

    @property
    def exists(self) -> bool:
        return self.is_remote or Path(self.database).exists()

    @property
    def folder(self) -> Path:
        """Of what the hooks keep about the conversations that go to this ledger."""
        return files.data_folder() / "conversations-1" / files.key(self.database, self.namespace)

    @property
    def token_file(self) -> Path:
        return files.data_folder() / "tokens" / files.key(self.database, self.namespace)

    def load_token(self) -> None:
        """An editor that was not started from a shell lacks the variable, so `install` has kept its value."""
        if self.is_remote:
            with suppress(OSError):
                os.environ.setdefault(TOKEN_VARIABLE, self.token_file.read_text())

    def open(self, *, timeout: float, with_model: bool = False, create: bool = False) -> "Ledger":
        if self.is_remote:
            from core_ledger.remote import open_ledger

            self.load_token()
            return open_ledger(self.database, timeout=timeout)
        from core_ledger import Ledger

        return Ledger.open(self.database, "stored" if with_model else None, create=create, timeout=timeout)


def located(database: str | None) -> str:
    """The same from whichever folder a client starts the hook."""
    if not database:
        return str(files.data_folder() / "memory.db")
    return database if _is_url(database) else str(Path(database).expanduser().absolute())


def _is_url(database: str) -> bool:
    return database.lower().startswith(("http://", "https://"))
