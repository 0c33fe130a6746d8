"""Merging partitions by time."""

import collections

from hypothesis import given
from hypothesis import strategies as st

from online_curriculum.brokers._merge import Merge

FAR = 1e12


def topics(times):
    return st.dictionaries(st.sampled_from("abcd"), times, min_size=1)


IN_ORDER = topics(st.lists(st.integers(0, 50), max_size=40).map(sorted))
ANY = topics(st.lists(st.none() | st.integers(0, 50), max_size=40))


def merged(topic, fetch, *, restarts=False):
    """Each (partition, offset) as it comes out. `fetch` picks a partition, and a count from it."""
    merge, at_end, result = Merge(), {name: not times for name, times in topic.items()}, []
    read, most_queued = collections.Counter(), 0
    while not all(at_end.values()):
        paused = merge.ahead()
        name, count = fetch([n for n in sorted(topic) if not at_end[n] and n not in paused])
        for time in topic[name][read[name] : read[name] + count]:
            merge.add(name, time, (name, read[name]))
            read[name] += 1
        at_end[name], most_queued = read[name] == len(topic[name]), max(most_queued, len(merge))
        if restarts:
            saved, merge = list(merge), Merge()
            for name, offset in saved:
                merge.add(name, topic[name][offset], (name, offset))
        while item := merge.pop(at_end):
            result.append(item)
    return result, most_queued


def at_random(generator):
    return lambda names: (generator.choice(names), generator.randint(1, 15))


def one_by_one(names):
    return names[0], 500


@given(IN_ORDER, st.randoms())
def test_partitions_that_are_in_order_come_out_sorted(topic, generator):
    rows = [(time, name, offset) for name in topic for offset, time in enumerate(topic[name])]
    assert merged(topic, at_random(generator))[0] == [row[1:] for row in sorted(rows)]


@given(ANY, st.randoms())
def test_whatever_the_times_each_partition_comes_out_whole_and_in_its_own_order(topic, generator):
    result, _ = merged(topic, at_random(generator))
    for name, times in topic.items():
        assert [offset for found, offset in result if found == name] == list(range(len(times)))


@given(ANY, st.randoms(), st.booleans())
def test_the_order_depends_on_neither_the_fetches_nor_a_restart(topic, generator, restarts):
    assert merged(topic, at_random(generator), restarts=restarts)[0] == merged(topic, one_by_one)[0]


@given(st.integers(0, 40), st.integers(1, 4), st.sampled_from([FAR, -FAR, None]))
def test_a_few_wrong_times_leave_the_other_rows_in_order(start, count, wrong):
    topic = {name: list(range(n, 180, 3)) for n, name in enumerate("abc")}
    topic["b"][start : start + count] = [wrong] * count
    times = [topic[name][offset] for name, offset in merged(topic, one_by_one)[0]]
    sound = [time for time in times if time != wrong]
    assert sound == sorted(sound)


def test_a_real_gap_in_time_is_waited_for():
    topic = {"a": [1, *range(1000, 1020)], "b": list(range(2, 30))}
    times = [topic[name][offset] for name, offset in merged(topic, one_by_one)[0]]
    assert times == sorted(times)


def test_a_partition_that_is_not_at_its_end_holds_up_the_rest_until_it_is_given_up():
    merge = Merge()
    merge.add("a", 1, "first")
    assert merge.pop({"a": True, "silent": False}) is None
    assert merge.pop({"a": True}) == "first"


def test_pausing_bounds_what_is_queued():
    result, most_queued = merged({name: range(15_000) for name in "abcde"}, one_by_one)
    assert len(result) == 75_000 and most_queued <= 30_000 + 5 * 1_000
