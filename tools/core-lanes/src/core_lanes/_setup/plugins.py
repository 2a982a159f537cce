"""Discovery: what the installed plugins register, and which of them are at fault."""

import difflib
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from importlib import metadata
from typing import Any, get_args

import click
import pluggy

from core_lanes._base.errors import PluginError, UsageError
from core_lanes._base.secrets import quotable
from core_lanes._model.lane import Lane, LaneSettings
from core_lanes._model.system import Kind, System
from core_lanes._setup import hooks

_LANE_NAME = re.compile(r"[a-z0-9][a-z0-9_-]*")


@dataclass
class Catalog:
    lanes: dict[str, Lane[Any]] = field(default_factory=dict)
    systems: dict[str, System] = field(default_factory=dict)
    commands: dict[str, click.Command] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    """One line for each plugin that failed and each name registered twice."""

    def lane(self, name: str) -> Lane[Any]:
        if name not in self.lanes:
            raise self._unknown("lane", name, self.lanes)
        return self.lanes[name]

    def system(self, name: str) -> System:
        """A registered system, or `NAME/VARIANT`."""
        if name in self.systems:
            return self.systems[name]
        base, _, variant = name.partition("/")
        if base not in self.systems:
            raise self._unknown("system", name, self.systems, " For your own, write module:factory.")
        return self.systems[base].variant(variant)

    def _unknown(self, what: str, name: str, known: Iterable[str], advice: str = "") -> Exception:
        message = unknown(what, name, known) + advice
        if self.faults:  # The name may belong to the plugin that broke.
            return PluginError("\n".join([*self.faults, message]))
        return UsageError(message)


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """The message for a name that is not among `known`."""
    names = sorted(known)
    guess = "".join(f" Did you mean {close!r}?" for close in difflib.get_close_matches(name, names, n=1))
    return f"unknown {what} {quotable(name)}.{guess} Known: {', '.join(names) or 'none'}."


def discover(plugins: Mapping[str, object] | None = None) -> Catalog:
    """Load the installed plugins, or just `plugins`. One that fails leaves the others usable."""
    catalog = Catalog()
    offers: dict[tuple[str, str], list[tuple[str, Any]]] = {}
    for label, load in _loaders(plugins):
        try:
            registered = _registrations(load(), label)
        except (Exception, SystemExit) as error:
            cause = str(error) if isinstance(error, PluginError) else f"{type(error).__name__}: {error}"
            catalog.faults.append(f"plugin {label} failed to load: {cause}. Repair or uninstall it.")
            continue
        for what, item in registered:
            offers.setdefault((what, item.name), []).append((label, item))
    shelves: dict[str, dict[str, Any]] = {
        "lane": catalog.lanes,
        "system": catalog.systems,
        "command": catalog.commands,
    }
    for (what, name), offered in sorted(offers.items()):
        if len(offered) == 1:
            shelves[what][name] = offered[0][1]
        else:  # Keeping either one would make the result depend on load order.
            owners = " and ".join(label for label, _ in offered)
            catalog.faults.append(f"duplicate {what} name {name!r}, from {owners}. Rename or uninstall one.")
    return catalog


def _loaders(plugins: Mapping[str, object] | None) -> list[tuple[str, Callable[[], object]]]:
    if plugins is not None:
        return [(repr(name), _constant(plugin)) for name, plugin in sorted(plugins.items())]
    points = sorted(metadata.entry_points(group=hooks.GROUP), key=lambda point: (point.name, point.value))
    return [(f"{point.name!r} ({point.value})", point.load) for point in points]


def _constant(plugin: object) -> Callable[[], object]:
    return lambda: plugin


def _registrations(plugin: object, label: str) -> list[tuple[str, Any]]:
    manager = pluggy.PluginManager(hooks.GROUP)
    manager.add_hookspecs(hooks)
    manager.register(plugin, name=label)
    manager.check_pending()
    if not manager.get_hookcallers(plugin):
        raise PluginError("it implements no hook; mark register_lanes or register_systems with @hookimpl")
    found: list[tuple[str, Any]] = []
    for what, check in (("lane", _check_lane), ("system", _check_system), ("command", _check_command)):
        items: list[Any] = []
        try:
            getattr(manager.hook, f"register_{what}s")(register=items.append)
            for item in items:
                check(item)
        except Exception as error:
            raise PluginError(f"in register_{what}s, {type(error).__name__}: {error}") from error
        found += [(what, item) for item in items]
    return found


def _check_lane(lane: object) -> None:
    if not isinstance(lane, Lane):
        raise TypeError(f"expected an instance of a Lane subclass, got {lane!r}")
    if not _LANE_NAME.fullmatch(lane.name) or lane.name in ("all", "check"):
        raise ValueError(f"{lane.name!r} cannot name a lane; use lower-case letters, digits, - and _")
    if not isinstance(lane.summary, str) or not issubclass(lane.settings_model, LaneSettings):
        raise TypeError(f"lane {lane.name!r} needs a summary, and a LaneSettings subclass as settings_model")


def _check_system(system: object) -> None:
    if not isinstance(system, System) or system.kind not in get_args(Kind):
        raise TypeError(f"expected a System of kind {', '.join(get_args(Kind))}, got {system!r}")


def _check_command(command: object) -> None:
    if not isinstance(command, click.Command) or command.name in (None, "list", "run", "compare", "explain"):
        raise TypeError(f"expected a click command not named list, run, compare or explain, got {command!r}")
