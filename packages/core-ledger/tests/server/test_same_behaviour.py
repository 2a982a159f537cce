"""The ledger's own tests, and its adapters', run again with a `RemoteLedger` as their `ledger`."""

import importlib.util
import inspect
import runpy
from contextlib import suppress
from pathlib import Path

import pytest

from core_ledger import Ledger
from core_ledger.remote import RemoteLedger

TESTS = Path(__file__).parents[1]
QUICK = [
    "test_filters", "integrations/test_langgraph", "integrations/test_openai_agents",
    "integrations/test_pydantic_ai",
]  # fmt: skip
SLOW = [
    "test_brief_and_search", "test_browsing", "test_capsules", "test_claim_recall", "test_claims",
    "test_conversations", "test_evidence", "test_forgetting", "test_time_zones", "test_versions",
]  # fmt: skip
NEED_THE_FILE = ["once", "mark", "rollback", "extract", "embed", "backup", "verify", "rebuild"]


def needs_the_file(*args, **kwargs):
    pytest.skip("needs the file itself")


class Remote(RemoteLedger):
    __getattr__ = needs_the_file
    _database = property(needs_the_file)

    def _call(self, name, signature, arguments):
        if any(arguments.get(code) for code in ("pipeline", "llm")):
            pytest.skip("passes code")
        return super()._call(name, signature, arguments)


for _name in NEED_THE_FILE:
    setattr(Remote, _name, needs_the_file)


@pytest.fixture
def ledger(site):
    return site.remote(kind=Remote)


def _again(name, marks):
    """A class with a module's fixtures, and those of its tests that use the `ledger` fixture."""
    spec = importlib.util.spec_from_file_location(f"remote_{Path(name).name}", TESTS / f"{name}.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    fixtures = {key: inspect.unwrap(each) for key, each in vars(module).items() if type(each) is type(ledger)}
    has_own_ledger = fixtures.pop("ledger", None)

    def uses_ledger(function):
        needs = inspect.signature(function).parameters
        if has_own_ledger and "tmp_path" in needs:  # It opens that ledger's file.
            return False
        return "ledger" in needs or any(uses_ledger(fixtures[each]) for each in needs if each in fixtures)

    tests = {key: test for key, test in vars(module).items() if key.startswith("test_") and uses_ledger(test)}
    assert tests, name
    members = {key: pytest.fixture(staticmethod(function)) for key, function in fixtures.items()}
    for key, test in tests.items():
        members[key] = staticmethod(pytest.mark.slow(test) if "random" in key else test)
    if fill := getattr(module, "remember_story", None):  # Its own `ledger` does not start empty.
        members["filled"] = pytest.fixture(autouse=True)(staticmethod(lambda ledger: fill(ledger)))
    return type("Test", (), members | {"pytestmark": marks})


runpy.run_path(str(TESTS / "integrations/conftest.py"))  # It turns off the frameworks' telemetry.
for _name in QUICK + SLOW:
    with suppress(pytest.skip.Exception):  # A framework that is not installed must not skip all the rest.
        globals()[f"Test_{Path(_name).name}"] = _again(_name, [pytest.mark.slow] * (_name in SLOW))


def test_the_remote_has_every_method_with_every_argument():
    for name, method in inspect.getmembers(Ledger, inspect.isroutine):
        if not name.startswith("_"):
            assert name in vars(RemoteLedger), f"{name} is neither sent nor refused"
            if name != "open":
                assert inspect.signature(getattr(RemoteLedger, name)) == inspect.signature(method), name
