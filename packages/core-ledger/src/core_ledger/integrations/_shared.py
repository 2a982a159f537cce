"""What the integrations have in common."""

from collections.abc import Iterator
from contextlib import contextmanager

from core_ledger import Event, VersionError

FORMAT = 1
"""The version of what an integration keeps in an event's metadata. It stands under the integration's name."""


@contextmanager
def extra(name: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{error}. This needs the {name} extra; in a clone, run: "
            f'pip install ./packages/core-vault "./packages/core-ledger[{name}]"',
            name=error.name,
        ) from error


def stored_by(integration: str, event: Event) -> bool:
    version = event.metadata.get(integration)
    if isinstance(version, int) and version > FORMAT:
        raise VersionError(f"a newer release stored {event.source_id!r:.100} for {integration}; upgrade")
    return version == FORMAT


def storable(text: str) -> str:
    """Models and streams do cut emoji in two, and that must not end a run."""
    return text.encode(errors="replace").decode()
