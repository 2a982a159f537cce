"""Digests of the source code that runs."""

import importlib.util
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

from core_lanes._base.canonical import digest, file_digest
from core_lanes._model.lane import Lane, Plan

_COMPILED = {".so", ".pyd", ".dylib", ".dll"}


def source_files(root: Path, *, compiled: bool = False) -> Iterator[Path]:
    """The files of a package, or the module itself. Compiled libraries differ by machine."""
    left_out = {".pyc"} if compiled else {".pyc", *_COMPILED}
    for path in sorted(root.rglob("*")) if root.is_dir() else [root]:
        hidden = any(part.startswith(".") for part in path.relative_to(root).parts)
        if path.is_file() and path.suffix not in left_out and not hidden:
            yield path


def tree_digest(root: Path, *, compiled: bool = False) -> str:
    files = source_files(root, compiled=compiled)
    return digest({path.relative_to(root).as_posix(): _digest_if_readable(path) for path in files})


def build_digest(root: Path) -> str:
    """A digest of the code as it runs here, which a rebuilt extension changes too."""
    return tree_digest(root, compiled=True)


def packages_of(lane: Lane[Any], plan: Plan[Any]) -> list[str]:
    """The top-level packages that hold the aggregator, the lane and its registered systems."""
    modules = {__name__, type(lane).__module__}
    for system in plan.systems:
        factory = system.factory
        modules.add(factory.partition(":")[0] if isinstance(factory, str) else factory.__module__)
        if system.reproducible:  # An outside system is known by its version; it may be gigabytes.
            modules.update(system.needs)
    return sorted({module.partition(".")[0] for module in modules})


def package_digests(names: Iterable[str]) -> dict[str, str | None]:
    """None for a package that is not installed."""
    return {name: tree_digest(root) if (root := _root_of(name)) else None for name in names}


def local_sources() -> list[Path]:
    """The imported modules and packages that no installer owns: the user's own, and editable ones."""
    owned = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")]
    roots = (_root_of(name) for name in list(sys.modules) if "." not in name and name != "__main__")
    return sorted({root for root in roots if root and not any(root.is_relative_to(path) for path in owned)})


def installed_versions() -> dict[str, str]:
    described = (distribution.metadata for distribution in metadata.distributions())
    return dict(sorted((each["Name"], each["Version"]) for each in described if "Name" in each))


def _digest_if_readable(path: Path) -> str | None:
    """A user's package may hold files that are private, or that their system has just removed."""
    try:
        return file_digest(path)
    except OSError:
        return None


def _root_of(name: str) -> Path | None:
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return None
    if spec is None:
        return None
    if spec.submodule_search_locations:
        return Path(next(iter(spec.submodule_search_locations)))
    return Path(spec.origin) if spec.has_location and spec.origin else None
