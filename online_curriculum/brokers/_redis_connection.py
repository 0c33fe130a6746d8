"""A client of redis-py, and which of its errors are an outage. Any other ends the run."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlencode

from online_curriculum._extras import require
from online_curriculum.brokers._client import REPLY_SECONDS, Address

SCHEMES = {"redis": "redis", "rediss": "rediss", "valkey": "redis", "valkeys": "rediss"}
# The server's code, and the class that some versions of redis-py raise in its place.
_RETRY = {
    "LOADING": "BusyLoadingError",
    "READONLY": "ReadOnlyError",
    "MASTERDOWN": "MasterDownError",
    "OOM": "OutOfMemoryError",
    "NOREPLICAS": None,
    "MISCONF": None,
    "BUSY": None,
    "NOGROUP": None,
    "UNBLOCKED": None,
}
# What a pipeline or an aborted transaction puts before the code. It can quote any data.
_PREAMBLE = re.compile(r".*(of pipeline caused error|discarded because of): \W*", re.DOTALL)


def connect(redis: Any, address: Address, db: str) -> Any:
    # Replies are read in the older protocol's shape. The pool must know that from its start.
    parts, options = address.parts, {**address.options, "protocol": 2}
    # The client gives options their types only in a URL. Older ones decode other text there twice.
    typed = options.keys() & redis.connection.URL_QUERY_ARGUMENT_PARSERS.keys()
    query = urlencode({name: options[name] for name in typed if isinstance(options[name], str)})
    url = f"{SCHEMES[parts.scheme]}://{parts.netloc}/{db}?{query}"
    timeouts = {"socket_timeout": REPLY_SECONDS, "socket_connect_timeout": REPLY_SECONDS}
    # If the client sent a read again, the entries in the lost reply would be passed over.
    no_retry = redis.retry.Retry(require("redis.backoff", "redis").NoBackoff(), 0)
    try:
        client = redis.from_url(url, **timeouts | options)
        client.connection_pool.connection_kwargs.update(retry=no_retry, decode_responses=False)
        client.connection_pool.make_connection()  # Refuses an unknown option, without connecting.
    except (TypeError, ValueError) as error:
        raise ValueError(f"bad Redis option: {address.redact(error)}") from None
    # Its own parser is slower, and would hide a field that appears twice.
    client.set_response_callback("XREADGROUP", lambda reply, **_: reply[0][1] if reply else [])
    return client


@contextlib.contextmanager
def explained(redis: Any, address: Address) -> Iterator[None]:
    """Turn redis-py's errors into `ConnectionError` for an outage, and into advice otherwise."""
    try:
        yield
    except redis.RedisError as error:
        preamble = _PREAMBLE.match(str(error))
        reply = str(error)[preamble.end() if preamble else 0 :]
        text = f"Redis: {address.redact(reply)}"
        # redis-py counts these two as a ConnectionError.
        if isinstance(error, redis.AuthenticationError):
            raise PermissionError(f"{text} Check the user and password.") from None
        if isinstance(error.__context__, FileNotFoundError):
            raise ValueError(
                "bad Redis option: the file of ssl_ca_certs, ssl_certfile or ssl_keyfile "
                "does not exist"
            ) from None
        if (
            isinstance(error, redis.ConnectionError | redis.TimeoutError)
            or reply.partition(" ")[0] in _RETRY
            or type(error).__name__ in _RETRY.values()
        ):
            raise ConnectionError(text) from None
        raise RuntimeError(
            f"{text}; it takes Redis 7 or Valkey, keys that are streams, and the right to run "
            "stream commands and scripts"
        ) from None
