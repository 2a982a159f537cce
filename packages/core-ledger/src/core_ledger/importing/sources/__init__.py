"""Bytes to records: folders, archives, encodings and JSON."""
