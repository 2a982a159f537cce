"""Compiles the C kernels. If that fails, the package is built without them and scans with numpy.

CC and CFLAGS are honoured. CORE_VAULT_BUILD=native makes a failure an error; =numpy skips the compiler.
"""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

MODULE = "_native.abi3.so"
# These come after the user's flags: the same bits on every machine depend on them.
EXACT = ["-fno-fast-math", "-ffp-contract=off"]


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
            draft = Path(self.root, "src", "core_vault", f"{os.getpid()}.so")
            shutil.copy(built, draft)
            draft.replace(draft.with_name(MODULE))
        else:
            platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
            build_data["force_include"][str(built)] = f"core_vault/{MODULE}"
            build_data.update(pure_python=False, tag=f"cp311-abi3-{platform}")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()


def compile_module(sources: Path, target: Path) -> str | None:
    """Returns what went wrong, if anything did."""
    if (
        os.name != "posix"
        or sys.implementation.name != "cpython"
        or sysconfig.get_config_var("Py_GIL_DISABLED")
    ):
        return "they need a Unix-like system and CPython's stable ABI"
    command = [
        *find_compiler(),
        *("-std=c11", "-O3", "-fPIC", "-fvisibility=hidden", "-fno-math-errno"),
        *shlex.split(os.environ.get("CFLAGS", "")),
        *EXACT,
        *("-DPy_LIMITED_API=0x030B0000", f"-I{sysconfig.get_path('include')}"),
        f"-I{sysconfig.get_config_var('INCLUDEPY')}",  # Some distributions keep the headers only here.
        *(darwin_flags() if sys.platform == "darwin" else ["-shared"]),
        *map(str, sorted(sources.glob("*.c"))),
        *("-lm", "-o", str(target)),
    ]
    try:
        result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    except OSError as error:
        return f"cannot run {command[0]}: {error.strerror}"
    if result.returncode or not target.exists():
        return f"{command[0]} ended with status {result.returncode}\n{result.stderr}"
    return None


def find_compiler() -> list[str]:
    if chosen := shlex.split(os.environ.get("CC", "")):
        return chosen
    pythons = shlex.split(sysconfig.get_config_var("CC") or "cc")
    return pythons if shutil.which(pythons[0]) else ["cc"]


def darwin_flags() -> list[str]:
    """Build for what the wheel's tag promises, such as macosx-11.0-universal2."""
    _, oldest, machine = sysconfig.get_platform().split("-")
    architectures = ("x86_64", "arm64") if machine == "universal2" else (machine,)
    flags = ["-bundle", "-undefined", "dynamic_lookup", f"-mmacosx-version-min={oldest}"]
    return flags + [flag for architecture in architectures for flag in ("-arch", architecture)]
