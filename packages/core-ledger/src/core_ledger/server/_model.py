"""The server's language model, held to a number of calls a day."""

from core_ledger.llm import ModelError, open_model
from core_ledger.server import _metrics
from core_ledger.server._settings import Settings
from core_ledger.server._tokens import Tokens


class DailyModel:
    """Each call is counted on disk before it is made, so neither a restart nor a second worker adds any."""

    def __init__(self, settings: Settings) -> None:
        self._model = open_model(settings.llm or "", settings.model)
        self.name = self._model.name
        self._bound = settings.daily_calls
        self._counts = Tokens(settings.path)

    def calls_left(self) -> int:
        return max(0, self._bound - self._counts.model_calls_today())

    def __call__(self, prompt: str) -> str:
        if self._counts.model_calls_today(1) > self._bound:
            raise ModelError("the day's calls are used up; wait until midnight UTC, or raise --daily-calls")
        _metrics.MODEL_CALLS.inc()
        return self._model(prompt)
