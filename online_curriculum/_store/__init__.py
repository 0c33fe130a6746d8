"""What is stored, and how each older format becomes the present one.

Stored data is built-in values and public objects, so that private code can change. `_gates`,
`_rules`, `_models`, `_schemas`, `_scores` and `_runs` each name the keys of their parts, and hold
their upgrades. An upgrade is a function from one format's plain data to the next one's.
`_checksums` has the older ways of checking a Parquet file or a frame, which cannot be upgraded.
"""

from online_curriculum._store import _retired  # noqa: F401  # `pickle` must find its modules.
from online_curriculum._store._checksums import (
    CHECKSUM_KIND,
    checks_every_column,
    frame_texts,
    parquet_texts,
)
from online_curriculum._store._file import Pickled, dumps, loads, read, write
from online_curriculum._store._formats import FORMAT, KEYS, CheckpointError, stored_in, upgraded
from online_curriculum._store._gates import finish_gate
from online_curriculum._store._parts import Part
from online_curriculum._store._runs import is_same_setting

__all__ = [
    "CHECKSUM_KIND",
    "FORMAT",
    "KEYS",
    "CheckpointError",
    "Part",
    "Pickled",
    "checks_every_column",
    "dumps",
    "finish_gate",
    "frame_texts",
    "is_same_setting",
    "loads",
    "parquet_texts",
    "read",
    "stored_in",
    "upgraded",
    "write",
]
