"""Verifies and stores each event, and does nothing else with it."""

import logging
import os
import time
from contextlib import closing

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool

from database import connect
from signature import Refused, verified_event_id

MAX_BODY_BYTES = 256 * 1024  # holds any event

# An empty secret would let anyone sign.
SECRETS = os.environ.get("OLESA_WEBHOOK_SECRET", "").replace(",", " ").split()
if not SECRETS:
    raise SystemExit("Set OLESA_WEBHOOK_SECRET to the receiver's secret.")

app = FastAPI(openapi_url=None)


async def capped_body(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise HTTPException(413)
    return bytes(body)


def store(event_id: str, body: bytes) -> None:
    """A repeat finds its id taken, and changes nothing."""
    with closing(connect()) as database:
        database.execute("INSERT OR IGNORE INTO olesa_inbox VALUES (?, ?, ?)", (event_id, body, time.time()))


@app.post("/hooks/olesa")
async def receive(request: Request) -> Response:
    body = await capped_body(request)
    try:
        event_id = verified_event_id(SECRETS, request.headers, body)
    except Refused as why:
        logging.warning("Refused a request: %s", why)
        return Response(status_code=401)
    # Stored before the answer, since a 2xx ends the retries.
    await run_in_threadpool(store, event_id, body)
    return Response(status_code=204)
