"""SQL for the log of switches between taught models."""

import time
from sqlite3 import Connection


def insert_switch(db: Connection, run_id: int | None) -> None:
    """Make the model of `run_id` the active one. None stands for the base model."""
    db.execute("INSERT INTO model_switches (time, run) VALUES (?, ?)", (time.time(), run_id))


def load_active_run_id(db: Connection) -> int | None:
    row = db.execute("SELECT run FROM model_switches ORDER BY id DESC LIMIT 1").fetchone()
    return row[0] if row else None
