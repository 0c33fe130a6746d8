"""What Kafka's clients share from one `open` to its `close`: settings, a thread, and errors.

An error that the same request would meet again ends the run. Any other is an outage.
"""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import importlib
import re
import threading
from collections.abc import Callable, Iterator
from typing import Any

from online_curriculum.brokers._client import REPLY_SECONDS, Address, log

FROM_END = ("latest", "largest", "end")
_FROM_START = ("earliest", "smallest", "beginning")

# What to check, and librdkafka's names of the errors that the same request would meet again.
# The protocol's own "retriable" flag is too narrow: it leaves out what a new client cures.
_STOP = {
    "the credentials and the sasl options": """
        _AUTHENTICATION SASL_AUTHENTICATION_FAILED UNSUPPORTED_SASL_MECHANISM ILLEGAL_SASL_STATE""",
    "the user's access to the topics and the group": """
        TOPIC_AUTHORIZATION_FAILED GROUP_AUTHORIZATION_FAILED CLUSTER_AUTHORIZATION_FAILED
        TRANSACTIONAL_ID_AUTHORIZATION_FAILED""",
    "the group's options against the broker's and the other members'": """
        INVALID_SESSION_TIMEOUT INCONSISTENT_GROUP_PROTOCOL INVALID_GROUP_ID UNSUPPORTED_ASSIGNOR
        GROUP_MAX_SIZE_REACHED FENCED_INSTANCE_ID UNRELEASED_INSTANCE_ID _UNKNOWN_PROTOCOL
        OFFSET_METADATA_TOO_LARGE INVALID_COMMIT_OFFSET_SIZE""",
    "the topic's limits and the client's; a compacted topic needs keys": """
        INVALID_RECORD _INVALID_DIFFERENT_RECORD INVALID_TIMESTAMP INVALID_REQUIRED_ACKS
        MSG_SIZE_TOO_LARGE RECORD_LIST_TOO_LARGE INVALID_MSG_SIZE POLICY_VIOLATION""",
    "that this client can read the broker's version and compression": """
        UNSUPPORTED_VERSION UNSUPPORTED_FOR_MESSAGE_FORMAT UNSUPPORTED_COMPRESSION_TYPE
        _UNSUPPORTED_FEATURE _NOT_IMPLEMENTED _BAD_COMPRESSION""",
    "the URL and the client options": """
        _INVALID_ARG TOPIC_EXCEPTION INVALID_REQUEST INVALID_CONFIG _FATAL""",
}
# The client also says _AUTHENTICATION when the broker, or the token's issuer, gave no answer.
_UNANSWERED = re.compile(r"failed: Local: |Disconnected|OAUTHBEARER (token|cannot log in)")


def check_options(address: Address) -> None:
    """Refuse what we would have to overrule, or what would overrule the URL."""
    if address.choice("enable.auto.commit", "false") not in ("false", "f", "0"):
        raise ValueError("enable.auto.commit would commit unsaved events; leave it out")
    if address.choice("auto.offset.reset", "earliest") not in _FROM_START + FROM_END:
        raise ValueError("auto.offset.reset must be earliest or latest")
    for name in address.options.keys() & {"bootstrap.servers", "metadata.broker.list"}:
        if _servers(address.choice(name)).isdisjoint(_servers(address.parts.netloc)):
            raise ValueError(f"{name} names other servers than the URL; leave the option out")


def _servers(listed: str) -> set[str]:
    """Each may have its protocol before it, and the usual port is implied."""
    servers = listed.lower().replace(",", " ").split()
    return {server.rpartition("://")[2].removesuffix(":9092") for server in servers}


class Connection:
    def __init__(self, kafka: Any, address: Address) -> None:
        self.kafka, self.address, self.topic = kafka, address, address.path[0]
        defaults = {
            "bootstrap.servers": address.parts.netloc,
            "logger": log.getChild("librdkafka"),
            # We start again from the bootstrap servers. The client would, without backing off.
            "metadata.recovery.strategy": "none",
        }
        self.settings = defaults | address.options | {"error_cb": self.on_error}
        # An error that ends the run, which a client has reported through a callback.
        self.refusal: Any = None
        self.is_closing = self.may_be_down = False
        self._lock = threading.Lock()

    async def run(self, work: Callable[..., None], *arguments: Any) -> None:
        """Make a call that blocks, once any earlier one has returned."""
        done: concurrent.futures.Future[None] = concurrent.futures.Future()
        done.set_running_or_notify_cancel()

        def attempt() -> None:
            try:
                with self._lock, self.explained():
                    work(*arguments)
                done.set_result(None)
            except Exception as error:
                done.set_exception(error)

        # Not in a pool, whose threads would keep the process waiting for a broker that is gone.
        threading.Thread(target=attempt, daemon=True).start()
        await asyncio.wrap_future(done)

    def topic_id(self, cluster: Any) -> tuple[int, int] | None:
        """What tells the topic from an earlier one of its name. Kafka has had it since 2.8."""
        if cluster.controller_id not in cluster.brokers:  # The client would wait for one.
            return None
        client = importlib.import_module("confluent_kafka.admin").AdminClient(self.settings)
        topics = self.kafka.TopicCollection([self.topic])
        try:
            answers = client.describe_topics(topics, request_timeout=REPLY_SECONDS)
            found = answers[self.topic].result().topic_id
        except self.kafka.KafkaException as error:
            reason = self.address.redact(error.args[0].str())
            log.warning("Cannot check that %s is still the same topic: %s", self.topic, reason)
            return None
        halves = found.get_most_significant_bits(), found.get_least_significant_bits()
        return halves if any(halves) else None

    def check(self, error: Any) -> None:
        """Raise an error that a client has handed over as a value."""
        if error:
            raise self.kafka.KafkaException(error)

    def on_error(self, error: Any) -> None:
        if _remedy(error):
            self.refusal = error
        elif error.name() == "_ALL_BROKERS_DOWN":
            self.may_be_down = True

    @contextlib.contextmanager
    def explained(self) -> Iterator[None]:
        """Turn the client's errors into `ConnectionError` for an outage, and else into advice."""
        try:
            yield
        except self.kafka.KafkaException as exception:
            error = self.refusal or exception.args[0]
            text = self.address.redact(f"Kafka, topic {self.topic}: {error.str()}")
            if advice := _remedy(error):
                raise RuntimeError(f"{text} ({error.name()}); check {advice}") from None
            raise ConnectionError(text) from None


def _remedy(error: Any) -> str | None:
    """What the user should check, or None if the error may pass."""
    name = error.name()
    if name == "_AUTHENTICATION" and _UNANSWERED.search(error.str()):
        return None
    for advice, names in _STOP.items():
        if name in names.split():
            return advice
    return "the broker's log" if error.fatal() else None
