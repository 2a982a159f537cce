"""Where each client keeps its settings and logs, and what goes into them."""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import NamedTuple

from core_ledger.hooks._files import user_folder
from core_ledger.hooks._hook import EVENTS, TIMEOUTS
from core_ledger.hooks._settings import Settings
from core_ledger.hooks.setup.entries import SERVER, Entries, Hooks, JsonServers, SettingsFile, TomlServers

NAMES = ("claude-code", "codex", "cursor", "vscode")


class Client(NamedTuple):
    name: str
    servers: SettingsFile
    hooks: Hooks | None = None
    logs: tuple[Path, ...] = ()
    project: str = "."
    """What tells the MCP server its folder."""
    last_step: str = "Restart it, or open a new conversation."

    @property
    def files(self) -> list[SettingsFile]:
        return [self.hooks, self.servers] if self.hooks else [self.servers]

    def hook_entries(self, settings: Settings) -> Entries:
        words = [*_program(), "hook", *settings.arguments()]
        command = shlex.join(words)
        if sys.platform == "win32":
            command = subprocess.list2cmdline(word.replace("\\", "/") for word in words)
        kind = {} if self.name == "cursor" else {"type": "command"}
        return {
            event: kind | {"command": command, "timeout": TIMEOUTS[role]}
            for event, role in EVENTS[self.name].items()
        }

    def server_entries(self, settings: Settings) -> Entries:
        program, *words = _program()
        words += ["mcp", settings.database, "--namespace", settings.namespace, "--project", self.project]
        entry: Entries = {"command": program, "args": words}
        if self.name != "codex":
            return {SERVER: {"type": "stdio"} | entry}
        # Codex passes on few variables unasked, and these lead to the token and to the model.
        moved = [name for name in ("XDG_DATA_HOME", "XDG_CACHE_HOME", "HF_HOME") if os.environ.get(name)]
        return {SERVER: entry | ({"env_vars": moved} if moved else {})}


def find_client(name: str) -> Client:
    home = Path.home()
    if name == "claude-code":
        chosen = os.environ.get("CLAUDE_CONFIG_DIR")
        folder = Path(chosen or home / ".claude")
        servers = JsonServers(Path(chosen or home) / ".claude.json")
        return Client(
            name, servers, Hooks(folder / "settings.json"), (folder / "projects", folder / "history.jsonl")
        )
    if name == "codex":
        folder = Path(os.environ.get("CODEX_HOME") or home / ".codex")
        logs = (folder / "sessions", folder / "archived_sessions", folder / "history.jsonl")
        trust = "Start Codex and approve the hooks under /hooks: until then it skips them without a word."
        return Client(
            name, TomlServers(folder / "config.toml"), Hooks(folder / "hooks.json"), logs, last_step=trust
        )
    if name == "cursor":
        hooks = Hooks(home / ".cursor/hooks.json", is_grouped=False)
        return Client(name, JsonServers(home / ".cursor/mcp.json"), hooks, project="${workspaceFolder}")
    # VS Code starts a server in the workspace's folder, and fails on the variable in a window with none.
    return Client(
        name,
        JsonServers(user_folder("XDG_CONFIG_HOME", ".config", "APPDATA") / "Code/User/mcp.json", "servers"),
    )


def _program() -> list[str]:
    """By its full path, since a client's PATH is not the shell's. -P keeps a project's modules out."""
    script = shutil.which("core-ledger", path=sysconfig.get_path("scripts"))
    return [script] if script else [sys.executable, "-P", "-m", "core_ledger"]
