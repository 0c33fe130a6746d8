"""The base class of the four learners. It gives River's interface to a `LearnerCore`."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, Literal, Self

from river import base

from online_curriculum import _store
from online_curriculum.gate import Event, OnChange, OnDrop, Policy, Range, Stats
from online_curriculum.learners import _frames
from online_curriculum.learners._core import LearnerCore
from online_curriculum.learners._settings import CALLBACKS, SETTINGS, Task
from online_curriculum.learners._verdict import Verdict
from online_curriculum.pacing import Adaptive, Pacing


class _Setting:
    """An argument of a learner, which its core keeps. To set it is to change it at once."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, learner: Learner | None, owner: type) -> Any:
        return self if learner is None else core_of(learner).settings[self._name]

    def __set__(self, learner: Learner, value: Any) -> None:
        if "_core" not in vars(learner):
            raise AttributeError(f"pass {self._name} to super().__init__(), or set it after that")
        if self._name == "model":
            learner._check_kind(value)  # noqa: SLF001  # This module's own.
            core_of(learner).replace_model(value)
        else:
            learner.mutate({self._name: value})


class Learner(base.Wrapper[Any], base.Estimator):
    # What its model must be, and what that predicts.
    _kind: ClassVar[type[base.Estimator]]
    _task: ClassVar[Task]

    model, pacing, difficulty, scale = _Setting(), _Setting(), _Setting(), _Setting()
    window, capacity, max_hold, warmup = _Setting(), _Setting(), _Setting(), _Setting()
    when_full, when_overdue, when_invalid, budget = _Setting(), _Setting(), _Setting(), _Setting()
    restart_annealing, valid_target, valid_features = _Setting(), _Setting(), _Setting()
    confidence_level, check_releases = _Setting(), _Setting()

    def __init__(
        self,
        model: Any,
        pacing: Pacing | Adaptive | str | None = None,
        *,
        difficulty: Callable[[Any, Any], float] | None = None,
        scale: Literal["surprise", "rank", "minmax"] | None = "surprise",
        window: int | None = 100,
        capacity: int = 1000,
        max_hold: int | None = None,
        when_full: Policy | None = None,
        when_overdue: Policy | None = None,
        warmup: int | None = None,
        budget: int = 1000,
        on_drop: OnDrop | None = None,
        on_change: OnChange | None = None,
        when_invalid: Literal["raise", "reject"] = "raise",
        restart_annealing: bool = False,
        valid_target: Range | None = None,
        valid_features: Mapping[Any, Range] | None = None,
        confidence_level: float = 0.95,
        check_releases: bool = True,
    ) -> None:
        self._check_kind(model)
        self._set_core(LearnerCore.new(self._task, locals()))

    @property
    def stats(self) -> Stats:
        """A snapshot of the gate's counts, competence and state."""
        return self._core.gate.stats()

    @property
    def held(self) -> tuple[Event, ...]:
        """The events that wait for a verdict, oldest first. Each has an `explanation`."""
        return tuple(self._core.gate.ledger.waiting.values())

    @property
    def last_verdict(self) -> Verdict | None:
        """The verdict on the event that `learn_one` was last given. It is not saved."""
        return self._core.verdicts.last()

    @property
    def on_drop(self) -> OnDrop | None:
        return self._core.gate.callbacks.on_drop

    @on_drop.setter
    def on_drop(self, callback: OnDrop | None) -> None:
        self._core.gate.callbacks.on_drop = callback

    @property
    def on_change(self) -> OnChange | None:
        return self._core.gate.callbacks.on_change

    @on_change.setter
    def on_change(self, callback: OnChange | None) -> None:
        self._core.gate.callbacks.on_change = callback

    def learn_one(self, x: Any, y: Any, **kwargs: Any) -> None:
        """Offer an event to the gate, and learn whatever it releases."""
        self._core.step(x, y, None, kwargs, True)

    def judge_one(self, x: Any, y: Any) -> Verdict:
        """The verdict that `learn_one` would give this event. Nothing changes."""
        return self._core.judge(x, y)

    def learn_many(self, X: Any, y: Any, **kwargs: Any) -> None:
        """`learn_one` for each row of the data frame `X`, in order, with its target in `y`.

        It is no mini-batch: the model ends just as it would after that loop. The blend, or a scaler
        and a linear or logistic regression, learns many rows in compiled code.
        Keywords go with every row, but `w` may also have a weight for each.
        """
        _frames.learn(self._core, self.learn_one, X, y, kwargs)

    def predict_many(self, X: Any, **kwargs: Any) -> Any:
        """`predict_one` for each row of the data frame `X`, as a series of the same library."""
        return _frames.predict(self._core, self.predict_one, X, kwargs)  # type: ignore[attr-defined]

    def debug_one(self, x: Any, *arguments: Any, **kwargs: Any) -> Any:
        """The `debug_one` of the model that would answer, on `x` as that model would see it."""
        model, x = self._core.answers.answering(x)
        if not hasattr(model, "debug_one"):
            raise NotImplementedError(f"{model} has no debug_one, so it cannot explain its answer")
        return model.debug_one(x, *arguments, **kwargs)

    def learn_trusted(self, x: Any, y: Any, **kwargs: Any) -> None:
        """Learn an event that you have checked, past the gate. It moves none of the limits."""
        self._core.trust(Event(x, y, kwargs))

    def release(self, indices: Iterable[int] | None = None) -> None:
        """Learn the held events with these indices, or all of them.

        Releasing most of a run says that the change is real, so the gate goes on from its level.
        An index that is not held raises a `ValueError`, and nothing changes.
        """
        self._core.overrule(indices, None, raises=True)

    def drop(self, indices: Iterable[int] | None = None) -> None:
        """Drop the held events with these indices, or all, with the reason "manual"."""
        self._core.overrule(indices, "manual", raises=True)

    def close_window(self) -> None:
        """Close the gate's window now, and learn whatever it releases."""
        self._core.close_window(raises=True)

    def flush(self) -> None:
        """Settle every held event, as at the end of a stream. The learner stays usable."""
        self._core.flush(raises=True)

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        if include_attributes:
            if new_params:
                raise ValueError("a trained gate cannot take new parameters; clone it untrained")
            return copy.deepcopy(self)
        params = dict(new_params or {})
        for name, value in params.items():
            # A parameter grid names nested parameters with a dictionary.
            if isinstance(value, dict) and isinstance(getattr(self, name, None), base.Base):
                params[name] = type(getattr(self, name)), value
        return super().clone(params)

    def mutate(self, new_attrs: dict[str, Any]) -> None:
        """Change settings from the next event on, and keep the counts and the held events.

        A dictionary for "model" or "pacing" changes their own parameters.
        """
        changes = dict(new_attrs)
        of_model = changes.pop("model", {})
        unknown = changes.keys() - {*SETTINGS, *CALLBACKS}
        for name in [*["model"] * (not isinstance(of_model, dict)), *unknown]:
            raise ValueError(
                f"{name!r} is not mutable here; give a setting, or {{'model': {{...}}}}"
            )
        if isinstance(changes.get("pacing"), dict):
            changes["pacing"] = (self.pacing or Adaptive()).clone(changes["pacing"])
        self._core.configure(changes, of_model, raises=True)

    def __getstate__(self) -> dict[str, Any]:
        of_subclass = {name: value for name, value in vars(self).items() if name != "_core"}
        return {"format": _store.FORMAT, "attributes": of_subclass} | self._core.to_state()

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_core" in state:  # A subclass has stored its attributes as they are.
            vars(self).update(state)
            return
        state = _store.upgraded("learner", state)
        vars(self).update(state["attributes"])
        self._set_core(LearnerCore.from_state(self._task, state))

    def _check_kind(self, model: Any) -> None:
        if not isinstance(model, self._kind):
            kind = self._kind.__name__.lower()
            raise TypeError(
                f"model must be a River {kind}, or a pipeline that ends in one: {model}"
            )

    def _set_core(self, core: LearnerCore) -> None:
        self._core = core
        core.short_cut.is_of_subclass = "_task" not in vars(type(self))

    @property
    def _mutable_attributes(self) -> set[str]:
        return {*SETTINGS, *CALLBACKS}

    @property
    def _wrapped_model(self) -> Any:
        return self.model


def core_of(learner: Learner) -> LearnerCore:
    """The core behind a learner, for the rest of this library."""
    return learner._core  # noqa: SLF001  # This module's own.
