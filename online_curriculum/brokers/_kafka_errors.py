"""Which of Kafka's errors end a run. Any other is an outage, and is tried again."""

from __future__ import annotations

import re
from typing import Any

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


def remedy(error: Any) -> str | None:
    """What the user should check, or None if the error may pass."""
    name = error.name()
    if name == "_AUTHENTICATION" and _UNANSWERED.search(error.str()):
        return None
    for advice, names in _STOP.items():
        if name in names.split():
            return advice
    return "the broker's log" if error.fatal() else None
