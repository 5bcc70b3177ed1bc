"""Keeps conversations in SQLite, where any number of replicas can share them."""

import json
import os
import sqlite3
from contextlib import closing
from typing import Any

State = dict[str, Any]

DATABASE = os.environ.get("DATABASE", "conversations.db")
TABLE = "CREATE TABLE IF NOT EXISTS conversations (id TEXT PRIMARY KEY, state TEXT, is_claimed INTEGER)"


class BusyError(Exception):
    """Another request is working on the conversation."""


def claim(conversation_id: str) -> State | None:
    """Reserve a conversation for this request, and return its state, or None if it is new.

    The claim is one statement, so only one replica can win it. It never expires: if a replica dies after it
    has run a tool, a person must look before the conversation goes on.
    """
    rows = _execute(
        "INSERT INTO conversations VALUES (?, 'null', 1) "
        "ON CONFLICT (id) DO UPDATE SET is_claimed = 1 WHERE is_claimed = 0 RETURNING state",
        conversation_id,
    )
    if not rows:
        raise BusyError
    state: State | None = json.loads(rows[0][0])
    return state


def release(conversation_id: str, state: State | None) -> None:
    _execute(
        "UPDATE conversations SET state = ?, is_claimed = 0 WHERE id = ?", json.dumps(state), conversation_id
    )


def _execute(statement: str, *values: str) -> list[Any]:
    with closing(sqlite3.connect(DATABASE, timeout=30)) as database, database:
        database.execute(TABLE)
        return database.execute(statement, values).fetchall()
