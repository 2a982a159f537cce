"""Which data sets a system's weights were fitted on."""

import json
from functools import cache
from importlib.resources import files
from pathlib import Path


@cache
def fitted_on(package: str) -> list[str] | None:
    """As the package's `weights.json` records them; None if it does not."""
    recorded = (json.loads(path.read_bytes()) for path in Path(str(files(package))).rglob("weights.json"))
    return next((list(each["fitted_on"]) for each in recorded if "fitted_on" in each), None)
