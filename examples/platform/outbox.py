"""An outbox for a platform in Python. Call add_report where a run ends, and run this file to send the reports on.

A row goes only once the service has its report, and a repeat is harmless, so no crash loses a run.
"""

import json
import logging
import os
import time
import urllib.error
import urllib.request
from datetime import datetime, timezone
from decimal import Decimal
from http.client import HTTPException
from typing import Any
from uuid import UUID

import psycopg

IDLE_SECONDS = 0.5
AFTER_FAILURE_SECONDS = 2

# The report is json, since jsonb refuses the NUL that an output may hold. CREATE INDEX IF NOT EXISTS would not do:
# it locks the table even when the index exists, and runs that end would queue behind it.
SCHEMA = """
DO $$ BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('webhook_outbox'));
    IF to_regclass('webhook_outbox') IS NULL THEN
        CREATE TABLE webhook_outbox (
            id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
            report json NOT NULL,
            refusal text  -- set once it has been refused for good
        );
        CREATE INDEX webhook_outbox_unsent ON webhook_outbox (id) WHERE refusal IS NULL;
    END IF;
END $$
"""

# No more once they make 4 MB.
NEXT_BATCH = """
SELECT id, report::text FROM (
    SELECT *, sum(bytes) OVER (ORDER BY id) AS total, row_number() OVER (ORDER BY id) AS place FROM (
        SELECT *, octet_length(report::text) AS bytes FROM webhook_outbox WHERE refusal IS NULL ORDER BY id LIMIT %s
    ) oldest
) counted WHERE total <= 4e6 OR place = 1 ORDER BY id
"""


def as_text(value: object) -> str:
    """Writes the values that JSON has no type for."""
    if isinstance(value, UUID):
        return str(value)
    if isinstance(value, Decimal):
        return format(value, "f")
    if isinstance(value, datetime):
        # As elsewhere in Python, a time without a zone is local time.
        return value.astimezone(timezone.utc).isoformat()
    raise TypeError(f"A report cannot hold a {type(value).__name__}")


def add_report(transaction: psycopg.Connection[Any], report: dict[str, Any]) -> None:
    """Call it in the transaction that marks the run as ended. Then both are stored, or neither."""
    # Without a time of its own, a run that waits here would count as finished when it is sent.
    timed = {**report, "finished_at": report.get("finished_at") or datetime.now(timezone.utc)}
    transaction.execute("INSERT INTO webhook_outbox (report) VALUES (%s)", [json.dumps(timed, default=as_text)])


def set_aside(database: psycopg.Connection[Any], row_id: int, refusal: str) -> None:
    logging.error("Report %s is set aside: %s", row_id, refusal)
    database.execute("UPDATE webhook_outbox SET refusal = %s WHERE id = %s", [refusal, row_id])


def send_batch(database: psycopg.Connection[Any], most: int = 500) -> float:
    """Returns how many seconds to wait before the next."""
    rows = database.execute(NEXT_BATCH, [most]).fetchall()
    if not rows:
        return IDLE_SECONDS

    request = urllib.request.Request(
        os.environ["OLESA_URL"] + "/v1/platform/runs/batch",
        data=('{"runs": [' + ",".join(report for _, report in rows) + "]}").encode(),
        headers={"Authorization": "Bearer " + os.environ["OLESA_PLATFORM_TOKEN"], "Content-Type": "application/json"},
    )
    try:
        with urllib.request.urlopen(request, timeout=60) as reply:
            results = json.load(reply)["results"]
    except urllib.error.HTTPError as refusal:
        if refusal.code == 413:
            if len(rows) > 1:
                return send_batch(database, len(rows) // 2)
            set_aside(database, rows[0][0], "body_too_large")
            return 0
        # Any other refusal of a whole batch, such as a 408, a 5xx or a wrong token, says nothing of its reports.
        logging.warning("The service answered %s. Will try again.", refusal.code)
        seconds = refusal.headers.get("Retry-After", "")
        return int(seconds) if seconds.isdigit() else AFTER_FAILURE_SECONDS

    done = []
    for (row_id, _), result in zip(rows, results):
        error = result.get("error")
        # An erased account's text must not be kept here either.
        if not error or error["code"] == "account_erased":
            done.append(row_id)
        else:
            set_aside(database, row_id, f"{error['code']}: {error['detail']}")
    database.execute("DELETE FROM webhook_outbox WHERE id = ANY (%s)", [done])
    return 0


def relay() -> None:
    while True:
        try:
            with psycopg.connect(os.environ["DATABASE_URL"], autocommit=True, connect_timeout=5) as database:
                database.execute(SCHEMA)
                while True:
                    time.sleep(send_batch(database))
        except (OSError, HTTPException, ValueError, psycopg.Error) as error:
            logging.warning("Will try again: %s", error)
            time.sleep(AFTER_FAILURE_SECONDS)


if __name__ == "__main__":
    relay()
