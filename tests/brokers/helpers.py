import asyncio
import contextlib
import json
import random
from pathlib import Path

from river import base

from online_curriculum.brokers import Message, Source, consume
from tests import checkpoints
from tests.brokers.servers import wait_until

# A gate whose behaviour is fixed by its arguments, and that always holds some events.
HOLDING = "competence:initial=0.7,increment=0"

_running = set()


def rows(count, seed=0):
    """Events with a serial number, a category, and a wild target now and then."""
    generator = random.Random(seed)
    for serial in range(count):
        a, b, town = generator.gauss(0, 1), generator.gauss(0, 1), generator.choice(["Ely", "Rye"])
        y = 2 * a - b + (town == "Ely") + generator.gauss(0, 0.1)
        yield {"id": serial, "a": a, "b": b, "town": town, "y": -9999 if serial % 50 == 49 else y}


def payloads(count, seed=0):
    """`rows` as JSON. In each hundred, one is broken and one is unlabelled."""
    messages = []
    for row in rows(count, seed):
        if row["id"] % 100 == 20:
            del row["y"]
        text = json.dumps(row).encode()
        messages.append(text[:-5] if row["id"] % 100 == 10 else text)
    return messages


class Tally(base.Regressor):
    """Remembers the serial number of each event that it learns."""

    def __init__(self):
        self.ids = []

    def learn_one(self, x, y):
        self.ids.append(int(x["id"]))

    def predict_one(self, x):
        return 0.0


class Listed(Source):
    def __init__(self, values, batch=100, *, rewinds=False):
        self.messages = [Message("list", offset, value) for offset, value in enumerate(values)]
        self.batch, self.rewinds = batch, rewinds
        self.published = []

    async def open(self, progress):
        self.next = 0 if self.rewinds else progress.positions.get("list", -1) + 1

    async def fetch(self):
        batch = self.messages[self.next : self.next + self.batch]
        self.next += len(batch)
        return batch or None

    async def publish(self, destination, predictions):
        self.published += [json.loads(prediction.value) for prediction in predictions]


class Endless(Listed):
    async def fetch(self):
        return await super().fetch() or await asyncio.sleep(0.01, [])


def run(source, path, **arguments):
    return asyncio.run(consume(source, "y", checkpoint=path, **arguments))


@contextlib.asynccontextmanager
async def running(source, path, **arguments):
    task = asyncio.create_task(consume(source, "y", checkpoint=path, **arguments))
    _running.add(task)
    try:
        yield task
    finally:
        _running.remove(task)
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task


async def until(condition):
    await asyncio.to_thread(
        wait_until, lambda: any(map(asyncio.Task.done, [*_running])) or condition()
    )
    assert not any(task.done() for task in _running), "a consumer has ended"


def saved(path):
    return checkpoints.sections(path)["consume"]


def taken(path):
    """How many messages a checkpoint accounts for."""
    if not path.exists():
        return 0
    [side] = (own := saved(path))["sides"]
    seen = side["keyless"] + sum(learner.stats.seen for learner in side["learners"].values())
    return seen + own["unlabelled"] + len(own["waiting"]) + len(own["sample"])


def is_done(path, count):
    return taken(path) == count and not saved(path)["waiting"]


def letters(path):
    file = Path(f"{path}.dead.jsonl")
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


def placeless(found):
    return [{k: v for k, v in f.items() if k not in ("_oc_file", "_oc_line")} for f in found]


def fingerprint(learner):
    """Equal for two learners only if their predictions are, before and after a flush."""
    probes = [{"a": 1.0}, {"b": 1.0}, {"a": -3.0, "b": 0.5, "town=Ely": 1}]
    before = learner.stats, [learner.predict_one(x) for x in probes]
    learner.flush()
    return before, learner.stats, [learner.predict_one(x) for x in probes]
