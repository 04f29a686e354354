"""Observations as rows of the herd file, and back."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from datetime import date, datetime
from functools import partial
from pathlib import Path
from sqlite3 import Connection, Row
from typing import Any

import msgspec
import numpy as np

from mastiframe.domain.anatomy import Quarter, View
from mastiframe.domain.history import Visit
from mastiframe.domain.identity import IdentitySource, normalize_cow_id, normalize_farm_id
from mastiframe.domain.observations import Basis, Observation, Thumbnail, Verdict
from mastiframe.domain.passages import Passage
from mastiframe.errors import InputError
from mastiframe.herd.captures import Capture, escape_surrogates

_MESSAGE_FIELDS = ("missing", "problems", "cautions", "notes", "context_warnings")
_READINGS = ("eye_c", "udder_c", "delta_c", "fore_c", "rear_c", "score")
IN_JSON_LIST = "IN (SELECT value FROM json_each(?))"


def encode_scalar(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else str(value)


def encode_json(content: Any) -> str:
    return json.dumps(content, separators=(",", ":"), default=encode_scalar)


def store_settings(db: Connection, settings: Mapping[str, Any]) -> int:
    text = encode_json(settings)
    db.execute("INSERT OR IGNORE INTO settings (json) VALUES (?)", [text])
    return db.execute("SELECT id FROM settings WHERE json = ?", [text]).fetchone()[0]


def _serialize_measurement(record: Observation, settings_id: int) -> dict[str, Any]:
    features = {name: float(value) for name, value in record.features.items()}
    details: dict[str, Any] = {
        "time": record.time and record.time.isoformat(),
        "files": [str(path.absolute()) for path in record.files],
        "features": features,
        "frames": record.frames,
        "parameters": dict(record.parameters),
        "errors": [(str(error.path), error.cause) for error in record.errors],
        "view": record.view,
        "line": record.line,
        "shown_quarters": {str(p.absolute()): q for p, q in record.shown_quarters.items()},
    }
    details |= {name: messages for name in _MESSAGE_FIELDS if (messages := getattr(record, name))}
    if record.passage:
        details["passage"] = msgspec.to_builtins(record.passage)
    readings = {name: getattr(record, name) for name in _READINGS}
    return {
        "method": record.method,
        "kind": escape_surrogates(record.kind),
        "comparable": _is_comparable(record),
        "cautions": len(record.cautions),
        **{name: None if value is None else float(value) for name, value in readings.items()},
        "measured_with": settings_id,
        "details": encode_json(details),
    }


def _is_comparable(record: Observation) -> bool:
    """A table's row has no temperatures that a camera's could be compared with."""
    return record.is_known and record.is_valid and record.line is None


def insert_observation(
    db: Connection, record: Observation, captures: Iterable[Capture], settings_id: int, now: float
) -> int:
    """Store the measurements, and return the new id. The verdict follows with `set_verdicts`."""
    row = _serialize_measurement(record, settings_id) | {
        "cow": escape_surrogates(record.cow),
        "cow_id": normalize_cow_id(escape_surrogates(record.cow)),
        "farm": escape_surrogates(record.farm),
        "identity_source": record.identity_source,
        "side": record.side,
        "clock": record.clock and record.clock.isoformat(),
        "verdict": Verdict.UNDETERMINED.value,
        "judged": "{}",
        "reason": "",
        "added": now,
        "judged_with": settings_id,
    }
    query = f"INSERT INTO observations ({', '.join(row)}) VALUES (:{', :'.join(row)})"
    key = db.execute(query, row).lastrowid or 0
    rows = ((key, *capture) for capture in captures)
    db.executemany("INSERT OR IGNORE INTO captures VALUES (?, ?, ?, ?)", rows)
    return key


def _update_row(db: Connection, key: int, row: Mapping[str, Any]) -> None:
    query = f"UPDATE observations SET {' = ?, '.join(row)} = ? WHERE id = ?"
    db.execute(query, [*row.values(), key])


def set_measurement(db: Connection, key: int, record: Observation, settings_id: int) -> None:
    """Replace what was measured of the record `key`. Its identity and verdict are unchanged."""
    _update_row(db, key, _serialize_measurement(record, settings_id))


def archive_observations(
    db: Connection, keys: Collection[int], replaced_by: int, now: float
) -> None:
    """Move the records `keys`, without their pictures, to `replaced_observations`."""
    for row in _select_rows(db, keys) if keys else ():
        query = "SELECT digest, path, size FROM captures WHERE observation = ?"
        captures = db.execute(query, [row["id"]]).fetchall()
        db.execute(
            "INSERT INTO replaced_observations VALUES (?, ?, ?, ?, ?)",
            (row["id"], now, replaced_by, encode_json(dict(row)), encode_json(captures)),
        )
        db.execute("DELETE FROM observations WHERE id = ?", [row["id"]])


def load_replaced(db: Connection) -> list[Observation]:
    """Return the archived records, in the order in which they were replaced."""
    rows = db.execute("SELECT record FROM replaced_observations ORDER BY replaced_at, id")
    return [_parse_row(json.loads(record)) for (record,) in rows]


def assign_farm_to_format_1_rows(db: Connection, farm: str) -> int:
    """Return how many rows were assigned: none once format 2 has stored a cow without a farm."""
    return db.execute(
        "UPDATE observations SET farm = ? WHERE identity_source IN ('unrecorded', 'edit') "
        "AND NOT EXISTS (SELECT 1 FROM observations "
        "WHERE identity_source NOT IN ('unrecorded', 'none', 'edit'))",
        [escape_surrogates(farm)],
    ).rowcount


def set_verdicts(
    db: Connection,
    decided: Mapping[int, Observation],
    milking: str | None,
    settings_id: int,
    contested_ids: Collection[int],
) -> None:
    """`contested_ids` may show another cow, and so are no part of any history."""
    for key, record in decided.items():
        row = {
            "milking": milking,
            "judged_with": settings_id,
            "verdict": record.verdict.value,
            "rule": record.rule,
            "urgency": None if record.urgency is None else float(record.urgency),
            "judged": encode_json({name: round(float(v), 4) for name, v in record.judged.items()}),
            "reason": escape_surrogates(record.reason),
            "comparable": bool(milking) and _is_comparable(record) and key not in contested_ids,
            "quarter": record.quarter,
            "basis": record.basis and encode_json(record.basis),
            # These may share the opposite side's eye, or omit a blind quarter. `details` does not.
            "eye_c": record.eye_c,
            "udder_c": record.udder_c,
            "delta_c": record.delta_c,
        }
        _update_row(db, key, row)


def _parse_time(text: str | None) -> datetime | date | None:
    return (datetime if "T" in text else date).fromisoformat(text) if text else None


def list_farms(db: Connection) -> set[str]:
    """Return the `CowKey.farm` of every identified observation, with "" for no farm."""
    return list_table_farms(db, "observations")


def list_table_farms(db: Connection, table: str) -> set[str]:
    """Return the `CowKey.farm` values in `table`, which has an index on `farm`."""
    condition = "identity_source != 'none'" if table == "observations" else "true"
    query = f"SELECT min(farm) FROM {table} WHERE {condition} AND farm {{}} ?"
    farms = set()
    # One index lookup per farm; DISTINCT would read an index entry per row.
    [farm] = db.execute(query.format(">="), [""]).fetchone()
    while farm is not None:
        farms.add(normalize_farm_id(farm))
        [farm] = db.execute(query.format(">"), [farm]).fetchone()
    return farms


def _select_rows(db: Connection, keys: Iterable[int]) -> list[Row]:
    cursor = db.cursor()
    cursor.row_factory = Row
    query = f"SELECT * FROM observations WHERE id {IN_JSON_LIST} ORDER BY clock, id"
    return cursor.execute(query, [encode_json(list(keys))]).fetchall()


def _parse_row(row: Row | Mapping[str, Any]) -> Observation:
    details = json.loads(row["details"])
    messages: dict[str, Any] = {name: tuple(details.get(name, ())) for name in _MESSAGE_FIELDS}
    return Observation(
        cow=row["cow"],
        farm=row["farm"],
        identity_source=IdentitySource(row["identity_source"]),
        side=row["side"],
        time=_parse_time(details["time"]),
        files=tuple(map(Path, details["files"])),
        verdict=Verdict(row["verdict"]),
        reason=row["reason"],
        rule=row["rule"],
        features=details["features"],
        score=row["score"],
        urgency=row["urgency"],
        frames=details["frames"],
        parameters=details["parameters"],
        errors=tuple(InputError(Path(path), cause) for path, cause in details["errors"]),
        judged=json.loads(row["judged"]),
        method=row["method"],
        line=details.get("line"),
        view=View(view) if (view := details.get("view")) else None,
        shown_quarters={Path(p): Quarter(q) for p, q in details.get("shown_quarters", {}).items()},
        quarter=row["quarter"] and Quarter(row["quarter"]),
        basis=Basis(*json.loads(row["basis"])) if row["basis"] else None,
        passage=msgspec.convert(details.get("passage"), Passage | None),
        **messages,
    )


def load_observations(db: Connection, keys: Iterable[int]) -> dict[int, Observation]:
    return {row["id"]: _parse_row(row) for row in _select_rows(db, keys)}


def load_as_judged(db: Connection, keys: Iterable[int]) -> dict[int, Observation]:
    """Like `load_observations`, with the temperatures that were judged. Only for display."""
    observations = {}
    for row in _select_rows(db, keys):
        observation = _parse_row(row)
        judged = {name: row[name] for name in _READINGS[:3] if row[name] is not None}
        observations[row["id"]] = replace(observation, features={**observation.features, **judged})
    return observations


def attach_settings(db: Connection, observations: Mapping[int, Observation]) -> list[Observation]:
    """Add the `model`, the `method` and the `settings`, as JSON, to each one's `parameters`."""
    stored = {key: json.loads(text) for key, text in db.execute("SELECT id, json FROM settings")}
    query = f"SELECT id, measured_with, judged_with FROM observations WHERE id {IN_JSON_LIST}"
    annotated = dict(observations)
    for key, measured, judged in db.execute(query, [encode_json(list(observations))]):
        record, settings = observations[key], stored[measured] | {"rule": stored[judged]["rule"]}
        added = {"method": record.method, "model": settings["model"]}
        added["settings"] = encode_json(settings)
        annotated[key] = replace(record, parameters={**record.parameters, **added})
    return list(annotated.values())


def load_visits(db: Connection, since: str, before: str) -> list[Visit]:
    """Return the comparable records from the ISO time `since` to `before`, oldest first."""
    query = (
        f"SELECT {', '.join(Visit._fields)} FROM observations "
        "WHERE clock >= ? AND clock < ? AND comparable ORDER BY clock"
    )
    # `Visit._make`, without a Python call for each row.
    return list(map(partial(tuple.__new__, Visit), db.execute(query, (since, before))))


def load_cow_visits(db: Connection, keys: Iterable[int], since: date) -> list[Visit]:
    """Return the comparable records among `keys` from `since`, oldest first."""
    query = (
        f"SELECT {', '.join(Visit._fields)} FROM observations NOT INDEXED "
        f"WHERE id {IN_JSON_LIST} AND clock >= ? AND comparable ORDER BY clock"
    )
    return list(map(Visit._make, db.execute(query, (encode_json(list(keys)), str(since)))))


def load_settings(db: Connection, settings_id: int) -> dict[str, Any]:
    [text] = db.execute("SELECT json FROM settings WHERE id = ?", [settings_id]).fetchone()
    return json.loads(text)


def load_latest_settings(db: Connection) -> dict[str, Any]:
    """Return the settings that judged the newest record, or none for an empty file."""
    row = db.execute(
        "SELECT json FROM observations JOIN settings ON settings.id = judged_with "
        "ORDER BY observations.id DESC LIMIT 1"
    ).fetchone()
    return json.loads(row[0]) if row else {}


def load_verdicts(db: Connection, since: date) -> Iterable[tuple[Any, ...]]:
    """Return each record's farm, cow, side, milking, verdict, `judged` JSON and `is_known`."""
    return db.execute(
        "SELECT farm, cow, side, milking, verdict, judged, identity_source != 'none' "
        "FROM observations WHERE clock >= ? ORDER BY clock",
        [str(since)],
    )


def delete_pictures(db: Connection, added_before: float) -> None:
    db.execute("DELETE FROM pictures WHERE added < ?", [added_before])


def load_watched_states(db: Connection) -> dict[str, str]:
    return dict(db.execute("SELECT path, state FROM watched"))


def set_watched_states(db: Connection, states: Mapping[str, str]) -> None:
    db.executemany("INSERT OR REPLACE INTO watched VALUES (?, ?)", states.items())


def set_pictures(db: Connection, key: int, pictures: Iterable[Thumbnail], now: float) -> None:
    db.execute("DELETE FROM pictures WHERE observation = ?", [key])
    rows = ((key, now, encode_json(vars(p) | {"jpeg": None}), p.jpeg) for p in pictures)
    db.executemany("INSERT INTO pictures VALUES (?, ?, ?, ?)", rows)


def attach_pictures(db: Connection, observations: Mapping[int, Observation]) -> list[Observation]:
    query = f"SELECT observation, details, jpeg FROM pictures WHERE observation {IN_JSON_LIST}"
    pictures = defaultdict(list)
    for key, text, jpeg in db.execute(f"{query} ORDER BY rowid", [encode_json(list(observations))]):
        details = json.loads(text)
        path = details["path"] and Path(details["path"])
        pictures[key].append(Thumbnail(**details | {"jpeg": jpeg, "path": path}))
    return [replace(record, pictures=tuple(pictures[key])) for key, record in observations.items()]
