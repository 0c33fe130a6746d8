"""Which of Redis's errors are an outage, and are tried again. Any other ends the run."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from typing import Any

from online_curriculum.brokers._address import Address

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


@contextlib.contextmanager
def translated(redis: Any, address: Address) -> Iterator[None]:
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
