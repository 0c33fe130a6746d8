import asyncio
import itertools
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from river import linear_model

from online_curriculum import AsyncGate, CurriculumRegressor, Gate, aio, difficulty, pacing
from tests.gate.test_gate import stated

# Only a deadlock takes this long.
PATIENCE = 30


async def source(items, failure=None):
    for item in items:
        yield item
    if failure:
        raise failure


async def read_all(stream):
    async with asyncio.timeout(PATIENCE):
        return [event.y async for event in stream]


def line(count):
    rng = random.Random(0)
    return [({"a": (a := rng.random())}, 3 * a + rng.gauss(0, 1)) for _ in range(count)]


def gated_model():
    model = linear_model.LinearRegression()
    return model, Gate(difficulty.Loss(model), pacing.Competence(), window=7, capacity=5, warmup=3)


async def cancelled_after(turns, awaitable):
    task = asyncio.ensure_future(awaitable)
    for _ in range(turns):
        await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])
    return task


@given(st.integers(0, 1000), st.integers(1, 8))
def test_the_result_equals_the_synchronous_one_whatever_is_cancelled(seed, inbox):
    expected, gate = gated_model()
    for x, y in line(60):
        for event in gate.offer(x, y):
            expected.learn_one(event.x, event.y)
    for event in gate.flush():
        expected.learn_one(event.x, event.y)

    rng = random.Random(seed)
    model, gate = gated_model()
    stream = AsyncGate(gate, inbox=inbox)

    async def produce():
        for x, y in line(60):
            while (await cancelled_after(rng.randrange(4), stream.put(x, y))).cancelled():
                pass
        await stream.aclose()

    async def consume():
        while True:
            read = await cancelled_after(rng.randrange(4), anext(stream, None))
            stats = stream.stats
            assert stats.seen == stats.learned + stats.held
            if not read.cancelled():
                if (event := read.result()) is None:
                    return
                model.learn_one(event.x, event.y)

    async def main():
        await asyncio.gather(produce(), consume())

    asyncio.run(main())
    assert (model.weights, model.intercept) == (expected.weights, expected.intercept)


async def test_many_producers_take_turns_through_a_full_inbox_and_buffer():
    stream = AsyncGate(stated(0, 0, capacity=2), inbox=1)

    async def produce(y):
        for _ in range(50):
            await stream.put({}, y)

    reader = asyncio.create_task(read_all(stream))
    await asyncio.gather(*map(produce, (0.7, 0.8, 0.9)))
    await stream.aclose()
    ys = await reader
    assert sorted(ys) == [0.7] * 50 + [0.8] * 50 + [0.9] * 50
    assert set(ys[:20]) == {0.7, 0.8, 0.9}


async def test_closing_refuses_producers_that_wait_for_room():
    stream = AsyncGate(stated(), inbox=1)
    await stream.put({}, 0.9)
    waiting = [asyncio.create_task(stream.put({}, 0.1)) for _ in range(3)]
    await asyncio.sleep(0.01)
    assert stream.stats.seen == 1
    await stream.aclose()
    for task in waiting:
        with pytest.raises(RuntimeError, match="closed"):
            await task
    assert await read_all(stream) == [0.9]
    assert await read_all(stream) == []


async def test_a_quiet_stream_strands_nothing():
    stream = AsyncGate(stated(0.2, 0.3), window_seconds=0.005)
    await stream.put({}, 0.9)
    assert (await asyncio.wait_for(anext(stream), PATIENCE)).y == 0.9
    assert stream.stats.windows == 3


async def test_a_failing_source_surfaces_after_its_events():
    stream, ys = AsyncGate(stated()), []
    await stream.feed(source([({}, 0.9), ({}, 0.1, {"w": 2})], OSError("cable")))
    with pytest.raises(OSError, match="cable"):
        async for event in stream:
            ys.append((event.y, event.kwargs))
    assert ys == [(0.1, {"w": 2}), (0.9, {})]


async def test_a_cancelled_feed_hands_back_the_event_that_it_had_taken():
    dropped = []
    stream = AsyncGate(stated(on_drop=lambda event, _: dropped.append(event.y)), inbox=1)
    await cancelled_after(20, stream.feed(source([({}, 0.1), ({}, 0.2)])))
    await stream.aclose()
    assert (await read_all(stream), dropped) == ([0.1], [0.2])


async def test_a_failing_score_surfaces_and_rejects_only_its_event():
    stream = AsyncGate(stated())
    await stream.feed(source([({}, "text"), ({}, 0.1)]))
    with pytest.raises(ValueError, match="text"):
        await anext(stream)
    assert await read_all(stream) == [0.1]
    assert stream.stats.rejected == 1


async def test_a_producer_may_reuse_its_dictionary():
    stream, x = AsyncGate(stated()), {"a": 1}
    await stream.put(x, 0.1)
    x["a"] = 2
    assert (await anext(stream)).x == {"a": 1}


async def test_an_endless_source_leaves_the_loop_time_to_stop_it():
    learner = CurriculumRegressor(linear_model.LinearRegression())
    stream = AsyncGate(stated(), inbox=10**9)
    for job in (
        aio.drive(learner, source(itertools.repeat(({}, 0.1), 10**6))),
        stream.feed(source(itertools.repeat(({}, 0.1), 10**6))),
    ):
        assert (await cancelled_after(5, job)).cancelled()
    assert learner.stats.seen > 0 < stream.stats.seen


async def test_driving_closes_windows_by_time_and_raises_the_sources_own_error():
    learner = CurriculumRegressor(
        linear_model.LinearRegression(), pacing.Competence(0, 0.25), warmup=0
    )

    async def quiet_then_broken():
        yield {"a": 1.0}, 1.0
        async with asyncio.timeout(PATIENCE):
            for _ in itertools.takewhile(lambda _: learner.stats.held, itertools.count()):
                await asyncio.sleep(0.002)
        raise ConnectionError

    with pytest.raises(ConnectionError):
        await aio.drive(learner, quiet_then_broken(), window_seconds=0.005)
    assert learner.stats.learned == 1
