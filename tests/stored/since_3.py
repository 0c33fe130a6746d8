"""The kinds of stored data that format 2 did not have. `makers` stores them in `vN-since-3`."""

import asyncio
import pickle

from online_curriculum import CurriculumRegressor, models
from online_curriculum.brokers import consume
from tests.brokers.helpers import Listed
from tests.stored import since_2
from tests.stored.makers import rows

# So many rows at the end of a log are too young for their default label.
WAITING = 10


def blend(path, count):
    new = CurriculumRegressor(models.regressor("blend"), confidence_level=0.8)
    learner = pickle.loads(path.read_bytes()) if path.exists() else new
    for row in list(rows(count))[learner.stats.seen :]:
        x = {"a": row["a"], "b": row["b"], "day": "mtwfs"[row["step"] % 5]}
        learner.predict_one(x, with_interval=True)
        learner.learn_one(x, row["y"])
    path.write_bytes(pickle.dumps(learner))
    return [learner]


def fleet(path, count):
    """Two keys, each with every row."""
    messages = [row | {"pump": pump} for row in rows(count) for pump in "pq"]
    options = {"key": "pump", "time": "step", "retire_after": 500, "alerts": "alerts"}
    learners = asyncio.run(consume(Listed(messages), "y", checkpoint=path, **options))
    for extra in path.parent.glob(f"{path.name}.*"):
        extra.unlink()
    return list(learners.values())


def clicks(path, count):
    messages = []
    for row in rows(count + WAITING):
        messages.append({"id": row["step"], "step": row["step"], "a": row["a"], "b": row["b"]})
        if row["a"] > 0.7:
            messages.append({"id": row["step"], "step": row["step"], "y": 1})
    options = {"id": "id", "time": "step", "label_timeout": WAITING - 1, "default_label": 0}
    return since_2.replayed(path, messages, **options)


MAKERS = {"blend.pickle": blend, "fleet.ckpt": fleet, "clicks.ckpt": clicks}
