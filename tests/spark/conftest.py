import importlib.util
import os
import shutil
from unittest import mock

import pytest


@pytest.fixture(scope="session")
def spark_is_installed():
    missing = [name for name in ("pyspark", "psutil") if not importlib.util.find_spec(name)]
    if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
        missing.append("Java")
    if missing:
        stop = pytest.fail if os.environ.get("CI", "").lower() == "true" else pytest.skip
        stop(f'needs {" and ".join(missing)}: install Java 17 and pip install ".[spark,test]"')


@pytest.fixture(scope="session")
def spark(spark_is_installed, tmp_path_factory):
    from scripts.benchmarks import local_spark

    with mock.patch.dict(os.environ):
        session = local_spark.session(tmp_path_factory.mktemp("spark"))
    yield session
    session.stop()
