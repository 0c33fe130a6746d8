"""What a consumer is asked to do, checked before it touches a file or a broker."""

from __future__ import annotations

import dataclasses
import datetime
from typing import Any

from online_curriculum import _arguments, _options
from online_curriculum._engine import CHECKPOINT_EVERY, NEVER, Delay, RunSettings, check_outputs
from online_curriculum._options import COLUMNS, REQUIRED, RESULTS, RUN
from online_curriculum._reading import ReadOptions
from online_curriculum._recipe import Recipe

# Enough to tell numbers from categories and classes from quantities, and soon reached.
_SAMPLE = 100
_LOOPBACK = "127.0.0.1"
_LAST_PORT = 65_535
# The reading options that mean something for messages.
_ROLES = ("target", "task", "time", "key", "id", "default_label")
_KINDS = ("features", "ignore", "category", "number")
_SPELLING = ("decimal", "date_format", "missing")
_OF_MESSAGES = _ROLES + _KINDS + _SPELLING


@dataclasses.dataclass(frozen=True, kw_only=True)
class ConsumerSettings(RunSettings):
    options: ReadOptions = _options.part(ReadOptions, only=_OF_MESSAGES)
    recipe: Recipe = _options.part(Recipe)
    sample: int = COLUMNS.unsaved(
        _SAMPLE, f"labelled messages to infer the columns from (default: {_SAMPLE})", "N", int
    )
    stop_when_idle: float | None = RUN.unsaved(None, "exit once nothing arrives", "SECONDS", float)
    retire_after: str | float | datetime.timedelta | None = RUN.unsaved(
        None, "forget a key that has had no message for this long, as for --label-timeout", "TIME"
    )
    checkpoint: str = RESULTS.unsaved(
        REQUIRED, "save here, and go on from here if the file exists", "FILE"
    )
    checkpoint_every: int | None = RESULTS.unsaved(
        None,
        f"save each second, or sooner after N messages (default: {CHECKPOINT_EVERY})",
        "N",
        int,
    )
    predictions: str | None = RESULTS.unsaved(
        None, "the topic or stream to write predictions to", "NAME"
    )
    alerts: str | None = RESULTS.unsaved(
        None, "the topic or stream to tell when each alert starts and ends", "NAME"
    )
    dead_letter: str | None = RESULTS.unsaved(
        None, "write the messages not learned (default: CHECKPOINT.dead.jsonl)", "FILE"
    )
    metrics_port: int | None = RESULTS.unsaved(None, "serve Prometheus metrics", "PORT", int)
    metrics_host: str = RESULTS.unsaved(
        _LOOPBACK, f"where to serve them (default: {_LOOPBACK})", "ADDRESS"
    )

    def __post_init__(self) -> None:
        if not isinstance(self.checkpoint, str):
            raise TypeError(f"checkpoint must be the name of a file, not {self.checkpoint!r}")
        super().__post_init__()
        if self.patience.lag == 0:
            raise ValueError("--retire-after must be above 0")
        _arguments.count("--sample", self.sample)
        if self.stop_when_idle is not None:
            _arguments.number("--stop-when-idle", self.stop_when_idle, 0)
        if self.metrics_port is not None:
            _arguments.number("--metrics-port", self.metrics_port, 1, _LAST_PORT)
        elif self.metrics_host != _LOOPBACK:
            raise ValueError("--metrics-host needs --metrics-port")
        for flag, name in (("--predictions", self.predictions), ("--alerts", self.alerts)):
            if name == "":
                raise ValueError(f"{flag} is empty; name a topic or stream")
            if name and ":/" in name:  # It is not repeated, since it may have a password.
                raise ValueError(
                    f"{flag} is a URL; give only the name of a topic or stream, on the same broker"
                )
        if self.letters.lower().endswith((".csv", ".tsv")):
            raise ValueError("a consumer's dead letters are JSON Lines; end the name with .jsonl")
        letters = {"--dead-letter": self.letters}
        check_outputs(letters, self.checkpoint, {})
        check_outputs(letters, None, self.inputs)

    @property
    def letters(self) -> str:
        """The file for dead letters."""
        return f"{self.checkpoint}.dead.jsonl" if self.dead_letter is None else self.dead_letter

    @property
    def patience(self) -> Delay:
        given = self.retire_after
        return NEVER if given is None else Delay.parse(given, "--retire-after")

    def given(self) -> dict[str, Any]:
        """The options for the columns and the model that are not left at their defaults."""
        saved, defaults = _options.saved(self), _options.saved(Recipe())
        defaults |= _options.saved(ReadOptions(target=self.options.target))
        given = {flag: v for flag, v in saved.items() if v != defaults.get(flag, v)}
        given.pop("--model", None)
        model = {} if self.recipe.model is None else {"--model": saved["--model"]}
        return {"--target": saved["--target"]} | given | model
