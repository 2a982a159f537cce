"""The optional reader and judge. Nothing that a model says enters a gate or a digest."""
