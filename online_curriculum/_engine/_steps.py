"""The one step: predict an event, learn it, and say what became of every event."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Iterator, KeysView, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from river import base, compose

from online_curriculum._engine._answers import Extras, Outcome
from online_curriculum._engine._state import Key, Side
from online_curriculum._fast import Block, Details
from online_curriculum._reading import (
    BadRow,
    Observation,
    Record,
    Row,
    Schema,
    in_seconds,
    read_message,
)
from online_curriculum.gate import Event, Unlearned
from online_curriculum.learners import LearnerCore, core_of
from online_curriculum.models import EPOCH, Scaler, SeasonalForecaster, blend_of
from online_curriculum.pacing import Pacing
from online_curriculum.teachers import Array

# The feature in which our forecaster gets a row's time.
TIME = "(time)"


class Engine:
    """Predicts and learns each event on every side. `explain` words an error as a reason.

    In a run that `is_reported`, outcomes have intervals and limits for the report's charts. If
    the events come from a `schema`, it spells the labels in explanations.
    """

    def __init__(
        self,
        sides: Sequence[Side],
        target: str | None = None,
        explain: Callable[[Exception], str] = str,
        extras: Extras | None = None,
        is_reported: bool = False,
        schema: Schema | None = None,
    ) -> None:
        self._sides, self._target, self.explain = sides, target, explain
        self._cores: dict[Key, list[LearnerCore]] = {}
        self._predictors: dict[Key, list[Callable[[Any], Any]]] = {}
        self.extras = extras or Extras()
        self._is_reported = is_reported
        self._has_intervals = is_reported or bool(self.extras.interval)
        self._schema, self.goes_by_time = schema, False
        self.classifies = bool(schema and schema.task != "regression")
        self._pass: Literal["early", "last"] | None = None
        for key in sides[0].learners:
            self.renew(key)

    @property
    def keys(self) -> KeysView[Key]:
        """The keys that have learners."""
        return self._cores.keys()

    def core(self, key: Key) -> LearnerCore:
        """The core of a key's learner on the first side."""
        return self._cores[key][0]

    def renew(self, key: Key) -> None:
        """Start using the learners that the sides now have for this key."""
        learners: list[Any] = [side.learners[key] for side in self._sides]
        self._cores[key] = cores = list(map(core_of, learners))
        self._predictors[key] = list(map(_predictor, learners))
        self.classifies = isinstance(learners[0], base.Classifier)
        self.extras.check(classifies=self.classifies)
        if level := self.extras.interval:
            cores[0].configure({"confidence_level": level})
        self.goes_by_time = goes_by_time(cores[0].model)
        for core in cores:
            core.attach(self._target, warns=core is cores[0], explain=self.explain)
        if schema := self._schema:
            schema.needs_zeros = needs_zeros(cores[0].model)
            if self.classifies:
                cores[0].gate.explainer.spell_label = schema.label
        if self._has_passes(cores[0]):
            cores[0].gate.suspend_windows(drops_when_full=self._pass == "early")

    def play(
        self, event: Observation, tag: Any = None, refusal: tuple[str, str] | None = None
    ) -> Outcome:
        """Predict an event and learn it, or reject it for a `refusal`: a kind and a problem."""
        outcome = self.predict(event)
        if event.y is None:
            self.pass_over(event)
            if outcome.error:
                refusal = refusal or ("error", self.explain(outcome.error))
        elif refusal is None:
            return self.learn(event.x, event.y, tag, outcome)
        if refusal:
            return self.refuse(event.x, event.y, tag, *refusal, outcome)
        outcome.status = "unlabelled"
        if fault := self._cores[event.key][0].gate.fault_in(event.x):
            outcome.fault, outcome.judged = fault, (None, tag)
        return outcome

    def play_side(self, side: int, event: Observation) -> Any:
        """Have one side predict and learn a sound event. Returns its number or chance of True."""
        if self.goes_by_time:
            add_time(event)
        answer = self._predictors[event.key][side](event.x)
        self._cores[event.key][side].step(event.x, event.y, raises=True)
        return answer[1][True] if self.classifies else answer

    def reject(self, event: Observation, tag: Any, kind: str, problem: str) -> Outcome:
        """Account for what is not predicted. If no gate has its key, it gets no index."""
        if event.key in self._cores:
            return self.refuse(event.x, event.y, tag, kind, problem, Outcome(key=event.key))
        for side in self._sides:
            side.keyless += 1
        unlearned = Unlearned(Event(event.x, event.y, tag=tag), kind, problem)
        return Outcome(status="rejected", unlearned=[unlearned])

    @property
    def side_count(self) -> int:
        return len(self._sides)

    def blank_details(self, rows: int) -> Details:
        """Room for what the compiled loop must find out about so many rows."""
        has_intervals = self._has_intervals and not self.classifies
        return Details.blank(
            rows, interval=has_intervals, surprise=self.extras.verdicts, limits=self._is_reported
        )

    def flush(self) -> Iterator[Outcome]:
        """Settle every key's held events."""
        for key, cores in self._cores.items():
            yield _flush(key, cores)

    def retire(self, key: Key) -> Outcome:
        """Settle a key's held events, and forget its learners."""
        outcome = _flush(key, self._cores.pop(key))
        outcome.is_retired = True
        del self._predictors[key]
        for side in self._sides:
            side.retire(key)
        return outcome

    def overrule(self, key: Key, indices: Sequence[int], reason: str | None) -> Outcome:
        """Release these held events, or drop them for a reason."""
        return Outcome(key=key).of(self._cores[key][0].overrule(indices, reason))

    def configure(self, settings: Mapping[str, Any]) -> Iterator[Outcome]:
        """Change the settings of every key's gate."""
        for key, cores in self._cores.items():
            yield Outcome(key=key).of(cores[0].configure(settings))

    def set_pass(self, which: Literal["early", "last"] | None) -> None:
        """Make a whole pass one window of a fixed curriculum, or with None stop doing so.

        In an early pass a full buffer drops events, since to release every hard one a little late
        is no curriculum, and the next pass brings them again. None of this is saved.
        """
        self._pass = which
        for key, cores in self._cores.items():
            cores[0].gate.resume_windows()
            self.renew(key)

    def end_pass(self) -> Iterator[Outcome]:
        """Close each fixed curriculum's window, and flush any other gate."""
        for key, cores in self._cores.items():
            ends = (core.close_window if self._has_passes(core) else core.flush for core in cores)
            yield Outcome(key=key).of(*(end() for end in ends))

    def _has_passes(self, core: LearnerCore) -> bool:
        """Whether a whole pass is one window for this learner, as it is under a fixed pacing."""
        return self._pass is not None and isinstance(core.settings["pacing"], Pacing)

    def predict(self, event: Observation) -> Outcome:
        """Predict on every side. It is never skipped, since predicting can change a model."""
        if self.goes_by_time:
            add_time(event)
        x, key, predictions = event.x, event.key, []
        try:
            for predict in self._predictors[key]:
                predictions.append(predict(x))
        except Exception as error:  # If the row is at fault, learning it gives the reason.
            return Outcome(event, key=key, error=error)
        outcome = Outcome(event, predictions, key)
        if self._is_reported:
            outcome.limits = self._cores[key][0].gate.target_limits
        if self.classifies:
            outcome.predictions, outcome.probabilities = zip(*predictions, strict=True)
        elif self._has_intervals and predictions[0] is not None:
            outcome.interval = _interval(self._cores[key][0], predictions[0], x)
        return outcome

    def answer(self, outcome: Outcome) -> dict[str, Any]:
        """What must be kept of a prediction until its label comes, as plain data."""
        answer = {n: getattr(outcome, n) for n in ("predictions", "probabilities", "interval")}
        return answer | {"seen": self._cores[outcome.key][0].gate.ledger.seen}

    def learn(self, x: Any, y: Any, tag: Any, outcome: Outcome) -> Outcome:
        """Offer an event to every side's learner, and fill in the outcome of its prediction."""
        cores, seen = self._cores[outcome.key], outcome.seen
        if seen is None or self.classifies or not outcome.predictions:
            outcome.of(*[core.step(x, y, tag) for core in cores])
        else:  # An interval must go by the error of the model that made the prediction.
            pairs = zip(cores, outcome.predictions, strict=True)
            outcome.of(*[core.step(x, y, tag, foreseen=(one, seen)) for core, one in pairs])
        outcome.judged = y, tag
        if self._is_reported:
            outcome.limits = cores[0].gate.target_limits
        if message := cores[0].watch.message:
            outcome.divergence = message, cores[0].watch.largest
        if self.extras.verdicts:
            outcome.verdict = cores[0].verdicts.last()
        return outcome

    def refuse(
        self, x: Any, y: Any, tag: Any, kind: str, problem: str, outcome: Outcome
    ) -> Outcome:
        """Reject an event on every side, and fill in the outcome of its prediction."""
        cores = self._cores[outcome.key]
        return outcome.of(*[core.reject(x, y, tag, kind, problem) for core in cores])

    def skip(self, event: Observation, tag: Any, outcome: Outcome) -> Outcome:
        """Drop an event that the user has asked to leave out, on every side."""
        self.pass_over(event)
        outcome.of(*[core.skip(event.x, event.y, tag) for core in self._cores[event.key]])
        outcome.status = "skipped"
        return outcome

    def pass_over(self, event: Observation) -> None:
        """Move a forecaster that counts rows one step on, for a row that its gate does not get."""
        for core in () if self.goes_by_time else self._cores[event.key]:
            core.pass_over(event.x)


def _flush(key: Key, cores: Sequence[LearnerCore]) -> Outcome:
    return Outcome(key=key).of(*(core.flush() for core in cores))


def _predictor(learner: Any) -> Callable[[Any], Any]:
    core = core_of(learner)
    if isinstance(learner, base.Classifier):
        return core.answers.classify
    return core.forecasts.predict_one if core.forecasts else learner.predict_one


def _interval(core: LearnerCore, prediction: Any, x: Any) -> tuple[float, float] | None:
    """The interval around a prediction that has just been made, if there is an error to go by."""
    if not core.intervals.has_errors:
        return None
    forecasts = core.forecasts
    return forecasts.interval(prediction, x) if forecasts else core.intervals.around(prediction)


def row_of(event: Event, target: str) -> Row:
    """The row that an event came from."""
    match event.tag:
        case Record() | BadRow() as row:
            return row
        case (str() as file, line, tuple() as names, values):
            return Record(file, line, names, values)
    # The learner was holding it when it was handed to us.
    features = event.x if isinstance(event.x, dict) else {"x": event.x}
    return read_message({**features, target: event.y})


def needs_zeros(model: Any) -> bool:
    """Whether a model tells a category's indicator at 0 from an absent one."""
    is_scaled = isinstance(model, compose.Pipeline) and isinstance(model[0], Scaler)
    return not is_scaled and blend_of(model) is None


def goes_by_time(model: Any) -> bool:
    """Whether a model takes each row's time. River's forecasters count rows, and fail on a date."""
    return isinstance(model, SeasonalForecaster)


def add_time(event: Observation) -> None:
    """Give our forecaster the row's time, on the clock that it was written by."""
    if event.time is not None:
        zone = datetime.timezone(datetime.timedelta(seconds=event.utc_offset))
        moment = EPOCH + datetime.timedelta(seconds=in_seconds(event.time) + event.utc_offset)
        event.x[TIME] = moment.replace(tzinfo=zone)


def wall_times(times: Sequence[float | None], utc_offsets: Sequence[float]) -> Array:
    """What `add_time` tells our forecaster of some rows: their clock's seconds, and its offset."""
    offsets = np.array(utc_offsets, float)
    seconds = np.array(times, float)
    if not np.isnan(seconds).all() and in_seconds(most := np.nanmax(abs(seconds))) != most:
        seconds = np.array(list(map(in_seconds, seconds.tolist())))
    seconds += offsets
    for i in np.flatnonzero(seconds % 1 > 0).tolist():  # A date has whole microseconds.
        seconds[i] = datetime.timedelta(seconds=seconds[i]).total_seconds()
    return np.array([seconds, offsets])


def add_times(block: Block, events: Sequence[Observation]) -> None:
    """`add_time` for each of the events that a block was made from."""
    for event in events:
        add_time(event)
    block.xs = [event.x for event in events]
    block.clocks = wall_times([e.time for e in events], [e.utc_offset for e in events])
