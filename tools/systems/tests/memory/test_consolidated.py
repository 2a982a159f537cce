import json

import pytest

from core_lanes import UsageError
from core_lanes.protocols.memory import Event, EventClaim, MemoryDriver

EVENTS = [Event("a", "I moved to Porto.", "Ana", claims=(EventClaim("Ana", "home", "given"),))]
FACT = {"n": 1, "quote": "to Porto", "subject": "Ana", "predicate": "home", "value": "Porto", "op": "set"}


def test_its_claims_are_the_models_and_its_tokens_are_spent_in_maintenance(systems, tmp_path):
    system = systems["ledger-consolidated"].with_options({"llm": lambda _: json.dumps({"facts": [FACT]})})
    with MemoryDriver(system, folder=tmp_path) as memory:
        memory.add("n", EVENTS)
        assert memory.model_tokens == 0
        memory.call("maintain")
        assert memory.model_tokens > 500
        assert memory.history("n", "Ana", "home") == ["Porto"]


def test_it_does_not_pass_the_text_alone_off_as_consolidated(build, monkeypatch):
    monkeypatch.delenv("CORE_LEDGER_LLM", raising=False)
    with pytest.raises(UsageError, match="needs a model"):
        build("ledger-consolidated")
    for options, complaint in (({}, "every call"), ({"max_calls": 0}, "raise the option")):
        memory = build("ledger-consolidated", llm=lambda _: "No.", **options)
        memory.add("n", EVENTS)
        with pytest.raises(UsageError, match=complaint):
            memory.maintain()


def test_its_model_is_recorded_and_its_address_is_not(systems, build, monkeypatch):
    system = systems["ledger-consolidated"].with_options({"llm": "cmd:ask --key s3cr3t", "model": "small"})
    assert system.private_values() == ["cmd:ask --key s3cr3t"]
    monkeypatch.setenv("CORE_LEDGER_MODEL", "large")
    assert build("ledger-consolidated", llm=str).version.endswith(" with large")
