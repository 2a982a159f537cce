"""The chat client under `ServerModel`, for the runtime, which also needs tools and streams."""

from core_ledger.llm._answers import Answer, Message, read_answer
from core_ledger.llm._endpoint import Endpoint

__all__ = ["Answer", "Endpoint", "Message", "read_answer"]
