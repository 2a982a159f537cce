"""The C search on emulated Arm, on older x86-64, from Clang, under Wine and under the sanitisers."""

import os
import platform
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from core_vault import Vault, _checks, _frame, available_kernels, cga_inner

pytestmark = pytest.mark.slow

NATIVE = Path(__file__).parents[1] / "native"
SOURCES = [
    Path(__file__).with_name("search_driver.c"),
    *sorted(set(NATIVE.glob("*.c")) - {NATIVE / "module.c"}),
]
NEGATED = sum(1 << i for i, square in enumerate(cga_inner(np.eye(32), np.eye(32))) if square < 0)
SANITISE = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
DEBIAN = "clang gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user gcc-mingw-w64-x86-64-win32 wine wine64"
TARGETS = {
    "neon": (["aarch64-linux-gnu-gcc", "-O3", "-static"], ["qemu-aarch64"]),
    "portable": (["x86_64-linux-gnu-gcc", "-O3", "-static"], ["qemu-x86_64", "-cpu", "Nehalem"]),
    "avx2": (["x86_64-linux-gnu-gcc", "-O3", "-static"], ["qemu-x86_64", "-cpu", "Haswell"]),
    "clang": (["clang", "-O3"], []),
    "windows": (["x86_64-w64-mingw32-gcc", "-O3"], ["wine"]),
    "sanitised": (["gcc", "-O1", *SANITISE], []),
}


@pytest.fixture(scope="module", params=TARGETS)
def run_search(request, tmp_path_factory):
    compiler, emulator = TARGETS[request.param]
    for tool in (compiler[0], *emulator[:1]):
        if platform.system() != "Linux" or not shutil.which(tool):
            pytest.skip(f"needs {tool} (Debian: {DEBIAN})")
    program = tmp_path_factory.mktemp("build") / "driver.exe"
    flags = ["-std=c11", "-ffp-contract=off", "-Wall", "-Wextra", "-Werror", f"-I{NATIVE}"]
    subprocess.run([*compiler, *flags, *SOURCES, "-lm", "-o", program], check=True)

    def run(rows, queries, metric, top_k, *, on_disk=False):
        dim, vault = rows.shape[1], Vault(rows.shape[1], metric, kernel="numpy")
        vault.store_many(rows)
        frame = _frame.fit_frame(vault._table, metric == "l2")
        centred, rotated = frame.place(rows)
        space = [dim, metric == "l2", NEGATED * (metric == "cga"), bool(frame.centre), bool(frame.basis)]
        numbers = [*space, rotated.shape[1], len(rows), len(queries), top_k, on_disk]
        parts = [rows, frame.centre, frame.basis, centred, rotated, _checks.keys_for(dim), queries]
        (data := program.with_name("data")).write_bytes(b"".join(map(bytes, parts)))
        output = subprocess.check_output(
            [*emulator, program, data, *(str(int(number)) for number in numbers)],
            env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0", "WINEDEBUG": "-all"},
        )
        (kernel, scored), *lines = (line.split() for line in output.decode().splitlines())
        assert kernel == (request.param if "qemu" in "".join(emulator) else available_kernels()[0])
        pairs = [zip(line[::2], line[1::2], strict=True) for line in lines]
        return [[(int(index), float.fromhex(score).hex()) for index, score in each] for each in pairs], int(
            scored
        )

    return run


@pytest.mark.parametrize(("metric", "dim"), [("cga", 32), ("dot", 100), ("l2", 3), ("l2", 37)])
def test_hard_data_gives_the_bits_of_the_definition(run_search, hard_data, brute_force, metric, dim):
    rows, queries = hard_data(1500, dim)
    expected = [[hit[:2] for hit in brute_force(rows, query, metric, 5, promote=True)] for query in queries]
    assert run_search(rows, queries, metric, 5, on_disk=dim == 37)[0] == expected


def test_the_filter_spares_most_rows(run_search, random):
    rows = random.standard_normal((20_000, 32), dtype=np.float32)
    assert 5 <= run_search(rows[1:], rows[:1], "dot", 5)[1] < 600
