"""`list`: the installed lanes, their settings, and the registered systems."""

from typing import Any

from core_lanes._model.lane import PROFILES, Lane
from core_lanes._setup.plugins import Catalog
from core_lanes._setup.settings import resolve
from core_lanes.views import Table


def listing(catalog: Catalog) -> dict[str, Any]:
    lanes, errors = [], list(catalog.faults)
    for lane in catalog.lanes.values():
        try:
            lanes.append(_describe(lane))
        except Exception as error:
            errors.append(f"lane {lane.name!r} has profiles that do not fit its settings: {error}")
    systems = [
        {
            "name": system.name,
            "kind": system.kind,
            "summary": system.summary,
            "variants": list(system.variants),
            "missing": system.missing(),
            "install": system.install,
        }
        for system in catalog.systems.values()
    ]
    return {"lanes": lanes, "systems": systems, "errors": errors}


def tables(listed: dict[str, Any]) -> list[Table]:
    lanes = [[each["name"], each["version"], each["kind"], each["summary"]] for each in listed["lanes"]]
    systems = [
        [each["name"], each["kind"], not each["missing"], each["summary"]]
        for each in sorted(listed["systems"], key=lambda each: each["kind"])
    ]
    return [
        Table("Lanes", ["lane", "version", "takes a", "what it measures"], lanes, "Settings: list --json"),
        Table("Systems", ["system", "kind", "installed", "what it is"], systems),
    ]


def _describe(lane: Lane[Any]) -> dict[str, Any]:
    values = {profile: resolve(lane, profile).model_dump(mode="json") for profile in PROFILES}
    return {
        "name": lane.name,
        "version": lane.version,
        "method": lane.method,
        "kind": lane.kind,
        "summary": lane.summary,
        "takes_data": lane.takes_data,
        "settings": {
            key: {
                "description": spec.description,
                **{profile: values[profile].get(key) for profile in PROFILES},
            }
            for key, spec in lane.settings_model.model_fields.items()
        },
    }
