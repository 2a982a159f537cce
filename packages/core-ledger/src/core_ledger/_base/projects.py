"""Which project a folder belongs to: its Git repository, wherever that has been checked out or moved.

A repository is named after its remote, such as `github.com/acme/api`. It keeps every name that it has had
in a file in its `.git` folder, which also gives one with no remote a name that outlasts a move.
"""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

KEY = "project"
"""In an event's metadata. An event without it is true everywhere."""
_NAMES_FILE = "core-ledger-project"
_REMOTE = r'(?m)^\s*\[remote "{}"\][^\[]*?^\s*url\s*=\s*"?(.*?)"?\s*$'
_ADDRESS = r"(?:[a-z+]+://([^/:]+)(?::\d*)?/|(?:[^/@]+@)?([^/:\\]{2,}):(?!//)/?)(.+?)(?:\.git)?/*"


class Project(NamedTuple):
    name: str
    other_names: tuple[str, ...] = ()
    """Under which its earlier events may be stored."""

    @property
    def names(self) -> list[str]:
        return [self.name, *self.other_names]

    @property
    def scope(self) -> dict[str, Any]:
        """The metadata filter for this project's events and those that belong to none."""
        return {KEY: {"$in": [*self.names, None]}}

    def covers(self, metadata: dict[str, Any]) -> bool:
        return metadata.get(KEY) in self.scope[KEY]["$in"]


def find_project(folder: str, *, record: bool = False, remote: str | None = None) -> Project:
    """Outside a repository the folder is the project. `remote` names one that is no longer there.

    Whoever is about to store events passes `record`.
    """
    if remote and not os.path.isdir(folder) and (name := _address(remote)):  # noqa: PTH112 - never raises
        return Project(name, (folder,))
    with suppress(OSError, ValueError):
        if repository := _repository(Path(folder)):
            git, top = repository
            names = _names(git, record)
            return Project(names[0], tuple(dict.fromkeys([*names, str(top), folder]))[1:])
    return Project(folder)


def project_elsewhere(folder: str, *, remote: str | None = None) -> Project:
    """That of a folder on another machine."""
    return Project(_address(remote or "") or folder)


def _repository(folder: Path) -> tuple[Path, Path] | None:
    """The `.git` folder that all worktrees share, and the top of this one."""
    if not folder.is_absolute():
        return None
    folder, home = folder.resolve(), Path(os.path.expanduser("~")).resolve()  # noqa: PTH111 - never raises
    # A home folder that is kept in Git does not make one project of all below it.
    for top in [folder, *(parent for parent in folder.parents if parent != home)]:
        git = top / ".git"
        if git.is_file():
            git = top / _text(git).removeprefix("gitdir:").strip()
            return (git / _text(git / "commondir").strip()).resolve(), top
        if git.is_dir():
            return git, top
    return None


def _names(git: Path, record: bool, clones_followed: int = 0) -> list[str]:
    """The present name first."""
    root = git.parent if git.name == ".git" else git
    config, kept = _text(git / "config"), _text(git / _NAMES_FILE).splitlines()
    url = re.search(_REMOTE.format("origin"), config) or re.search(_REMOTE.format('[^"]*'), config)
    names = []
    if url and (address := _address(url[1])):
        names = [address]
    elif url:
        source = (root / url[1].removeprefix("file://")).resolve()
        if (source / ".git").is_dir() and clones_followed < 3:
            names = _names(source / ".git", record, clones_followed + 1)
        elif source.is_dir():
            names = [str(source)]
    if record:
        own = names or kept or [f"{root.name}-{os.urandom(4).hex()}"]
        if new := [name for name in (own[0], str(root)) if name not in kept]:
            # Of two processes that name it at once, both then read the first one's line.
            with suppress(OSError), (git / _NAMES_FILE).open("ab", buffering=0) as file:
                file.write("".join(f"{name}\n" for name in new).encode(errors="replace"))
            kept = _text(git / _NAMES_FILE).splitlines()
    return [*names, *filter(None, kept), str(root)]


def without_credentials(url: str) -> str:
    """They stand before the host or in the query, also after a helper's name such as `gcrypt::`."""
    return re.sub(r"^\w+::(?=[\w+]+://)|(?<=//).*@|[?#].*", "", url.strip())


def _address(url: str) -> str | None:
    """The same over SSH and HTTPS. None for a path."""
    found = re.fullmatch(_ADDRESS, without_credentials(url))
    return found and f"{found[1] or found[2]}/{found[3]}".lower()


def _text(path: Path) -> str:
    try:
        return path.read_text("utf-8", "replace")
    except OSError:
        return ""
