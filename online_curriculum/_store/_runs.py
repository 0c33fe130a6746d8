"""The stored keys of replays, consumers and Spark jobs, and the upgrades of their checkpoints."""

from __future__ import annotations

from typing import Any

from online_curriculum._store._rules import DEFAULT_WAIT
from online_curriculum._store._scores import history_from_1

_State = dict[str, Any]

KEYS: dict[str, list[str]] = {}

_EITHER_WAIT = "wait=180|None"


def _checkpoint_from_1(sections: _State) -> _State:
    if sections.get("history"):
        sections["history"] = history_from_1(sections["history"])
    for name in ("replay", "consume", "spark"):
        sections.get(name, {}).pop("format", None)
    settings = sections.get("consume", sections).get("settings", {})
    for flag in settings.keys() & {"--model", "--pacing"}:
        if isinstance(text := settings[flag], str):
            settings[flag] = text.replace(f"( wait={DEFAULT_WAIT} )", f"( {_EITHER_WAIT} )")
    return sections


def is_same_setting(saved: Any, given: Any) -> bool:
    if isinstance(saved, str):
        # Format 1 has an object only as River prints it, with its numbers rounded.
        if isinstance(given, tuple):
            given = given[0].replace(" valid_target=None valid_features=None", "")
        return given in [saved.replace(_EITHER_WAIT, f"wait={n}") for n in (DEFAULT_WAIT, None)]
    return bool(given == saved)


UPGRADES = {"checkpoint": [_checkpoint_from_1, dict]}
