"""One model per sensor on Spark Structured Streaming, then one of them in plain River.

Needs Java 17 and `pip install ".[spark]"`.
"""

import csv
import os
import random
import sys
import tempfile
from pathlib import Path

from pyspark.sql import SparkSession
from river import linear_model, preprocessing

from online_curriculum import CurriculumRegressor, checkpoint
from online_curriculum.spark import learn_by_key

SLOPES = {"boiler": 3.0, "chiller": -2.0, "pump": 0.5}


def write_readings(path, minutes):
    """Each sensor has its own law, and now and then sends -9999 or nothing."""
    rng = random.Random(minutes.start)
    with open(path, "w", newline="") as file:
        writer = csv.writer(file)
        for minute in minutes:
            for sensor, slope in SLOPES.items():
                load = rng.uniform(0, 10)
                temperature = 20 + slope * load + rng.gauss(0, 0.1)
                faults = {150: -9999, 170: None}
                writer.writerow([sensor, minute, load, faults.get(minute % 200, temperature)])


def main(spark, folder):
    inbox, output, state = (folder / name for name in ("inbox", "output", "state"))
    inbox.mkdir()
    schema = "sensor string, minute long, load double, temperature double"
    events = spark.readStream.csv(str(inbox), schema)
    learner = CurriculumRegressor(preprocessing.StandardScaler() | linear_model.LinearRegression())
    results = learn_by_key(
        events, learner, key="sensor", order="minute", target="temperature", idle_timeout=None
    )

    # Two runs of the query. The second goes on from the state that the first one left.
    for start in (0, 500):
        write_readings(inbox / f"{start}.csv", range(start, start + 500))
        writer = results.writeStream.option("checkpointLocation", str(state))
        writer.trigger(availableNow=True).start(str(output), "parquet").awaitTermination()

    fates = spark.read.parquet(str(output)).groupBy("gate_status", "gate_follow_up", "gate_reason")
    fates.count().sort("gate_status", "gate_follow_up").show(truncate=False)

    states = spark.read.format("statestore").load(str(state))
    for sensor, saved in sorted(states.select("key.key", "value.groupState.checkpoint").collect()):
        model = checkpoint.load(saved).model
        predicted, true = model.predict_one({"load": 8.0}), 20 + 8 * SLOPES[sensor]
        print(f"{sensor} at load 8: predicted {predicted:.1f}, true {true:.1f}")


if __name__ == "__main__":
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.master": "local[2]",
        "spark.sql.shuffle.partitions": 2,
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
    }
    spark = SparkSession.builder.config(map=settings).getOrCreate()
    spark.sparkContext.setLogLevel("ERROR")
    with tempfile.TemporaryDirectory() as folder:
        main(spark, Path(folder))
        spark.stop()
