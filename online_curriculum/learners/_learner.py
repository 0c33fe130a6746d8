"""What the classifier and the regressor share, as River and their users see it."""

from __future__ import annotations

import abc
import copy
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, Literal, Self

from river import base

from online_curriculum import _arguments, _store
from online_curriculum.difficulty import Loss
from online_curriculum.gate import Event, Gate, Stats
from online_curriculum.gate._gate import core_of
from online_curriculum.gate._ranges import Range
from online_curriculum.gate._records import OnChange, OnDrop, Policy
from online_curriculum.learners._tutor import SETTINGS, Tutor
from online_curriculum.pacing import Adaptive, Pacing

# Any other attribute is a setting, or a subclass's own.
_INTERNAL = ("_gate", "_tutor", "_picks_likeliest")
_CALLBACKS = ("on_drop", "on_change")


class Learner(base.Wrapper[Any], base.Estimator):
    _kind: ClassVar[type[base.Estimator]]

    def __init__(
        self,
        model: Any,
        pacing: Pacing | Adaptive | None = None,
        *,
        difficulty: Callable[[Any, Any], float] | None = None,
        scale: Literal["rank", "minmax"] | None = "rank",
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
    ) -> None:
        if not isinstance(model, self._kind):
            kind = self._kind.__name__.lower()
            raise TypeError(
                f"model must be a River {kind}, or a pipeline that ends in one: {model}"
            )
        _arguments.choice("when_invalid", when_invalid, ("raise", "reject"))
        # A clone must score with its own model, not with a copy of this one.
        if isinstance(difficulty, Loss) and difficulty.model is model:
            difficulty = None
        self.model: Any = model
        self.pacing = pacing
        self.difficulty = difficulty
        self.scale = scale
        self.window = window
        self.capacity = capacity
        self.max_hold = max_hold
        self.when_full = when_full
        self.when_overdue = when_overdue
        self.warmup = warmup
        self.budget = budget
        self.when_invalid = when_invalid
        self.restart_annealing = restart_annealing
        self.valid_target = valid_target
        self.valid_features = valid_features
        gate = Gate(
            Loss(model) if difficulty is None else difficulty,
            pacing,
            scale=scale,
            window=window,
            capacity=capacity,
            max_hold=max_hold,
            when_full=when_full,
            when_overdue=when_overdue,
            warmup=warmup,
            budget=budget,
            on_drop=on_drop,
            on_change=on_change,
            valid_target=valid_target,
            valid_features=valid_features,
        )
        self._stand_behind(gate)
        self._tutor.warn_if_weights_are_lost()

    def _stand_behind(self, gate: Gate) -> None:
        self._gate = gate
        self._tutor = Tutor(self, core_of(gate), self._target_problem)

    @property
    def stats(self) -> Stats:
        """A snapshot of the gate's counts, competence and state."""
        return self._gate.stats

    @property
    def held(self) -> tuple[Event, ...]:
        """The events that wait for a verdict, oldest first. Each has an `explanation`."""
        return self._gate.held

    @property
    def on_drop(self) -> OnDrop | None:
        return self._gate.on_drop

    @on_drop.setter
    def on_drop(self, callback: OnDrop | None) -> None:
        self._gate.on_drop = callback

    @property
    def on_change(self) -> OnChange | None:
        return self._gate.on_change

    @on_change.setter
    def on_change(self, callback: OnChange | None) -> None:
        self._gate.on_change = callback

    def learn_one(self, x: Any, y: Any, **kwargs: Any) -> None:
        """Offer an event to the gate, and learn whatever it releases."""
        tutor = self._tutor
        try:
            if not kwargs and tutor.learns_at_once(x, y):
                return
        except Exception:
            tutor.gate.report()
            raise
        tutor.take(Event(x, y, kwargs))
        self._learn_released()

    def learn_many(self, X: Any, y: Any, **kwargs: Any) -> None:
        """`learn_one` for each row of the data frame `X`, in order, with its target in `y`.

        It is no mini-batch: the model ends just as it would after that loop. With the extra `fast`,
        a scaler and a linear or logistic regression learn many rows in compiled code.
        Keywords go with every row, but `w` may also have a weight for each.
        """
        from online_curriculum._fast import _frames

        _frames.learn(self, X, y, kwargs)

    def predict_many(self, X: Any, **kwargs: Any) -> Any:
        """`predict_one` for each row of the data frame `X`, as a series of the same library."""
        from online_curriculum._fast import _frames

        return _frames.predict(self, X, kwargs)

    def learn_trusted(self, x: Any, y: Any, **kwargs: Any) -> None:
        """Learn an event that you have checked, past the gate. It moves none of the limits."""
        self._tutor.trust(Event(x, y, kwargs))
        self._learn_released()

    def release(self, indices: Iterable[int] | None = None) -> None:
        """Learn the held events with these indices, or all of them.

        Releasing most of a run says that the change is real, so the gate goes on from its level.
        An index that is not held raises a `ValueError`, and nothing changes.
        """
        self._tutor.overrule(indices, None)
        self._learn_released()

    def drop(self, indices: Iterable[int] | None = None) -> None:
        """Drop the held events with these indices, or all, with the reason "manual"."""
        self._tutor.overrule(indices, "manual")
        self._learn_released()

    def close_window(self) -> None:
        """Close the gate's window now, and learn whatever it releases."""
        self._tutor.close_window()
        self._learn_released()

    def flush(self) -> None:
        """Settle every held event, as at the end of a stream. The learner stays usable."""
        self._tutor.flush()
        self._learn_released()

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
        callbacks = {name: changes.pop(name) for name in _CALLBACKS if name in changes}
        for name in [*["model"] * (not isinstance(of_model, dict)), *changes.keys() - SETTINGS]:
            raise ValueError(
                f"{name!r} is not mutable here; give a setting, or {{'model': {{...}}}}"
            )
        for name, callback in callbacks.items():
            _arguments.callback(name, callback)
        if isinstance(changes.get("pacing"), dict):
            changes["pacing"] = (self.pacing or Adaptive()).clone(changes["pacing"])
        self._tutor.configure(changes, of_model)
        for name, callback in callbacks.items():
            setattr(self, name, callback)
        self._learn_released()

    def __setattr__(self, name: str, value: Any) -> None:
        is_live = "_tutor" in vars(self)
        if is_live and name in SETTINGS:
            self.mutate({name: value})
            return
        super().__setattr__(name, value)
        if is_live and name == "model":
            core = core_of(self._gate)
            core.configure(core.settings | ({} if self.difficulty else {"difficulty": Loss(value)}))
            self._stand_behind(self._gate)

    def __getstate__(self) -> dict[str, Any]:
        return {
            "format": _store.FORMAT,
            "attributes": {name: v for name, v in vars(self).items() if name not in _INTERNAL},
            "gate": self._gate,
            **self._tutor.to_state(),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_tutor" in state:  # A subclass has stored its attributes as they are.
            vars(self).update(state)
            return
        state = _store.upgraded("learner", state)
        vars(self).update(state["attributes"])
        self._stand_behind(state["gate"])
        self._tutor.restore(state)

    @property
    def _mutable_attributes(self) -> set[str]:
        return {*SETTINGS, *_CALLBACKS}

    @property
    def _wrapped_model(self) -> Any:
        return self.model

    @abc.abstractmethod
    def _target_problem(self, y: Any) -> str | None:
        """Why the model cannot learn `y`, if it cannot."""

    def _learn_released(self) -> None:
        tutor = self._tutor
        if failure := tutor.teach(tutor.gate.hand_over()):
            tutor.gate.report()
            raise failure


def tutor_of(learner: Learner) -> Tutor:
    """The workings, for the rest of this package."""
    return learner._tutor  # noqa: SLF001  # This module's own.
