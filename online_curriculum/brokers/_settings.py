"""What a consumer is asked to do, checked before it touches a file or a broker."""

from __future__ import annotations

import dataclasses
import os
from pathlib import Path
from typing import Any

from online_curriculum import _arguments
from online_curriculum._reading import Options
from online_curriculum._recipe import Recipe

CHECKPOINT_EVERY = 10_000
# Enough to tell numbers from categories and classes from quantities, and soon reached.
SAMPLE = 100
LOOPBACK = "127.0.0.1"
_LAST_PORT = 65_535


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    options: Options
    recipe: Recipe
    checkpoint: str
    checkpoint_every: int
    warm_start: str | None
    dead_letter: str
    predictions: str | None
    sample: int
    stop_when_idle: float | None
    metrics_port: int | None
    metrics_host: str

    def __post_init__(self) -> None:
        _arguments.count("--checkpoint-every", self.checkpoint_every)
        _arguments.count("--sample", self.sample)
        if self.stop_when_idle is not None:
            _arguments.number("--stop-when-idle", self.stop_when_idle, 0)
        if self.metrics_port is not None:
            _arguments.number("--metrics-port", self.metrics_port, 1, _LAST_PORT)
        elif self.metrics_host != LOOPBACK:
            raise ValueError("--metrics-host needs --metrics-port")
        if self.predictions == "":
            raise ValueError("--predictions is empty; name a topic or stream")
        self._check_files()

    def describe(self) -> dict[str, Any]:
        """Whatever shapes the model, by flag, spelled as in a replay's checkpoint."""
        return _describe(self.options, self.recipe)

    def given(self) -> dict[str, Any]:
        """The part of `describe` that is not left at its default."""
        defaults = _describe(Options(target=self.options.target), Recipe()) | {"--target": None}
        return {flag: value for flag, value in self.describe().items() if value != defaults[flag]}

    def _check_files(self) -> None:
        for flag, path in (("--checkpoint", self.checkpoint), ("--dead-letter", self.dead_letter)):
            if path in ("", "-") or (os.path.exists(path) and not os.path.isfile(path)):
                raise ValueError(f"{flag} is {path!r}; give the name of an ordinary file")
            if not Path(path).resolve().parent.is_dir():
                raise ValueError(f"{flag} {path}: its folder does not exist; create it first")
        if self.dead_letter.lower().endswith((".csv", ".tsv")):
            raise ValueError("a consumer's dead letters are JSON Lines; end the name with .jsonl")
        saved = os.path.realpath(self.checkpoint)
        taken = (
            saved,
            f"{saved}.partial",
            f"{saved}.lock",
            os.path.realpath(self.warm_start or saved),
        )
        if os.path.realpath(self.dead_letter) in taken:
            raise ValueError("--dead-letter would damage a checkpoint; choose another name")


def _describe(options: Options, recipe: Recipe) -> dict[str, Any]:
    columns: dict[str, Any] = {
        f"--{name}": getattr(options, name) for name in ("target", "task", "decimal")
    }
    for name in ("ignore", "category", "number"):
        columns[f"--{name}"] = sorted(set(getattr(options, name)))
    return columns | recipe.describe()
