import time

import pytest
from click.testing import CliRunner

from core_ledger.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs `core-ledger` in an empty folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)
    for name in ("CORE_LEDGER_NAMESPACE", "CORE_LEDGER_EMBEDDER", "CORE_LEDGER_TIMEZONE"):
        monkeypatch.delenv(name, raising=False)

    def invoke(*arguments, status=0, **options):
        # With colour on, click leaves escape sequences in place, as on a terminal.
        result = CliRunner().invoke(main, arguments, catch_exceptions=False, color=True, **options)
        assert result.exit_code == status, result.output
        return result

    return invoke


@pytest.fixture
def machine_zone():
    """Sets the machine's zone."""
    if not hasattr(time, "tzset"):
        pytest.skip("a process cannot choose its zone here")
    with pytest.MonkeyPatch.context() as patch:
        yield lambda name: (patch.setenv("TZ", name), time.tzset())
    time.tzset()
