"""A streaming job on two executors, for a test to kill: `python -m tests.spark.job FOLDER`.

For each path on standard input, it catches up, and saves its states and its output there.
"""

import os
import pickle
import sys
from pathlib import Path

from online_curriculum.spark import learn_by_key
from tests.spark import sensors
from tests.spark.tripwire import Tripwire


def main(folder):
    from scripts.benchmarks import local_spark  # Collecting this file must not need pyspark.

    spark = local_spark.session(folder, executors=2)
    spark.conf.set("spark.sql.streaming.noDataMicroBatches.enabled", False)
    spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", 37)
    state, output = str(folder / "state"), str(folder / "output")
    events = spark.readStream.csv(str(folder / "input"), sensors.SCHEMA, header=True)
    learner = sensors.new_learner(on_drop=Tripwire(folder))
    results = learn_by_key(events, learner, **sensors.ROLES)
    query = results.writeStream.start(output, "parquet", checkpointLocation=state)
    for line in sys.stdin:
        query.processAllAvailable()
        states = spark.read.format("statestore").load(state)
        states = dict(states.select("key.key", "value.groupState.checkpoint").collect())
        rows = [row.asDict() for row in spark.read.parquet(output).collect()]
        (folder / "draft").write_bytes(pickle.dumps((states, rows)))
        os.rename(folder / "draft", line.strip())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
