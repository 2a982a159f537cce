"""Where a system is reached, and the credentials that go with it."""

import base64
import os
import re
import shutil
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from core_lanes._base.errors import UsageError
from core_lanes._base.secrets import host_of, private_parts

TOKEN, HEADERS = "CORE_LANES_TOKEN", "CORE_LANES_HEADERS"

_SCHEMES = ("http://", "https://", "cmd:")
_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+):\s*([ -~]+)", re.ASCII)
_WORD_OF_COMMAND = re.compile(r"""'([^']*)'|"([^"]*)"|(\S+)""")


def is_address(name: str) -> bool:
    return name.lower().startswith(_SCHEMES)


@dataclass(frozen=True)
class Address:
    text: str = field(repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    shared_variables: tuple[str, ...] = ()
    """The variables that it takes credentials from, and that are not named after its label."""

    @classmethod
    def of(cls, text: str, label: str = "") -> "Address":
        """A server's headers come from the environment: from `VARIABLE_LABEL` if set, or else `VARIABLE`."""
        if (bare := cls(text)).is_command:
            return bare
        headers, shared = _basic_authentication(text), []
        for variable in (TOKEN, HEADERS):
            own = f"{variable}_{re.sub(r'[^A-Z0-9]', '_', label.upper())}"
            name = own if label and own in os.environ else variable
            if value := os.environ.get(name, "").strip():
                headers |= _headers(f"Authorization: Bearer {value}" if variable == TOKEN else value, name)
                shared += [name] if name == variable else []
        return cls(text, headers, tuple(shared))

    @property
    def is_command(self) -> bool:
        return self.text.lower().startswith("cmd:")

    @property
    def shown(self) -> str:
        if self.is_command:
            return "the command of --system"
        return f"the server at {host}" if (host := host_of(self.text)) else "the server of --system"

    @property
    def secrets(self) -> tuple[str, ...]:
        if not self.is_command:
            return self.text, *private_parts(self.text), *self.headers.values()
        # A command's files and programs are left, as its stack traces name them.
        words = ["".join(word) for word in _WORD_OF_COMMAND.findall(self.text.partition(":")[2])]
        return tuple(word for word in words[1:] if not (os.access(word, os.F_OK) or shutil.which(word)))


def _basic_authentication(address: str) -> dict[str, str]:
    try:
        url = urlsplit(address)
        host, _ = url.hostname, url.port
    except ValueError:
        raise UsageError(
            "the address of --system has no valid host and port; in a password, write / ? # as %2F %3F %23"
        ) from None
    if not host:
        raise UsageError("the address of --system names no host")
    if url.username is None:
        return {}
    account = f"{unquote(url.username)}:{unquote(url.password or '')}"
    return {"Authorization": f"Basic {base64.b64encode(account.encode(errors='replace')).decode()}"}


def _headers(text: str, variable: str) -> dict[str, str]:
    found = [_HEADER.fullmatch(line.strip()) for line in text.splitlines() if line.strip()]
    if not all(found):
        form = "the token alone" if variable.startswith(TOKEN) else "one `Name: value` on each line"
        raise UsageError(f"{variable} must hold {form}, in ASCII; set it again")
    return {each[1].title(): each[2] for each in found if each}
