"""The examples with which each `--help` opens, by command."""

from __future__ import annotations

from online_curriculum.cli._printing import PROGRAM

_TRY = "See whether the gate helps on a log", "replay log.csv --target temp --report report.html"
_CONSUME = "consume redis://localhost:6379/orders --target price --checkpoint live.ckpt"
_SERVE = "Predict the rows of a file", "predict model.ckpt new.csv"

EXAMPLES = {
    "": [_TRY, _SERVE, ("Learn from a Redis stream", _CONSUME)],
    "replay": [
        _TRY,
        ("Train a model and save it", "replay log.csv --target temp --checkpoint model.ckpt"),
        ("Forecast a metric", "replay load.csv --target requests --time time --forecast"),
    ],
    "predict": [_SERVE, ("Answer each line of a pipe as it comes", "predict model.ckpt -")],
    "consume": [
        ("Learn from a Redis stream", _CONSUME),
        (
            "Learn from a Kafka topic in which labels come later",
            "consume kafka://localhost:9092/orders --target price --checkpoint live.ckpt --id id",
        ),
    ],
    "held": [
        ("See what a consumer held at its last save", "held live.ckpt"),
        ("See what it held earlier", "held live.ckpt.at-30000"),
    ],
    "release": [
        ("Learn all that is held", "release live.ckpt"),
        ("Learn two of the events", "release live.ckpt 5012 5019"),
    ],
    "drop": [
        ("Drop all that is held", "drop live.ckpt"),
        ("Drop two of the events", "drop live.ckpt 5012 5019"),
    ],
}


def with_examples(description: str | None, command: str = "") -> str:
    examples = (f"{purpose}:\n  {PROGRAM} {line}" for purpose, line in EXAMPLES[command])
    return "\n\n".join([description or "", *examples])
