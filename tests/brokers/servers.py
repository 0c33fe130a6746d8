"""A Redis server and a Kafka cluster to test against, behind one interface."""

import contextlib
import ctypes
import json
import os
import socket
import struct
import subprocess
import time
import uuid
from pathlib import Path

import pytest

from online_curriculum.brokers import KafkaSource, RedisSource

# Only a test that is about to fail waits this long.
PATIENCE = 90
# The numbers of Kafka's requests.
REQUESTS = {
    "Produce": 0,
    "Fetch": 1,
    "ListOffsets": 2,
    "OffsetCommit": 8,
    "OffsetFetch": 9,
    "JoinGroup": 11,
}
UNKNOWN_TOPIC = 3


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def silent_port():
    """A port of our own, on which nothing answers."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result


class RedisServer:
    def __init__(self, program, folder, *arguments, password=None):
        import redis

        self.port = free_port()
        self._command = [program, "--port", str(self.port), "--bind", "127.0.0.1", "--dir", folder]
        self._command += ["--save", "", "--appendonly", "yes", "--appendfsync", "no", *arguments]
        if password:
            self._command += ["--requirepass", password]
        self.client = redis.Redis("127.0.0.1", self.port, password=password, protocol=2, retry=None)
        self.start()

    def start(self):
        self._process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        wait_until(self._answers)

    def stop(self):
        self._process.kill()
        self._process.wait()

    def _answers(self):
        import redis

        assert self._process.poll() is None, "the server has exited"
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False


class Stream:
    def __init__(self, server):
        self.server, self.client, self.name = server, server.client, "events"
        self.url = f"redis://127.0.0.1:{server.port}/{self.name}"

    def source(self, **arguments):
        return RedisSource(self.url, **arguments)

    def send(self, payloads):
        pipeline = self.client.pipeline()
        for payload in payloads:
            pipeline.xadd(self.name, payload if isinstance(payload, dict) else {"data": payload})
        return pipeline.execute()

    def committed(self, group):
        """How many messages the broker has been told of."""
        for found in self.client.xinfo_groups(self.name) if self.client.exists(self.name) else ():
            if found["name"].decode() == group:
                delivered = self.client.xrange(self.name, "-", found["last-delivered-id"])
                return len(delivered) - found["pending"]
        return 0

    def output(self):
        return "predictions"

    def read(self, name):
        return [json.loads(fields[b"data"]) for _, fields in self.client.xrange(name)]


class MockCluster:
    """librdkafka's mock broker, on loopback. The Python client cannot stop it or add a topic."""

    def __init__(self):
        import confluent_kafka

        # The extension's handle also finds the symbols of the librdkafka that it is linked to.
        self._library = ctypes.CDLL(str(Path(confluent_kafka.cimpl.__file__)))
        self._client = self._call("new", 0, None, ctypes.create_string_buffer(512), 512)
        self._call("set_log_level", self._client, 0)
        self._cluster = self._call("mock_cluster_new", self._client, 1)
        self.address = ctypes.string_at(self._mock("cluster_bootstraps")).decode()
        self._mock("group_initial_rebalance_delay_ms", 100)
        self._mock("set_group_consumer_heartbeat_interval_ms", 100)

    def create(self, topic, partitions):
        self._mock("topic_create", topic.encode(), partitions, 1)

    def stop(self):
        self._mock("broker_set_down", 1)

    def start(self):
        self._mock("broker_set_up", 1)

    def fail(self, request, *errors):
        """Answer the next requests of this kind with these errors. None lets one through."""
        from confluent_kafka import KafkaError

        codes = [getattr(KafkaError, error or "NO_ERROR") for error in errors]
        array = (ctypes.c_int * len(codes))(*codes)
        count = ctypes.c_size_t(len(codes))
        self._mock("push_request_errors_array", REQUESTS[request], count, array)

    def tell_topic_ids(self):
        """Only a controller tells them, and the mock has none at first."""
        self._mock("set_controller_id", 1)

    def delete(self, topic):
        self._mock("topic_delete", topic.encode())

    def hide(self, topic):
        """The mock creates any topic that is asked for, unless it is told to deny this one."""
        self._mock("topic_set_error", topic.encode(), UNKNOWN_TOPIC)

    def delay(self, milliseconds):
        self._mock("broker_set_rtt", 1, milliseconds)

    def set_leader(self, topic, partition, *, exists):
        self._mock("partition_set_leader", topic.encode(), partition, 1 if exists else -1)

    def write_marker(self, topic):
        """End a transaction in partition 0. The mock writes no markers, but stores any batch."""
        record = b"\x20\0\0\0\x08" + struct.pack(">hh", 0, 1) + b"\x0c" + bytes(7)
        is_control = 0x30
        batch = struct.pack(">ibIhiqqqhii", 0, 2, 0, is_control, 0, 0, 0, 1, 0, -1, 1) + record
        batch = struct.pack(">qi", 0, len(batch)) + batch
        request = struct.pack(">hhihhhiih", REQUESTS["Produce"], 3, 0, 0, -1, 1, 0, 1, len(topic))
        request += topic.encode() + struct.pack(">iii", 1, 0, len(batch)) + batch
        host, port = self.address.split(":")
        with socket.create_connection((host, port), PATIENCE) as connection:
            connection.sendall(struct.pack(">i", len(request)) + request)
            assert connection.recv(1024)

    def close(self):
        self._mock("cluster_destroy")
        self._call("destroy", self._client)

    def _mock(self, name, *arguments):
        return self._call(f"mock_{name}", self._cluster, *arguments)

    def _call(self, name, *arguments):
        if not (function := getattr(self._library, f"rd_kafka_{name}", None)):
            pytest.skip(f"this librdkafka has no {name}")
        function.restype = ctypes.c_void_p
        return ctypes.c_void_p(function(*arguments))


class RealCluster:
    def __init__(self):
        self.address = os.environ["ONLINE_CURRICULUM_TEST_KAFKA"]

    def create(self, topic, partitions):
        from confluent_kafka import admin

        client = admin.AdminClient({"bootstrap.servers": self.address})
        client.create_topics([admin.NewTopic(topic, partitions)])[topic].result()

    def close(self):
        pass


class Topic:
    def __init__(self, cluster, partitions=1, name=None):
        import confluent_kafka

        self._kafka, self.server, self.partitions = confluent_kafka, cluster, partitions
        self.name = name or f"events-{uuid.uuid4().hex[:8]}"
        self.url = f"kafka://{cluster.address}/{self.name}"
        self._settings = {"bootstrap.servers": cluster.address, "log_level": 0}
        self._sent = 0
        cluster.create(self.name, partitions)

    def source(self, **arguments):
        return KafkaSource(self.url, **arguments)

    def send(self, payloads, key=None):
        options = {"enable.idempotence": True} | ({"message.max.bytes": 2_000_000} if key else {})
        producer = self._kafka.Producer(self._settings | options)
        for payload in payloads:
            partition = self._sent % self.partitions
            producer.produce(self.name, payload, key or str(self._sent), partition=partition)
            self._sent += 1
        assert producer.flush(PATIENCE) == 0

    def committed(self, group):
        consumer = self._kafka.Consumer(self._settings | {"group.id": group})
        places = [self._kafka.TopicPartition(self.name, n) for n in range(self.partitions)]
        try:
            return sum(max(0, place.offset) for place in consumer.committed(places, PATIENCE))
        finally:
            consumer.close()

    def commit(self, group, offset):
        consumer = self._kafka.Consumer(self._settings | {"group.id": group})
        with contextlib.closing(consumer):
            place = self._kafka.TopicPartition(self.name, 0, offset)
            consumer.commit(offsets=[place], asynchronous=False)

    def oldest(self):
        consumer = self._kafka.Consumer(self._settings | {"group.id": "reader"})
        with contextlib.closing(consumer):
            return consumer.get_watermark_offsets(self._kafka.TopicPartition(self.name, 0))[0]

    def output(self):
        self.server.create(name := f"{self.name}-predictions", 1)
        return name

    def read(self, name):
        consumer = self._kafka.Consumer(self._settings | {"group.id": "reader"})
        place = self._kafka.TopicPartition(name, 0, 0)
        _, count = consumer.get_watermark_offsets(place, PATIENCE)
        consumer.assign([place])
        records = consumer.consume(count, PATIENCE) if count else []
        consumer.close()
        return [json.loads(r.value()) | {"key": r.key().decode()} for r in records]
