"""The options that a replay and a consumer share."""

from __future__ import annotations

import dataclasses
import datetime

from online_curriculum import _arguments, _options
from online_curriculum._engine._alerting import Alerting
from online_curriculum._engine._answers import Extras
from online_curriculum._engine._delay import NEVER, Delay
from online_curriculum._engine._state import RunState
from online_curriculum._options import RESULTS, RUN
from online_curriculum._reading import ReadOptions

# A kill then costs under a second's work, and saving a few percent of the time.
CHECKPOINT_EVERY = 10_000
# Saving takes longer with each key, so each of these many keys adds as many rows again.
_KEYS_PER_INTERVAL = 100


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunSettings:
    options: ReadOptions = _options.part(ReadOptions)
    label_timeout: str | float | datetime.timedelta | None = RUN(
        None,
        "how long a row waits for its label, with --id: a duration such as 15m, or a number, "
        "which counts rows, or with --time the units of that column",
        metavar="TIME",
        saved=False,
    )
    extras: Extras = _options.part(Extras)
    sensitivity: float | None = RESULTS.unsaved(
        None, "a number above 1 gives more alerts, and one below 1 fewer (default: 1)", "N", float
    )
    silence: str | float | datetime.timedelta | None = RESULTS.unsaved(
        None, "alert when a key, or the stream, has had no row for this long, as in 15m", "DURATION"
    )
    checkpoint: str | None = RESULTS.unsaved(
        None, "save here, and resume from here if the file exists", "FILE"
    )
    checkpoint_every: int | None = RESULTS.unsaved(
        None, f"rows between saves (default: {CHECKPOINT_EVERY})", "N", int
    )
    keep_checkpoints: int = RESULTS.unsaved(
        0, "keep this many earlier checkpoints, as FILE.at-ROW, --checkpoint-every apart", "N", int
    )
    warm_start: str | None = RESULTS.unsaved(
        None, "start from the model in this checkpoint, which is only read", "FILE"
    )

    def __post_init__(self) -> None:
        if self.checkpoint_every is not None:
            _arguments.count("--checkpoint-every", self.checkpoint_every)
            if self.checkpoint is None:
                raise ValueError("--checkpoint-every needs --checkpoint FILE")
        if _arguments.count("--keep-checkpoints", self.keep_checkpoints, 0) and not self.checkpoint:
            raise ValueError("--keep-checkpoints needs --checkpoint FILE")
        if self.sensitivity is not None:
            _arguments.positive("--sensitivity", self.sensitivity)
        _arguments.positive("--silence", min(self.longest_silence.lag, 1))
        for flag, value in (("--sensitivity", self.sensitivity), ("--silence", self.silence)):
            if value is not None and not self.has_alerts:
                raise ValueError(f"{flag} needs --alerts")
        if self.timeout and self.options.id is None:
            raise ValueError("--label-timeout needs --id COLUMN")
        if self.options.default_label is not None and not self.timeout:
            raise ValueError("--default-label needs --id COLUMN and --label-timeout TIME")

    @property
    def timeout(self) -> Delay | None:
        given = self.label_timeout
        return None if given is None else Delay.parse(given, "--label-timeout")

    @property
    def has_alerts(self) -> bool:
        return bool(getattr(self, "alerts", None))

    @property
    def longest_silence(self) -> Delay:
        return NEVER if self.silence is None else Delay.parse(self.silence, "--silence")

    def alerting(self, state: RunState) -> Alerting | None:
        if not self.has_alerts:
            return None
        target = (state.schema.options if state.schema else self.options).target
        classifies = bool(state.schema and state.schema.task != "regression")
        limits = self.sensitivity or 1.0, self.longest_silence
        return Alerting(state.alerting, target, classifies, *limits, state.clock)

    def rows_between_saves(self, keys: int, waiting: int = 0) -> int:
        """The rows between checkpoints: more with many keys or waiting rows, which slow saving."""
        intervals = max(1, keys // _KEYS_PER_INTERVAL, waiting // CHECKPOINT_EVERY)
        return self.checkpoint_every or CHECKPOINT_EVERY * intervals

    @property
    def inputs(self) -> dict[str, str]:
        """The files that no output may overwrite, each with its description."""
        return {self.warm_start: "the checkpoint to start from"} if self.warm_start else {}
