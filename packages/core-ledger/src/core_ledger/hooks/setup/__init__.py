"""Putting the hooks and the MCP server into a client's settings, taking them out, and checking on them."""
