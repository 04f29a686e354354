from datetime import datetime

import pytest

from mastiframe import InputError
from mastiframe.io.tag_logs import read_tag_list, read_tag_log

TAG, TIME = "982000123456701", datetime(2026, 3, 4, 6, 1, 10)


@pytest.fixture
def read_text(tmp_path):
    def read_rows(text, **options):
        (tmp_path / "log.csv").write_text(text)
        reads = read_tag_log(tmp_path / "log.csv", days=[TIME.date()], **options)
        return [(read.tag, read.cow, read.time) for read in reads]

    return read_rows


def test_read_tag_log_trutest_export(real_data):
    first, second = read_tag_log(real_data / "faults/sheets/trutest.csv")
    assert (first.tag, first.cow, first.time, second.cow) == (TAG, "101", TIME, "102")


@pytest.mark.parametrize(
    ("text", "cow"),
    [
        ("VID,EID,Date,Time\n007,982 000123456701,2026-03-04,06:01:10\n", "007"),
        ("VID,EID,Date,Time\n,982 000123456701,2026-03-04,06:01:10", TAG),
        ("Session 4\n\nZeit;Datum;Transponder\n06:01:10;04.03.2026;982.000123456701\n", TAG),
        ("Tag,Timestamp,Cow\n'982000123456701,2026-03-04T06:01:10,Bella\n", "Bella"),
        ("ID,RFID,Scan Date\n1,982000123456701,3/4/2026 6:01:10 AM\n2,no read,3/4/2026\n", TAG),
        ("Electronic ID\tRead Date\tRead Time\n982000123456701\t04/03/2026\t06:01:10\n", TAG),
    ],
)
def test_read_tag_log_export_dialects_are_equal(read_text, text, cow):
    assert read_text(text) == [(TAG, cow, TIME)]


@pytest.mark.parametrize("tail", ["102,982 0001", "102,982 000123456702,2026-03-04,06:01:4"])
def test_read_tag_log_half_written_line_is_ignored(read_text, tail):
    text = f"VID,EID,Date,Time\n101,982 000123456701,2026-03-04,06:01:10\n{tail}"
    assert read_text(text) == [(TAG, "101", TIME)]


def test_read_tag_log_growing_drops_unterminated_number(read_text):
    text = "Time,VID\n2026-03-04 06:01:10,99\n2026-03-04 06:01:40,10"
    assert [len(read_text(text, is_growing=flag)) for flag in (True, False)] == [1, 2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("EID,Weight\n982000123456701,610\n", "read time"),
        ("Weight,Time\n610,2026-03-04 06:01\n", "no column of tags"),
        ("EID,Date\n982000123456701,2026-03-04\n", "line 2.*no time of day"),
        ("EID,Time\n982000123456701,06:01:10\n", "no full date"),
        ("EID,Time\n9.82E+14,2026-03-04 06:01:10\n", "rounded"),
        ("EID,Time\n982000123456701,05/06/2026 06:01:10\n", "day or the month first"),
    ],
)
def test_read_tag_log_unusable_input_raises_with_cause(read_text, text, message):
    with pytest.raises(InputError, match=message):
        read_text(text)


def test_read_tag_list_one_tag_for_two_cows_raises(tmp_path):
    (path := tmp_path / "tags.csv").write_text(f"cow,EID\n1,{TAG}\n2,982 000123456701\n")
    with pytest.raises(InputError, match=r"line 3.*also cow 1's"):
        read_tag_list(path)
