"""The memory and the saves of a consumer that forecasts many keys: `fleet_size.py [KEYS]`.

Each key gets 100 rows, in turn, so that every save has every key to write.
"""

import asyncio
import datetime
import math
import os
import random
import resource
import sys
import tempfile
import time

from online_curriculum.brokers import Message, Source, consume

ROWS, BATCH = 100, 500
START = datetime.datetime(2024, 1, 1)


class Fleet(Source):
    def __init__(self, keys):
        self.keys, self.sent, self.rng = keys, 0, random.Random(0)
        # In CPU seconds, from a fetch to the commit after it: a batch, and a save.
        self.fetched_at, self.pauses = time.process_time(), []

    async def fetch(self):
        offsets = range(self.sent, min(self.sent + BATCH, self.keys * ROWS))
        self.sent, self.fetched_at = offsets.stop, time.process_time()
        return [Message("fleet", offset, self.row(offset)) for offset in offsets] or None

    async def commit(self, positions):
        self.pauses.append(time.process_time() - self.fetched_at)

    def row(self, offset):
        minute, key = divmod(offset, self.keys)
        load = 50 + key % 9 + 5 * math.sin(minute / 9) + self.rng.gauss(0, 1)
        moment = START + datetime.timedelta(minutes=minute)
        return {"machine": f"m{key}", "time": str(moment), "load": round(load, 2)}


if __name__ == "__main__":
    fleet = Fleet(int(sys.argv[1]) if sys.argv[1:] else 10_000)
    with tempfile.TemporaryDirectory() as folder:
        options = {"checkpoint": f"{folder}/fleet", "key": "machine", "time": "time"}
        asyncio.run(consume(fleet, "load", forecast=True, **options))
        print(f"Checkpoint: {os.path.getsize(options['checkpoint']) / 1e6:,.0f} MB")
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:,.0f} MB")
    print("Pauses, in seconds:", *(f"{pause:.1f}" for pause in fleet.pauses))
