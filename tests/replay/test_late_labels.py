import json
from pathlib import Path

import pytest

from online_curriculum.replay import replay
from tests.brokers import helpers
from tests.replay import logs


def split(rows, lag):
    """Each row's features, and its label `lag` rows later."""
    timed = [(n, {"id": n, "a": row["a"], "b": row["b"]}) for n, row in enumerate(rows)]
    timed += [(n + lag - 0.5, {"id": n, "y": row["y"]}) for n, row in enumerate(rows)]
    return [message for _, message in sorted(timed, key=lambda pair: pair[0])]


def run(messages, **options):
    Path("log.jsonl").write_text("".join(json.dumps(m) + "\n" for m in messages))
    result = replay("log.jsonl", "y", dead_letter="dead.jsonl", **{"id": "id"} | options)
    return result, [json.loads(line) for line in Path("dead.jsonl").read_text().splitlines()]


def test_it_is_the_same_as_labels_that_are_delayed():
    rows = logs.plain(400)
    delayed = replay(logs.write(Path("log.csv"), rows), "y", delay=7)
    result, letters = run(split(rows, 7), predictions="out.csv", report="report.html")
    assert (result.events, result.metrics) == (delayed.events, delayed.metrics)
    assert logs.weights(result.learner) == logs.weights(delayed.learner)
    assert [row["id"] for row in logs.read("out.csv")] == list(map(str, range(400)))
    assert all({"id", "a", "b", "y"} <= letter.keys() for letter in letters)
    assert (len(letters), result.unlabelled) == (result.events["dropped"], 0)


def test_a_table_with_keys_can_hold_both_kinds_of_row():
    blank = dict.fromkeys(["id", "site", "a", "b", "y"], "")
    messages = split(logs.plain(200, spikes=0), 3)
    rows = [blank | m | {"site": "pq"[m["id"] % 2] * ("a" in m)} for m in messages]
    result = replay(logs.write(Path("log.csv"), rows), "y", id="id", key="site")
    assert [counts["learned"] for counts in result.keys.values()] == [100, 100]


def test_a_label_may_come_first_or_twice():
    rows = logs.plain(100, spikes=0)
    result, letters = run([*split(rows, -4), {"id": 5, "y": 1.5}], bad_rows="stop")
    assert (result.events["learned"], result.reasons) == (100, {"duplicate": 1})
    assert letters[0]["_oc_reason"] == "duplicate: this id has had its label already"


def test_what_waits_too_long_is_counted_and_handed_back():
    messages = split(logs.plain(100, spikes=0), 2)
    late = messages.pop(messages.index(next(m for m in messages if m["id"] == 9 and "y" in m)))
    result, letters = run([*messages, late], label_timeout=20)
    assert (result.events["learned"], result.reasons) == (99, {"expired": 2})
    assert [letter["_oc_reason"] for letter in letters] == [
        "expired: no label came within --label-timeout",
        "expired: no features came before the end of the log",
    ]


@pytest.mark.parametrize(("timeout", "learned"), [("1h", 1), ("2h", 2)])
def test_a_duration_goes_by_the_rows_times(timeout, learned):
    messages = [
        {"id": "p", "y": 0.5},
        {"id": "p", "a": 1, "at": "2024-01-01 10:00"},
        {"id": "q", "a": 2, "at": "2024-01-01 10:00"},
        {"id": "q", "y": 1.5, "at": "2024-01-01 11:30"},
    ]
    assert run(messages, time="at", label_timeout=timeout)[0].events["learned"] == learned


def test_waiting_rows_are_in_the_checkpoint():
    messages = split(logs.plain(700), 40)
    whole = run(messages)
    run(messages[:1100], checkpoint="state")
    assert run(messages, checkpoint="state") == whole


def test_a_consumer_keeps_waiting_rows_and_answers_with_the_id():
    messages = split(logs.plain(400), 30)
    source = helpers.Listed(messages[:500])
    helpers.run(source, "state", id="id", predictions="out")
    assert [p["id"] for p in source.published] == [str(m["id"]) for m in messages[:500] if "a" in m]
    learner = helpers.run(helpers.Listed(messages), "state")
    learner.flush()
    assert logs.weights(learner) == logs.weights(run(messages)[0].learner)


async def test_an_idle_consumer_gives_up_rows_by_its_clock():
    source = helpers.Endless([*split(logs.plain(5, spikes=0), 1), {"id": 77, "a": 1.0}])
    async with helpers.running(source, "state", id="id", label_timeout="200ms", sample=5):
        await helpers.until(lambda: helpers.letters("state"))
    assert [letter["id"] for letter in helpers.letters("state")] == [77]


def test_a_consumer_can_join_for_a_model_whose_log_had_no_ids():
    replay(logs.write(Path("log.csv"), logs.plain(200, spikes=0)), "y", checkpoint="trained")
    source = helpers.Listed(split(logs.plain(50, spikes=0, seed=1), 5))
    assert helpers.run(source, "state", id="id", warm_start="trained").stats.learned == 250


@pytest.mark.parametrize("lag", [-4, 3])
def test_further_fields_do_not_make_a_label_a_whole_event(lag):
    bare = split(logs.plain(200), lag)
    result, _ = run([m | {"source": "ui"} if "y" in m else m for m in bare])
    assert result.metrics == run(bare)[0].metrics


@pytest.mark.parametrize("order", [1, -1])
def test_features_and_labels_may_be_in_two_files(order):
    messages = split(logs.plain(1200, spikes=0), 1)
    files = [logs.write(f"{name}.csv", [m for m in messages if name in m]) for name in "ay"]
    assert replay(files[::order], "y", id="id", task="regression").events["learned"] == 1200
    with pytest.raises(ValueError, match="pass --task"):
        replay(files, "y", id="id")


@pytest.mark.parametrize("as_table", [True, False])
def test_rows_with_few_features_are_no_labels(as_table):
    rows = [{"store_id": n % 3, "discount": 5, "y": n % 3 + 0.5} for n in range(100)]
    rows = [
        {name: row[name] for name in row if name != "discount" or n % 10 == 0}
        for n, row in enumerate(rows)
    ]
    result = replay(logs.write("log.csv", rows), "y") if as_table else run(rows, id=None)[0]
    assert result.events["learned"] == 100


@pytest.mark.parametrize("label", [{"y": 5.0}, {"id": 7, "y": 5.0}])
def test_a_lone_label_among_whole_events_is_rejected(label):
    rows = [{"id": n} | row for n, row in enumerate(logs.plain(50, spikes=0))]
    assert run([*rows, label], id=None)[0].reasons == {"invalid": 1}


@pytest.mark.parametrize("name", [int, "order-{}".format])
def test_without_the_flag_a_label_on_its_own_is_rejected_with_advice(name):
    messages = split(logs.plain(50), 3)
    messages = [
        {"order": name(m.pop("id"))} | m | ({"by": "me"} if "y" in m else {}) for m in messages
    ]
    result, letters = run(messages, id=None)
    assert (result.events["learned"], result.events["rejected"]) == (0, 50)
    assert all("pass --id COLUMN" in letter["_oc_reason"] for letter in letters)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"id": None, "label_timeout": 5}, "needs --id"),
        ({"label_timeout": "1h"}, "needs --time"),
        ({"label_timeout": "soon"}, "--label-timeout is 'soon'"),
        ({"delay": 3}, "leave out --delay"),
    ],
)
def test_a_wrong_option_is_explained(options, message):
    with pytest.raises(ValueError, match=message):
        run(split(logs.plain(5), 1), **options)


def test_each_key_may_number_its_ids_by_itself():
    rows = logs.plain(100, spikes=0)
    messages = [message | {"site": site} for message in split(rows, 3) for site in "pq"]
    result, letters = run(messages, key="site")
    assert ([counts["learned"] for counts in result.keys.values()], letters) == ([100, 100], [])


def timed(count):
    messages = split(logs.plain(count, spikes=0), 10)
    return [message | {"at": 1_700_000_000 + n} for n, message in enumerate(messages)]


@pytest.mark.parametrize("wrong", [1_700_000_100_000, 2_272_000_000])
def test_a_lone_time_far_ahead_moves_no_clock_and_is_named(wrong):
    messages = timed(200)
    place = next(n for n, message in enumerate(messages) if n > 100 and "a" in message)
    messages[place]["at"] = wrong
    result, _ = run(messages, time="at", label_timeout="1m")
    assert result.events["learned"] == 200
    assert f"line {place + 1} has a time far ahead" in result.warnings[0]


def test_a_real_gap_expires_the_rows_before_it_and_none_after():
    messages = timed(200)
    place = next(n for n, message in enumerate(messages) if n > 100 and "a" in message)
    waiting = sum(1 if "a" in message else -1 for message in messages[:place])
    for message in messages[place:]:
        message["at"] += 9999
    result, _ = run(messages, time="at", label_timeout="1m")
    assert (result.events["learned"], result.warnings) == (200 - waiting, None)


def test_a_duration_suits_times_in_milliseconds():
    messages = [message | {"at": message["at"] * 1000} for message in timed(100)]
    assert run(messages, time="at", label_timeout="1m")[0].events["learned"] == 100


def test_a_pair_that_is_sent_again_is_learned_once_but_an_id_can_be_used_again():
    messages = split(logs.plain(50, spikes=0), 2)
    again = [message for message in messages if message["id"] == 40]
    other = [again[0] | {"a": 0.25}, again[1]]
    result, _ = run([*messages, *again, *other], label_timeout=60)
    assert (result.events["learned"], result.reasons) == (51, {"duplicate": 2})
    assert run([*messages, *again], label_timeout=9)[0].events["learned"] == 51


def test_the_timeout_is_in_the_checkpoint():
    messages = [*split(logs.plain(600, spikes=0), 2), {"id": "lost", "a": 1.0}]
    run(messages, label_timeout=9, checkpoint="state")
    more = [{"id": f"more{n}", "a": 1.0, "y": 1.5} for n in range(20)]
    _, letters = run([*messages, *more], checkpoint="state")
    assert "within --label-timeout" in letters[-1]["_oc_reason"]


def test_a_label_with_a_wrong_time_still_finds_its_row():
    messages = timed(200)
    next(message for message in messages[100:] if "a" not in message)["at"] *= 1000
    assert run(messages, time="at", label_timeout="1m")[0].events["learned"] == 200


def test_a_column_that_the_labels_gain_late_is_no_feature():
    def result(late):
        rows = []
        for n, row in enumerate(logs.plain(900, spikes=0)):
            label = {"id": n, "y": row.pop("y")} | (late if n > 600 else {})
            rows += [label, row | {"id": n}] if n % 2 else [row | {"id": n}, label]
        return replay(logs.write("log.jsonl", rows), "y", id="id", model="linear")

    with_fee, without = result({"fee": 2.5}), result({})
    assert (with_fee.events, with_fee.metrics) == (without.events, without.metrics)
    assert with_fee.columns["fee"] == "left out: only the labels' rows have it"
