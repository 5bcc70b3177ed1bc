import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

DATABASE = Path(__file__).resolve().with_name("stores.db")
_ALLOWED = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)


def query(sql: str) -> list[dict[str, Any]]:
    """Run a SELECT on a SQLite database that has the table stores(id, region)."""
    with closing(sqlite3.connect(f"{DATABASE.as_uri()}?mode=ro", uri=True)) as database:
        # Read-only mode alone would still let ATTACH and VACUUM INTO create files.
        database.set_authorizer(
            lambda action, *_: sqlite3.SQLITE_OK if action in _ALLOWED else sqlite3.SQLITE_DENY
        )
        database.row_factory = sqlite3.Row
        return [dict(row) for row in database.execute(sql)]
