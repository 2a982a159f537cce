"""Turn loops and tool-output bounders."""
