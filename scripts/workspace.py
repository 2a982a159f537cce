"""Answers CI's questions about the workspace.

python scripts/workspace.py affected [BASE]   # JSON: the packages to test after changes since BASE
python scripts/workspace.py tagged TAG        # the folder of the package that DISTRIBUTION-vVERSION names
"""

import json
import re
import subprocess
import sys
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
SHARED = ("pyproject.toml", "hatchw", ".github/", "scripts/")


def projects() -> dict[str, dict[str, Any]]:
    """Each package's `[project]` table, by its folder."""
    files = sorted([*ROOT.glob("packages/*/pyproject.toml"), *ROOT.glob("tools/*/pyproject.toml")])
    return {path.parent.relative_to(ROOT).as_posix(): _read(path)["project"] for path in files}


def environments() -> dict[str, list[str]]:
    """The member folders of each package's hatch environment, which is named after its folder."""
    envs = _read(ROOT / "pyproject.toml")["tool"]["hatch"]["envs"]
    names = (Path(folder).name for folder in projects())
    return {name: [_folder(member) for member in envs[name]["workspace"]["members"]] for name in names}


def declared(folder: str, extras: Iterable[str] = ()) -> set[str]:
    """The folders that installing a package brings in, its own among them."""
    tables = projects()
    folder_of = {table["name"]: path for path, table in tables.items()}
    optional = tables[folder].get("optional-dependencies", {})
    found = {folder}
    for requirement in [
        *tables[folder]["dependencies"],
        *(each for extra in extras for each in optional[extra]),
    ]:
        name, its_extras = re.findall(r"^([\w.-]+)(?:\[(.*)\])?", requirement)[0]
        if name in folder_of:
            found |= declared(folder_of[name], re.findall(r"[\w-]+", its_extras))
    return found


def affected(changed: list[str]) -> list[str]:
    """The environments that hold a changed file."""
    return [
        name
        for name, members in environments().items()
        if any(path.startswith((*SHARED, *(f"{member}/" for member in members))) for path in changed)
    ]


def changed_since(base: str) -> list[str]:
    diff = ["git", "diff", "--name-only", "--no-renames", "-z", f"{base}...HEAD"]
    answer = subprocess.run(diff, cwd=ROOT, capture_output=True, text=True, check=False)
    # A new branch or a rewritten history has no base to compare with, so all is tested.
    return answer.stdout.split("\0") if base and answer.returncode == 0 else list(SHARED)


def tagged(tag: str) -> str:
    folders = {f"{table['name']}-v{table['version']}": folder for folder, table in projects().items()}
    if tag not in folders:
        sys.exit(f"tag {tag!r} is no package's name and version. This commit has: {', '.join(folders)}")
    return folders[tag]


def _folder(member: str | dict[str, str]) -> str:
    return member if isinstance(member, str) else member["path"]


def _read(path: Path) -> dict[str, Any]:
    return tomllib.loads(path.read_text(encoding="utf-8"))


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["affected", *base]:
            print(json.dumps(affected(changed_since("".join(base)))))
        case ["tagged", tag]:
            print(tagged(tag))
        case _:
            sys.exit(__doc__)
