"""From what the user asked for to one plan per lane."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from core_lanes._base.errors import UsageError
from core_lanes._model.lane import Lane, LaneSettings, Plan
from core_lanes._model.system import Kind, System
from core_lanes._remote.address import Address, is_address
from core_lanes._running.own_systems import describe, make_importable, probe
from core_lanes._setup.plugins import Catalog, unknown
from core_lanes._setup.settings import resolve

SystemLike = str | System | Callable[..., Any]

DEFAULT_TIMEOUTS = {"quick": 600.0, "full": 7200.0}

_LABELLED = re.compile(r"(\w[\w.-]{0,63})=(.+)", re.DOTALL)


@dataclass
class Planner:
    catalog: Catalog
    profile: str = "quick"
    seed: int = 0
    data: Sequence[Path] = ()
    timeout: float = DEFAULT_TIMEOUTS["quick"]
    root: Path = field(default_factory=Path.cwd)
    """The user's repo, where `module:factory` is looked for."""
    own_sources: set[Path] = field(default_factory=set)
    """The local files and packages that `module:factory` systems loaded."""
    _known: dict[str, System] = field(default_factory=dict)
    _credited: dict[str, str] = field(default_factory=dict)
    """The server to which each variable of credentials goes."""

    def system(self, given: SystemLike, lanes: Iterable[Lane[Any]]) -> System:
        """Resolve a name, a System or an adapter that is meant for one of `lanes`."""
        kinds: set[Kind] = {lane.kind for lane in lanes if lane.kind}
        if isinstance(given, System):
            system = given
        elif not isinstance(given, str):
            system = describe(getattr(getattr(given, "func", given), "__name__", "system"), given, kinds)
        elif given in self._known:
            system = self._known[given]
        elif labelled := _LABELLED.fullmatch(given):
            label = labelled[1]
            if label in self.catalog.systems:
                raise UsageError(f"the label {label!r} is the name of a registered system; choose another")
            system = replace(self._named(labelled[2], kinds, label), name=label)
        else:
            system = self._named(given, kinds)
        if system.kind not in kinds:
            raise UsageError(
                f"system {system.name!r} is a {system.kind}, which no chosen lane measures. "
                "`core-lanes list` shows what each lane takes."
            )
        if missing := system.missing():
            remedy = system.install or f"pip install {' '.join(missing)}"
            raise UsageError(f"system {system.name!r} needs {', '.join(missing)}. Install it: {remedy}")
        if self._known.setdefault(system.name, system) != system:
            raise UsageError(
                f"two systems are named {system.name!r}; give each a label of its own, as in "
                "--system LABEL=SYSTEM, or name it with System(name, kind, factory)"
            )
        if isinstance(given, str):
            self._known[given] = system
        return system

    def _named(self, name: str, kinds: Collection[Kind], label: str = "") -> System:
        if ":" not in name:
            return self.catalog.system(name)
        make_importable(self.root)
        system, sources = probe(self._address(name, label) if is_address(name) else name, kinds, self.timeout)
        self.own_sources.update(sources)
        return system

    def _address(self, text: str, label: str) -> Address:
        address = Address.of(text, label)
        for variable in address.shared_variables:
            if self._credited.setdefault(variable, address.shown) != address.shown:
                raise UsageError(
                    f"{variable} would be sent to two servers. Give each a label, as in "
                    f"--system a=http://..., and set {variable}_A for that one instead."
                )
        return address

    def plan(
        self, lane: Lane[Any], layers: Sequence[Mapping[str, Any]], extra: Sequence[System] = ()
    ) -> Plan[Any]:
        """`extra` systems of the lane's kind run beside those that its settings name."""
        named = [self.system(each, [lane]).name for each in resolve(lane, self.profile, *layers).systems]
        names = list(dict.fromkeys([*named, *(system.name for system in extra if system.kind == lane.kind)]))
        if lane.kind and not names:
            raise UsageError(f"lane {lane.name!r} has no system to measure; give one with --system")
        settings = resolve(lane, self.profile, *layers, {"systems": names})
        for name in settings.options:
            if name not in names and name not in (each.partition("/")[0] for each in names):
                raise UsageError(f"{lane.name}.options: {unknown('system', name, names)}")
        for option in settings.public_options:
            if (name := option.rpartition(".")[0]) not in {*names, *settings.options}:
                raise UsageError(
                    f"{lane.name}.public_options takes SYSTEM.KEY: {unknown('system', name, names)}"
                )
        systems = tuple(_configured(self.system(name, [lane]), settings) for name in names)
        settings = settings.model_copy(update={"public_options": _public_options(systems, settings)})
        data = tuple(self._data_file(path) for path in self.data) if lane.takes_data else ()
        return Plan(settings, systems, self.seed, self.profile, data)

    @staticmethod
    def _data_file(path: Path) -> Path:
        if path.is_dir():
            raise UsageError(f"data path {path} is a folder; give each file with its own --data")
        try:
            path.open("rb").close()
        except OSError as error:
            raise UsageError(f"cannot read data file {path}: {error.strerror}") from None
        return path


def _tables_of(system: System) -> tuple[str, str]:
    """The names under which its options may stand: a variant takes those of its system too."""
    return system.name.partition("/")[0], system.name


def _configured(system: System, settings: LaneSettings) -> System:
    for name in _tables_of(system):
        system = system.with_options(settings.options.get(name, {}))
    declared = (option.rpartition(".") for option in settings.public_options)
    public = (key for name, _, key in declared if name in _tables_of(system))
    return replace(system, public_options=(*system.public_options, *public))


def _public_options(systems: Iterable[System], settings: LaneSettings) -> tuple[str, ...]:
    """As SYSTEM.KEY: those that the user declared public, and those that a system did."""
    return tuple(
        f"{name}.{key}"
        for system in systems
        for name in _tables_of(system)
        for key in settings.options.get(name, {})
        if system.is_public(key)
    )
