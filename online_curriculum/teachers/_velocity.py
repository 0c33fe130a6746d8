from online_curriculum._store._retired import _Object as Velocities  # noqa: F401  # ALIAS
