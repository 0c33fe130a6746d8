import contextlib
import os
import subprocess
import sys

import pytest

from tests import needs
from tests.brokers.servers import MockCluster, RealCluster, RedisServer, Stream, Topic


@pytest.fixture
def redis_server(redis_program, tmp_path_factory):
    """Starts a server with the given arguments."""
    with contextlib.ExitStack() as cleanup:

        def start(*arguments, **options):
            server = RedisServer(
                redis_program, tmp_path_factory.mktemp("redis"), *arguments, **options
            )
            cleanup.callback(server.stop)
            return server

        yield start


@pytest.fixture
def stream(redis_server):
    return Stream(redis_server())


@pytest.fixture
def mock_cluster():
    """For tests that stop the broker or count on its retention."""
    needs.module("confluent_kafka", "kafka")
    with contextlib.closing(MockCluster()) as cluster:
        yield cluster


@pytest.fixture
def cluster(mock_cluster):
    return RealCluster() if os.environ.get("ONLINE_CURRICULUM_TEST_KAFKA") else mock_cluster


@pytest.fixture(params=["redis", "kafka"])
def broker(request):
    if request.param == "redis":
        return request.getfixturevalue("stream")
    return Topic(request.getfixturevalue("cluster"))


@pytest.fixture
def prometheus():
    needs.module("prometheus_client", "metrics")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.ckpt"


@pytest.fixture
def launch(tmp_path, pytestconfig):
    """Starts `online-curriculum consume`, with its output in the file `process.log`."""
    processes = []

    def start(url, checkpoint, *flags):
        command = [sys.executable, "-m", "online_curriculum", "consume", url, "--target", "y"]
        log = tmp_path / f"{len(processes)}.log"
        with log.open("w") as file:
            process = subprocess.Popen(
                [*command, "--checkpoint", checkpoint, *map(str, flags)],
                stdout=file,
                stderr=file,
                cwd=pytestconfig.rootpath,
            )
        process.log = log
        processes.append(process)
        return process

    yield start
    for process in processes:
        process.kill()
        process.wait()
        print(process.log.read_text())
