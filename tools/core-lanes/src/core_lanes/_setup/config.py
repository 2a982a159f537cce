"""`[tool.core-lanes]` in the user's pyproject.toml."""

import tomllib
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError, field_validator

from core_lanes._base.errors import UsageError
from core_lanes._base.files import read_text
from core_lanes._setup.settings import explain


class CheckSettings(BaseModel):
    """`[tool.core-lanes.check]`. Its patterns are a shell's, and match `LANE.NAME`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    tolerances: dict[str, Annotated[float, Field(ge=0, strict=True)]] = Field(default_factory=dict)
    """In place of the recorded ones. The last pattern that matches counts."""
    known_failures: tuple[str, ...] = ()
    """Gates and figures that are reported, and fail nothing."""

    @field_validator("tolerances", mode="before")
    @classmethod
    def _undotted(cls, table: object) -> object:
        """TOML reads a key with dots and no quotes as tables within tables."""
        return dict(_flat(table)) if isinstance(table, dict) else table

    def tolerance(self, lane: str, name: str, recorded: float) -> float:
        given = [each for pattern, each in self.tolerances.items() if fnmatchcase(f"{lane}.{name}", pattern)]
        return given[-1] if given else recorded

    def knows(self, lane: str, name: str) -> bool:
        return any(fnmatchcase(f"{lane}.{name}", pattern) for pattern in self.known_failures)

    def idle(self, names: Collection[str], other_lanes: Collection[str]) -> list[str]:
        """The patterns that match none of `names`, and are not meant for a lane that did not run."""
        return [
            pattern
            for pattern in (*self.tolerances, *self.known_failures)
            if not any(fnmatchcase(name, pattern) for name in names)
            and not any(fnmatchcase(lane, pattern.partition(".")[0]) for lane in other_lanes)
        ]


def _flat(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        yield from _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


class Config(BaseModel):
    """Defaults for the flags of `run`. A sub-table named after a lane holds that lane's settings."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    profile: Literal["quick", "full"] = "quick"
    seed: int = 0
    out: Path = Path("core-lanes-out")
    data: tuple[Path, ...] = ()
    systems: tuple[str, ...] = Field(default=(), validation_alias=AliasChoices("systems", "system"))
    jobs: int = Field(default=1, ge=1)
    scheduler: str | None = None
    timeout: float | None = Field(default=None, gt=0)
    check: CheckSettings = CheckSettings()
    lanes: dict[str, dict[str, Any]] = Field(default_factory=dict)
    root: Path = Path()
    """The folder of the pyproject.toml."""

    @field_validator("data", "systems", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value


def load_config(start: Path) -> Config:
    """The settings in the nearest pyproject.toml at or above `start`; its paths are relative to it."""
    path = next((p for folder in (start, *start.parents) if (p := folder / "pyproject.toml").is_file()), None)
    if path is None:
        return Config(root=start)
    try:
        table = tomllib.loads(read_text(path, "settings file")).get("tool", {}).get("core-lanes", {})
        flags = {key: value for key, value in table.items() if key == "check" or not isinstance(value, dict)}
        lanes = {key: value for key, value in table.items() if key not in flags}
        config = Config.model_validate(
            {**flags, "lanes": lanes.pop("lanes", {}) | lanes, "root": path.parent}
        )
    except ValidationError as error:
        raise UsageError(f"{path}: {explain(error, 'tool.core-lanes')}") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None
    except (AttributeError, TypeError):
        raise UsageError(f"{path}: tool.core-lanes and its lanes must be tables") from None
    paths: dict[str, object] = {"data": tuple(path.parent / data.expanduser() for data in config.data)}
    if "out" in flags:
        paths["out"] = path.parent / config.out.expanduser()
    return config.model_copy(update=paths)
