"""What an agent did between two messages, in a few lines: the commands that it ran, the files it changed."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from .._model import fingerprint

_LONGEST_LINE = 300
_LONGEST_READ = 20_000
_ONLY_LOOKS = re.compile(
    r"\s*(?:$|(?:ls|cd|pwd|cat|head|tail|less|wc|grep|egrep|rg|tree|echo|printf|which|file|stat|du|diff|sort|uniq"
    r"|cut|tr|nl|awk|jq|sleep|true|date|find(?!.* -(?:delete|exec))|sed(?!.* -i)|Get-\w+|Select-\w+"
    r"|git (?:--no-pager )?(?:status|diff|log|show|blame|grep|ls-files|rev-parse))(?:\s|$))"
)
_QUOTED_OR_DISCARDED = re.compile(r"""'[^']*'|"[^"]*"|\d?>(?:&\d| ?/dev/null)""")


@dataclass(slots=True)
class _Call:
    command: str = ""
    purpose: str = ""
    files: list[str] = field(default_factory=list)
    failed: bool = False


@dataclass(slots=True)
class Actions:
    """The calls of one stretch, by id. The other fields are those of the first."""

    place: str
    session: str | None
    time: Any
    folder: str | None
    line_id: str | None
    calls: dict[str, _Call] = field(default_factory=dict)

    @property
    def id(self) -> str:
        return f"did-{fingerprint(self.line_id or self.session, next(iter(self.calls))).hex()}"

    def ran(self, call: str, command: str, purpose: str) -> None:
        self.calls.setdefault(call, _Call(command[:_LONGEST_READ], purpose[:_LONGEST_READ]))

    def changed(self, call: str, files: Iterable[str]) -> None:
        below = re.compile(rf"^{re.escape(self.folder or '.')}[/\\]")
        self.calls.setdefault(call, _Call(files=[below.sub("", file) for file in files]))

    def text(self, mask: Callable[[str], str]) -> str:
        """Secrets are masked before a line is cut, since half of one would not be recognised."""
        lines: dict[str, str] = {}
        for call in self.calls.values():
            if call.command:
                command = _brief(mask(call.command))
                purpose = f" ({_brief(mask(call.purpose))})" if call.purpose else ""
                lines[command] = f"{'Tried, and it failed' if call.failed else 'Ran'}: {command}{purpose}"
        files = dict.fromkeys(file for call in self.calls.values() if not call.failed for file in call.files)
        return "\n".join(
            [*lines.values(), *([f"Changed: {_brief(mask(', '.join(files)))}"] if files else [])]
        )


def only_looks(command: str) -> bool:
    """Reading and searching are most of what an agent runs, and nothing to remember."""
    bare = _QUOTED_OR_DISCARDED.sub("", command[:_LONGEST_READ])
    return ">" not in bare and all(_ONLY_LOOKS.match(part[:1000]) for part in re.split(r"[|;&\n]", bare))


def _brief(command: str) -> str:
    """One line, without the body of a here-document."""
    head = re.sub(r"(?s)(<<-? ?['\"]?\w+[^\n]*)\n.*", r"\1 …", command.strip()).replace("\\\n", " ")
    line = " ".join(head.replace("\n", "; ").split())
    return line if len(line) <= _LONGEST_LINE else f"{line[: _LONGEST_LINE - 1]}…"
