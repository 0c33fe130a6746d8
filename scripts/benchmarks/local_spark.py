"""Spark on this machine alone, listening on loopback, for the benchmark and the tests."""

from __future__ import annotations

import os
import sys
from pathlib import Path

import pyspark
from pyspark.sql import SparkSession

_LOOPBACK = "127.0.0.1"
_EXECUTOR_MEGABYTES = 1024
# The number of cores that the benchmark uses. Spark's default of 200 is for large clusters.
_PARTITIONS = 2


def session(folder: Path, executors: int = 0) -> SparkSession:
    """Start Spark with that many executor processes of one core each, or with none but threads."""
    # A cluster writes its logs under SPARK_HOME, which should not be the installed package.
    home = folder / "spark-home"
    if not home.exists():
        home.mkdir(parents=True)
        for part in ("bin", "jars", "python"):
            (home / part).symlink_to(Path(pyspark.__file__).with_name(part))
    os.environ.update(
        SPARK_HOME=str(home),
        SPARK_SCALA_VERSION="2.13",
        SPARK_LOCAL_IP=_LOOPBACK,
        SPARK_LOCAL_DIRS=str(folder / "spark-scratch"),
        PYSPARK_PYTHON=sys.executable,
    )
    cluster = f"local-cluster[{executors},1,{_EXECUTOR_MEGABYTES}]"
    settings = {
        "spark.master": cluster if executors else f"local[{_PARTITIONS}]",
        "spark.driver.host": _LOOPBACK,
        "spark.driver.bindAddress": _LOOPBACK,
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
        "spark.sql.shuffle.partitions": _PARTITIONS,
        "spark.sql.warehouse.dir": str(folder / "spark-warehouse"),
        # Wait for every executor, or the first would take all the work.
        "spark.cores.max": max(executors, 1),
        "spark.scheduler.minRegisteredResourcesRatio": 1,
        "spark.scheduler.maxRegisteredResourcesWaitingTime": "120s",
    }
    return SparkSession.builder.config(map=settings).getOrCreate()
