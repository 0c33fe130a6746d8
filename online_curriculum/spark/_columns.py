"""Which column plays which part, and how its cells become Python values."""

from __future__ import annotations

import dataclasses
import decimal
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from river import base

from online_curriculum import checkpoint
from online_curriculum._reading import as_truth
from online_curriculum.gate import Event
from online_curriculum.learners import core_of

Read = Callable[[Any], Any]

# By Spark's name for the type. Times arrive as ISO text of one width, which sorts correctly.
_WHOLE = dict.fromkeys(("byte", "short", "integer", "long"), int)
_FRACTIONAL = dict.fromkeys(("float", "double", "decimal"), float)
_TIMES = dict.fromkeys(("date", "timestamp", "timestamp_ntz"), str)
_ORDERS: dict[str, Read] = {**_WHOLE, **_FRACTIONAL, **_TIMES, "decimal": decimal.Decimal}
_VALUES: dict[str, Read] = {**_WHOLE, **_FRACTIONAL, "boolean": bool, "string": str}
_KEYS = (*_VALUES, "date", "binary")


@dataclasses.dataclass(frozen=True)
class Columns:
    key: str
    order: dict[str, Read]
    features: dict[str, Read]
    target: str
    read_target: Read
    # What a prediction is turned into: River answers True for the class 1.
    prediction_type: type


def choose(
    types: Mapping[str, str],
    first_state: bytes,
    key: str,
    order: str | Sequence[str],
    target: str,
    features: Sequence[str] | None,
) -> Columns:
    """Check the user's choice against the DataFrame's `types`, before any job runs."""
    key, target = _find("key", key, types), _find("target", target, types)
    order = _find_all("order", order, types)
    if features is None:
        taken = {key, target, *order}
        features = [name for name in types if name not in taken and types[name] not in _TIMES]
    else:
        features = _find_all("features", features, types)
    if target in (key, *order, *features):
        raise ValueError(f"the target {target!r} cannot also be the key, the order or a feature")
    _check_type("key", key, types, _KEYS, "cast it to a string")
    for name in order:
        cure = "convert it to a number or a timestamp, with try_cast or try_to_timestamp"
        _check_type("order", name, types, _ORDERS, cure)
    for name in features:
        cure = "turn it into columns of numbers, booleans or text, or leave it out of features="
        _check_type("feature", name, types, _VALUES, cure)
    _check_type("target", target, types, _VALUES, "convert it to a number, a boolean or text")

    learner = checkpoint.load(first_state)
    read_target, prediction_type = _target(learner, types[target])
    return Columns(
        key=key,
        order={name: _ORDERS[types[name]] for name in order},
        features=_features(learner, features, types),
        target=target,
        read_target=read_target,
        prediction_type=prediction_type,
    )


def _find(argument: str, name: Any, types: Mapping[str, str]) -> str:
    """The column's own spelling. Like Spark, this ignores letter case."""
    if not isinstance(name, str):
        raise TypeError(f"{argument} must name a column, not be {name!r}")
    matches = [name] if name in types else [n for n in types if n.lower() == name.lower()]
    if len(matches) != 1:
        raise ValueError(
            f"{argument} names {name!r}, which is not a column; choose from {list(types)}"
        )
    return matches[0]


def _find_all(argument: str, names: Any, types: Mapping[str, str]) -> list[str]:
    several = isinstance(names, Sequence) and not isinstance(names, str)
    if several and not names:
        raise ValueError(f"{argument} must name at least one column")
    return [_find(argument, name, types) for name in (names if several else [names])]


def _check_type(
    part: str, name: str, types: Mapping[str, str], allowed: Collection[str], cure: str
) -> None:
    if types[name] not in allowed:
        raise ValueError(f"the {part} column {name!r} has the type {types[name]}; {cure}")


def _features(learner: Any, names: Sequence[str], types: Mapping[str, str]) -> dict[str, Read]:
    """Text that the model cannot use may be numbers: one stray word makes Spark infer text."""
    readers: dict[str, Read] = dict.fromkeys(names, float)
    texts = [name for name in names if types[name] == "string"]

    def can_use(as_text: list[str]) -> bool:
        x = dict.fromkeys(names, 1.0) | dict.fromkeys(as_text, "text")
        return not core_of(learner).inputs.problem(Event(x, True))

    uses_all = can_use(texts)
    for name in texts:
        readers[name] = str if uses_all or can_use([name]) else _number_or_text
    return readers


def _target(learner: Any, spark_type: str) -> tuple[Read, type]:
    if not isinstance(learner.model, base.Classifier):
        return _number_or_text, float
    if spark_type == "string" and core_of(learner).inputs.target_problem("text"):
        return _truth_or_text, bool
    kind: Any = _VALUES[spark_type]
    return kind, kind


# Text that stays text is for the learner to use, or to reject with its own reason.
def _number_or_text(cell: Any) -> Any:
    try:
        return float(cell)
    except ValueError:
        return cell


def _truth_or_text(cell: str) -> bool | str:
    truth = as_truth(cell)
    return cell if truth is None else truth
