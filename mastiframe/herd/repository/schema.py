"""The herd file's tables, as one migration step per format version.

A new file runs every step, so it cannot differ from a migrated one. Never edit a released step.
"""

from sqlite3 import Connection

APPLICATION_ID = int.from_bytes(b"MSTF")
UNRECORDED_QUARTER = "?"
"""Of a format-1 result for a side, which is that of the whole side or of its worse quarter."""

_FORMAT_1 = f"""
PRAGMA application_id = {APPLICATION_ID};
CREATE TABLE settings (id INTEGER PRIMARY KEY, json TEXT NOT NULL UNIQUE);
CREATE TABLE observations (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    cow TEXT NOT NULL, side TEXT, clock TEXT, milking TEXT, method TEXT NOT NULL,
    kind TEXT NOT NULL, comparable INTEGER NOT NULL, cautions INTEGER NOT NULL,
    eye_c REAL, udder_c REAL, delta_c REAL, score REAL,
    verdict TEXT NOT NULL, rule TEXT, urgency REAL, judged TEXT NOT NULL, reason TEXT NOT NULL,
    added REAL NOT NULL,
    measured_with INTEGER NOT NULL REFERENCES settings,
    judged_with INTEGER NOT NULL REFERENCES settings,
    details TEXT NOT NULL
);
CREATE INDEX observations_by_clock ON observations (clock);
CREATE INDEX observations_by_added ON observations (added);
CREATE TABLE captures (
    observation INTEGER NOT NULL REFERENCES observations ON DELETE CASCADE,
    digest TEXT NOT NULL, path TEXT NOT NULL, size INTEGER NOT NULL,
    PRIMARY KEY (observation, digest)
) WITHOUT ROWID;
CREATE INDEX captures_by_digest ON captures (digest);
CREATE INDEX captures_by_path ON captures (path);
CREATE TABLE pictures (
    observation INTEGER NOT NULL REFERENCES observations ON DELETE CASCADE,
    added REAL NOT NULL, details TEXT NOT NULL, jpeg BLOB NOT NULL
);
CREATE INDEX pictures_by_observation ON pictures (observation);
CREATE INDEX pictures_by_added ON pictures (added);
CREATE TABLE milk_tests (
    day TEXT NOT NULL, cow TEXT NOT NULL, side TEXT NOT NULL, text TEXT NOT NULL,
    positive INTEGER NOT NULL, grade INTEGER, scc REAL,
    PRIMARY KEY (day, cow, side, text)
) WITHOUT ROWID;
CREATE TABLE watched (path TEXT PRIMARY KEY, state TEXT NOT NULL) WITHOUT ROWID
"""

# Format 1 prefixed `kind` with `method`, so every change of model separated the readings.
# `replaced_observations.record` is the whole row as JSON, so later columns need no change here.
# `milk_tests.positive` is null in a row that marks a quarter as dry.
_FORMAT_2 = f"""
ALTER TABLE observations ADD COLUMN farm TEXT NOT NULL DEFAULT '';
ALTER TABLE observations ADD COLUMN identity_source TEXT NOT NULL DEFAULT 'unrecorded';
ALTER TABLE observations ADD COLUMN cow_id TEXT NOT NULL DEFAULT '';
ALTER TABLE observations ADD COLUMN fore_c REAL;
ALTER TABLE observations ADD COLUMN rear_c REAL;
ALTER TABLE observations ADD COLUMN quarter TEXT;
ALTER TABLE observations ADD COLUMN basis TEXT;
UPDATE observations SET
    cow_id = normalize_id(cow),
    kind = substr(kind, length(method) + 2),
    identity_source = iif(json_extract(details, '$.known'), 'unrecorded', 'none');
CREATE INDEX observations_by_cow ON observations (cow_id, clock);
CREATE INDEX suspects_by_clock ON observations (clock) WHERE verdict = 'suspect';
CREATE INDEX identified_observations_by_farm ON observations (farm)
    WHERE identity_source != 'none';
CREATE TABLE replaced_observations (
    id INTEGER PRIMARY KEY, replaced_at REAL NOT NULL, replaced_by INTEGER NOT NULL,
    record TEXT NOT NULL, captures TEXT NOT NULL
);
ALTER TABLE milk_tests RENAME TO milk_tests_format_1;
CREATE TABLE milk_tests (
    day TEXT NOT NULL, farm TEXT NOT NULL, cow TEXT NOT NULL, side TEXT NOT NULL,
    quarter TEXT NOT NULL, text TEXT NOT NULL, positive INTEGER, grade INTEGER, scc REAL,
    cow_id TEXT NOT NULL,
    PRIMARY KEY (day, farm, cow, side, quarter, text)
) WITHOUT ROWID;
INSERT INTO milk_tests SELECT day, '', cow, side, iif(side = '', '', '{UNRECORDED_QUARTER}'),
    text, positive, grade, scc, normalize_id(cow) FROM milk_tests_format_1;
CREATE TABLE replaced_milk_tests AS SELECT * FROM milk_tests WHERE false;
DROP TABLE milk_tests_format_1;
CREATE INDEX milk_tests_by_cow ON milk_tests (cow_id);
CREATE INDEX milk_tests_by_farm ON milk_tests (farm);
CREATE TABLE events (
    cow_id TEXT NOT NULL, farm TEXT NOT NULL, day TEXT NOT NULL, kind TEXT NOT NULL,
    detail TEXT NOT NULL, cow TEXT NOT NULL,
    PRIMARY KEY (cow_id, farm, day, kind, detail)
) WITHOUT ROWID;
CREATE INDEX events_by_farm ON events (farm);
CREATE TABLE edits (
    id INTEGER PRIMARY KEY, time TEXT NOT NULL, kind TEXT NOT NULL, description TEXT NOT NULL,
    undone_at TEXT, cow_ids TEXT NOT NULL, last_observation INTEGER NOT NULL, changes BLOB,
    is_stale INTEGER NOT NULL DEFAULT false
);
CREATE TABLE capture_edits (
    digest TEXT NOT NULL, former_id TEXT NOT NULL, side TEXT NOT NULL, file_name TEXT NOT NULL,
    new_cow TEXT NOT NULL, new_farm TEXT NOT NULL, new_side TEXT NOT NULL,
    is_deleted INTEGER NOT NULL,
    PRIMARY KEY (digest, former_id, side, file_name)
) WITHOUT ROWID;
CREATE TABLE milk_test_edits (
    day TEXT NOT NULL, former_id TEXT NOT NULL, side TEXT NOT NULL, quarter TEXT NOT NULL,
    text TEXT NOT NULL, farm TEXT NOT NULL, cow TEXT NOT NULL, cow_id TEXT NOT NULL,
    is_deleted INTEGER NOT NULL,
    PRIMARY KEY (day, former_id, side, quarter, text, farm)
) WITHOUT ROWID
"""

# Large columns come last, so that reading the others touches no overflow page.
_APPLICATION_TABLES = """
CREATE TABLE stored_frames (
    id INTEGER PRIMARY KEY AUTOINCREMENT, digest TEXT NOT NULL, frame_index INTEGER NOT NULL,
    added REAL NOT NULL, cause TEXT NOT NULL, details TEXT NOT NULL, metadata TEXT NOT NULL,
    pixels BLOB NOT NULL,
    UNIQUE (digest, frame_index)
);
CREATE TABLE reviews (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    frame INTEGER NOT NULL REFERENCES stored_frames ON DELETE CASCADE,
    time REAL NOT NULL, decision TEXT NOT NULL, is_undone INTEGER NOT NULL DEFAULT false,
    shapes TEXT NOT NULL
);
CREATE INDEX reviews_by_frame ON reviews (frame);
CREATE TABLE unreviewed_measurements (key TEXT PRIMARY KEY, json BLOB NOT NULL);
CREATE TABLE ticks (
    day TEXT NOT NULL, farm TEXT NOT NULL, cow_id TEXT NOT NULL, cow TEXT NOT NULL,
    PRIMARY KEY (day, farm, cow_id)
) WITHOUT ROWID;
CREATE TABLE model_switches (id INTEGER PRIMARY KEY, time REAL NOT NULL, run INTEGER)
"""

FORMAT_2_EXTENSIONS: tuple[str, ...] = (
    """CREATE TABLE sensor_rows (
    time TEXT NOT NULL, cow_id TEXT NOT NULL, farm TEXT NOT NULL, part TEXT NOT NULL,
    cow TEXT NOT NULL, cells TEXT NOT NULL,
    PRIMARY KEY (time, cow_id, farm, part)
) WITHOUT ROWID""",
    "CREATE INDEX sensor_rows_by_cow ON sensor_rows (cow_id)",
    _APPLICATION_TABLES,
)
"""Statements that create the tables of other repository modules.

`undo` restores every table that has a primary key. One with the columns `farm` and `cow`, as
typed, and `cow_id`, from `normalize_cow_id`, also follows a rename.
"""

MIGRATIONS = (_FORMAT_1, ";".join((_FORMAT_2, *FORMAT_2_EXTENSIONS)))
"""The script at index N takes a file of format N to format N + 1. An empty file has format 0."""
FORMAT_VERSION = len(MIGRATIONS)


def migrate_schema(db: Connection, version: int) -> None:
    """Take `db` from format `version` to `FORMAT_VERSION`, within the caller's transaction."""
    # `executescript` would commit the open transaction.
    for statement in ";".join(MIGRATIONS[version:]).split(";"):
        db.execute(statement)
    db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
