"""`[tool.core-lanes]` in the user's pyproject.toml."""

import tomllib
from pathlib import Path
from typing import Any, Literal

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError, field_validator

from core_lanes._errors import UsageError
from core_lanes._files import read_text
from core_lanes._settings import explain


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
        flags = {key: value for key, value in table.items() if not isinstance(value, dict)}
        lanes = {key: value for key, value in table.items() if isinstance(value, dict)}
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
