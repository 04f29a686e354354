"""Finding the stored passages of lane recordings."""

from collections.abc import Iterable
from sqlite3 import Connection

from mastiframe.domain.passages import make_frame_id
from mastiframe.herd.captures import Capture
from mastiframe.limits import MAX_FRAMES


def find_by_recordings(
    db: Connection, recording_ids: Iterable[str], path_keys: Iterable[str]
) -> set[int]:
    """Return the records that are passages of `recording_ids`, or whole files at `path_keys`."""
    by_digest = "SELECT observation FROM captures WHERE digest BETWEEN ? AND ?"
    ranges = ((make_frame_id(key, 0), make_frame_id(key, MAX_FRAMES)) for key in recording_ids)
    by_path = "SELECT observation FROM captures WHERE path = ? AND size"
    cursors = [db.execute(by_digest, bounds) for bounds in ranges]
    cursors += [db.execute(by_path, [key]) for key in path_keys]
    return {key for cursor in cursors for (key,) in cursor}


def find_nameable(db: Connection, added_after: float) -> list[int]:
    """Return the recent records with a time that no manifest or file name has identified."""
    query = (
        "SELECT id FROM observations WHERE added > ? AND clock IS NOT NULL "
        "AND identity_source NOT IN ('manifest', 'file_name', 'unrecorded', 'table')"
    )
    return [key for (key,) in db.execute(query, [added_after])]


def load_captures(db: Connection, key: int) -> list[Capture]:
    query = "SELECT digest, path, size FROM captures WHERE observation = ?"
    return list(map(Capture._make, db.execute(query, [key])))
