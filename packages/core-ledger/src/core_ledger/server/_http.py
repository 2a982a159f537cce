"""Answers and refusals."""

from collections.abc import Mapping

from starlette.responses import Response

from core_ledger import LedgerError
from core_ledger._protocol.errors import status_of, to_fields
from core_ledger._protocol.records import to_json

JSON_LINES = "application/x-ndjson"


def answer(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(to_json(value), status, headers, "application/json")


def refusal(error: LedgerError) -> Response:
    if isinstance(error, Refused):
        return answer(to_fields(error.error), error.status, error.headers)
    return answer(to_fields(error), status_of(error))


class Refused(LedgerError):  # noqa: N818
    """An error for which HTTP has a more exact status than that of its kind."""

    def __init__(self, status: int, error: LedgerError, headers: Mapping[str, str] | None = None) -> None:
        self.status, self.error, self.headers = status, error, headers
