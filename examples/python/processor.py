"""Acts on the stored events."""

import json
import logging
import sqlite3
import time
from typing import Any

from database import connect

RUN_TYPES = ("agent.run.succeeded", "agent.run.failed", "agent.run.no_signal")

# Putting the event off first brings it back in a minute if this process fails or dies.
TAKE_ONE = """
UPDATE olesa_inbox SET due_at = :now + 60
WHERE id = (SELECT id FROM olesa_inbox WHERE due_at <= :now ORDER BY due_at LIMIT 1)
RETURNING id, body
"""


def act(database: sqlite3.Connection, event: dict[str, Any]) -> None:
    """Your own work goes here. It may run twice for one event, so key its effect by the event or the run."""
    # Notices, declared events and tests stay in the inbox, and are passed over.
    if event["type"] in RUN_TYPES and event["data"]["kind"] != "webhook_test":
        database.execute("INSERT OR IGNORE INTO finished_runs VALUES (:run_id, :status, :cost)", event["data"])


def process_due(database: sqlite3.Connection) -> None:
    while rows := database.execute(TAKE_ONE, {"now": time.time()}).fetchall():
        [(event_id, body)] = rows
        act(database, json.loads(body))
        database.execute("UPDATE olesa_inbox SET due_at = NULL WHERE id = ?", (event_id,))
        print("Processed", event_id, flush=True)


def main() -> None:
    database = connect()
    while True:
        try:
            process_due(database)
        except Exception:
            logging.exception("Will try again")
        time.sleep(1)


if __name__ == "__main__":
    main()
