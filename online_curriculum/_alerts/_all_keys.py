"""All that is known for the alerts of a run: each key's watch, and which keys are silent."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from dataclasses import field
from typing import Any

from online_curriculum._alerts._silence import Silence
from online_curriculum._alerts._watch import Alert, Watch
from online_curriculum._store import Part


@dataclasses.dataclass
class AlertState(Part):
    """What a checkpoint stores for alerts, so that a resumed run ends those that are open."""

    stored_as = "alerts"

    watches: dict[str | None, Watch] = field(default_factory=dict)
    silence: Silence = field(default_factory=Silence)

    @property
    def keys(self) -> list[str | None]:
        """Every key of which anything is known."""
        return list({**self.watches, **self.silence.heard})

    def end(self, key: str | None) -> list[Alert]:
        """End the alerts that a key has open."""
        ended = self.watches[key].end() if key in self.watches else []
        return [*ended, *self.silence.end(key)]

    def forget(self, key: str | None) -> list[Alert]:
        """End a key's alerts, and drop all that is known of it."""
        ended = self.end(key)
        self.watches.pop(key, None)
        self.silence.forget(key)
        return ended

    def open_kinds(self, key: str | None) -> list[str]:
        """The kinds of the alerts that a key has open."""
        kinds = (
            [one["kind"] for one in self.watches[key].open.values()] if key in self.watches else []
        )
        return kinds + ["silence"] * (key in self.silence.open)

    def to_state(self) -> dict[str, Any]:
        watches = {key: watch.to_state() for key, watch in self.watches.items()}
        return super().to_state() | {"watches": watches}

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore({**state, "watches": {key: Watch(False) for key in state["watches"]}})
        for key, watch in self.watches.items():
            watch.restore(state["watches"][key])
