"""The SQLite file that the receiver and the processor share."""

import os
import sqlite3

SCHEMA = """
CREATE TABLE IF NOT EXISTS olesa_inbox (
    id TEXT PRIMARY KEY,
    body BLOB NOT NULL,
    due_at REAL  -- null once it is processed
);
CREATE INDEX IF NOT EXISTS olesa_inbox_due ON olesa_inbox (due_at) WHERE due_at IS NOT NULL;

CREATE TABLE IF NOT EXISTS finished_runs (run_id TEXT PRIMARY KEY, status TEXT NOT NULL, cost TEXT NOT NULL);
"""


def connect() -> sqlite3.Connection:
    """Each statement on the connection commits by itself."""
    database = sqlite3.connect(os.environ.get("INBOX_PATH", "inbox.sqlite"), isolation_level=None)
    database.executescript(SCHEMA)
    return database
