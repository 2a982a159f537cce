"""The installed plugins, and the user's settings."""
