"""What a generation holds. It has no text, and its size does not grow with the number of turns."""

from dataclasses import asdict, dataclass, field

import numpy as np

from core_runtime import _field
from core_runtime._bounder import ToolTotals
from core_runtime._checkpoints import Document


@dataclass
class State:
    namespace: str
    anchor: _field.Versor
    field_now: _field.Versor
    drift: list[float]
    totals: dict[str, ToolTotals] = field(default_factory=dict)
    erasing: list[str] = field(default_factory=list)
    """Ledger events that a committed `forget` has still to remove."""

    @classmethod
    def at_birth(cls, namespace: str) -> "State":
        anchor = _field.anchor_for(namespace)
        return cls(namespace, anchor, anchor, list(_field.AT_REST))

    @classmethod
    def from_document(cls, document: Document) -> "State":
        return cls(
            document["namespace"],
            np.array(document["anchor"]),
            np.array(document["field"]),
            document["drift"],
            {tool: ToolTotals(**totals) for tool, totals in document["totals"].items()},
            document["erasing"],
        )

    def to_document(self) -> Document:
        return {
            "namespace": self.namespace,
            "anchor": self.anchor.tolist(),
            "field": self.field_now.tolist(),
            "drift": self.drift,
            "totals": {tool: asdict(totals) for tool, totals in self.totals.items()},
            "erasing": self.erasing,
        }
