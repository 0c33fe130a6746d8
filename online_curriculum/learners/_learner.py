"""What the classifier and the regressor share: check, score, gate, learn."""

from __future__ import annotations

import abc
import copy
import numbers
import warnings
from collections.abc import Callable
from typing import Any, ClassVar, Literal, NoReturn, Self

from river import base, compose

from online_curriculum import _arguments, _migration, _soundness, _storage
from online_curriculum.difficulty import Loss
from online_curriculum.gate import Event, Gate, Stats
from online_curriculum.gate._adaptive import AdaptiveRule
from online_curriculum.gate._records import OnChange, OnDrop, Policy, own
from online_curriculum.gate._rule import Trial
from online_curriculum.learners import _feature_check, _weights
from online_curriculum.learners._copy import Understudy
from online_curriculum.pacing import Adaptive, Pacing, SelfPaced
from online_curriculum.teachers import _restart

# Any other attribute is a setting, or a subclass's own.
_INTERNAL = frozenset(
    {"_gate", "_adaptive", "_drifts", "_features", "_understudy", "_follows_runs"}
    | {"_asked", "_answer", "_uses_w", "_uses_paced_weight", "_picks_likeliest"}
)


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
        )
        self._stand_behind(gate)
        if isinstance(pacing, SelfPaced) and not self._uses_paced_weight:
            self._warn_of_unused("self-paced weights, so it learns each admitted event in full")

    def _stand_behind(self, gate: Gate) -> None:
        self._gate = gate
        model, rule, pacing = self.model, gate._rule, gate._settings["pacing"]
        self._adaptive = rule if isinstance(rule, AdaptiveRule) else None
        self._drifts = 0
        self._features = _feature_check.FeatureCheck()
        self._understudy: Understudy | None = None
        self._follows_runs = not (isinstance(pacing, Adaptive) and pacing.wait)
        # The ordinary features last predicted and the answer, unless the model has learned since.
        self._asked: dict[Any, Any] | None = None
        self._answer: Any = None
        self._uses_w = _weights.uses_weights(model)
        self._uses_paced_weight = _weights.uses_fractional_weights(model)
        # Then asking for the probabilities, which the gate needs too, costs a prediction nothing.
        last = model._last_step if type(model) is compose.Pipeline else model
        self._picks_likeliest = type(last).predict_one is base.Classifier.predict_one

    @property
    def stats(self) -> Stats:
        """A snapshot of the gate's counts, competence and state."""
        return self._gate.stats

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
        self._learn(Event(x, y, kwargs))

    def close_window(self) -> None:
        """Close the gate's window now, and learn whatever it releases."""
        self._settle(self._gate.close_window)

    def flush(self) -> None:
        """Settle every held event, as at the end of a stream. The learner stays usable."""
        self._settle(self._gate.flush)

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
        """Change the wrapped model's mutable attributes, as in `mutate({"model": {...}})`."""
        for name, attrs in new_attrs.items():
            if name != "model" or not isinstance(attrs, dict):
                raise ValueError(f"{name!r} is not mutable here; pass {{'model': {{...}}}}")
            self.model.mutate(attrs)

    def __getstate__(self) -> dict[str, Any]:
        return {
            "format": _storage.FORMAT,
            "attributes": {name: v for name, v in vars(self).items() if name not in _INTERNAL},
            "gate": self._gate,
            "drifts": self._drifts,
            "features": self._features.to_state(),
            "copy": self._understudy and self._understudy.to_state(),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_follows_runs" in state:  # A subclass has stored its attributes as they are.
            vars(self).update(state)
            return
        if "_gate" in state:
            state = _migration.learner_state(state)
        else:
            _storage.check_format("the learner", state["format"])
        for name, value in state["attributes"].items():
            setattr(self, name, value)
        self._stand_behind(state["gate"])
        self._drifts = state["drifts"]
        self._features.restore(state["features"])
        if state["copy"]:
            self._understudy = Understudy(**state["copy"])
        elif self._adaptive and (opening := self._adaptive.opening) and opening.tried:
            self._rehearse(Trial(opening.tried, is_new=True))

    @property
    def _wrapped_model(self) -> Any:
        return self.model

    @abc.abstractmethod
    def _target_problem(self, y: Any) -> str | None:
        """Why the model cannot learn `y`, if it cannot."""

    @staticmethod
    @abc.abstractmethod
    def _loss(prediction: Any, y: Any, /) -> float:
        """What `difficulty.Loss` makes of the model's own answer."""

    def _learn(self, event: Event) -> None:
        """`learn_one` for sources that tag their events."""
        if problem := self._problem(event):
            if self.when_invalid == "raise":
                raise ValueError(f"{problem}; fix the event, or pass when_invalid='reject'")
            self._gate._reject(event, f"invalid: {problem}")
            return
        gate = self._gate
        trial = gate._take(event, self._score(event))
        if trial or self._understudy:
            self._rehearse(trial)
        self._teach(gate._hand_over())

    def _rehearse(self, trial: Trial | None) -> None:
        """Keep the copy of the model in step with the rule's trial."""
        assert self._adaptive
        is_opening = self._adaptive.state == "warming_up"
        if trial is None or not (is_opening or self._follows_runs):
            self._understudy = None
            return
        if trial.is_new:
            self._understudy = Understudy.of(self.model, is_opening)
        if self._understudy:
            self._understudy.learn(trial, self.model, self._adaptive.tamed, self._teach_one)

    def _settle(self, step: Callable[[], list[Event]]) -> None:
        if self.stats.state == "warming_up":  # That ends now, and its copy with it.
            self._understudy = None
        self._teach(step())

    def _survive(self, step: Callable[..., object], *arguments: Any) -> Exception | None:
        """Run a step for a source that must go on, and return the error if there is one."""
        while True:
            unscorable = self._gate._unscorable
            try:
                step(*arguments)
                return None
            except Exception as error:
                # The gate rejects a held event only when it has failed to score it twice.
                if self._gate._unscorable in (None, unscorable):
                    return error

    def _score(self, event: Event) -> float:
        """An event that has just been predicted need not be predicted again."""
        asked = self._asked
        if asked and self.difficulty is None and type(event.x) is dict and event.x == asked:
            return self._loss(self._answer, event.y)
        return self._gate._score(event.x, event.y)

    def _problem(self, event: Event) -> str | None:
        if problem := self._target_problem(event.y):
            return f"the target {problem}"
        if event.kwargs:
            w = event.kwargs.get("w", 1.0)
            if not (isinstance(w, numbers.Real) and 0 <= float(w) <= _soundness.LARGEST):
                return f"w must be a finite number of at least 0, not {w!r}"
        if _soundness.plainly_valid(event.x):
            self._features.example = own(event.x)
            return None
        return self._features.problem(self.model, event, self._teach_one)

    def _teach(self, released: list[Event]) -> None:
        """Learn all of `released`, even if the model raises on some."""
        if self.restart_annealing and self._drifts != self._gate._ledger.drifts:
            self._drifts = self._gate._ledger.drifts
            _restart.restart_annealing(self.model)
        failures = []
        for event in released:
            try:
                self._teach_one(self.model, event)
            except Exception as error:
                failures.append((event, error))
        self._asked = None
        if failures:
            self._fail(failures)

    def _fail(self, failures: list[tuple[Event, Exception]]) -> NoReturn:
        for event, error in failures:
            self._gate._take_back(event, f"error: {error}")
        self._gate._report()
        raise failures[0][1]

    def _teach_one(self, model: Any, event: Event) -> None:
        if not event.kwargs and event.weight == 1.0:
            model.learn_one(event.x, event.y)
            return
        kwargs = dict(event.kwargs)
        if event.weight != 1.0 and self._uses_paced_weight:
            kwargs["w"] = kwargs.get("w", 1.0) * event.weight
        if not self._uses_w and kwargs.pop("w", 1.0) != 1.0:
            self._warn_of_unused("sample weights, so w has no effect")
        model.learn_one(event.x, event.y, **kwargs)

    def _warn_of_unused(self, what: str) -> None:
        warnings.warn(f"{_weights.final_step(self.model)} cannot use {what}", stacklevel=3)

    def _is_plain(self, x: Any) -> bool:
        """Whether the model itself answers, and `x` can reach it as it is."""
        rule = self._adaptive
        return rule is not None and not self._understudy and rule.limits.fit(x)

    def _ready(self, x: Any) -> tuple[Any, Any]:
        """The model that answers, and `x` as it should see it."""
        understudy = self._understudy
        model = understudy.model if understudy and understudy.answers else self.model
        x = x if _soundness.plainly_valid(x) else _soundness.usable_features(x)
        if self._adaptive:
            x = self._adaptive.tamed(x if type(x) is dict else own(x), model is not self.model)
        return model, x
