"""What happens to each row: predict, score, learn, and account for whatever is not learned."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from online_curriculum import _reading
from online_curriculum._reading import INVALID, InputError, Record, Row
from online_curriculum.gate import Event, Stats
from online_curriculum.learners._learner import Learner
from online_curriculum.replay import _passes
from online_curriculum.replay._outputs import DeadLetters, Output, Predictions
from online_curriculum.replay._scores import new_scores
from online_curriculum.replay._settings import Settings
from online_curriculum.replay._state import State, Tag

# Every key's learner is kept in memory and written to each checkpoint.
MAX_KEYS = 10_000
_REJECTIONS_SHOWN = 10


@dataclasses.dataclass
class _Both:
    """Our callback, and the one that the user's own learner came with."""

    ours: Callable[..., object]
    theirs: Any

    def __call__(self, *arguments: Any) -> None:
        self.ours(*arguments)
        if self.theirs:
            self.theirs(*arguments)


class Player:
    def __init__(self, settings: Settings, state: State) -> None:
        self._settings, self._state = settings, state
        self._recipes = settings.recipes
        self._predictions = self._dead_letters = None
        if settings.predictions:
            self._predictions = Predictions(settings.predictions, settings, state)
        if settings.dead_letter:
            self._dead_letters = DeadLetters(settings.dead_letter, state)
        self.outputs: list[Output] = list(filter(None, (self._predictions, self._dead_letters)))
        self._classifies = state.schema.task != "regression"
        # The row at hand, which is what an event with no tag is rejected as.
        self._row: Row = Record("", 0, (), ())
        self._was_rejected = False
        for learner in state.lanes[0].learners.values():
            self._attach(learner)
        if settings.options.key is None and not state.lanes[0].learners:
            self._add_key(None, None)

    def play(self, events: Iterable[tuple[Record, _reading.Event]]) -> None:
        """Predict each row, and learn it at once."""
        state, options = self._state, self._settings.options
        extras = options.key, options.truth, state.history, self.outputs, state.lanes[1:]
        if any(extras):
            for row, event in events:
                self._play_one(row, event)
            return
        # With one learner and nothing to write, events need no tags, which saves a tenth.
        learner: Any = state.lanes[0].learners[None]
        predict, learn, score = learner.predict_one, learner.learn_one, state.lanes[0].scores.update
        for row, event in events:
            x, y = event.x, event.y
            if y is None:
                self._play_one(row, event)
                continue
            self._row, self._was_rejected = row, False
            try:
                prediction = predict(x)
                learn(x, y)
            except InputError:
                raise
            except Exception as error:
                raise _model_failure(error, row.file, row.line) from error
            if prediction is not None and not self._was_rejected:
                score(y, prediction)

    def _play_one(self, row: Record, event: _reading.Event) -> None:
        predictions = self._predict(row, event)
        self._was_rejected = False
        if event.y is not None:
            self.learn(event.key, event.x, event.y, (row.file, row.line, row.names, row.values))
        if not self._was_rejected:
            self._record(row, event, predictions)

    def ask(self, row: Record, event: _reading.Event) -> None:
        """Predict a row whose label comes later."""
        predictions = self._predict(row, event)
        learner = self._state.lanes[0].learners[event.key]
        if event.y is None or not learner._problem(Event(event.x, event.y)):
            self._record(row, event, predictions)

    def learn(self, key: str | None, x: dict[str, float], y: Any, tag: Tag) -> None:
        try:
            for lane in self._state.lanes:
                lane.learners[key]._learn(Event(x, y, {}, tag))
        except InputError:
            raise
        except Exception as error:
            raise _model_failure(error, tag[0], tag[1]) from error

    def reject(self, row: Row, error: InputError) -> None:
        """Account for a row that cannot be read."""
        self._row, reason = row, INVALID + error.reason
        if self._settings.options.key is None:
            for lane in self._state.lanes:
                lane.learners[None]._gate._reject(Event({}, None), reason)
        else:
            for lane in self._state.lanes:
                lane.keyless += 1
            self._not_learned(row, reason)

    def next_pass(self) -> None:
        state = self._state
        for learner in self._learners():
            if self._is_paced_by_pass(learner):
                learner.close_window()
            else:
                learner.flush()
        state.passes_done += 1
        for lane in state.lanes:
            lane.earlier_passes.append(lane.scores.metrics())
            lane.scores = new_scores(state.schema.task)
            lane.truth_scores = new_scores(state.schema.task)
        for learner in state.lanes[0].learners.values():
            self._detach(learner)
            self._attach(learner)

    def finish(self) -> None:
        """Settle the held events, and leave the learners as a live consumer needs them."""
        for learner in self._learners():
            learner.flush()
        for learner in self._state.lanes[0].learners.values():
            self._detach(learner)

    @contextlib.contextmanager
    def detached(self) -> Iterator[None]:
        """While this lasts, the learners hold nothing of the replay, and so can be saved."""
        learners = self._state.lanes[0].learners.values()
        for learner in learners:
            self._detach(learner)
        yield
        for learner in learners:
            self._attach(learner)

    @property
    def _is_last_pass(self) -> bool:
        return self._state.passes_done + 1 == self._settings.passes

    def _learners(self) -> Iterator[Learner]:
        for lane in self._state.lanes:
            yield from lane.learners.values()

    def _is_paced_by_pass(self, learner: Learner) -> bool:
        settings = self._settings
        return (
            settings.passes > 1
            and settings.recipe.window is None
            and _passes.follows_passes(learner)
        )

    def _attach(self, learner: Learner) -> None:
        learner.on_drop = _Both(self._on_drop, learner.on_drop)
        learner.on_change = _Both(self._on_change, learner.on_change)
        if self._is_paced_by_pass(learner):
            _passes.begin_pass(learner, is_last=self._is_last_pass)

    def _detach(self, learner: Learner) -> None:
        assert isinstance(learner.on_drop, _Both) and isinstance(learner.on_change, _Both)
        learner.on_drop, learner.on_change = learner.on_drop.theirs, learner.on_change.theirs
        if self._is_paced_by_pass(learner):
            _passes.restore(learner)

    def _add_key(self, key: str | None, row: Record | None) -> None:
        lanes = self._state.lanes
        if row and len(lanes[0].learners) == MAX_KEYS:
            raise InputError(
                f"--key has more than {MAX_KEYS:,} different values, which is the limit; "
                "check the column, split the log, or use online_curriculum.spark",
                row.file,
                row.line,
            )
        for lane, recipe in zip(lanes, self._recipes, strict=True):
            lane.add(key, recipe.learner(self._state.schema))
        self._attach(lanes[0].learners[key])

    def _predict(self, row: Record, event: _reading.Event) -> list[Any]:
        lanes, key = self._state.lanes, event.key
        if key not in lanes[0].learners:
            self._add_key(key, row)
        predictions = []
        try:
            for lane in lanes:
                learner: Any = lane.learners[key]
                predictions.append(learner.predict_one(event.x))
        except Exception as error:
            raise _model_failure(error, row.file, row.line) from error
        return predictions

    def _record(self, row: Record, event: _reading.Event, predictions: list[Any]) -> None:
        state, y, truth = self._state, event.y, event.truth
        if y is None:
            state.unlabelled += 1
        for lane, prediction in zip(state.lanes, predictions):  # noqa: B905
            if prediction is not None:
                if y is not None:
                    lane.scores.update(y, prediction)
                if truth is not None:
                    lane.truth_scores.update(truth, prediction)
        if self._predictions:
            self._predictions.write(row, event, predictions)
        if history := state.history:
            reference = y if self._settings.options.truth is None else truth
            if reference is not None:
                history.score(reference, predictions, classifies=self._classifies)

    def _on_drop(self, event: Event, reason: str) -> None:
        if reason.startswith(INVALID):
            self._was_rejected = True
        elif not self._is_last_pass:
            reason = "left for a later pass"
        elif history := self._state.history:
            history.note_drop(event._score, event.tag, reason, self._state.schema.label(event.y))
        self._not_learned(Record(*event.tag) if event.tag else self._row, reason)

    def _on_change(self, change: str, stats: Stats) -> None:
        self._state.changes[change] += 1
        if history := self._state.history:
            history.note_change(change, self._state.rows)

    def _not_learned(self, row: Row, reason: str) -> None:
        state = self._state
        state.reasons[reason.partition(":")[0]] += 1
        if reason.startswith(INVALID):
            error = InputError(reason.removeprefix(INVALID), row.file, row.line)
            if self._settings.bad_rows == "stop":
                raise error
            if len(state.first_rejections) < _REJECTIONS_SHOWN and not state.passes_done:
                state.first_rejections.append(str(error))
        # A row that an earlier pass left out comes round again.
        if self._dead_letters and self._is_last_pass:
            self._dead_letters.write(row, reason)


def _model_failure(error: Exception, file: str, line: int) -> RuntimeError:
    return RuntimeError(f"{file}, line {line}: the model failed: {type(error).__name__}: {error}")
