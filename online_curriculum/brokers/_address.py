"""A broker's URL and client options, and the secrets in them."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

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
            parts = urlsplit(url)
        except ValueError:
            raise self.misspelt from None
        if parts.scheme not in schemes or not parts.netloc or "#" in url:
            raise self.misspelt
        if "@" in parts.path + parts.query:
            raise self.misspelt
        self.parts = parts
        self.path = [unquote(step) for step in parts.path.split("/") if step]
        self.options: dict[str, Any] = dict(parse_qsl(parts.query)) | dict(options or {})
        self._secrets = [unquote(parts.password or "")]
        self._secrets += [str(v) for name, v in self.options.items() if _SECRET_OPTION.search(name)]

    def redact(self, text: object) -> str:
        """`text` without the secrets, which a client or a server may have echoed."""
        redacted = str(text)
        for secret in sorted(filter(None, self._secrets), key=len, reverse=True):
            redacted = redacted.replace(secret, "***")
        return redacted
