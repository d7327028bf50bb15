"""Verifies a webhook with the standard library alone."""

import hashlib
import hmac
import json
import time
from collections.abc import Mapping

TOLERANCE_SECONDS = 300


class Refused(Exception):
    """The request is not a genuine, recent webhook."""


def verified_event_id(secrets: list[str], headers: Mapping[str, str], body: bytes) -> str:
    """The key is the whole secret, whsec_ included, and the body is the bytes as they arrived."""
    timestamp = headers.get("x-olesa-timestamp", "")
    signed = timestamp.encode() + b"." + body
    expected = ["v1=" + hmac.new(secret.encode(), signed, hashlib.sha256).hexdigest() for secret in secrets]
    given = [headers.get(name, "") for name in ("x-olesa-signature", "x-olesa-signature-previous")]
    if not any(hmac.compare_digest(ours.encode(), theirs.encode()) for ours in expected for theirs in given):
        raise Refused("the signature does not match")

    if not timestamp.isdecimal() or abs(time.time() - int(timestamp)) > TOLERANCE_SECONDS:
        raise Refused("the timestamp is more than five minutes from this clock")
    event_id: str = json.loads(body)["id"]
    if event_id != headers.get("x-olesa-event-id"):
        raise Refused("the header's event id is not the body's")
    return event_id
