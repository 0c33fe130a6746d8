"""One gated model per key on Spark, in batch or with Structured Streaming."""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from online_curriculum import _arguments, _extras
from online_curriculum._engine import Extras
from online_curriculum.learners import (
    CurriculumClassifier,
    CurriculumForecaster,
    CurriculumRegressor,
)
from online_curriculum.spark import _columns, _frames, _job

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

__all__ = ["learn_by_key"]

# Long, because settling a key that is only slow cuts its warm-up and its quarantines short.
_IDLE_TIMEOUT = datetime.timedelta(days=1)
# In seconds. Spark counts milliseconds, and adds them to the time in 64 bits.
_SHORTEST_TIMEOUT, _LONGEST_TIMEOUT = 1e-3, 1e15


def learn_by_key(
    events: DataFrame,
    learner: CurriculumClassifier | CurriculumRegressor | CurriculumForecaster | None = None,
    *,
    key: str,
    order: str | Sequence[str],
    target: str,
    features: Sequence[str] | None = None,
    when_missing: Literal["reject", "omit"] = "reject",
    when_late: Literal["reject", "learn"] = "reject",
    idle_timeout: float | datetime.timedelta | None = _IDLE_TIMEOUT,
    forecast: bool = False,
    horizon: int = 1,
    interval: float | None = None,
    probabilities: bool = False,
    verdicts: bool = False,
    alerts: bool = False,
    sensitivity: float = 1.0,
) -> DataFrame:
    """Give each key its own copy of `learner`, which predicts each event and then learns it.

    Parameters
    ----------
    events
        A batch or streaming DataFrame.
    learner
        A `CurriculumClassifier`, `CurriculumRegressor` or `CurriculumForecaster`, new or trained.
        It is left unchanged. `models.forecaster()` takes the first `order` column for the time.
    key
        The column that says whose event it is.
    order
        The column of numbers, dates or timestamps that orders a key's events, or several of them.
    target
        The column to predict.
    features
        The columns to learn from. The default is all the others, except dates and timestamps.
    when_missing
        Whether to "reject" an event with a null or NaN feature, or to "omit" that feature.
    when_late
        Whether to "reject" an event when a later one of its key came in an earlier micro-batch,
        or to "learn" it out of order.
    idle_timeout
        How long a streaming key can go without events before its held ones are settled, in
        seconds or as a `timedelta`. A batch settles them at its end. With `None` there is no
        timeout, which lets a query with the trigger `availableNow` end.
    forecast
        Predict each event from its key's earlier ones too, as `--forecast` does. The model is that
        of `models.forecaster()` if there is no `learner`, or else is built around its regressor.
    horizon
        For a forecaster, how many of its key's rows earlier each prediction is made.
    interval, probabilities, verdicts
        Add the columns that these flags add to a replay's predictions.
    alerts
        Add the column `alerts`: those whose start or end each event has shown.
    sensitivity
        A number above 1 gives more alerts, and one below 1 fewer.

    Returns
    -------
    The events, with the columns `prediction`, `gate_status` ("learned", "dropped" or "rejected"),
    `gate_reason` and `gate_explanation`.
    A batch also has `gate_checkpoint`, which is null except on each key's last
    row, where it holds the trained learner for `checkpoint.load`. In a stream, an event that is
    still "held" comes out again once it is settled, with `gate_follow_up` true, and the learners
    are in Spark's state store.

    Examples
    --------
    >>> from pyspark.sql import SparkSession  # doctest: +SKIP
    >>> from river import dummy, stats
    >>> from online_curriculum import CurriculumRegressor, checkpoint
    >>> from online_curriculum.spark import learn_by_key
    >>> rows = [("a", 1, 10.0), ("b", 1, 70.0), ("a", 3, None), ("a", 2, 12.0)]
    >>> spark = SparkSession.builder.getOrCreate()  # doctest: +SKIP
    >>> events = spark.createDataFrame(rows, ["sensor", "hour", "level"])  # doctest: +SKIP
    >>> learner = CurriculumRegressor(dummy.StatisticRegressor(stats.Mean()))
    >>> columns = {"key": "sensor", "order": "hour", "target": "level"}
    >>> results = learn_by_key(events, learner, **columns)  # doctest: +SKIP
    >>> for row in results.sort("sensor", "hour").collect():  # doctest: +SKIP
    ...     print(row.sensor, row.prediction, row.gate_status, row.gate_reason)
    a 0.0 learned None
    a 10.0 learned None
    a 11.0 rejected invalid: the target 'level' is null
    b 0.0 learned None
    >>> saved = results.where("sensor = 'b' and gate_checkpoint is not null")  # doctest: +SKIP
    >>> checkpoint.load(saved.first().gate_checkpoint).model.predict_one({})  # doctest: +SKIP
    70.0

    """
    if not isinstance(events, _extras.require("pyspark.sql", "spark").DataFrame):
        raise TypeError(f"events must be a Spark DataFrame, not {type(events).__name__}")
    _arguments.choice("when_missing", when_missing, ("reject", "omit"))
    _arguments.choice("when_late", when_late, ("reject", "learn"))
    first_state = _job.first_state(_job.forecaster(learner) if forecast else learner, horizon)
    extras = Extras(interval=interval, probabilities=probabilities, verdicts=verdicts)
    extras.check(classifies=isinstance(learner, CurriculumClassifier))
    types = _frames.column_types(events, _frames.extra_columns(extras, alerts=alerts))
    job = _job.Job(
        first_state=first_state,
        columns=_columns.choose(types, first_state, key, order, target, features),
        omits_missing=when_missing == "omit",
        rejects_late=when_late == "reject",
        idle_milliseconds=_milliseconds(idle_timeout),
        extras=extras,
        has_alerts=alerts,
        sensitivity=_arguments.positive("sensitivity", sensitivity),
    )
    return _frames.run(events, job)


def _milliseconds(timeout: float | datetime.timedelta | None) -> int | None:
    if timeout is None:
        return None
    seconds = timeout.total_seconds() if isinstance(timeout, datetime.timedelta) else timeout
    seconds = _arguments.number("idle_timeout", seconds, _SHORTEST_TIMEOUT, _LONGEST_TIMEOUT)
    return round(1000 * seconds)
