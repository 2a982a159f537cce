import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def workspace():
    return SimpleNamespace(**runpy.run_path(str(ROOT / "scripts" / "workspace.py")))


@pytest.fixture(scope="session")
def shell():
    """Runs a command as a user would, outside hatch's environment, and returns its output."""
    inherited = {
        name: value for name, value in os.environ.items() if name not in ("UV_NO_SOURCES", "VIRTUAL_ENV")
    }

    def run(*command, cwd=None, status=0, **variables):
        done = subprocess.run(
            [str(part) for part in command],
            cwd=cwd,
            env=inherited | variables,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=1200,
            check=False,
        )
        assert done.returncode == status, f"{command}\n{done.stdout}\n{done.stderr}"
        return done.stdout

    return run


@pytest.fixture(scope="session")
def uv(shell):
    return lambda *arguments, **options: shell(sys.executable, "-m", "uv", *arguments, **options)


@pytest.fixture
def empty_env(uv, tmp_path):
    """The `bin` folder of a new environment that holds nothing."""
    uv("venv", "--no-project", "--python", sys.executable, tmp_path / "env")
    yield tmp_path / "env" / "bin"
    shutil.rmtree(tmp_path / "env")
