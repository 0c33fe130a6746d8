"""The DataFrame plan. A row crosses to Python and back as one JSON text.

As pandas columns, a null would look like a NaN, a long beside a null would lose digits, and the
hour that repeats in autumn would be out of order. A held row is also plain to store as text.
"""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Any

from online_curriculum import _extras
from online_curriculum._engine import Extras
from online_curriculum.spark._job import Job
from online_curriculum.spark._keyed import Keyed, ResultRow

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

# The fields between the row and the extras are columns of the result as they are named.
_ADDED = ResultRow._fields[1:-1]
_NOT_TEXT = {"gate_follow_up": "boolean", "gate_checkpoint": "binary"}
_RESULT = ", ".join(f"{name} {_NOT_TEXT.get(name, 'string')}" for name in ResultRow._fields)
_TYPES = {float: "double", bool: "boolean", str: "string", dict: "map<string, double>"}
_ALERTS = (
    "array<struct<time string, kind string, phase string, count long, explanation string, "
    "severity double, direction string, column string>>"
)
# Spark stores this and the name "key" in its checkpoints, so neither may change.
_STATE = "checkpoint binary"
# Spark's defaults would cut times to milliseconds, and spell them in the session's zone.
_JSON = {
    "timeZone": "UTC",
    "timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",
    "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
    # Spark empties the column of this name, so it must be one that no event has.
    "columnNameOfCorruptRecord": _ADDED[0],
}


def extra_columns(extras: Extras, *, alerts: bool) -> dict[str, str]:
    columns = {name: _TYPES[kind] for name, kind in extras.columns(is_json=True).items()}
    return columns | ({"alerts": _ALERTS} if alerts else {})


def column_types(events: DataFrame, extra: Collection[str]) -> dict[str, str]:
    names = [name.lower() for name in events.columns]
    for name in events.columns:
        if name.lower() in (*_ADDED, *extra):
            raise ValueError(f"the result adds a column {name!r}; rename the one in events")
        if names.count(name.lower()) > 1:
            raise ValueError(f"events has more than one column {name!r}; rename or drop one")
    return {field.name: field.dataType.typeName() for field in events.schema}


def run(events: DataFrame, job: Job) -> DataFrame:
    sql = _extras.require("pyspark.sql.functions", "spark")
    types = _extras.require("pyspark.sql.types", "spark")
    # Without the fields' metadata, which would claim a watermark that follow-up rows break.
    schema = types.StructType([types.StructField(f.name, f.dataType) for f in events.schema])

    def column(name: str) -> Any:
        return sql.col("`{}`".format(name.replace("`", "``")))

    # The short spelling of a 32-bit float is another number to Python.
    cells = [
        column(name).cast("double").alias(name) if kind == "float" else column(name)
        for name, kind in events.dtypes
    ]
    key = column(job.columns.key)
    # As text that Python can hold: one stray byte, or a year past 9999, would fail the task.
    if isinstance(schema[job.columns.key].dataType, types.StringType | types.DateType):
        key = sql.make_valid_utf8(key)
    row = sql.to_json(sql.struct(*cells), _JSON)
    groups = events.select(key.alias("key"), row.alias("row")).groupBy("key")
    # Lambdas, because Spark tells kinds of function apart by their annotations.
    if events.isStreaming:
        results = groups.applyInPandasWithState(
            lambda _, chunks, state: _micro_batch(job, chunks, state),
            _RESULT,
            _STATE,
            "append",
            "ProcessingTimeTimeout" if job.idle_milliseconds else "NoTimeout",
        ).drop("gate_checkpoint")
    else:
        results = groups.applyInPandas(lambda rows: _batch(job, rows), _RESULT)
        results = results.drop("gate_follow_up")

    kind, target_type = job.columns.prediction_type, schema[job.columns.target].dataType
    prediction = sql.col("prediction").try_cast(
        _TYPES[kind] if kind in (float, bool) else target_type
    )
    extra = extra_columns(job.extras, alerts=job.has_alerts)
    extras = sql.from_json("extras", ", ".join(f"`{n}` {kind}" for n, kind in extra.items()))
    return (
        results.withColumn("row", sql.from_json("row", schema, _JSON))
        .withColumn("prediction", prediction)
        .select("row.*", *results.columns[1:-1], *(extras[name].alias(name) for name in extra))
    )


def _batch(job: Job, rows: Any) -> Any:
    keyed = Keyed(job, job.first_state)
    keyed.take(rows["row"].tolist())
    keyed.flush()
    results = keyed.results()
    results[-1] = results[-1]._replace(gate_checkpoint=keyed.state())
    return _table(results)


def _micro_batch(job: Job, chunks: Any, state: Any) -> Iterator[Any]:
    keyed = Keyed(job, bytes(state.get[0]) if state.exists else job.first_state)
    if state.hasTimedOut:
        keyed.flush()
    else:
        # Chunks come in no order, so all of them are needed before the first event is learned.
        keyed.take([row for chunk in chunks for row in chunk["row"].tolist()])
    results = keyed.results()
    if saved := keyed.state():
        state.update((saved,))
        if keyed.holds_events and job.idle_milliseconds:
            state.setTimeoutDuration(job.idle_milliseconds)
    yield _table(results)


def _table(results: list[ResultRow]) -> Any:
    pandas = _extras.require("pandas", "spark")
    rows = [row._replace(extras=row.extras and json.dumps(row.extras)) for row in results]
    return pandas.DataFrame(rows, columns=ResultRow._fields, dtype=object)
