"""What the Kafka and Redis clients share: their limits, and a URL with its options and secrets."""

from __future__ import annotations

import logging
import re
from collections.abc import Collection, Mapping
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

log = logging.getLogger("online_curriculum.brokers")

# Kafka's own default for one poll. A round trip then costs little beside the learning.
BATCH = 500
# How long a fetch waits for a message, and so how long a stop can wait for a fetch.
FETCH_SECONDS = 0.25
# A broker that takes longer to answer counts as unreachable.
REPLY_SECONDS = 10.0

_SECRET_OPTION = re.compile(r"pass|secret|token|jaas|key\.pem|oauthbearer\.config")


class Address:
    """Takes a URL apart. No error quotes it, since a mistyped one has its password anywhere."""

    def __init__(
        self, url: str, options: Mapping[str, Any] | None, schemes: Collection[str], form: str
    ) -> None:
        self.misspelt = ValueError(
            f"the URL must look like {form}, with any @ / ? or # in a password or name "
            "percent-encoded"
        )
        try:
            self.parts = parts = urlsplit(url)
        except ValueError:
            raise self.misspelt from None
        is_cut_short = "#" in url or "@" in parts.path + parts.query
        if parts.scheme not in schemes or not parts.netloc or is_cut_short:
            raise self.misspelt
        self.path = [unquote(step) for step in parts.path.split("/") if step]
        query = parse_qsl(parts.query.replace("+", "%2B"))  # Only in a web form is + a space.
        self.options: dict[str, Any] = dict(query) | dict(options or {})
        self._secrets = [unquote(parts.password or "")]
        self._secrets += [str(v) for name, v in self.options.items() if _SECRET_OPTION.search(name)]

    def choice(self, name: str, default: str = "") -> str:
        """An option that is one of a few words, whose case the client ignores."""
        return str(self.options.get(name) or default).strip().lower()

    def redact(self, text: object) -> str:
        """`text` without the secrets, which a client or a server may have echoed."""
        redacted = str(text)
        for secret in sorted(filter(None, self._secrets), key=len, reverse=True):
            redacted = redacted.replace(secret, "***")
        return redacted


def check_destination(destination: str, source: str) -> None:
    if destination == source:
        raise ValueError(f"results would be read back from {destination}; name another")
