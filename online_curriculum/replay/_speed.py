"""The choice between the block path, several processes and plain Python. All give one result."""

from __future__ import annotations

import collections
import logging
import os
import time
from collections.abc import Mapping

from online_curriculum import _fast
from online_curriculum._engine import Delay, Key, obstacle
from online_curriculum.learners import Learner, core_of
from online_curriculum.pacing import Pacing
from online_curriculum.replay._settings import ReplaySettings
from online_curriculum.replay._state import ReplayState, warn

# A batch grows with the keys, so that each has about so many rows in it, up to so many cells.
_ROWS_PER_KEY = 128
_MOST_CELLS = 1_000_000
# In seconds: a row that is worth sending to a worker, and a rest that is worth starting one for.
_SLOW_ROW, _LONG_REST = 1.5e-3, 20.0


class Speed:
    """A replay starts in Python, and changes to the compiled loop once the rest looks long."""

    def __init__(self, settings: ReplaySettings, state: ReplayState) -> None:
        self._settings, self._state, self._first_row = settings, state, state.rows
        self.is_compiled = self.is_spread = self._may_spread = self._has_looked = False
        # How many rows to play at a time, or 0 while they are taken in order.
        self.batch_rows = 0
        self._obstacle: str | None = None
        # The rows and the processor's time at the latest review, and the last two times per row.
        self._reviewed = state.rows, time.process_time()
        self._paces = collections.deque([0.0], maxlen=2)
        self._seen: collections.Counter[Key] = collections.Counter()

    @property
    def reason(self) -> str | None:
        """Why the block path has not run, if it has not."""
        if self.is_compiled:
            return None
        return self._obstacle or "the log is too short to pay for starting the fast one"

    def review(self, share: float | None) -> None:
        """Change to compiled code or workers if that pays, now that `share` of the pass is read."""
        settings, state = self._settings, self._state
        learners = state.learners
        if learners and not self._has_looked:
            self._look_at(next(iter(learners.values())))
        # A pipe is taken to go on for as long as it has lasted.
        left: float = state.rows - self._first_row
        if share:
            each_pass = (state.rows - state.rows_before_pass) / share
            left = each_pass * (settings.passes - state.passes_done - share)
        if self._has_looked and not (self._obstacle or self.batch_rows):
            self.is_compiled = settings.engine == "fast" or left >= _fast.WORTH_ROWS
        if self._may_spread and not (self.is_compiled or self.is_spread):
            pace = self._seconds_per_row()
            self.is_spread = len(learners) > 1 and pace >= _SLOW_ROW and pace * left >= _LONG_REST
        if self.is_compiled or self.is_spread:
            wanted = max(_fast.BLOCK_ROWS, _ROWS_PER_KEY * len(learners))
            self.batch_rows = min(wanted, _MOST_CELLS // len(state.schema.columns))

    def finish(self) -> None:
        if self._may_spread and not self.is_spread:
            # It goes by this run's timing, so it is no warning, which a program may make an error.
            logging.getLogger("online_curriculum").warning(
                "--jobs was not used, as one process is faster here. "
                "It pays on a long log with mixed keys and a slow model, such as a forest."
            )

    def _seconds_per_row(self) -> float:
        """The time that other processes could take over, which is that of all but the busiest key.

        It is the lower of the last two, since one may include compiling or a copy of the model.
        """
        (rows, seconds), self._reviewed = self._reviewed, (self._state.rows, time.process_time())
        pace = (self._reviewed[1] - seconds) / max(1, self._reviewed[0] - rows)
        if pace >= _SLOW_ROW:  # Otherwise it is not worth counting, as there may be many keys.
            seen = {key: core_of(one).gate.ledger.seen for key, one in self._state.learners.items()}
            before, self._seen = self._seen, collections.Counter(seen)
            new = self._seen - before
            pace *= 1 - max(new.values()) / new.total() if new and _cores() > 1 else 0
        self._paces.append(pace)
        return min(self._paces)

    def _look_at(self, learner: Learner) -> None:
        """Find out from the settings and the first learner which faster paths are possible."""
        settings, self._has_looked = self._settings, True
        # These need every learner as it is after each row, or the rows of all keys in their order.
        in_order = {
            "--delay": Delay.parse(settings.delay).lag,
            "--id": settings.options.id,
            "--label-timeout": settings.timeout,
            "--skip": settings.skip,
            "--silence": settings.silence,
            "--passes": settings.passes > 1 and isinstance(learner.pacing, Pacing),
        }
        flag = _first({"--report": settings.report, "a frame's report": settings.has_report})
        flag = flag or _first(in_order)
        self._may_spread = settings.jobs > 1 and not flag
        if settings.jobs > 1 and flag:
            warn(f"{flag} needs one process here, so --jobs has no effect")
        if settings.engine == "python":
            self._obstacle = "--engine asks for it"
        elif flag := _first(in_order):
            self._obstacle = f"{flag} takes one row at a time"
        else:
            self._obstacle = obstacle(learner, settings.extras)
        if self._obstacle and settings.engine == "fast":
            raise ValueError(f"--engine fast cannot run, as {self._obstacle}; leave --engine out")


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _first(flags: Mapping[str, object]) -> str | None:
    """The first of these flags that was given, if any."""
    return next(filter(flags.get, flags), None)
