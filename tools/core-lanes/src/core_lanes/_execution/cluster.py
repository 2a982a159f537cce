"""Runs cases on Dask distributed. Code and data travel with each case; no file system is shared."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import cloudpickle

from core_lanes._base.errors import UsageError
from core_lanes._base.secrets import Secrets, host_of, private_parts
from core_lanes._execution.pools import run_packed
from core_lanes._execution.source import build_digest, package_digests, source_files
from core_lanes._execution.task import Outcome, Task
from core_lanes._execution.worker import Worker, WorkerLostError

_CONNECT_SECONDS = 30
_MAX_SHIPPED_BYTES = 64 * 2**20


class ClusterPool:
    def __init__(
        self, address: str, timeout: float, packages: Mapping[str, str | None], shipped: Iterable[Path]
    ) -> None:
        """`packages` must be installed on each worker with these digests; `shipped` sources are sent."""
        try:
            import distributed
        except ImportError:
            raise UsageError(
                "--scheduler needs Dask. Install the extra `dask`: pip install './tools/core-lanes[dask]'"
            ) from None
        roots = list(shipped)
        self._timeout = timeout
        self._files = _bundle(roots)
        self._sources = {str(root): build_digest(root) for root in roots}
        self._packages = {name: sha for name, sha in packages.items() if name not in {r.stem for r in roots}}
        dask: Any = distributed
        try:
            self._client = dask.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
            self._client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except (OSError, ValueError) as error:
            cause = Secrets(private_parts(address)).from_error(str(error))
            raise UsageError(
                f"no Dask scheduler with a worker at {host_of(address) or 'that address'}: {cause}. "
                "Start one with `dask scheduler` and `dask worker ADDRESS`."
            ) from None
        self.slots: int = sum(self._client.nthreads().values())

    def run(self, task: Task) -> Outcome:
        # Dask gives the case to another worker if its own is lost.
        future = self._client.submit(
            _run_remotely,
            cloudpickle.dumps(task),
            self._files,
            self._packages,
            self._timeout,
            task.secrets,
            pure=False,
        )
        answer: Outcome | tuple[str, str] = future.result()
        return task.lost(*answer) if isinstance(answer, tuple) else replace(answer, sources=self._sources)

    def close(self) -> None:
        self._client.close()


def _bundle(roots: Iterable[Path]) -> list[tuple[str, bytes]]:
    paths = {path.relative_to(root.parent).as_posix(): path for root in roots for path in source_files(root)}
    if sum(path.stat().st_size for path in paths.values()) > _MAX_SHIPPED_BYTES:
        raise UsageError(
            f"your adapter's packages are over the {_MAX_SHIPPED_BYTES >> 20} MiB that is sent to workers. "
            "Install them here and on the workers instead."
        )
    return [(name, path.read_bytes()) for name, path in paths.items()]


def _run_remotely(
    packed: bytes,
    files: list[tuple[str, bytes]],
    packages: Mapping[str, str | None],
    timeout: float,
    secrets: Secrets,
) -> Outcome | tuple[str, str]:
    """The outcome, or how the case's process was lost, with its stack."""
    if differing := [name for name, sha in package_digests(packages).items() if sha != packages[name]]:
        return Outcome(
            "bad_input",
            f"a Dask worker lacks {', '.join(differing)} or has other code for it. "
            "Install the same versions on every worker.",
        )
    with Worker() as worker:
        for name, content in files:
            path = worker.imports / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        try:
            return worker.call(run_packed, packed, worker.scratch, timeout=timeout, secrets=secrets)
        except WorkerLostError as lost:
            return str(lost), lost.stack
