"""Systems given as `module:factory` or as a callable, whose protocol is told from their methods."""

import inspect
import re
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from core_lanes._base.errors import LanesError, UsageError
from core_lanes._base.secrets import Secrets, in_environment
from core_lanes._execution.source import local_sources
from core_lanes._execution.worker import Worker, WorkerLostError
from core_lanes._model.system import Kind, System
from core_lanes._remote.address import Address
from core_lanes._remote.system import remote_system
from core_lanes.protocols._driver import Driver
from core_lanes.protocols.bounder import BounderDriver
from core_lanes.protocols.memory import MemoryDriver
from core_lanes.protocols.turn_loop import TurnLoopDriver
from core_lanes.protocols.vector import VectorDriver, chosen_metric

_FACTORY = re.compile(r"[\w.-]+:(?!\d)[\w.]*")
_METHODS: dict[Kind, tuple[str, ...]] = {
    "memory": MemoryDriver.required,
    "vector-store": VectorDriver.required,
    "turn-loop": TurnLoopDriver.required,
    "bounder": BounderDriver.required,
}


def make_importable(root: Path) -> None:
    """Let `module:factory` name a module of the user's repo, with no packaging.

    The repo comes before what is installed but after the standard library, which a `src/queue.py`
    would otherwise hide from every worker.
    """
    stdlib = Path(sysconfig.get_path("stdlib"))
    standard = [
        place for place, entry in enumerate(sys.path, 1) if Path(entry) in (stdlib, stdlib / "lib-dynload")
    ]
    for folder in (root / "src", root, Path.cwd()):
        if folder.is_dir() and str(folder) not in sys.path:
            sys.path.insert(max(standard, default=0), str(folder))


def probe(given: str | Address, wanted: Collection[Kind], timeout: float) -> tuple[System, list[Path]]:
    """Inspect `module:factory` or an address in a worker, since it may hang or crash.

    Returns the system and the local sources that importing it loaded.
    """
    if isinstance(given, Address):
        subject, secrets = given.shown, Secrets(given.secrets, in_environment())
    elif _FACTORY.fullmatch(given):
        subject, secrets = f"system {given!r}", Secrets(in_environment())
    else:
        raise UsageError(
            "a system must be NAME, module:factory, http://..., https://... or cmd:COMMAND, with or without "
            "LABEL= before it. One is none of these; it is not shown, as it may hold a secret."
        )
    with Worker() as worker:
        try:
            answer = worker.call(_probe_here, given, list(wanted), timeout=timeout, secrets=secrets)
        except WorkerLostError as lost:
            answer = f"{subject} {lost} while it was being loaded\n{lost.stack}".strip()
    if isinstance(answer, str):
        raise UsageError(secrets.from_error(answer))
    return answer


def describe(name: str, factory: str | Callable[..., Any], wanted: Collection[Kind]) -> System:
    """A System for `factory`, of the first kind in `wanted` whose methods it has."""
    system = System(name, "memory", factory)
    try:
        loaded = system.load()
    except (Exception, SystemExit) as error:
        raise UsageError(
            f"cannot import system {name!r}: {type(error).__name__}: {error}. "
            "Write module:factory, with the module in the current folder, in src/ or installed."
        ) from None
    if not callable(loaded):
        raise UsageError(
            f"system {name!r} is a {type(loaded).__name__}; name a class or a function that builds one, "
            "since each case needs a new one"
        )
    kinds = _kinds_of(lambda method: hasattr(loaded, method)) if inspect.isclass(loaded) else []
    if not kinds and len(wanted) == 1:  # The lane's driver will say what, if anything, is wrong with it.
        kinds = list(wanted)
    kinds = kinds or _kinds_of_instance(system)
    if not kinds:
        needs = "; ".join(f"a {kind} has {' and '.join(methods)}" for kind, methods in _METHODS.items())
        raise UsageError(f"system {name!r} speaks no protocol: {needs}")
    kind = next((kind for kind in kinds if kind in wanted), kinds[0])
    public = system.declared("public_options") or ()
    return replace(
        system,
        kind=kind,
        reproducible=system.declared("reproducible") is True,
        public_options=(public,) if isinstance(public, str) else tuple(public),
    )


def _probe_here(given: str | Address, wanted: list[Kind]) -> tuple[System, list[Path]] | str:
    try:
        if isinstance(given, Address):
            return remote_system(given), []
        return describe(given, given, wanted), local_sources()
    except UsageError as error:
        return str(error)


def _kinds_of(has: Callable[[str], bool]) -> list[Kind]:
    return [kind for kind, methods in _METHODS.items() if all(map(has, methods))]


def _kinds_of_instance(system: System) -> list[Kind]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        try:
            with Driver(system, folder=Path(folder), dim=32, metric=chosen_metric(system)) as driver:
                return _kinds_of(driver.can)
        except LanesError as error:
            raise UsageError(
                f"cannot tell which protocol this system speaks. {error}. "
                "Repair it, or name one lane to run it on."
            ) from None
