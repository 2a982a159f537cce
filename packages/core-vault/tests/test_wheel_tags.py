import runpy
import sys
import sysconfig
from pathlib import Path
from unittest.mock import Mock

import pytest
from packaging.tags import mac_platforms


@pytest.mark.parametrize(
    ("python", "environment", "tag"),
    [
        ("macosx-14.5-arm64", {}, "macosx_14_0_arm64"),
        ("macosx-15-x86_64", {}, "macosx_15_0_x86_64"),
        ("macosx-10.9-universal2", {}, "macosx_10_9_universal2"),
        ("macosx-10.9-universal2", {"ARCHFLAGS": "-arch arm64"}, "macosx_11_0_arm64"),
        (
            "macosx-11.0-arm64",
            {"ARCHFLAGS": "-arch x86_64", "MACOSX_DEPLOYMENT_TARGET": "10.13"},
            "macosx_10_13_x86_64",
        ),
    ],
)
def test_a_macos_wheel_has_a_tag_that_installers_accept(monkeypatch, python, environment, tag):
    interface = Mock(BuildHookInterface=object)  # The build backend is not among the tests' needs.
    monkeypatch.setitem(sys.modules, "hatchling.builders.hooks.plugin.interface", interface)
    hook = runpy.run_path(str(Path(__file__).parents[1] / "hatch_build.py"))
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(sysconfig, "get_platform", lambda: python)
    for name in ("ARCHFLAGS", "MACOSX_DEPLOYMENT_TARGET"):
        monkeypatch.setenv(name, environment.get(name, ""))
    assert hook["platform_tag"]() == tag
    assert tag in [*mac_platforms((15, 1), "arm64"), *mac_platforms((15, 1), "x86_64")]
    assert "-mmacosx-version-min={}.{}".format(*tag.split("_")[1:3]) in hook["darwin_flags"]()
