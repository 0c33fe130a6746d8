"""Takes rows through learners, for a replay, a consumer and Spark alike, which add only their I/O.

RunSettings, RunState   what a run is asked to do, and all that it knows
Runner                  finds a row's learners, and lets it wait for its label
Timeouts, Joiner        the runner's parts that move the clock, and that join labels by id
Engine                  predicts an event and learns it, which is all that Spark needs
Batch, step_batch       many rows as columns, of which a compiled loop learns the ordinary ones
Outcome, Results        what became of one row, and of a batch

A *run* here is one replay or consumer. A *side* is its set of learners, one for each key; a
comparison has a second side, with no gate. A row's *tag* is its file, line, column names and cells.
"""

# ruff: noqa: F401
from ._alerting import ALERT_COLUMNS, Alerting, AlertState, Raised, alert_cells
from ._answers import Extras, Outcome, ordinary_outcome
from ._batches import Batch, by_key
from ._blocks import obstacle, step_batch
from ._chunks import batches
from ._delay import NEVER, Delay
from ._files import check_outputs, exclusive, json_line, naming, row_writer, separator_of, spelled
from ._order import Order, OutOfOrder
from ._results import Results, Step
from ._runner import Runner
from ._saving import Checkpoints, changed_settings, resumable, trained
from ._serving import Server
from ._settings import CHECKPOINT_EVERY, RunSettings
from ._state import COUNTS, Key, RunState, Side
from ._steps import Engine, add_times, goes_by_time, row_of
from ._timeouts import Timeouts
