from online_curriculum._reading import ReadOptions, Schema, inheriting, reads_like
from online_curriculum._store import _schemas


def as_format_3(schema):
    """The schema as it opens after format 3 has stored it."""
    stored = schema.to_state()
    for key in ("digit_format", "has_local_clock", "takes_digit_dates", "doubts"):
        del stored[key]
    for column in stored["columns"]:
        del column["is_guessed"]
    return Schema.from_state(_schemas.run_from_3({"schema": stored})["schema"])


def test_times_that_were_read_as_numbers_do_not_turn_into_dates():
    rows = [{"month": f"2016{month:02}", "y": 1.5 * month} for month in range(1, 13)]
    inferred = Schema.infer(rows, ReadOptions(target="y", time="month"))
    old = as_format_3(inferred)
    warm = inheriting(inferred, old)
    assert inferred.time("201701", "month") != 201701
    assert (
        warm.time("201701", "month") == inheriting(inferred, warm).time("201701", "month") == 201701
    )
    assert reads_like(inferred, old)


def test_codes_that_were_read_as_categories_do_not_turn_into_numbers():
    rows = [{"zip": str(10_000 + n), "y": 0.5 * n} for n in range(30)]
    old = as_format_3(
        Schema.infer(rows, ReadOptions(target="y", category="zip"), raw_categories=True)
    )
    old.when_refuted = "raise"
    assert [old.event(row).x for row in rows] == [{"zip": row["zip"]} for row in rows]
