"""The stored keys of a schema, and of a position in a log."""

KEYS: dict[str, list[str]] = {}
