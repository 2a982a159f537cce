import os

os.environ |= {
    "LANGSMITH_TRACING": "false",
    "LANGSMITH_TRACING_V2": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "true",
    "OTEL_SDK_DISABLED": "true",
    "PYDANTIC_AI_NO_BANNER": "1",
    "DO_NOT_TRACK": "1",
}

import re
from pathlib import Path

import pytest

from core_ledger import Ledger

PAGE = Path(__file__).parents[4] / "docs" / "ledger-frameworks.md"


@pytest.fixture
def on_disk(tmp_path):
    with Ledger.open(tmp_path / "m.db") as ledger:
        yield ledger


@pytest.fixture
def example(tmp_path, monkeypatch, capsys):
    """Runs the manual's example under a heading with a fake model, and returns what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(heading, model):
        code = re.search(rf"## {heading}\n.*?```python no-run\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)
        exec(code[1], {"model": model})
        return capsys.readouterr().out

    return run
