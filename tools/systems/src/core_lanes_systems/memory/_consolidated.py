"""The ledger with the claims that a language model finds in the text."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from core_lanes import UsageError
from core_lanes.protocols.memory import Event
from core_lanes_systems.memory._ledger import LedgerMemory
from core_ledger import InvalidInputError
from core_ledger.llm import Model, open_model


class ConsolidatedMemory(LedgerMemory):
    """`llm` and `model` are those of `core-ledger consolidate`. It reads after each round of insertions."""

    takes_claims = False

    def __init__(
        self,
        folder: str | os.PathLike[str] | None = None,
        *,
        llm: str | Model | None = None,
        model: str | None = None,
        max_calls: int = 100,
        batch_tokens: int = 5000,
        **options: Any,
    ) -> None:
        llm, model = llm or os.environ.get("CORE_LEDGER_LLM"), model or os.environ.get("CORE_LEDGER_MODEL")
        if not llm:
            raise UsageError(
                "ledger-consolidated needs a model: set CORE_LEDGER_LLM to a server's address or to "
                "cmd:COMMAND, and CORE_LEDGER_MODEL to its name"
            )
        try:
            self._llm = open_model(llm, model) if isinstance(llm, str) else llm
        except InvalidInputError as error:
            raise UsageError(f"ledger-consolidated: {error}") from None
        super().__init__(folder, **options)
        self._max_calls, self._batch_tokens = max_calls, batch_tokens
        self.model_tokens = 0
        if model:  # It may come from the environment, where no option records it.
            self.version = f"{self.version} with {model}"

    def add(self, namespace: str, events: Sequence[Event]) -> None:
        super().add(namespace, [replace(event, claims=()) for event in events])

    def maintain(self) -> None:
        """A run that would measure the text alone under this name is stopped."""
        for namespace in self.ledger.namespaces():
            report = self.ledger.consolidate(
                namespace, self._llm, self._max_calls, batch_tokens=self._batch_tokens
            )
            self.model_tokens += report.tokens_sent + report.tokens_received
            if report.errors and not report.events:
                raise UsageError(f"ledger-consolidated: every call to the model failed: {report.errors[-1]}")
            if report.pending and report.calls == self._max_calls:
                raise UsageError(
                    f"ledger-consolidated: {report.pending:,} events are unread after {report.calls} calls; "
                    "raise the option max_calls"
                )
