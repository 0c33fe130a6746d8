"""The stored keys of replays, consumers and Spark jobs, and the upgrades of their checkpoints.

A run's checkpoint has the sections "learner" and "schema", and "replay", "consume" or "spark". A
finished replay has "resume" in place of "replay": a whole checkpoint, from before the held events
and the late labels were settled.
"""

from __future__ import annotations

import collections
import re
from typing import Any

from online_curriculum._store._rules import DEFAULT_WAIT
from online_curriculum._store._schemas import run_from_1, run_from_2, run_from_3
from online_curriculum._store._scores import history_from_1, scoreboard_from_2

_State = dict[str, Any]

_OF_ANY_RUN = "settings sides template delayed join clock timeout last_seen unlabelled alerting"
KEYS = {
    "side": "learners keyless brought_along retired",
    "join": "halves settled expired late labelled labels pushed_out",
    "alerts": "watches silence",
    "watch": "records open has_diverged",
    "silence": "heard open seconds",
    "clock": "now time doubted wrong_times first_wrong",
    "replay": f"{_OF_ANY_RUN} first_schema position log_end rows rows_before_pass passes_done "
    "skips_met written headers reasons changes first_rejections scoreboard order reading",
    "order": "times excess",
    "reading": "revisions by_time",
    "consume": f"{_OF_ANY_RUN} name positions waiting sample predictions letters letters_start "
    "alerts at_end held_since redelivered lost errors misfits",
}

_EITHER_WAIT = "wait=180|None"


def _checkpoint_from_1(sections: _State) -> _State:
    run_from_1(sections)
    if sections.get("history"):
        sections["history"] = history_from_1(sections["history"])
    for side in sections.get("lanes", ()):
        if not isinstance(shared := side["brought_along"], dict):
            side["brought_along"] = dict.fromkeys(side["learners"] if shared else (), shared)
    settings = sections.get("consume", sections).get("settings", {})
    for flag in settings.keys() & {"--model", "--pacing"}:
        if isinstance(text := settings[flag], str):
            settings[flag] = text.replace(f"( wait={DEFAULT_WAIT} )", f"( {_EITHER_WAIT} )")
    return sections


def _checkpoint_from_2(sections: _State) -> _State:
    run_from_2(sections)
    if "replay" in sections:
        sections["resume"] = sections.pop("replay")["state"]
    elif "lanes" in sections:  # This is that state.
        return {"schema": sections["schema"], "replay": _replay_from_2(sections)}
    elif old := sections.get("consume"):
        learners = {None: sections["learner"]} if old["has_learner"] else {}
        old |= {"sides": [{"learners": learners, "keyless": old["unreadable"]}], "delayed": []}
        old |= {"held_since": {None: old["held_since"]}, **_join_from_2(old)}
    elif old := sections.get("spark"):
        old["held"] = {index: (*row, None) for index, row in old["held"].items()}
    return sections


def _checkpoint_from_3(sections: _State) -> _State:
    run = sections.get("replay") or sections.get("consume") or {}
    run_from_3(sections)
    run_from_3(run)
    if "--alerts" in run.get("written", ()):  # A table goes on with the columns that it has.
        columns = "file line key time kind phase count explanation"
        run["headers"]["--alerts"] = columns.split()
    if "first_rejections" in run:
        run["first_rejections"] = list(map(_rejection_from_3, run["first_rejections"]))
    if history := run.get("scoreboard", {}).get("history"):
        history |= {"latest": history.get("latest", ()), "windows": {}, "window_stride": 1}
    # A comparison that began in format 1 kept no evidence.
    if len(run.get("sides", ())) > 1 and not run["scoreboard"]["comparison"]:
        run["scoreboard"]["comparison"] = {"is_partial": run["rows"] > 0}
    if doubted := run.get("clock", {}).get("doubted"):
        time, place = doubted
        run["clock"]["doubted"] = time, time, 1, place
    return sections


def _rejection_from_3(message: str) -> tuple[str, int, str]:
    """Until format 4, a rejected row's file, line and problem were kept as one text."""
    match = re.fullmatch(r"(.*?), line (\d+): (.*)", message, re.DOTALL)
    return (match[1], int(match[2]), match[3]) if match else ("", 0, message)


def _replay_from_2(old: _State) -> _State:
    def of_sides(name: str) -> list[Any]:
        return [side[name] for side in old["lanes"]]

    of_side = "learners", "keyless", "brought_along"
    scores = {name: of_sides(name) for name in ("scores", "truth_scores")}
    return old | {
        "sides": [{name: side[name] for name in of_side} for side in old["lanes"]],
        "template": old.get("trained"),
        "delayed": [(*row, {}) for row in old["waiting"].values()],
        **_join_from_2(old),
        "scoreboard": scoreboard_from_2(old)
        | scores
        | {"earlier_passes": of_sides("earlier_passes")[0]},
    }


def _join_from_2(run: _State) -> _State:
    if not (old := run.get("unjoined")):
        return {}
    halves = [
        (moment, event, tag, {"predictions": predictions} if predictions else {})
        for moment, _, event, tag, predictions in sorted(
            old["halves"].values(), key=lambda h: h[:2]
        )
    ]
    settled = collections.OrderedDict.fromkeys(
        [*old["joined"][0], *old["joined"][1]], (old["now"], None, False)
    )
    has_times = run["settings"].get("--time") and old["now"]
    clock = {"now": old["now"], "time": old["now"] if has_times else None}
    return {"join": {"halves": halves, "settled": settled}, "clock": clock}


def is_same_setting(saved: Any, given: Any) -> bool:
    if isinstance(given, tuple) and "check_releases" not in str(saved):  # It came with format 4.
        given = tuple(_without_format_4(text) if type(text) is str else text for text in given)
    if isinstance(given, tuple) and "confidence_level" not in str(saved):  # It came with format 3.
        given = tuple(
            re.sub(",? confidence_level=0.95", "", t) if type(t) is str else t for t in given
        )
    if isinstance(saved, str):
        # Format 1 has an object only as River prints it, with its numbers rounded.
        if isinstance(given, tuple):
            given = given[0].replace(" valid_target=None valid_features=None", "")
        return given in [saved.replace(_EITHER_WAIT, f"wait={n}") for n in (DEFAULT_WAIT, None)]
    return bool(given == saved)


def _without_format_4(learner: str) -> str:
    """A learner's description with the defaults of the earlier formats."""
    learner = re.sub(",? check_releases=True", "", learner)
    return re.sub("(scale=.)surprise", r"\1rank", learner)


UPGRADES = {"checkpoint": [_checkpoint_from_1, _checkpoint_from_2, _checkpoint_from_3]}
