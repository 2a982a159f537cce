"""The four protocols, one module each: `vector`, `memory`, `turn_loop` and `bounder`.

Each module holds the Protocol that an adapter implements, and the driver through which a lane calls it.
"""

from core_lanes.protocols._driver import Driver

__all__ = ["Driver"]
