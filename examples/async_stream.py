"""Feed a gate from asyncio: in one line, and from several producers."""

import asyncio

from river import linear_model, preprocessing
from river.datasets import synth

from online_curriculum import AsyncGate, CurriculumRegressor, Gate, aio, difficulty


def new_model():
    return preprocessing.StandardScaler() | linear_model.LinearRegression()


async def sensor(seed):
    for i, (x, y) in enumerate(synth.Friedman(seed=seed).take(1000)):
        await asyncio.sleep(0)  # Stands for the network.
        yield x, -9999 if i % 100 == 50 else y


async def from_one_source():
    learner = CurriculumRegressor(new_model())
    await aio.drive(learner, sensor(0))
    print(learner.stats)


async def from_several_producers():
    model = new_model()
    stream = AsyncGate(Gate(difficulty.Loss(model)), window_seconds=5)

    async def produce(seed):
        async for x, y in sensor(seed):
            await stream.put(x, y)

    async def consume():
        async for event in stream:
            model.learn_one(event.x, event.y)

    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(consume())
        await asyncio.gather(*map(produce, range(3)))
        await stream.aclose()
    print(stream.stats)


asyncio.run(from_one_source())
asyncio.run(from_several_producers())
