"""Compiles the C kernels. If that fails, the package is built without them and scans with numpy.

CC and CFLAGS are honoured. CORE_VAULT_BUILD=native makes a failure an error; =numpy skips the compiler.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

MODULE = "_native.pyd" if sys.platform == "win32" else "_native.abi3.so"
LIMITED_API = "-DPy_LIMITED_API=0x030B0000"


class NativeBuildHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        built = Path(self._scratch.name, MODULE)
        wanted = os.environ.get("CORE_VAULT_BUILD", "")
        if wanted not in ("", "native", "numpy"):
            raise ValueError(f"CORE_VAULT_BUILD must be native or numpy, or unset; got {wanted!r}")
        if wanted == "numpy":
            return
        if problem := compile_module(Path(self.root, "native"), built):
            if wanted == "native":
                raise RuntimeError(f"cannot build the vault's C kernels: {problem}")
            self.app.display_warning(f"Building without the C kernels; recall will use numpy: {problem}")
        elif version == "editable":
            # Renamed into place: other environments may have the old file loaded.
            draft = Path(self.root, "src", "core_vault", f"{os.getpid()}.{MODULE}")
            shutil.copy(built, draft)
            draft.replace(draft.with_name(MODULE))
        else:
            build_data["force_include"][str(built)] = f"core_vault/{MODULE}"
            build_data.update(pure_python=False, tag=f"cp311-abi3-{platform_tag()}")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()


def compile_module(sources: Path, target: Path) -> str | None:
    """Returns what went wrong, if anything did."""
    if sys.implementation.name != "cpython" or sysconfig.get_config_var("Py_GIL_DISABLED"):
        return "they need CPython's stable ABI"
    if sys.byteorder != "little" or sys.maxsize < 2**32:
        return "they need a 64-bit, little-endian processor"
    build_command = msvc_command if sys.platform == "win32" else unix_command
    command = build_command(list(map(str, sorted(sources.glob("*.c")))), target)
    try:
        result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    except OSError as error:
        return f"cannot run {command[0]}: {error.strerror}"
    if result.returncode or not target.exists():
        return f"{command[0]} ended with status {result.returncode}\n{result.stdout}{result.stderr}"
    return None


def unix_command(sources: list[str], target: Path) -> list[str]:
    pythons = shlex.split(sysconfig.get_config_var("CC") or "cc")
    return [
        *(shlex.split(os.environ.get("CC", "")) or (pythons if shutil.which(pythons[0]) else ["cc"])),
        *("-std=c11", "-O3", "-fPIC", "-fvisibility=hidden", "-fno-math-errno"),
        *shlex.split(os.environ.get("CFLAGS", "")),
        *("-fno-fast-math", "-ffp-contract=off"),  # After the user's flags: the same bits depend on them.
        *(LIMITED_API, f"-I{sysconfig.get_path('include')}"),
        f"-I{sysconfig.get_config_var('INCLUDEPY')}",  # Some distributions keep the headers only here.
        *(darwin_flags() if sys.platform == "darwin" else ["-shared"]),
        *(*sources, "-lm", "-o", str(target)),
    ]


def msvc_command(sources: list[str], target: Path) -> list[str]:
    """For a developer prompt of Visual Studio, which puts `cl` on the path."""
    return [
        *(os.environ.get("CC") or "cl", "/nologo", "/std:c11", "/O2", "/MD", "/LD"),
        *os.environ.get("CFLAGS", "").split(),
        *("/fp:precise", LIMITED_API, f"/I{sysconfig.get_path('include')}"),
        *(*sources, f"/Fo{target.parent}{os.sep}", f"/Fe{target}"),
        *("/link", f"/LIBPATH:{Path(sys.base_prefix, 'libs')}"),
    ]


def darwin_target() -> tuple[int, int, list[str]]:
    """The oldest macOS and the architectures to build for. cibuildwheel sets the two variables."""
    _, oldest, machine = sysconfig.get_platform().split("-")
    oldest = os.environ.get("MACOSX_DEPLOYMENT_TARGET") or oldest
    major, minor = map(int, f"{oldest}.0".split(".")[:2])
    architectures = sorted(set(re.findall(r"-arch\s+(\S+)", os.environ.get("ARCHFLAGS", ""))))
    architectures = architectures or (["arm64", "x86_64"] if machine == "universal2" else [machine])
    if major >= 11 or architectures == ["arm64"]:
        major, minor = max(major, 11), 0  # From macOS 11, installers know no other minor version.
    return major, minor, architectures


def darwin_flags() -> list[str]:
    major, minor, architectures = darwin_target()
    flags = ["-bundle", "-undefined", "dynamic_lookup", f"-mmacosx-version-min={major}.{minor}"]
    return flags + [flag for architecture in architectures for flag in ("-arch", architecture)]


def platform_tag() -> str:
    if sys.platform != "darwin":
        return re.sub(r"[-.]", "_", sysconfig.get_platform())
    major, minor, architectures = darwin_target()
    return f"macosx_{major}_{minor}_{'universal2' if len(architectures) > 1 else architectures[0]}"
