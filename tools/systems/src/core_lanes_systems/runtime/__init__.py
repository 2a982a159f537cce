"""The runtime, as a turn loop and as a tool-output bounder."""

from collections.abc import Callable

from core_lanes import System, hookimpl

_INSTALL = "pip install ./packages/core-vault ./packages/core-ledger ./packages/core-runtime"


@hookimpl
def register_systems(register: Callable[[System], None]) -> None:
    register(
        System(
            "runtime",
            "turn-loop",
            f"{__name__}._loop:RuntimeLoop",
            summary="core_runtime's turn loop with its default responder",
            reproducible=True,
            needs=("core_runtime",),
            install=_INSTALL,
        )
    )
    register(
        System(
            "runtime-bounder",
            "bounder",
            f"{__name__}._bounder:RuntimeBounder",
            summary="what core_runtime hands its responder for a tool result",
            reproducible=True,
            needs=("core_runtime",),
            install=_INSTALL,
        )
    )
