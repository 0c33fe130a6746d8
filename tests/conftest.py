import os
import shutil
from unittest import mock

import pytest
from hypothesis import settings

from tests import needs

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A JVM that lives for a minute spends most of it on optimising, unless told not to.
QUICK_START = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


@pytest.fixture
def redis_program():
    needs.module("redis", "redis")
    return needs.program("redis-server", "valkey-server")


@pytest.fixture(scope="session")
def spark_is_installed():
    needs.module("pyspark", "dev")
    needs.module("psutil", "dev")
    needs.need(os.environ.get("JAVA_HOME") or shutil.which("java"), "Java 17")
    with mock.patch.dict(os.environ, JAVA_TOOL_OPTIONS=QUICK_START):
        yield
