"""The stored keys of the parts of our teachers and models."""

KEYS: dict[str, list[str]] = {
    "calendar": ["latest", "origin", "interval", "first", "usual", "was_usual"],
    "velocities": ["inertia", "carry", "awake", "coasted", "asleep"],
}
