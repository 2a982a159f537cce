"""A responder for any server that speaks the OpenAI-compatible chat API."""

from core_runtime._chat.responder import ChatResponder, Tool

__all__ = ["ChatResponder", "Tool"]
