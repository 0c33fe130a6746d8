"""What every way in shares. A source brings rows to a `Runner`, and carries outcomes away.

RunSettings, RunState   what a run is asked to do, and all that it knows
Runner                  reads a row, finds its key's learners, and lets it wait for its label
Engine                  predicts an event and learns it, which is all that Spark needs
"""

# ruff: noqa: F401
from ._alerting import ALERT_COLUMNS, Alerting, AlertState, Raised, alert_cells
from ._answers import Extras, Outcome
from ._batches import Batch, Steps, by_key, step_batch
from ._by_id import new_runner
from ._chunks import batches
from ._delay import NEVER, Delay
from ._files import check_outputs, exclusive, json_line, naming, row_writer, separator_of, spelled
from ._order import Order, OutOfOrder
from ._runner import Runner
from ._saving import Checkpoints, changed_settings, resumable, trained
from ._serving import Server
from ._settings import CHECKPOINT_EVERY, RunSettings
from ._state import COUNTS, Key, RunState, Side
from ._steps import Engine, goes_by_time, row_of
