"""What a lane measures: a named way to build an object that speaks one of the four protocols."""

import importlib.util
import inspect
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from core_lanes._base.errors import UsageError
from core_lanes._base.secrets import quotable

Kind = Literal["vector-store", "memory", "turn-loop", "bounder"]


class KeepsSecrets:
    """A factory that holds secrets of its own."""

    secrets: tuple[str, ...]


@dataclass(frozen=True)
class System:
    """A system, as given to the `register_systems` hook.

    >>> System("my-store", "vector-store", "my_package.adapter:MyStore", needs=("faiss",)).name
    'my-store'
    """

    name: str
    kind: Kind
    factory: str | Callable[..., Any]
    """A callable, or `module:name` so that nothing is imported until the system is chosen."""
    summary: str = ""
    reproducible: bool = False
    """True if its results are the same bits on every machine. Only then do they enter digests."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """JSON values, passed to the factory as keywords."""
    variants: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Named sets of options, such as ablations. Each is a system called `NAME/VARIANT`."""
    needs: tuple[str, ...] = ()
    """Top-level modules that must be installed."""
    install: str = ""
    """The command that installs them."""
    public_options: tuple[str, ...] = ()
    """The options that are no secret, such as a model's name, or "*" for all. They are recorded."""

    def is_public(self, option: str) -> bool:
        return option in self.public_options or "*" in self.public_options

    def private_values(self) -> list[object]:
        """What no output may show: its other options, and the `secrets` of a server or command."""
        options = [value for key, value in self.options.items() if not self.is_public(key)]
        return [*options, *(self.factory.secrets if isinstance(self.factory, KeepsSecrets) else ())]

    def missing(self) -> list[str]:
        """The modules in `needs` that are not installed."""
        return [module for module in self.needs if importlib.util.find_spec(module) is None]

    def variant(self, name: str) -> "System":
        if name not in self.variants:
            known = ", ".join(self.variants) or "none"
            raise UsageError(f"system {self.name!r} has no variant {quotable(name)}; its variants: {known}")
        return replace(self.with_options(self.variants[name]), name=f"{self.name}/{name}", variants={})

    def with_options(self, options: Mapping[str, Any]) -> "System":
        return replace(self, options={**self.options, **options})

    def load(self) -> Callable[..., Any]:
        """The factory itself, imported if need be."""
        factory: Callable[..., Any] = (
            pkgutil.resolve_name(self.factory) if isinstance(self.factory, str) else self.factory
        )
        return factory

    def declared(self, name: str) -> Any:
        """An attribute of the factory, or of the one that a `functools.partial` wraps."""
        factory = self.load()
        return getattr(factory, name, getattr(getattr(factory, "func", None), name, None))

    def build(self, **offered: object) -> Any:
        """Call the factory with its options, and with those of `offered` that it names."""
        factory = self.load()
        strays = sorted(self.options.keys() - accepted(factory, self.options).keys())
        if strays and (named := _parameters(factory)) is not None:
            takes = ", ".join(named) or "none"
            raise UsageError(f"system {self.name!r} has no option {strays[0]!r}; its factory takes {takes}")
        return factory(**{**accepted(factory, offered), **self.options})


def accepted(function: Callable[..., Any], offered: Mapping[str, object]) -> dict[str, object]:
    """The part of `offered` that `function` takes as keywords."""
    parameters = _parameters(function)
    if parameters is None:
        return {}
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return dict(offered)
    return {name: value for name, value in offered.items() if name in parameters}


def _parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter] | None:
    try:
        return inspect.signature(function).parameters
    except ValueError:  # Some built-in callables have no signature.
        return None
