"""The address of each of `Ledger`'s methods. Its arguments keep their names, in a JSON body or a query."""

from typing import NamedTuple

NAMESPACE = "/v1/namespaces/{namespace}"
EVENT = NAMESPACE + "/events/{source_id}"

LOCAL_ARGUMENTS = frozenset({"count_tokens", "pipeline", "llm", "progress"})
"""They are code, and so cannot be sent."""


class Route(NamedTuple):
    name: str
    """Of the method."""
    verb: str
    path: str
    key: str | None = None
    """The field of the answer that holds the result. With None, the result is the answer."""
    writes: bool = False
    is_long: bool = False
    """Its answer may take minutes."""


def _reads(name: str, key: str | None = None, *, verbs: str = "POST GET") -> list[Route]:
    """A POST keeps what is asked out of a proxy's log. A GET is easier to type."""
    return [Route(name, verb, f"{NAMESPACE}/{name.replace('_', '-')}", key) for verb in verbs.split()]


def _writes(name: str, key: str | None = None) -> Route:
    return Route(name, "POST", f"{NAMESPACE}/{name.replace('_', '-')}", key, writes=True)


# A client takes the first route of a name.
ROUTES = (
    *_reads("recall"),
    *_reads("search", "hits"),
    *_reads("brief"),
    Route("remember", "POST", NAMESPACE + "/events", "source_id", writes=True),
    Route("remember_many", "POST", NAMESPACE + "/events/batch", writes=True),
    Route("replace", "PUT", EVENT, "version", writes=True),
    Route("replace_many", "POST", NAMESPACE + "/events/replace", writes=True),
    _writes("retire", "retired"),
    Route("expand", "GET", EVENT),
    Route("history", "GET", EVENT + "/history", "events"),
    *_reads("conversations", "conversations"),
    *_reads("projects", "projects", verbs="GET"),
    *_reads("profile", "facts"),
    _writes("correct", "source_id"),
    Route("consolidate", "POST", NAMESPACE + "/consolidate", writes=True, is_long=True),
    _writes("add_claims", "added"),
    _writes("drop_claims", "dropped"),
    _writes("restore_claims", "restored"),
    *_reads("claims", "claims"),
    *_reads("entities", "entities"),
    *_reads("episodes", "episodes"),
    _writes("reinforce"),
    *_reads("associations", "associations", verbs="GET"),
    _writes("restore_associations", "restored"),
    _writes("forget", "forgotten"),
    *_reads("contains", "source_ids", verbs="POST"),
    *_reads("forgotten", "source_ids", verbs="POST"),
    *_reads("has_forgotten", "has_forgotten", verbs="GET"),
    _writes("clear_forgotten", "cleared"),
    *_reads("imported", "entries", verbs="POST"),
    _writes("record_import"),
    _writes("restore_hashes"),
    *_reads("stats", verbs="GET"),
    Route("namespaces", "GET", "/v1/namespaces", "namespaces"),
    # These take several namespaces, or none for all that the token reaches.
    Route("recall", "POST", "/v1/recall"),
    Route("search", "POST", "/v1/search", "hits"),
    Route("brief", "POST", "/v1/brief"),
    Route("stats", "GET", "/v1/stats"),
)

# Their answers come line by line.
EVENTS = Route("events", "POST", NAMESPACE + "/events/list")
EXPORT = Route("export", "GET", NAMESPACE + "/export", is_long=True)
EXPORT_ALL = Route("export", "GET", "/v1/export", is_long=True)

EVENT_COUNT_HEADER = "X-Event-Count"
