"""The choice between the block path and plain Python, which give the same results."""

from __future__ import annotations

from online_curriculum import _fast
from online_curriculum._engine import Delay, Way
from online_curriculum.learners import Learner, core_of
from online_curriculum.pacing import Pacing
from online_curriculum.replay._settings import ReplaySettings
from online_curriculum.replay._state import ReplayState, warn

# A batch grows with the keys, so that each has about so many rows in it, up to so many cells.
_ROWS_PER_KEY = 128
_MOST_CELLS = 1_000_000
# Plain lines are a batch of their own, of a few thousand, which more keys would spread too thinly.
_MOST_KEYS_IN_LINES = 100


class Speed:
    """A replay starts row by row, and changes to batches once the rest looks long enough."""

    def __init__(self, settings: ReplaySettings, state: ReplayState) -> None:
        self._settings, self._state, self._first_row = settings, state, state.rows
        self.way: Way = "singly"
        self._fits = self.is_spread = self._has_looked = False
        # How many rows to play at a time, or 0 to play each as it comes.
        self.batch_rows = 0
        self._obstacle: str | None = None

    @property
    def reason(self) -> str | None:
        """Why the block path has not run, if it has not."""
        if self.way == "compiled":
            return None
        return self._obstacle or "the log is too short to pay for starting the fast one"

    @property
    def takes_plain_lines(self) -> bool:
        return self.way != "singly" and len(self._state.learners) <= _MOST_KEYS_IN_LINES

    def review(self, share: float | None) -> None:
        """Given the share of this pass that has been read, if that is known."""
        settings, state = self._settings, self._state
        learners = state.learners
        if learners and not self._has_looked:
            self._look_at(next(iter(learners.values())))
        if self._fits and self.way == "singly":
            # A pipe is taken to go on for as long as it has lasted.
            left: float = state.rows - self._first_row
            if share:
                each_pass = (state.rows - state.rows_before_pass) / share
                left = each_pass * (settings.passes - state.passes_done - share)
            if settings.engine == "fast" or left >= _fast.WORTH_ROWS:
                self.way = "plainly" if self._obstacle else "compiled"
        if self.way != "singly" or self.is_spread:
            wanted = max(_fast.BLOCK_ROWS, _ROWS_PER_KEY * len(learners))
            self.batch_rows = min(wanted, _MOST_CELLS // len(state.schema.columns))

    def _look_at(self, learner: Learner) -> None:
        settings, self._has_looked = self._settings, True
        # These need every learner as it is after each row, or the rows of all keys in their order.
        flags = {
            "--report": settings.report,
            "a frame's report": settings.has_report,
            "--delay": Delay.parse(settings.delay).lag,
            "--id": settings.options.id,
            "--skip": settings.skip,
            "--passes": settings.passes > 1 and isinstance(learner.pacing, Pacing),
        }
        flag = next(filter(flags.get, flags), None)
        self.is_spread = settings.jobs > 1 and not flag
        if settings.jobs > 1 and flag:
            warn(f"{flag} needs one process here, so --jobs has no effect")
        flags = {"--compare": settings.compare, "--forecast": settings.recipe.forecast}
        flags |= {"--interval": settings.extras.interval, "--verdicts": settings.extras.verdicts}
        flag = flag or next(filter(flags.get, flags), None)
        misfit = f"{flag} takes one row at a time" if flag else _fast.obstacle(core_of(learner))
        self._fits, self._obstacle = not misfit, misfit or _fast.missing_extra()
        if settings.engine == "python":
            self._obstacle = "--engine asks for it"
        if self._obstacle and settings.engine == "fast":
            raise ValueError(f"--engine fast cannot run, as {self._obstacle}; leave it out")
