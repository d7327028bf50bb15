import hashlib
import hmac
import json
import time
from collections.abc import Mapping


def is_genuine(secret: str, headers: Mapping[str, str], raw_body: bytes) -> bool:
    timestamp = headers.get("x-olesa-timestamp", "")
    digest = hmac.new(secret.encode(), timestamp.encode() + b"." + raw_body, hashlib.sha256)
    expected = b"v1=" + digest.hexdigest().encode()
    signed = any(
        hmac.compare_digest(headers.get(name, "").encode(), expected)
        for name in ("x-olesa-signature", "x-olesa-signature-previous")
    )
    return (
        signed
        and abs(time.time() - int(timestamp)) <= 300
        and json.loads(raw_body)["id"] == headers.get("x-olesa-event-id")
    )
