"""A state folder: the ledger, the vault, the journal and stored results, moved on by one commit.

Every store is written and synced first, and the checkpoint then records how far each had got. Opening
cuts each back to its mark, so whatever a crash left beyond the last swap never happened.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import core_ledger
import core_vault
from core_ledger import Ledger
from core_runtime import _field, _files
from core_runtime._bounder import RESULTS, count_result, result_files, stored_name
from core_runtime._checkpoints import Checkpoints, Document, damaged
from core_runtime._dialogue import RECENT_TURNS, Dialogue, result_of
from core_runtime._errors import (
    InputError,
    StateDamagedError,
    StateLockedError,
    StateVersionError,
    StorageError,
)
from core_runtime._forgetting import Erasure
from core_runtime._journal import Journal, Record, editions, redacted
from core_runtime._memory import Memory
from core_runtime._seal import is_sealed, seal
from core_runtime._state import State
from core_vault import Vault

_LEDGER = "ledger.db"
_VAULT = "vault"


@contextmanager
def store_errors(folder: Path) -> Iterator[None]:
    """Give the errors of the ledger, the vault and the disk as the runtime's own."""
    try:
        with _files.storage_errors(f"use {folder}"):
            yield
    except (core_ledger.DamageError, core_vault.CorruptVaultError) as error:
        raise StateDamagedError(f"{folder} is damaged: {error}") from error
    except (core_ledger.VersionError, core_vault.VaultVersionError) as error:
        raise StateVersionError(str(error)) from error
    except core_vault.VaultLockedError as error:
        raise StateLockedError(f"the vault of {folder} is open in another writer; close that one") from error
    except core_ledger.FormatError as error:
        raise damaged(folder / _LEDGER, "is not a ledger") from error
    except (core_ledger.InvalidInputError, core_ledger.EmbedderError, core_vault.InvalidInputError) as error:
        raise InputError(str(error)) from error
    except (core_ledger.LedgerError, core_vault.VaultError) as error:
        raise StorageError(str(error)) from error


def is_new(folder: Path) -> bool:
    """Whether no life has begun in `folder`. The pointer is written before any store is."""
    if (folder / "current").exists():
        return False
    ours = [folder / _LEDGER, folder / _VAULT, folder / RESULTS, *editions(folder)]
    ours += Checkpoints(folder).beyond_the_first()
    if found := [path.relative_to(folder) for path in ours if path.exists()]:
        raise StateDamagedError(
            f"{folder} holds {found[0]} but no `current` pointer. If it is a state folder, restore it "
            "from a backup; if not, choose another folder."
        )
    return True


class Store:
    """Opens, checks and recovers a folder whose lock is held. After any error, close it and open another."""

    def __init__(
        self,
        folder: Path,
        namespace: str | None,
        open_ledger: Callable[[Path], Ledger],
        reproject_interval: int | None,
        on_cut_point: Callable[[str], object] | None,
    ) -> None:
        self.folder = folder
        self._hook: Callable[[str], object] | None = None
        self._checkpoints = Checkpoints(folder)
        if is_new(folder):
            self._checkpoints.commit(State.at_birth(namespace or "default").to_document(), {}, self._reached)
        document, marks = self._checkpoints.load()
        self.state = State.from_document(document)
        if namespace not in (None, self.state.namespace):
            raise InputError(
                f"{folder} is the life of namespace {self.state.namespace!r}, not {namespace!r}; "
                "give each namespace its own folder"
            )
        # The last process may have died between its swap and the sync that makes the swap durable.
        _files.sync_folder(folder)
        if marks:
            self.journal = Journal.open(folder, marks["journal"])
            self._require_files()
        else:
            _files.remove(folder / name for name in (_VAULT, _LEDGER, f"{_LEDGER}-wal", f"{_LEDGER}-journal"))
            self.journal = Journal.create(folder, 1)
        sealed = bool(marks) and is_sealed(folder / _LEDGER, self.journal.head)
        if marks and not sealed:
            # Closing deletes the write-ahead log, where a killed transaction may have left its text.
            open_ledger(folder / _LEDGER).close()
        with ExitStack() as opened:
            self.vault = opened.enter_context(
                Vault.open(
                    folder / _VAULT,
                    _field.BLADES,
                    "cga",
                    promote_exact=False,
                    reproject_interval=reproject_interval,
                    files=_files.PrivateFiles(),
                )
            )
            self.ledger = opened.enter_context(open_ledger(folder / _LEDGER))
            self.memory = Memory(self.ledger, self.state.namespace)
            if marks:
                self._recover(marks, sealed)
            else:
                _files.sync_folder(folder)
                self._checkpoint()
            self._read_dialogue()
            self._opened = opened.pop_all()
        self._hook = on_cut_point

    def commit(self, records: Sequence[Record], field: _field.Versor | None = None) -> None:
        """Commit tool results and, with the field that it left, the turn that ends `records`."""
        if field is not None:
            self.memory.remember(records[-1])
            self._reached("ledger_written")
            self.vault.store(field)
            self.vault.flush()
            self._reached("vault_written")
            self.state.field_now, self.state.drift = field, records[-1]["drift"]
        self._append(records, self._reached)

    def commit_call(self, record: Record) -> None:
        """Commit that a tool is about to run, or what it returned, ahead of the turn."""
        stage = "call" if record["kind"] == "call" else "result"
        if stage == "result":
            self._reached("tool_returned")
        self._append([record], lambda name: self._reached(f"{stage}_{name}"))

    def _append(self, records: Sequence[Record], reached: Callable[[str], object]) -> None:
        self.journal.append(records)
        reached("journal_written")
        for record in records:
            self.dialogue.add(record)
            if record["kind"] == "tool":
                count_result(self.state.totals, result_of(record, self.folder))
        self._checkpoint(reached)

    def erase(self, turn: int, erasure: Erasure) -> None:
        """Commit the redacted journal with a list of what else must go, so that opening can finish it."""
        kept = (redacted(record, erasure.parts.get(record["trace"], ())) for record in self.journal.records())
        self.journal = self.journal.next_edition(kept)
        self.journal.append([{"kind": "forget", "turn": turn, "parts": erasure.parts}])
        self._reached("journal_written")
        self.state.erasing = erasure.source_ids
        self._checkpoint()
        self._finish_erasing()
        self._read_dialogue()

    def sweep_results(self) -> None:
        """Remove the stored results that no committed record names."""
        stored = self.journal.stored
        _files.remove(path for path in result_files(self.folder) if stored_name(path) not in stored)

    def close(self) -> None:
        # Only an uncommitted tail can fail to flush, and the next opening discards it anyway.
        with suppress(core_vault.StorageError):
            self._opened.close()
        seal(self.folder / _LEDGER, self.journal.head)

    def _require_files(self) -> None:
        for name in (_LEDGER, _VAULT):
            if not (self.folder / name).exists():
                raise damaged(self.folder / name, "is missing")
        for name, size in self.journal.stored.items():
            if not (path := self.folder / name).is_file() or path.stat().st_size != size:
                raise damaged(path, "is missing or has the wrong size")

    def _recover(self, marks: Document, sealed: bool) -> None:
        if not sealed:
            self.ledger.verify()
        last_turn = next((r for r in self._recent_records(1) if r["kind"] == "turn"), None)
        if last_turn and not self.state.erasing and not self.memory.holds_exactly(last_turn):
            raise damaged(self.folder / _LEDGER, "lacks the last committed turn, or is from another folder")
        self.vault.rollback(marks["vault"]["entries"], checksum=marks["vault"]["checksum"])
        if not self.state.erasing:  # Nothing is added to the ledger while an erasure is under way.
            self.memory.rollback(marks["ledger"], self.journal.turn_count + 1)
        self._checkpoints.prune()
        self._finish_erasing()

    def _finish_erasing(self) -> None:
        self.journal.discard_uncommitted()
        self.sweep_results()
        if self.state.erasing:
            self.memory.forget(self.state.erasing)
            self._reached("ledger_written")
            self.state.erasing = []
            self._checkpoint()

    def _checkpoint(self, reached: Callable[[str], object] | None = None) -> None:
        marks = {
            "journal": self.journal.mark(),
            "ledger": self.memory.mark(),
            "vault": {"entries": len(self.vault), "checksum": self.vault.checksum},
        }
        self._checkpoints.commit(self.state.to_document(), marks, reached or self._reached)

    def _read_dialogue(self) -> None:
        self.dialogue = Dialogue(self.folder, self._recent_records(RECENT_TURNS))

    def _recent_records(self, turns: int) -> Iterator[Record]:
        return self.journal.records(max(1, self.journal.turn_count - turns + 1))

    def _reached(self, cut_point: str) -> None:
        if self._hook:
            self._hook(cut_point)
