"""The camera files of the herd in `format-1/farm.herd.gz`, for any milking.

Run as a script with the Python of release 95a2acc, in an empty directory, this module wrote that
file and `history.json`. Never regenerate them: they stand for what users have stored.
"""

import gzip
import json
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest import mock

import numpy as np

import mastiframe
from mastiframe.cli import main
from mastiframe.plugins.cameras.flir_writer import write_seq

FIXTURE_DIRECTORY = Path(__file__).with_name("format-1")
START = datetime(2025, 3, 1, 5, tzinfo=UTC)
MILKING_COUNT = 5
COLD_COW = "0503"
"""Her udder is 0.7 °C below the herd's, so only her baseline reveals a rise of 1.1 °C."""
UDDER_OFFSETS_C = {COLD_COW: -0.7, **{str(cow): 0.02 * (cow - 6) for cow in range(1, 12)}}


def write_milking(directory, milking_index, rises_c=None, **seq_options):
    """Write one simulated still per cow, with `rises_c[cow]` added to her udder."""
    directory.mkdir(parents=True, exist_ok=True)
    with np.load(FIXTURE_DIRECTORY / "frame.npz") as frame:
        celsius, is_udder = frame["centidegrees"] / 100, frame["mask"] == mastiframe.UDDER
    for cow_index, (cow, offset_c) in enumerate(UDDER_OFFSETS_C.items()):
        start = START + timedelta(days=milking_index, minutes=cow_index)
        matrix = celsius + is_udder * (offset_c + (rises_c or {}).get(cow, 0))
        write_seq(directory / f"{cow}_left.seq", [matrix], start=start, **seq_options)
    return directory


def serialize_history(herd_path):
    fields = "cow side time verdict reason rule features urgency judged frames notes is_known files"
    rows = [
        {field: getattr(observation, field) for field in fields.split()}
        for observation in mastiframe.history(herd_path)
    ]
    return json.loads(json.dumps(rows, default=str))


def freeze_herd():
    def run_command(day_index, *arguments):
        with mock.patch.object(time, "time", lambda: START.timestamp() + day_index * 86400):
            main([*map(str, arguments), "--herd", "farm.herd"])

    for index in range(MILKING_COUNT):
        rises_c = {"11": 1.5} if index == MILKING_COUNT - 1 else {}
        run_command(index, "screen", write_milking(Path(f"day{index}"), index, rises_c))
    # Three days later, so that only the pictures of this run are retained.
    unnamed = (write_milking(Path("extra"), -1) / "1_left.seq").rename("extra/FLIR0001.seq")
    Path("extra/2_right.seq").touch()
    run_command(MILKING_COUNT + 2, "screen", unnamed, "extra/2_right.seq")
    Path("scc.csv").write_text("cow,date,scc\n503,2025-03-03,60000\n11,2025-03-05,900000\n")
    Path("cmt.csv").write_text("cow,date,CMT_LF,CMT_RF\n7,2025-03-02,0,2\n")
    run_command(MILKING_COUNT + 2, "milk", "scc.csv", "cmt.csv")
    with closing(sqlite3.connect("farm.herd", isolation_level=None)) as db:
        for table, column in (("observations", "details"), ("captures", "path")):
            query = f"UPDATE {table} SET {column} = replace({column}, ?, '/barn')"
            db.execute(query, [str(Path.cwd())])
        db.execute("VACUUM")
    compressed = gzip.compress(Path("farm.herd").read_bytes(), mtime=0)
    (FIXTURE_DIRECTORY / "farm.herd.gz").write_bytes(compressed)
    rows = ",\n".join(map(json.dumps, serialize_history("farm.herd")))
    (FIXTURE_DIRECTORY / "history.json").write_text(f"[\n{rows}\n]\n")


if __name__ == "__main__":
    freeze_herd()
