"""Alerts: when a series does something that it has not done before.

Whether an event is safe to learn is the gate's question, and whether it is news is this package's.
`_records` is the detector, `_watch` turns one key's findings into starts and ends, and `_silence`
finds the keys that have stopped sending.
"""

from online_curriculum._alerts._all_keys import AlertState
from online_curriculum._alerts._watch import Alert, Reading, Watch
from online_curriculum._alerts._wording import duration

__all__ = ["Alert", "AlertState", "Reading", "Watch", "duration"]
