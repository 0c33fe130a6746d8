import importlib.util
import os
import shutil
from unittest import mock

import pytest

# A JVM that lives for a minute spends most of it on optimising, unless told not to.
QUICK_START = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


@pytest.fixture(scope="session")
def spark_is_installed():
    missing = [name for name in ("pyspark", "psutil") if not importlib.util.find_spec(name)]
    if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
        missing.append("Java")
    if missing:
        stop = pytest.fail if os.environ.get("CI", "").lower() == "true" else pytest.skip
        stop(f'needs {" and ".join(missing)}: install Java 17 and pip install ".[spark,test]"')
    with mock.patch.dict(os.environ, JAVA_TOOL_OPTIONS=QUICK_START):
        yield


@pytest.fixture(scope="session")
def spark(spark_is_installed, tmp_path_factory):
    from scripts.benchmarks import local_spark

    session = local_spark.session(tmp_path_factory.mktemp("spark"))
    yield session
    session.stop()
