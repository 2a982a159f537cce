"""From what the user asked for to one plan per lane."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from core_lanes._base.errors import UsageError
from core_lanes._model.lane import Lane, Plan
from core_lanes._model.system import Kind, System
from core_lanes._running.own_systems import describe, make_importable, probe
from core_lanes._setup.plugins import Catalog, unknown
from core_lanes._setup.settings import resolve

SystemLike = str | System | Callable[..., Any]

DEFAULT_TIMEOUTS = {"quick": 600.0, "full": 7200.0}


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

    def system(self, given: SystemLike, lanes: Iterable[Lane[Any]]) -> System:
        """Resolve a name, a System or an adapter that is meant for one of `lanes`."""
        kinds: set[Kind] = {lane.kind for lane in lanes if lane.kind}
        if isinstance(given, System):
            system = given
        elif not isinstance(given, str):
            system = describe(getattr(getattr(given, "func", given), "__name__", "system"), given, kinds)
        elif given in self._known:
            system = self._known[given]
        elif ":" in given:
            make_importable(self.root)
            system, sources = probe(given, kinds, self.timeout)
            self.own_sources.update(sources)
        else:
            system = self.catalog.system(given)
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
                f"two systems are named {system.name!r}; name each, in its reply to `describe` or "
                "with System(name, kind, factory)"
            )
        if isinstance(given, str):
            self._known[given] = system
        return system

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
        systems = tuple(
            self.system(name, [lane])
            .with_options(settings.options.get(name.partition("/")[0], {}))
            .with_options(settings.options.get(name, {}))
            for name in names
        )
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
