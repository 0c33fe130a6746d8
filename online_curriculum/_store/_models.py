"""The stored keys of the parts of our teachers and models.

The public classes are pickled with all their attributes, as River's are, since users subclass them.
A test pins those names.
"""

KEYS = {
    "blend": "arrays columns classes",
    "series": "arrays columns categories utc_offset",
    "velocities": "inertia carry awake coasted asleep",
}
