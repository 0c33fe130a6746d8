"""The one loop: read a row, predict it, learn it, and say what became of every event."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

from online_curriculum import _reading
from online_curriculum._engine import _feeding, _joining
from online_curriculum._engine._delay import LateLabels, Waiting
from online_curriculum._reading import BadRow, InputError, Record, Row, Schema, read_message
from online_curriculum.gate import Event, Explanation
from online_curriculum.gate._adaptive._findings import ends
from online_curriculum.gate._records import Change, Report, Unlearned
from online_curriculum.learners._learner import Learner, tutor_of
from online_curriculum.learners._series import SeriesTutor
from online_curriculum.learners._tutor import Tutor

Key = str | None
# "waiting" has a label that is yet to arrive, and "unjoined" has features or a label, but not both.
Status = Literal[
    "learned", "held", "dropped", "rejected", "unlabelled", "waiting", "unjoined", "skipped"
]

# Every key's learner is kept in memory and written to each checkpoint.
MAX_KEYS = 10_000
_ALONE = (
    "the row has a target but no features; if labels come in rows of their own, give both rows an "
    "id, and pass --id COLUMN"
)


@dataclasses.dataclass(slots=True)
class Outcome:
    """What a step did. Apart from the predictions and errors, it speaks of the first lane."""

    # The row as it was read, if it could be.
    event: _reading.Event | None = None
    # One for each lane, or none at all if a model could not predict.
    predictions: Sequence[Any] = ()
    # Whether the row is a label, and the event and the predictions are from its features' row.
    is_label: bool = False
    status: Status = "learned"
    # Whose gate the events are from, and why the row was held or dropped.
    key: Key = None
    explanation: Explanation | None = None
    # The event's number at its gate, if it has reached one.
    index: int | None = None
    # The events that were learned or given up in this step. The row's own may be among them.
    released: Sequence[Event] = ()
    unlearned: Sequence[Unlearned] = ()
    changes: Sequence[Change] = ()
    # The first that a model raised, and the first that one of the user's callbacks did. The books
    # are whole after either, so a source may go on.
    error: Exception | None = None
    callback_error: Exception | None = None
    # What came of each row that had waited, and was settled before this one.
    earlier: Sequence[Outcome] = ()
    # For a late label: its own row's tag, and its value.
    tag: Any = None
    label: Any = None


class Engine:
    """Each lane has a learner for each key, or one under None, and every lane gets every row.

    `new_key` adds a key's learners to the lanes. `explain` words an error as a reason.
    """

    def __init__(
        self,
        lanes: Sequence[dict[Key, Learner]],
        schema: Schema | None = None,
        *,
        target: str | None = None,
        new_key: Callable[[Key], None] | None = None,
        late_labels: LateLabels | None = None,
        is_skipped: Callable[[Record, _reading.Event], bool] | None = None,
        explain: Callable[[Exception], str] = str,
    ) -> None:
        self._lanes, self._schema, self._new_key = lanes, schema, new_key
        self._late_labels, self._is_skipped, self._explain = late_labels, is_skipped, explain
        self._target = schema.options.target if schema else target
        self._goes_by_time = False
        self._has_ids = bool(schema and any(map(_joining.is_an_id, schema.inputs)))
        self._predictors: dict[Key, list[Callable[[Any], Any]]] = {}
        self._tutors = {key: self._tutors_of(key) for key in lanes[0]}

    def step(self, row: Row, number: int = 0) -> Outcome:
        """`number` counts the rows, which is how late labels go without a time column."""
        assert self._schema
        return self.take(row, read(self._schema, row), number)

    def take(self, row: Row, event: _reading.Event | str, number: int = 0) -> Outcome:
        """`step`, for a row that has been `read`."""
        if isinstance(event, str):
            if None in self._tutors:
                self._pass_over(_reading.Event({}, None))
            return self.reject(Event({}, None, tag=row), "invalid", event)
        assert isinstance(row, Record)
        # Plain, because held events take it into checkpoints, and from there to other sources.
        tag = row.file, row.line, row.names, row.values
        return self._take(row, event, tag, number)

    def _take(self, row: Record, event: _reading.Event, tag: Any, number: int) -> Outcome:
        if event.key not in self._tutors:
            self._add(event.key, row)
        if (self._has_ids or not event.x) and self._is_only_a_label(row, event):
            outcome = Outcome(key=event.key)
            self._refuse(event.key, Event(event.x, event.y, tag=tag), "invalid", _ALONE, outcome)
            return outcome
        if self._is_skipped and self._is_skipped(row, event) and event.y is not None:
            self._predict(event, outcome := Outcome(event, key=event.key))
            return self._skip(tag, outcome)
        if self._late_labels is None:
            return self.play(event, tag)
        outcome = Outcome(event, key=event.key)
        outcome.earlier = [
            self._label(label) for label in self._late_labels.add(number, event, tag)
        ]
        self._predict(event, outcome)
        outcome.status = "unlabelled" if event.y is None else "waiting"
        if event.y is not None and self._tutors[event.key][0].problem(Event(event.x, event.y)):
            outcome.status = "rejected"  # It is counted once its label arrives.
        return outcome

    def play(
        self, event: _reading.Event, tag: Any = None, refusal: tuple[str, str] | None = None
    ) -> Outcome:
        """Predict an event and learn it, or reject it if the source has a kind and a problem."""
        outcome = Outcome(event, key=event.key)
        self._predict(event, outcome)
        if event.y is None:
            self._pass_over(event)
        if refusal is None and event.y is not None:
            self._learn(event.key, event.x, event.y, tag, outcome)
        elif refusal or outcome.error:
            refusal = refusal or ("error", self._explain(outcome.error))  # type: ignore[arg-type]
            self._refuse(event.key, Event(event.x, event.y, tag=tag), *refusal, outcome)
        else:
            outcome.status = "unlabelled"
        return outcome

    def reject(self, event: Event, kind: str, problem: str) -> Outcome:
        """Account for what cannot be predicted. With keys no gate counts it, so it has no index."""
        outcome = Outcome(status="rejected")
        if None in self._tutors:
            self._refuse(None, event, kind, problem, outcome)
        else:
            outcome.unlearned = [Unlearned(event, kind, problem)]
        return outcome

    def meet(self, key: Key, row: Row) -> Learner | None:
        """The first lane's learner for a row's key, which is added if it is new."""
        if key is not None and key not in self._tutors:
            assert isinstance(row, Record)
            self._add(key, row)
        return self._lanes[0].get(key)

    def may_be_labels(self, xs: Sequence[dict[str, Any]]) -> list[int]:
        """The places of the rows that `take` may refuse before any gate has seen them."""
        if all(xs) and not self._has_ids:
            return []
        return [i for i, x in enumerate(xs) if all(map(_joining.is_an_id, x))]

    def renew(self, keys: Iterable[Key]) -> None:
        """These keys' learners have been replaced in the lanes."""
        self._tutors |= {key: self._tutors_of(key) for key in keys}

    def count_rejected(self, count: int) -> None:
        """Book the rows that were rejected before there was a learner."""
        for tutor in self._tutors[None]:
            tutor.gate.ledger.seen += count
            tutor.gate.ledger.rejected += count

    def held(self) -> Collection[int]:
        """The indices of the events that the learner without a key holds, oldest first."""
        return self._tutors[None][0].gate.ledger.held.keys()

    def target_limits(self, key: Key) -> tuple[float | None, float | None]:
        gate = self._tutors[key][0].gate
        if gate.settings["valid_target"] or not gate.adaptive or gate.adaptive.warm_up:
            return gate.settings["valid_target"] or (None, None)
        return ends(gate.adaptive.limits.target)

    def last_labels(self) -> Iterator[Outcome]:
        """The rows have ended, so every late label arrives."""
        for label in self._late_labels.due(math.inf) if self._late_labels else ():
            yield self._label(label)

    def settle(self, step: Callable[[Tutor], None] = Tutor.flush) -> Iterator[Outcome]:
        """Flush each key's learners, or take another such step."""
        for key, tutors in self._tutors.items():
            outcome = Outcome(key=key)
            for tutor in tutors:
                outcome.error = outcome.error or _patiently(tutor, step)
                _conclude(tutor, outcome, is_first=tutor is tutors[0])
            yield outcome

    def retune(self, settings: Mapping[str, Any]) -> Iterator[Outcome]:
        """Change the settings of the first lane's learners."""
        for key, (tutor, *_) in self._tutors.items():
            tutor.configure(settings)
            _conclude(tutor, outcome := Outcome(key=key), is_first=True)
            yield outcome

    def _tutors_of(self, key: Key) -> list[Tutor]:
        if self._schema:
            self._schema.needs_zeros = _feeding.needs_zeros(self._lanes[0][key].model)
        tutors = [tutor_of(lane[key]) for lane in self._lanes]
        self._predictors[key] = list(map(_feeding.predictor, tutors))
        self._goes_by_time = _feeding.goes_by_time(tutors[0].learner.model)
        for tutor in tutors:
            tutor.gate.target_name = self._target or tutor.gate.target_name
            tutor.warns_aloud = tutor is tutors[0]
        return tutors

    def _add(self, key: Key, row: Record) -> None:
        if len(self._tutors) == MAX_KEYS:
            raise InputError(
                f"--key has more than {MAX_KEYS:,} different values, which is the limit; "
                "check the column, split the log, or use online_curriculum.spark",
                row.file,
                row.line,
            )
        assert self._new_key
        self._new_key(key)
        self._tutors[key] = self._tutors_of(key)

    def _is_only_a_label(self, row: Record, event: _reading.Event) -> bool:
        assert self._schema
        is_series = isinstance(self._tutors[event.key][0], SeriesTutor)
        return not is_series and _joining.is_only_a_label(self._schema, row, event)

    def _pass_over(self, event: _reading.Event) -> None:
        for tutor in self._tutors[event.key]:
            _feeding.pass_over(tutor, event)

    def _skip(self, tag: Any, outcome: Outcome) -> Outcome:
        event = outcome.event
        assert event
        tutors = self._tutors[event.key]
        self._pass_over(event)
        for tutor in tutors:
            tutor.gate.ledger.count(skipped := Event(event.x, event.y, tag=tag))
            tutor.gate.ledger.drop(skipped, "skipped")
            _conclude(tutor, outcome, is_first=tutor is tutors[0])
        outcome.status = "skipped"
        return outcome

    def _label(self, label: Waiting) -> Outcome:
        outcome = Outcome(key=label.key, tag=label.tag, label=label.y)
        self._learn(label.key, label.x, label.y, label.tag, outcome)
        return outcome

    def _predict(self, event: _reading.Event, outcome: Outcome) -> None:
        """Always, even if nobody asks: a prediction can leave a trace in the model."""
        predictions = []
        if self._goes_by_time:
            _feeding.add_time(event)
        try:
            for predict in self._predictors[event.key]:
                predictions.append(predict(event.x))
        except Exception as error:  # If the row is at fault, learning it gives the reason.
            outcome.error = outcome.error or error
        else:
            outcome.predictions = predictions

    def _learn(self, key: Key, x: Any, y: Any, tag: Any, outcome: Outcome) -> None:
        if y is None:
            return
        tutors = self._tutors[key]
        outcome.index = tutors[0].gate.ledger.seen
        for tutor in tutors:
            try:
                if tutor.learns_at_once(x, y, tag):
                    continue
            except Exception as error:
                outcome.error = outcome.error or error
            else:
                event = Event(x, y, {}, tag)
                if failure := _patiently(tutor, type(tutor).take, event):
                    # To stop would be to meet the same row again after every restart.
                    tutor.gate.ledger.refuse(event, "error", self._explain(failure))
                    outcome.error = outcome.error or failure
            _conclude(tutor, outcome, is_first=tutor is tutors[0])

    def _refuse(self, key: Key, event: Event, kind: str, problem: str, outcome: Outcome) -> None:
        tutors = self._tutors[key]
        outcome.index = tutors[0].gate.ledger.seen
        for tutor in tutors:
            tutor.gate.ledger.refuse(dataclasses.replace(event), kind, problem)
            _conclude(tutor, outcome, is_first=tutor is tutors[0])


def read(schema: Schema, row: Row) -> _reading.Event | str:
    """A row's event, or why it has none."""
    try:
        return schema.event(row)
    except InputError as error:
        return error.reason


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


def _patiently(tutor: Tutor, step: Callable[..., None], *arguments: Any) -> Exception | None:
    """Take a step, and return its error. The gate gives up a held event at its second failure."""
    while True:
        unscorable = tutor.gate.unscorable
        try:
            step(tutor, *arguments)
            return None
        except Exception as error:
            if tutor.gate.unscorable in (None, unscorable):
                return error


def _conclude(tutor: Tutor, outcome: Outcome, *, is_first: bool) -> None:
    """Teach what a step has released, and call the user's callbacks."""
    gate = tutor.gate
    reports: list[Report] = []
    released = gate.take_ready()
    if failure := tutor.teach(released):
        outcome.error = outcome.error or failure
    # A callback that raises leaves the reports after it waiting.
    for _ in range(len(gate.ledger.reports)):
        try:
            gate.report(reports)
            break
        except Exception as error:
            outcome.callback_error = outcome.callback_error or error
    if not is_first:
        return
    if outcome.index is not None and (own := gate.ledger.held.get(outcome.index)):
        outcome.status, outcome.explanation = "held", own.explanation
    if reports:
        unlearned = [report for report in reports if isinstance(report, Unlearned)]
        outcome.unlearned = [*outcome.unlearned, *unlearned]
        outcome.changes = [*outcome.changes, *(r for r in reports if isinstance(r, str))]
        lost = {report.event.index: report for report in unlearned}
        released = [event for event in released if event.index not in lost]
        if outcome.index in lost:
            outcome.status = lost[outcome.index].status
            outcome.explanation = lost[outcome.index].event.explanation
    outcome.released = [*outcome.released, *released]
